//! Products with packed weights or block scales, as the files of timings have them.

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
use falchion::{Activation, Arch, Math, MatrixView};
use falchion_profiler::Profiler;
use falchion_profiler::compressed::{Problem, Weights};

#[cfg(feature = "cuda")]
pub use self::measure::measure;

/// A product. As text it is `WEIGHTS,M,N,K,OPTION`.
pub struct Row {
    problem: Problem,
    option: String,
    layout: Option<WeightLayout>,
}

impl Row {
    fn new(weights: Weights, size @ [_, n, k]: [usize; 3], option: &str) -> Result<Self> {
        let small = Problem::new(weights, [1, 8, 512]).random_weight(0)?;
        let layout = small.map(|weight| weight.layout().with_shape([n, k])).transpose()?;
        Ok(Self { problem: Problem::new(weights, size), option: option.to_owned(), layout })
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
            profiler.candidates_for(&unsafe { self.call([1, 2, 3, 4].map(|it| it << 40)) }?)?;
        let newest =
            all.iter().map(|(kernel, _)| kernel.description().resources.arch.capability()).max();
        let is_gated = self.option == "gated";
        all.retain(|(kernel, _)| {
            let kernel = kernel.description();
            Some(kernel.resources.arch.capability()) == newest
                && (is_gated || kernel.output_kind == gemm::OutputKind::LinearCombination)
        });
        Ok(all)
    }

    /// # Safety
    /// If it runs, the addresses must be device memory for X, W, D and the block scales.
    unsafe fn call<'a>(&self, [x, w, d, scales]: [usize; 4]) -> Result<gemm::Problem<'a>> {
        let (Problem { size: [m, n, k], input, output, .. }, option) =
            (self.problem, &self.option[..]);
        let (output, columns) =
            (if option == "f32" { F32 } else { output }, if option == "gated" { n / 2 } else { n });
        let x = RawMatrix::new(input, x as _, [m, k], RowMajor, k);
        let d = RawMatrix::new(output, d as _, [m, columns], RowMajor, columns);
        // SAFETY: the caller vouches for the memory.
        let call = unsafe {
            match self.layout {
                Some(layout) => gemm::Problem::from_raw_weight(x, (layout, w as _), None, d),
                None => {
                    let [across, depth] = [n, k].map(|side| side.div_ceil(128));
                    let scales = Slice::from_raw(scales as *const f32, m.max(across) * depth);
                    let of_x = MatrixView::row_major(scales, m, depth, depth)?;
                    let w = RawMatrix::new(E4m3, w as _, [k, n], ColumnMajor, k);
                    let call = gemm::Problem::from_raw([x, w], None, d, 1);
                    call.block_scales(of_x, MatrixView::column_major(scales, depth, across, depth)?)
                }
            }
        };
        Ok(match option {
            "gated" => call.gated_stacked(Activation::Silu),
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
        Self::new(weights.parse()?, [m.parse()?, n.parse()?, k.parse()?], option)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Problem { weights, size: [m, n, k], .. } = self.problem;
        write!(f, "{weights},{m},{n},{k},{}", self.option)
    }
}
