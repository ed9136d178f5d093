//! Sizes and strides at the limits, and past them. Overflow panics here, where a release build wraps.

use std::ptr;

use falchion_arch::mma::F16F32M16N8K16;
use falchion_core::ElementType::F16;
use falchion_core::f16;
use falchion_epilogue::LinearCombination;
use falchion_epilogue::fusion::*;
use falchion_gemm::{
    Error, GemmKernel, MAX_BATCHES, MAX_EXTENT, Operand, Plan, Problem, RawMatrix, Split,
    gemm_config, gemm_kernel,
};
use falchion_layout::{ColumnMajor, RowMajor};
use falchion_runtime::{Buffer, Device, DeviceMatrix, MatrixView, MatrixViewMut};
use falchion_threadblock::mainloop::Multistage;
use falchion_warp::{TensorOp, Wgmma};

gemm_config! {
    struct Persistent;
    mma: Wgmma<f16, 64>, layouts: (RowMajor, ColumnMajor),
    tile: (64, 64, 64), stages: 4, cluster: (1, 1)
}
gemm_config! {
    struct Clustered;
    mma: Wgmma<f16, 64>, layouts: (RowMajor, ColumnMajor),
    tile: (64, 64, 64), stages: 4, cluster: (2, 1), kernel: Compact
}
gemm_config! {
    struct Synchronous;
    mma: TensorOp<F16F32M16N8K16, 2, 4>, layouts: (RowMajor, ColumnMajor),
    tile: (64, 64, 64), stages: 3, mainloop: Multistage
}
gemm_kernel!(PERSISTENT, Persistent, LinearCombination<f16>);
gemm_kernel!(CLUSTERED, Clustered, LinearCombination<f16>);
gemm_kernel!(SYNCHRONOUS, Synchronous, LinearCombination<f16>);
gemm_kernel!(FUSED, Persistent, AddAndKeep<'_>);

static KERNELS: [&GemmKernel; 3] = [&PERSISTENT, &CLUSTERED, &SYNCHRONOUS];

parameters! {
    struct AddAndKeep<'a> {
        other: Matrix<'a, f16>,
        kept: MatrixMut<'a, f16>,
    }
}

impl Fusion for AddAndKeep<'_> {
    type Output = f16;

    fn build(self) -> impl Epilogue {
        acc().zip(per_element(self.other)).map(|(sum, other)| sum + other).store(self.kept)
    }
}

/// Packed matrices that are nowhere, with inputs that all batches share.
fn unplaced([m, n, k]: [usize; 3], batches: usize) -> Problem<'static> {
    let matrix = |extent: [usize; 2]| {
        RawMatrix::new(F16, ptr::null(), extent, falchion_layout::Matrix::RowMajor, extent[1])
    };
    let d = matrix([m, n]).batch_stride(m.saturating_mul(n));
    // SAFETY: it is only planned.
    unsafe { Problem::from_raw([matrix([m, k]), matrix([k, n])], None, d, batches) }
}

fn plan(kernel: &GemmKernel, size: [usize; 3], batches: usize) -> Result<Plan, Error> {
    kernel.plan(&unplaced(size, batches), &Device::emulator())
}

#[test]
fn every_extreme_size_is_planned_or_refused_by_its_limit() {
    let device = Device::emulator();
    let sides = [0, 1, 65, 1 << 20, MAX_EXTENT - 1, MAX_EXTENT, MAX_EXTENT + 1, usize::MAX];
    let splits = [Split::Serial(u32::MAX), Split::Parallel(2), Split::Cluster(9), Split::Stream];
    for case in 0..sides.len().pow(4) {
        let [m, n, k, batches] =
            [0, 1, 2, 3].map(|at| sides[case / sides.len().pow(at) % sides.len()]);
        let is_within = m.max(n).max(k) <= MAX_EXTENT;
        for split in splits.map(Some).into_iter().chain([None]) {
            let problem = split.into_iter().fold(unplaced([m, n, k], batches), Problem::split);
            for kernel in KERNELS {
                let is_right = match kernel.plan(&problem, &device) {
                    Err(Error::TooLarge(..)) => !is_within,
                    Err(Error::TooManyBatches(_)) => batches > MAX_BATCHES,
                    Err(Error::TooManyTiles(..)) => (m * n).saturating_mul(batches) >= 1 << 30,
                    Err(Error::InvalidOption(_) | Error::Unsuited { .. }) => split.is_some(),
                    outcome => outcome.is_ok() && is_within && batches <= MAX_BATCHES,
                };
                assert!(is_right, "{kernel:?}: {batches} of {m}×{n}×{k} with {split:?}");
            }
        }
    }
}

#[test]
fn a_launch_has_fewer_than_2_to_the_31_tiles() {
    for kernel in KERNELS {
        plan(kernel, [128, 64, 64], MAX_BATCHES - 1).unwrap();
        assert_eq!(
            plan(kernel, [128, 64, 64], MAX_BATCHES).unwrap_err().to_string(),
            "D is too large: 1073741824 of 128×64 pass the limit of 2147483647 tiles in all"
        );
    }
}

#[test]
fn a_single_row_may_have_any_leading_dimension() -> Result<(), Error> {
    // With 16 k-tiles, the persistent kernel fetches C during the mainloop.
    let (stream, [n, k]) = (Device::emulator().new_stream()?, [64, 1024]);
    let ones = Buffer::from_slice(&stream, &vec![f16::ONE; n * k])?;
    let b = MatrixView::column_major(ones.as_slice(), k, n, k)?;
    let expected = vec![f16::from_f32(1025.0); n];
    for ld in [usize::MAX, 1 << 63, 1 << 40] {
        let row = |columns| MatrixView::row_major(ones.as_slice(), 1, columns, ld);
        for kernel in KERNELS.map(Some).into_iter().chain([None]) {
            let [mut d, mut kept] = [Buffer::zeros(&stream, n)?, Buffer::zeros(&stream, n)?];
            let [to, also] = [&mut d, &mut kept]
                .map(|buffer| MatrixViewMut::<f16>::row_major(buffer.as_mut_slice(), 1, n, ld));
            let problem = Problem::new(row(k)?, b, to?).split(Split::None);
            match kernel {
                Some(kernel) => kernel.run(problem.c(row(n)?), &stream)?,
                None => FUSED.run(
                    problem,
                    AddAndKeep { other: row(n)?.into(), kept: also?.into() },
                    &stream,
                )?,
            };
            assert_eq!(d.to_vec(&stream)?, expected);
        }
    }
    Ok(())
}

#[test]
fn groups_cannot_write_matrices_that_overlap() -> Result<(), Error> {
    let stream = Device::emulator().new_stream()?;
    let zeros = |rows| DeviceMatrix::<f16>::zeros(&stream, rows, 8);
    let (input, mut d, mut kept) = (zeros(8)?, zeros(8)?, zeros(16)?);
    let sizes = Buffer::from_slice(&stream, &[4, 4])?;
    let mut run = |stride| {
        let problem = Problem::new(input.view(), input.view().t(), d.view_mut());
        let kept = MatrixMut::batched(kept.view_mut().window(0..8, 0..8)?, stride);
        let fusion = AddAndKeep { other: input.view().into(), kept };
        FUSED.run(problem.grouped(sizes.as_slice(), 0), fusion, &stream)
    };
    assert!(matches!(run(8), Err(Error::Overlap(Operand::Fused(2)))));
    run(0).and(run(64)).map(drop)
}
