//! What a problem has beside dense matrices: a packed weight as B, block scales, and the scales of a quantised D.

use falchion_core::{ElementType, GemmCoord, MatrixCoord, Stored};
use falchion_epilogue::Projection;
use falchion_epilogue::fusion::{Matrix, MatrixMut};
use falchion_epilogue::internal::{self, Access, Use};
use falchion_layout::Matrix::ColumnMajor;
use falchion_packed::{WeightLayout, WeightView};
use falchion_repack::RawQuantize;
use falchion_runtime::{MatrixView, MatrixViewMut};
use falchion_threadblock::mma::ScaleMatrix;

use super::problem::Batches;
use super::{Error, Operand, Problem, RawMatrix, VECTOR_BYTES, extras};

/// The elements along K that share a scale, and the columns of B that do.
const BLOCK: u32 = 128;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sides<'a> {
    /// The layout of B, whose matrix is then one column of its bytes.
    pub weight: Option<WeightLayout>,
    /// The scales of A, and those of B.
    block_scales: Option<[internal::Operand<'a>; 2]>,
    d_scales: Option<internal::Operand<'a>>,
}

impl<'a> Problem<'a> {
    /// D = A·Wᵀ, for a quantised or sparse `weight` W of n rows and k columns. D must be row-major.
    ///
    /// Strides of B, for batches or groups, count bytes.
    pub fn with_weight<A: Stored, D: Stored>(
        a: MatrixView<'a, A>,
        weight: impl Into<WeightView<'a>>,
        d: MatrixViewMut<'a, D>,
    ) -> Self {
        let (weight, raw_d) = (weight.into(), RawMatrix::of(d.view()));
        let start = weight.bytes().address() as *const u8;
        // SAFETY: the borrows are kept, and each use checks the matrices against them.
        let problem = unsafe {
            Self::from_raw_weight(RawMatrix::of(a), (weight.layout(), start), None, raw_d)
        };
        Self {
            read: [Some(a.rest()), Some(weight.bytes()), None],
            written: Some(d.into_rest()),
            ..problem
        }
    }

    /// As [`from_raw`](Self::from_raw), for one product with the packed weight of this `layout` at `start`.
    ///
    /// # Safety
    /// As for `from_raw`, where B is the weight's bytes.
    pub unsafe fn from_raw_weight(
        a: RawMatrix,
        (layout, start): (WeightLayout, *const u8),
        c: Option<RawMatrix>,
        d: RawMatrix,
    ) -> Self {
        let bytes = RawMatrix::new(
            ElementType::U8,
            start.cast(),
            [layout.bytes(), 1],
            ColumnMajor,
            layout.bytes(),
        );
        // SAFETY: the conditions are the same.
        let mut problem = unsafe { Self::from_raw([a, bytes], c, d, 1) };
        problem.sides.weight = Some(layout);
        problem
    }

    /// Multiplies each 1×128 block of an A of 8-bit floats by its entry in `a`, and each 128×128 block of B by its entry
    /// in `b`. So those are m × ⌈k/128⌉ and ⌈k/128⌉ × ⌈n/128⌉, in any order. D must be row-major.
    ///
    /// All batches and groups share a matrix of scales, unless it is [`Matrix::batched`].
    #[doc(alias("blockwise", "groupwise"))]
    pub fn block_scales(
        mut self,
        a: impl Into<Matrix<'a, f32>>,
        b: impl Into<Matrix<'a, f32>>,
    ) -> Self {
        self.sides.block_scales = Some([a.into().erased(), b.into().erased()]);
        self
    }

    /// Makes a row-major D of `e4m3` the codes of the result, and writes the scale of each 1×128 block to `scales`.
    ///
    /// The result is computed in `f32` in the workspace, so that is the type of a bias and of C. A second launch then
    /// [quantises](falchion_repack::Quantize) it.
    pub fn d_scales(mut self, scales: impl Into<MatrixMut<'a, f32>>) -> Self {
        self.sides.d_scales = Some(scales.into().erased());
        self
    }

    /// The problem with block scales or scales of D that lie nowhere, if it `has` those.
    ///
    /// # Safety
    /// It must never run.
    #[doc(hidden)]
    pub unsafe fn with_absent_scales(mut self, has: [bool; 2]) -> Self {
        let ([m, k], n) = (self.inputs[0].extent, self.inputs[1].extent[0]);
        let [k, n, columns] = [k, n, self.d.extent[1]].map(|side| side.div_ceil(BLOCK as usize));
        let absent = |rows: usize, columns: usize| internal::Operand {
            extent: MatrixCoord::new(rows as u32, columns as u32),
            strides: [columns, 1],
            batches: u32::MAX,
            ..internal::Operand::absent()
        };
        self.sides.block_scales = has[0].then(|| [absent(m, k), absent(k, n)]);
        self.sides.d_scales = has[1].then(|| absent(m, columns));
        self
    }

