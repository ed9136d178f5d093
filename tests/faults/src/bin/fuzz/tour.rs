//! A few small problems that take a kernel down each of its paths.

use falchion::Activation;
use falchion::gemm::{GemmKernel, OutputKind};
use falchion_test_faults::families::{cluster_blocks, is_tiled, splits, takes_groups, takes_limit};
use falchion_test_faults::{Case, Entries, Layer, Ld};

pub fn tour(kernel: &'static GemmKernel, seed: u64) -> Vec<Case> {
    let it = kernel.description();
    let [m, n] = match is_tiled(it) {
        true => [it.tile.m + 3, it.tile.n + 8].map(|side| side as usize),
        false => [131, 72],
    };
    let k_tile = (it.tile.k * it.inputs[0].bits().min(8) / 8) as usize;
    let on = |size| {
        let mut case = Case { is_checked_on_host: true, seed, ..Case::on(kernel, size) };
        if it.output_kind == OutputKind::Layer {
            let (vectors, is_gated) = ([Some(Entries::Shared); 3], it.is_paired);
            case.layer = Some(Layer { vectors, is_gated, ..Layer::biased(Activation::Relu) });
        }
        case
    };
    let with_c = |case: Case| if it.is_paired { case } else { case.scaled(2.0, -1.0) };

    // The stages go round, and the inputs end where their allocations do.
    let mut cases = vec![on([m, n, (it.stages as usize + 1) * k_tile + 16]).packed()];
    // One cluster takes tile after tile.
    let multiprocessors = takes_limit(it).then(|| cluster_blocks(it));
    cases.push(Case { multiprocessors, ..with_c(on([m, n, k_tile + 16])).batched(2) });
    // Nothing is aligned.
    let misaligned =
        |case: Case, operand| case.stored(operand, |it| (it.offset, it.ld) = (1, Ld::Odd));
    cases.push((0..4).fold(with_c(on([19, 11, 37])), misaligned));
    let deep = with_c(on([35, 24, 8 * k_tile + 16]));
    cases.extend(splits(it, 3).into_iter().map(|split| deep.split(split)));
    cases.extend(takes_groups(it).then(|| on([m, 24, 48]).grouped(&[5, 0, 17, u32::MAX])));
    cases
}
