//! Offsets that 32 bits do not hold. Together these take 50 GB of the GPU's memory.

use falchion::gemm::Description;
use falchion::numbers::ElementType::{F16, F32, S8, S32};
use falchion_test_faults::families::is_tiled;
use falchion_test_faults::{Fill, Ld, Runner, Spacing};

use crate::*;

/// 2³¹ elements of `f16` are also 2³² bytes.
const FAR: usize = 1 << 31;

/// Checks `case` on each family that has its types and is `wanted`, in the same memory.
fn check_on_families(case: Case, wanted: impl Fn(&Description) -> bool) {
    let [a, b, d] = case.types;
    with_operands(case, |operands| {
        for kernel in families(|it| it.inputs == [a, b] && it.output == d && wanted(it)) {
            operands.case.runner = Runner::Kernel(kernel);
            operands.run()?;
            operands.d.restore()?;
        }
        Ok(())
    });
}

#[test]
fn offsets_beyond_32_bits_in_a_matrix_times_a_vector() {
    let ones = Fill::Constant(1.0);
    let case = Case::new([F32; 3], [35_783, 1, 65_133]).packed();
    with_operands(case.filled(ones, ones), |operands| {
        operands.run()?;
        assert!(operands.d.values()?.iter().all(|&sum| sum == 65_133.0));
        // Among ones, a read from the wrong row would go unnoticed.
        operands.a.fill(Fill::Integers, 1)?;
        operands.run().map(drop)
    });
}

#[test]
fn offsets_beyond_32_bits_in_a_second_batch() {
    let case = Case::new([S8, S8, S32], [49_152, 16, 65_536]).packed().batched(2);
    check_on_families(case, is_tiled);
}

#[test]
fn offsets_beyond_32_bits_in_an_output() {
    check_on_families(Case::new([F16; 3], [46_408, 46_344, 8]).packed(), is_tiled);
}

#[test]
fn offsets_beyond_32_bits_in_batches_of_an_output() {
    let case = Case::new([F16; 3], [8192, 8200, 8]).packed().batched(33);
    check_on_families(case, |it| is_tiled(it) && !it.is_swapped && it.cluster.row == 1);
}

#[test]
fn offsets_beyond_32_bits_between_lines() {
    let spread = |case: Case, operand, ld| case.stored(operand, |it| it.ld = Ld::Exactly(ld));
    let case = Case::new([F16; 3], [136, 144, 72]);
    check_on_families(spread(spread(case, 0, FAR / 128), 1, FAR / 128), is_tiled);
    // This A is repacked.
    check(spread(case, 0, FAR / 128 + 1));
}

#[test]
fn offsets_beyond_32_bits_between_batches() {
    let spread =
        |case: Case, operand| case.stored(operand, |it| it.spacing = Spacing::Gap(FAR / 32));
    check_on_families((0..2).fold(Case::new([F16; 3], [13, 1, 72]).batched(34), spread), |_| true);
}

#[test]
fn offsets_beyond_32_bits_in_a_convolution() -> Result<(), falchion::Error> {
    use falchion::conv::Pass;
    use falchion::{Buffer, Conv, ConvPlan, Handle, ImageView, ImageViewMut, f16};

    const SIDE: usize = 8200;
    let (handle, stream) = (Handle::new(&device())?, device().new_stream()?);
    // Ones, but for a last row of twos.
    let image = |channels: usize, factor: f32| {
        let mut values = vec![f16::from_f32(factor); SIDE * SIDE * channels];
        values[(SIDE - 1) * SIDE * channels..].fill(f16::from_f32(2.0 * factor));
        values
    };
    let w = Buffer::from_slice(&stream, &[f16::ONE; 256])?;
    let w = ImageView::packed(w.as_slice(), &[8, 1, 1, 32])?;
    // The data gradient takes the rows as two images.
    for (pass, [images, from, to]) in
        [(Pass::Forward, [1, 32, 8]), (Pass::DataGradient, [2, 8, 32])]
    {
        let (input, expected) =
            (Buffer::from_slice(&stream, &image(from, 1.0))?, image(to, from as f32));
        let input = ImageView::packed(input.as_slice(), &[images, SIDE / images, SIDE, from])?;
        let inputs = if from == 32 { [input, w] } else { [w, input] };
        for kernel in [None, Some("sm90"), Some("sm80")] {
            let mut result = Buffer::<f16>::zeros(&stream, expected.len())?;
            let target =
                ImageViewMut::packed(result.as_mut_slice(), &[images, SIDE / images, SIDE, to])?;
            let call = Conv::new(&handle, pass, inputs, target);
            let is_wanted = |plan: &&ConvPlan| {
                kernel.is_none_or(|it| {
                    plan.kernel().is_some_and(|name| name.starts_with(it) && name.contains("conv"))
                })
            };
            let plan = *call.rank()?.iter().find(is_wanted).expect("both families take it");
            call.run_planned(&plan, &stream)?;
            assert!(result.to_vec(&stream)? == expected, "{pass:?} on {:?}", plan.kernel());
        }
    }
    Ok(())
}
