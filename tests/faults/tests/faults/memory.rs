//! What is read and written, and where it lies.

use anyhow::ensure;
use falchion::gemm::{Alignment, Operand, Problem, RawMatrix};
use falchion::layout::Matrix::RowMajor;
use falchion::numbers::ElementType::{F16, F32};
use falchion::{Activation, BatchStrides, Buffer, Split};
use falchion_reference::fill;
use falchion_test_faults::families::splits;
use falchion_test_faults::{Entries, Layer, Ld, Source, Spacing, Storage};

use crate::*;

/// The harness fills whatever a scalar of zero leaves unread with NaN.
#[test]
fn unread_operands() {
    for kernel in all_families() {
        let k_tile = kernel.description().tile.k as usize;
        let cuts = splits(kernel.description(), 2).into_iter().filter(|&it| it != Split::Stream);
        for split in cuts.chain([Split::None]) {
            let case = Case::on(kernel, [19, 24, k_tile + 8]).split(split);
            for has_device_scalars in [false, true] {
                let case = Case { has_device_scalars, ..case };
                check(case.scaled(2.0, 0.0));
                check(case.scaled(0.0, 3.0));
            }
        }
        check(Case::on(kernel, [19, 24, 40]).scaled(0.0, 0.0));
    }
}

#[test]
fn views() {
    let (size, ld) = scaled(([512, 504, 496], 1024), ([43, 32, 40], 96));
    for kernel in all_families() {
        for operand in 0..4 {
            let window = |it: &mut Storage| (it.offset, it.ld) = (8 * ld + 16, Ld::Exactly(ld));
            check(Case::on(kernel, size).scaled(1.0, 1.0).packed().stored(operand, window));
        }
    }
}

#[test]
fn alignment() {
    for kernel in all_families() {
        let case = Case::on(kernel, [24, 16, 40]).scaled(1.0, 1.0);
        for (index, operand) in [Operand::A, Operand::B, Operand::C, Operand::D].iter().enumerate()
        {
            let offset = case.stored(index, |it| it.offset = 1);
            for case in [offset, case.stored(index, |it| it.ld = Ld::Odd)] {
                let is_copied = index < 2 && kernel.description().alignment != Alignment::Elements;
                assert_eq!(check(case).repacks(*operand), is_copied, "{case:?}");
            }
        }
    }
    let chosen = Case::new([F16; 3], [24, 16, 40]).scaled(1.0, 1.0);
    check((0..4).fold(chosen, |case, index| case.stored(index, |it| it.offset = 1)));
}

#[test]
fn alignment_of_a_bias_and_scales() {
    let layer = Layer { vectors: [Some(Entries::Shared); 3], offset: 1, ..Layer::default() };
    for kernel in layer_families() {
        check(Case { layer: Some(layer), ..Case::on(kernel, [24, 17, 40]) });
    }
}

#[test]
fn broadcast() {
    for kernel in all_families() {
        let case = Case::on(kernel, [19, 24, 40]).scaled(1.0, 1.0).batched(3);
        let share = |case: Case, operand| case.stored(operand, |it| it.spacing = Spacing::Shared);
        for operand in 0..3 {
            check(share(case, operand));
        }
        check((0..3).fold(case, share));
    }
}

#[test]
fn aliasing_of_c_and_d() {
    for kernel in all_families() {
        let k_tile = kernel.description().tile.k as usize;
        let case = Case::on(kernel, [35, 24, k_tile + 8]).scaled(2.0, -1.0).batched(2);
        check(Case { source: Source::InPlace, ..case });
        for split in splits(kernel.description(), 2).into_iter().chain([Split::None]) {
            check(Case { source: Source::Aliased, ..case.split(split) });
        }
    }
    for kernel in layer_families() {
        let case = Case::on(kernel, [35, 24, 40]).scaled(1.0, 1.0);
        check(Case {
            source: Source::InPlace,
            layer: Some(Layer::biased(Activation::Relu)),
            ..case
        });
    }
}

/// A D that overlaps A does not compile, which the harness's documentation tests.
#[test]
fn aliasing_of_batches_is_refused() {
    for kernel in all_families() {
        let case = Case::on(kernel, [5, 3, 8]).packed().batched(2);
        let elements = case.size[0] * case.size[1];
        with_operands(case, |operands| {
            [0, 1, elements - 1].into_iter().try_for_each(|d| {
                let strides = BatchStrides { a: 0, b: 0, c: 0, d };
                operands.require_refusal(|it| it.batched(2, strides), "lines of D overlap")
            })
        });
    }
}

/// A step of an LU factorisation: A₂₂ −= A₂₁·A₁₂, where the lines of all three take turns in memory.
#[test]
fn aliasing_of_disjoint_blocks() -> anyhow::Result<()> {
    let (stream, side, k) = (device().new_stream()?, 48, 8);
    let before = fill::integers::<f32>(side * side, -2..=2, 1);
    for kernel in families(|it| it.inputs == [F32; 2] && it.output == F32) {
        let [m, n, _] = Case::on(kernel, [side - k, side - k - 8, k]).size;
        let mut matrix = Buffer::from_slice(&stream, &before)?;
        let start = matrix.as_mut_slice().device_ptr_mut(&stream)?;
        let block = |row: usize, column: usize, extent| {
            RawMatrix::new(
                F32,
                start.wrapping_add(row * side + column).cast(),
                extent,
                RowMajor,
                side,
            )
        };
        let (inputs, d) = ([block(k, 0, [m, k]), block(0, k, [k, n])], block(k, k, [m, n]));
        // SAFETY: the blocks lie in the matrix and share no element, and one stream uses it.
        let update = unsafe { Problem::from_raw(inputs, None, d, 1) };
        kernel.run(update.alpha(-1).beta(1).math(kernel.description().math), &stream)?;

        let mut expected = before.clone();
        for (row, column) in (k..k + m).flat_map(|row| (k..k + n).map(move |column| (row, column)))
        {
            let term = |index| before[row * side + index] * before[index * side + column];
            expected[row * side + column] -= (0..k).map(term).sum::<f32>();
        }
        ensure!(matrix.to_vec(&stream)? == expected, "{kernel:?}");
    }
    Ok(())
}
