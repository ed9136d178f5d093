//! Accumulators, roundings and epilogues.

use falchion::gemm::Description;
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::numbers::ElementType::{Bf16, C32, C64, E4m3, F16, F32, S8, S32, Tf32, U8};
use falchion::numbers::c64;
use falchion::{Activation, Arch, Math, Split};
use falchion_test_faults::families::{is_tiled, splits};
use falchion_test_faults::{Fill, Layer, Runner};

use crate::*;

const ONES: Fill = Fill::Constant(1.0);

#[track_caller]
fn assert_all_are(case: Case, expected: f64) {
    let d = result(case);
    assert!(!d.is_empty() && d.iter().all(|&it| it == expected), "{d:?} from {case:?}");
}

/// The slices sum to 4097 and −4096, and no type of 16 bits holds the first.
#[test]
fn partial_sums() {
    let a = Fill::Each(|_, k| match k {
        0 => 4096.0,
        1 => 1.0,
        1023 => -4096.0,
        _ => 0.0,
    });
    for kernel in families(is_tiled) {
        for split in splits(kernel.description(), 2) {
            let case = Case::on(kernel, [3, 2, 1024]).filled(a, ONES).split(split);
            with_operands(case, |operands| {
                assert_eq!(operands.run()?.plan.split(), split, "{kernel:?}");
                assert_eq!(operands.d.values()?, [1.0; 6], "{kernel:?} with {split:?}");
                Ok(())
            });
        }
    }
    for split in [Split::Serial(2), Split::Parallel(2), Split::Cluster(2)] {
        assert_all_are(Case::new([Bf16; 3], [3, 2, 1024]).filled(a, ONES).split(split), 1.0);
    }
}

#[test]
fn split_epilogue() {
    let layer = Some(Layer::biased(Activation::Relu));
    for kernel in layer_families().into_iter().filter(|it| is_tiled(it.description())) {
        let (it, k_tile) = (kernel.description(), kernel.description().tile.k as usize);
        let case = |k| Case { layer, ..Case::on(kernel, [19, 24, k]).scaled(2.0, 3.0) };
        for split in splits(it, 3) {
            assert_eq!(check(case(8 * k_tile).split(split)).split(), split, "{kernel:?}");
        }
        for more_slices_than_k_tiles in splits(it, 7) {
            check(case(k_tile + 8).split(more_slices_than_k_tiles));
        }
        with_operands(case(k_tile), |operands| {
            [Split::Serial(0), Split::Parallel(0), Split::Cluster(0)].into_iter().try_for_each(
                |split| operands.require_refusal(|it| it.split(split), "K needs at least 1 slice"),
            )
        });
    }
}

/// The exact sum is 69,631.75. One that stays in Hopper's tensor cores is 65,536.
#[test]
fn fp8_accumulation() {
    let a = Fill::Each(|_, k| if k == 0 { 256.0 } else { 0.5 });
    let b = Fill::Each(|k, _| if k == 0 { 256.0 } else { 0.5 });
    let size = [3, 2, 16_384];
    let named = families(|it| it.inputs == [E4m3; 2] && it.output == F32);
    let cases = named.into_iter().map(|kernel| Case::on(kernel, size).split(Split::None));
    for case in cases.chain([Case::new([E4m3, E4m3, F32], size)]) {
        let d = result(Case { is_exact: false, ..case.filled(a, b) });
        assert!(d.iter().all(|sum| (69_600.0..=69_631.75).contains(sum)), "{d:?} from {case:?}");
    }
}

/// `tf32` has 10 bits of fraction: cutting A gives 1024, and rounding it 1025.
#[test]
fn silent_precision_loss() {
    let (a, size) = (Fill::Constant(1.0 + 0.5f64.powi(11) + 0.5f64.powi(12)), [3, 2, 1024]);
    for kernel in families(|it| it.inputs == [F32; 2] && it.output == F32) {
        assert_all_are(Case::on(kernel, size).filled(a, ONES), 1024.75);
    }
    assert_all_are(Case::new([F32; 3], size).filled(a, ONES), 1024.75);
    for kernel in families(|it| it.inputs == [Tf32; 2]) {
        let case = Case::on(kernel, size).filled(a, ONES);
        assert_all_are(case, 1025.0);
        with_operands(case, |operands| {
            operands.require_refusal(|it| it.math(Math::Standard), "with Tf32")
        });
    }
    // Nor is the accumulator `f16` unasked, where the ones after the first term would vanish.
    let a = Fill::Each(|_, k| if k == 0 { 2048.0 } else { 0.03125 });
    assert_all_are(Case::new([F16; 3], size).filled(a, ONES), 2080.0);
}

#[test]
fn saturation() {
    // With α = 1/2 the rows are 200, −200, 0.5, 1.5, 2.5, −0.5 and −1.5.
    let a = Fill::Each(|row, k| match row {
        0 => 100.0,
        1 => -100.0,
        _ if k == 0 => [1.0, 3.0, 5.0, -1.0, -3.0][row - 2],
        _ => 0.0,
    });
    for kernel in families(|it| it.inputs == [S8; 2] && it.output == S8) {
        for n in 1..=17 {
            let case = Case::on(kernel, [7, n, 4]).filled(a, ONES).scaled(0.5, 0.0);
            let case = if n % 2 == 0 { case } else { case.packed() };
            let expected = [127.0, -128.0, 0.0, 2.0, 2.0, 0.0, -2.0].map(|row| vec![row; n]);
            assert_eq!(result(case), expected.concat(), "{case:?}");
        }
    }
}

/// 301·255² is odd and above 2²⁴.
#[test]
fn integers_through_f32() {
    let largest = Fill::Constant(255.0);
    for kernel in families(|it| it.inputs == [U8; 2] && it.output == S32) {
        let mut case = Case::on(kernel, [3, 2, 301]).filled(largest, largest);
        case.fills[2] = Fill::Constant(16_777_217.0);
        assert_all_are(case, 19_572_525.0);
        for split in splits(kernel.description(), 2).into_iter().chain([Split::None]) {
            assert_all_are(case.scaled(-3.0, 2.0).split(split), -25_163_141.0);
        }
    }
}

#[test]
fn conjugation() {
    let forms = [(ColumnMajor, false), (RowMajor, false), (RowMajor, true)];
    let pairs = Vec::from_iter(forms.iter().flat_map(|&a| forms.map(|b| [a, b])));
    let on_tensor_cores = |it: &Description| it.output == C64 && it.instruction.m > 1;
    for kernel in families(|it| it.output == C32 || on_tensor_cores(it)) {
        for (turn, &[(a_order, a), (b_order, b)]) in pairs.iter().enumerate() {
            let with_a_one = [[1, 5, 9], [7, 1, 9], [7, 5, 1], [1, 1, 1]][turn % 4];
            for size in [[7, 5, 9], with_a_one] {
                let case = Case::on(kernel, size).scaled(1.0, 1.0);
                let case =
                    case.stored(0, |it| it.order = a_order).stored(1, |it| it.order = b_order);
                check(Case { conjugate: [a, b], scalars: [c64::new(2.0, -1.0), c64::I], ..case });
            }
        }
    }
    let chosen = Case::new([C32; 3], [20, 13, 9]);
    check(Case { conjugate: [true; 2], runner: Runner::Choice(Arch::Sm75), ..chosen });
}