    /// Checks the sides against a product of this `size`, whose B and D are these.
    pub(super) fn check_sides(
        &self,
        size: GemmCoord,
        batches: u32,
        [b, d]: [RawMatrix; 2],
    ) -> Result<(), Error> {
        let (Sides { weight, block_scales, d_scales }, a) = (self.sides, self.inputs[0]);
        let is_gathered = weight.is_some_and(|it| it.order().is_some());
        let rules = [
            (
                weight.is_none() && block_scales.is_none() && d_scales.is_none()
                    || d.ld().is_some() && self.is_transposed != Some(true),
                "a product with a packed weight or with block scales needs a row-major D",
            ),
            (
                block_scales.is_none()
                    || weight.is_none() && a.element.is_fp8() && b.element.is_fp8(),
                "block scales need an A and a B of 8-bit floats",
            ),
            (
                !is_gathered || !a.is_indirect() && b.batching.is_shared(),
                "all batches share a weight whose columns were reordered, and A is no array of pointers",
            ),
            (
                weight.is_none() && block_scales.is_none()
                    || !matches!(self.batches, Batches::GroupsAlongK { .. }),
                "groups along K have no packed weight and no block scales",
            ),
            (d_scales.is_none() || d.element == ElementType::E4m3, "a D with scales is e4m3"),
            (
                d_scales.is_none() || self.is_single(),
                "a product whose D has scales has no batches or groups",
            ),
            (
                d_scales.is_none() || self.c.is_some() || self.beta.is_none(),
                "a product whose D has scales needs a C of its own for its β",
            ),
        ];
        if let Some((_, rule)) = rules.into_iter().find(|(holds, _)| !holds) {
            return Err(Error::InvalidOption(rule));
        }
        if weight.is_some() && !b.has_aligned_rows() {
            return Err(Error::Misaligned { operand: Operand::B, bytes: VECTOR_BYTES });
        }
        let [k, n, columns] = [size.k, size.n, d.extent[1] as u32].map(|side| side.div_ceil(BLOCK));
        for (name, used) in self.sides.uses() {
            let [rows, columns] = match name {
                Operand::AScales => [self.indices.gather.map_or(size.m, |_| a.extent[0] as u32), k],
                Operand::BScales => [k, n],
                _ => [size.m, columns],
            };
            extras::check(name, used, GemmCoord::new(rows, columns, 0), [batches; 2])?;
        }
        Ok(())
    }
}

impl<'a> Sides<'a> {
    /// Whether there are block scales, and whether scales of D.
    pub fn has_scales(&self) -> [bool; 2] {
        [self.block_scales.is_some(), self.d_scales.is_some()]
    }

    /// Whether there is anything that speaks of the rows and columns of D itself.
    pub fn is_any(&self) -> bool {
        self.weight.is_some() || self.has_scales().contains(&true)
    }

    pub fn scales_of_a(&self) -> Option<internal::Operand<'a>> {
        self.block_scales.map(|[a, _]| a)
    }

    /// Makes `others` the block scales of A, and returns those that they replace.
    pub fn replace_scales_of_a(&mut self, others: RawMatrix) -> RawMatrix {
        let [scales, _] =
            self.block_scales.as_mut().expect("only scales that are there are replaced");
        let internal::Operand { address, extent, strides, .. } = *scales;
        (scales.address, scales.strides) = (others.address as usize, others.strides);
        RawMatrix {
            address: address as u64,
            extent: [extent.row as usize, extent.column as usize],
            strides,
            ..others
        }
    }

    /// The matrices of scales, with their names.
    pub fn uses(&self) -> impl Iterator<Item = (Operand, Use<'a>)> + use<'a> {
        let [a, b] = [0, 1].map(|index| self.block_scales.map(|both| both[index]));
        let all = [
            (Operand::AScales, a, Access::Read),
            (Operand::BScales, b, Access::Read),
            (Operand::DScales, self.d_scales, Access::Write),
        ];
        all.into_iter().filter_map(|(name, operand, access)| {
            Some((
                name,
                Use {
                    operand: operand?,
                    at: Projection::PER_ELEMENT,
                    bytes: size_of::<f32>(),
                    access,
                },
            ))
        })
    }

    /// The block scales of A and of B, as the kernel for a product of this `size` reads them.
    ///
    /// # Safety
    /// They must have been checked against that size, and be valid in the launch.
    pub unsafe fn scale_matrices(&self, size: GemmCoord) -> Option<[ScaleMatrix; 2]> {
        let [a, b] = self.block_scales?;
        let ([a_down, a_across], [b_down, b_across]) = (a.strides, b.strides);
        // SAFETY: the conditions are the same.
        Some(unsafe {
            [
                ScaleMatrix::new(a.address as _, size.m, [a_down, a_across, a.batch_stride]),
                ScaleMatrix::new(b.address as _, size.n, [b_across, b_down, b.batch_stride]),
            ]
        })
    }

    /// The launch that makes the `codes` and the scales of D from the `result`, if D has scales.
    pub fn quantize(&self, result: RawMatrix, codes: RawMatrix) -> Option<RawQuantize> {
        let [source, codes] = [result, codes].map(|it| (it.address as usize, it.strides));
        let matrices = [source, codes, (self.d_scales?.address, self.d_scales?.strides)];
        Some(RawQuantize {
            element: result.element,
            extent: result.extent,
            matrices,
            has_powers_of_two: false,
        })
    }
}
