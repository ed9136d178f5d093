//! Products with packed weights, block scales or groups, as the files of timings have them.

#[cfg(feature = "cuda")]
mod draw;
#[cfg(feature = "cuda")]
mod measure;

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use falchion::gemm::{self, GemmKernel, Plan, RawMatrix};
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::numbers::ElementType::{E4m3, F32};
use falchion::packed::WeightLayout;
use falchion::runtime::Slice;
use falchion::{Activation, Arch, Math, MatrixView, fusion};
use falchion_profiler::Profiler;
use falchion_profiler::compressed::{Problem, Weights};

#[cfg(feature = "cuda")]
pub use self::measure::measure;

/// A product. As text it is `WEIGHTS,M,N,K,OPTION`, and with groups `WEIGHTS,M,N,K,OPTION/GROUPS`.
pub struct Row {
    problem: Problem,
    option: String,
    /// The number of groups, or 0. They cut M, or with the option `along_k` K.
    groups: usize,
    layout: Option<WeightLayout>,
}

impl Row {
    fn new(weights: Weights, size @ [_, n, k]: [usize; 3], option: &str) -> Result<Self> {
        let small = Problem::new(weights, [1, 8, 512]).random_weight(0)?;
        let layout = small.map(|weight| weight.layout().with_shape([n, k])).transpose()?;
        Ok(Self {
            problem: Problem::new(weights, size),
            option: option.to_owned(),
            groups: 0,
            layout,
        })
    }

    /// Each kernel that the handle weighs, with each of its splits.
    pub(super) fn candidates(
        &self,
        profiler: &Profiler,
    ) -> Result<Vec<(&'static GemmKernel, Plan)>> {
        let profiler =
            if self.option == "sm_80" { &profiler.clone().up_to(Arch::Sm80) } else { profiler };
        // SAFETY: it is only planned.
        let mut all =
            profiler.candidates_for(&unsafe { self.call([1, 2, 3, 4, 5].map(|it| it << 40)) }?)?;
        let newest =
            all.iter().map(|(kernel, _)| kernel.description().resources.arch.capability()).max();
        let is_gated = self.is_gated();
        all.retain(|(kernel, _)| {
            let kernel = kernel.description();
            Some(kernel.resources.arch.capability()) == newest
                && (is_gated || kernel.output_kind == gemm::OutputKind::LinearCombination)
        });
        Ok(all)
    }

    fn is_gated(&self) -> bool {
        matches!(&self.option[..], "gated" | "gathered")
    }

    /// The rows of X. A gather reads each about four times, as a layer of experts does.
    fn stored_rows(&self) -> usize {
        self.problem.size[0].div_ceil(if self.option == "gathered" { 4 } else { 1 })
    }

    /// The distance from one W to the next.
    fn weight_bytes(&self) -> usize {
        let Problem { size: [_, n, k], input, .. } = self.problem;
        self.layout
            .map_or(n * k * input.unit_bytes(), |layout| layout.bytes())
            .next_multiple_of(256)
    }

    /// # Safety
    /// If it runs, the addresses must be device memory for X, W, D, the block scales and the groups' sizes, which the
    /// indices of a gather follow.
    unsafe fn call<'a>(&self, [x, w, d, scales, sizes]: [usize; 5]) -> Result<gemm::Problem<'a>> {
        let (Problem { weights, size: [m, n, k], input, output, .. }, option) =
            (self.problem, &self.option[..]);
        // SAFETY: the caller vouches for the memory.
        let words = unsafe { Slice::from_raw(sizes as *const u32, self.groups + m) };
        let (sizes, indices) =
            (words.range(0..self.groups)?, words.range(self.groups..words.len())?);
        let (output, columns) =
            (if option == "f32" { F32 } else { output }, if self.is_gated() { n / 2 } else { n });
        let (x_start, x) =
            (x as _, RawMatrix::new(input, x as _, [self.stored_rows(), k], RowMajor, k));
        let d = RawMatrix::new(output, d as _, [m, columns], RowMajor, columns);
        // SAFETY: the caller vouches for the memory.
        let call = unsafe {
            match self.layout {
                Some(layout) => gemm::Problem::from_raw_weight(x, (layout, w as _), None, d),
                None if option == "along_k" => {
                    let x = RawMatrix::new(input, x_start, [m, k], ColumnMajor, m);
                    let w = RawMatrix::new(input, w as _, [k, n], RowMajor, n);
                    return Ok(gemm::Problem::from_raw([x, w], None, d, 1).grouped_k(sizes, m * n));
                }
                None if matches!(weights, Weights::Plain(_)) => {
                    let w = RawMatrix::new(input, w as _, [k, n], ColumnMajor, k);
                    gemm::Problem::from_raw([x, w], None, d, 1)
                }
                None => {
                    let [across, depth] = [n, k].map(|side| side.div_ceil(128));
                    let scales = Slice::from_raw(
                        scales as *const f32,
                        m.max(across * self.groups.max(1)) * depth,
                    );
                    let of_x = MatrixView::row_major(scales, m, depth, depth)?;
                    let w = RawMatrix::new(E4m3, w as _, [k, n], ColumnMajor, k);
                    let call = gemm::Problem::from_raw([x, w], None, d, 1);
                    let of_w = MatrixView::column_major(scales, depth, across, depth)?;
                    call.block_scales(of_x, fusion::Matrix::batched(of_w, across * depth))
                }
            }
        };
        let stride = self.weight_bytes() / self.layout.map_or(input.unit_bytes(), |_| 1);
        let call = if self.groups > 0 { call.grouped(sizes, stride) } else { call };
        Ok(match option {
            "gated" => call.gated_stacked(Activation::Silu),
            "gathered" => call.gated_stacked(Activation::Silu).gather(indices),
            "fp8_sums" if input.is_fp8() => call.math(Math::Fp8Sums),
            _ => call,
        })
    }
}

impl FromStr for Row {
    type Err = anyhow::Error;

    fn from_str(cells: &str) -> Result<Self> {
        let [weights, m, n, k, option] = Vec::from_iter(cells.split(','))[..] else {
            bail!("{cells:?} is no row")
        };
        let (option, groups) = option.split_once('/').unwrap_or((option, "0"));
        let row = Self::new(weights.parse()?, [m.parse()?, n.parse()?, k.parse()?], option)?;
        Ok(Self { groups: groups.parse()?, ..row })
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Problem { weights, size: [m, n, k], .. } = self.problem;
        write!(f, "{weights},{m},{n},{k},{}", self.option)?;
        if self.groups > 0 { write!(f, "/{}", self.groups) } else { Ok(()) }
    }
}
