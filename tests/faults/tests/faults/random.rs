//! A short run of the random problems of `cargo xtask fuzz`.

use falchion_profiler::Profiler;
use falchion_test_faults::random::{
    CompressedDraw, ConvDraw, Draw, GroupsDraw, LayerDraw, Outcome, Scale,
};
use falchion_test_support::{device_with, one_variant_each};

use crate::*;

#[test]
fn random_problems() {
    let catalogue = Vec::from_iter(falchion::kernels::catalogue().step_by(11));
    // A GPU would spend its time compiling, so it gets the kernels of the other tests.
    let kernels = scaled([all_families(), layer_families()].concat(), catalogue);
    let mut computed = 0;
    for number in 0..kernels.len() as u64 {
        let draw = Draw::new(&kernels, scaled(Scale::Large, Scale::Small), 1, number);
        let _watchdog = common::watch(&draw.case);
        let outcome = draw.check(&device_with(draw.emulator).new_stream().unwrap());
        let outcome = outcome.unwrap_or_else(|error| panic!("{error:#}\n{draw:?}"));
        computed += usize::from(matches!(outcome, Outcome::Computed(_)));
    }
    assert!(2 * computed > kernels.len(), "only {computed} problems were computed");
}

#[test]
fn random_compressed_problems() {
    let kernels = one_variant_each(CompressedDraw::kernels(), |kernel| kernel.description().entry);
    let (gpu, mut reached) = (is_gpu_run().then(|| Profiler::cuda(0).unwrap()), 0);
    for (seed, &kernel) in (0..).zip(&kernels) {
        let draw = CompressedDraw::on(kernel, scaled(Scale::Large, Scale::Small), seed, 0);
        let profiler = gpu.clone().unwrap_or_else(|| Profiler::emulated(draw.emulator).unwrap());
        let outcome = draw.check(&profiler).unwrap_or_else(|error| panic!("{error:#}\n{draw:?}"));
        reached +=
            usize::from(matches!(outcome, Outcome::Computed(it) if it == kernel.description()));
    }
    assert!(10 * reached > 9 * kernels.len(), "only {reached} kernels took their problems");
}

#[test]
fn random_groups_and_indices() {
    let kernels = one_variant_each(GroupsDraw::kernels(), |kernel| kernel.description().entry);
    for (seed, &kernel) in (0..).zip(&kernels) {
        let draw = GroupsDraw::on(kernel, scaled(Scale::Large, Scale::Small), seed, 0);
        let outcome = draw.check(&device_with(draw.emulator).new_stream().unwrap());
        outcome.unwrap_or_else(|error| panic!("{error:#}\n{draw:?}"));
    }
}

#[test]
fn random_layers_of_experts() {
    let gpu = is_gpu_run().then(|| Profiler::cuda(0).unwrap());
    for number in 0..16 {
        let draw = LayerDraw::new(scaled(Scale::Large, Scale::Small), 1, number);
        let profiler = gpu.clone().unwrap_or_else(|| Profiler::emulated(draw.emulator).unwrap());
        let outcome = draw.check(&profiler).unwrap_or_else(|error| panic!("{error:#}\n{draw:?}"));
        assert!(matches!(outcome, Outcome::Computed(_)), "{draw:?}");
    }
}

#[test]
fn random_convolutions() {
    let entry = |kernel: &dyn falchion::conv::ConvKernel| {
        kernel.description().map_or(kernel.name(), |it| it.entry)
    };
    let (kernels, gpu) = (
        one_variant_each(falchion::kernels::conv(), entry),
        is_gpu_run().then(|| Profiler::cuda(0).unwrap()),
    );
    let mut reached = 0;
    for (seed, &kernel) in (0..).zip(&kernels) {
        let outcomes = (0..3).map(|number| {
            let draw = ConvDraw::on(kernel, scaled(Scale::Large, Scale::Small), seed, number);
            let profiler =
                gpu.clone().unwrap_or_else(|| Profiler::emulated(draw.emulator).unwrap());
            draw.check(&profiler).unwrap_or_else(|error| panic!("{error:#}\n{draw:?}"))
        });
        reached += usize::from(
            outcomes
                .filter(|it| matches!(it, Outcome::Convolved(name) if *name == kernel.name()))
                .count()
                > 0,
        );
    }
    assert!(10 * reached > 9 * kernels.len(), "only {reached} kernels took their problems");
}
