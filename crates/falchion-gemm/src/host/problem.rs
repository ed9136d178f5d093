//! The operands and scalars of one GEMM.

use std::mem;

use falchion_core::{ElementType, Stored};
use falchion_layout::Matrix;
use falchion_routing::Grouping;
use falchion_runtime::{MatrixView, MatrixViewMut, Slice, SliceMut, Stream};

use super::indexed::Indices;
use super::layer::LayerOptions;
use super::sides::Sides;
use super::triangles::Triangles;
use super::{Error, GroupSizes, RawMatrix, Scalar, Side, Split};
use crate::GroupShape;

/// The limit on each of m, n and k.
pub const MAX_EXTENT: usize = 1 << 30;

/// The limit on the number of batches or groups.
pub const MAX_BATCHES: usize = 1 << 30;

/// The limit on the tiles of D in all batches, which is that on the blocks of a grid.
pub(super) const MAX_TILES: u32 = i32::MAX as u32;

/// How the terms of a product are formed and added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Math {
    /// Exact products, added in `f32` or in the inputs' type if that is wider, and integers exactly.
    /// The product of two bits is their AND.
    #[default]
    Standard,
    /// `f32` inputs are rounded to `tf32`, so that tensor cores can take them.
    Tf32,
    /// `f16` inputs are added in `f16`.
    F16Sums,
    /// A term of two bits is 1 if they differ.
    Xor,
    /// 8-bit floats may be added in the tensor cores for all of K, which keep about 14 bits of a sum.
    #[doc(alias("FastAccum", "use_fast_accum"))]
    Fp8Sums,
    /// Hopper's tensor cores may take `f32` inputs, as two `f16` each. The error has the bound of [`Standard`](Self::Standard): a
    /// product that could miss that, or that may not be finite, is done in true `f32`.
    #[doc(alias("OpMultiplyAddFastF32", "3xTF32", "BF16x9"))]
    SplitF32,
}

/// The stored units from one batch to the next, in each matrix. With 0, all batches share an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub struct BatchStrides {
    pub a: usize,
    pub b: usize,
    /// The stride of C. It counts only if the problem has a [C](Problem::c) of its own.
    pub c: usize,
    pub d: usize,
}

/// D = α·A·B + β·C, for one set of matrices or many, and any wishes on how to compute it.
///
/// As in BLAS, C is not read when β is 0, nor are A and B when α is 0. Elements of less than a byte
/// are packed along K: A is then a matrix of m by k/2 [`s4x2`](falchion_core::s4x2), say.
///
/// Setting an option again replaces its value. Two options that exclude each other are an error.
#[doc(alias = "Arguments")]
#[derive(Debug)]
#[must_use]
pub struct Problem<'a> {
    /// A and Bᵀ.
    pub(super) inputs: [RawMatrix; 2],
    pub(super) c: Option<RawMatrix>,
    pub(super) d: RawMatrix,
    /// If not, `d` lies nowhere, and the kernel decides its type and its columns.
    pub(super) has_d: bool,
    pub(super) batches: Batches<'a>,
    pub(super) alpha: Scalar<'a>,
    pub(super) beta: Option<Scalar<'a>>,
    pub(super) layer: Option<LayerOptions<'a>>,
    pub(super) sides: Sides<'a>,
    pub(super) indices: Indices<'a>,
    pub(super) triangles: Triangles,
    /// The input that is D itself.
    pub(super) overwritten: Option<Side>,
    pub(super) math: Math,
    pub(super) split: Option<Split>,
    pub(super) multiprocessors: Option<u32>,
    pub(super) is_transposed: Option<bool>,
    /// Whether the matrices are interleaved, and their strides stand only for their sizes.
    pub(super) is_interleaved: bool,
    pub(super) is_batch_invariant: bool,
    /// The rule that two of the options break together.
    pub(super) conflict: Option<&'static str>,
    /// The memory from the starts of A, B and C on, unless they are raw.
    pub(super) read: [Option<Slice<'a, u8>>; 3],
    pub(super) written: Option<SliceMut<'a, u8>>,
    pub(super) workspace: Option<SliceMut<'a, u8>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Batches<'a> {
    /// As the matrices say.
    Count(usize),
    Strided(usize, BatchStrides),
    Groups {
        sizes: GroupSizes<'a>,
        b_stride: usize,
    },
    GroupsAlongK {
        sizes: GroupSizes<'a>,
        stride: usize,
    },
    /// As the matrices say, with a shape for each.
    Shapes(Slice<'a, GroupShape>),
}

impl<'a> Problem<'a> {
    /// D = A·B.
    pub fn new<A: Stored, B: Stored, D: Stored>(
        a: MatrixView<'a, A>,
        b: MatrixView<'a, B>,
        d: MatrixViewMut<'a, D>,
    ) -> Self {
        let [raw_a, raw_b, raw_d] = [RawMatrix::of(a), RawMatrix::of(b), RawMatrix::of(d.view())];
        // SAFETY: the borrows are kept, and each use checks the matrices against them.
        let problem = unsafe { Self::from_raw([raw_a, raw_b], None, raw_d, 1) };
        Self {
            read: [Some(a.rest()), Some(b.rest()), None],
            written: Some(d.into_rest()),
            ..problem
        }
    }

    /// A·B, for a kernel whose fusion ends in [`discard`](falchion_epilogue::fusion::Values::discard).
    pub fn without_d<A: Stored, B: Stored>(a: MatrixView<'a, A>, b: MatrixView<'a, B>) -> Self {
        let (extent, order) = ([a.rows(), b.columns()], Matrix::RowMajor);
        let nowhere =
            RawMatrix::new(ElementType::F32, std::ptr::null(), extent, order, b.columns());
        // SAFETY: the borrows are kept, and only a kernel that never touches D takes the problem.
        let problem =
            unsafe { Self::from_raw([RawMatrix::of(a), RawMatrix::of(b)], None, nowhere, 1) };
        Self { has_d: false, read: [Some(a.rest()), Some(b.rest()), None], ..problem }
    }

    /// D = A·B for each of `batches`, with `c` as [`c`](Self::c) would add it.
    ///
    /// Making a plan for it follows no pointer, so that needs none of the promises.
    ///
    /// # Safety
    /// Whenever it runs, every element of every batch must be memory of the stream's device, aligned to
    /// its size. Nothing else may write the inputs meanwhile, or use D. D may overlap nothing but a C
    /// that is the very same matrix, and an overlap with A or B is not detected.
    pub unsafe fn from_raw(
        [a, b]: [RawMatrix; 2],
        c: Option<RawMatrix>,
        d: RawMatrix,
        batches: usize,
    ) -> Self {
        Self {
            inputs: [a, b.t()],
            c,
            d,
            has_d: true,
            batches: Batches::Count(batches),
            alpha: 1.into(),
            beta: None,
            layer: None,
            sides: Sides::default(),
            indices: Indices::default(),
            triangles: Triangles::default(),
            overwritten: None,
            math: Math::Standard,
            split: None,
            multiprocessors: None,
            is_transposed: None,
            is_interleaved: false,
            is_batch_invariant: false,
            conflict: None,
            read: [None; 3],
            written: None,
            workspace: None,
        }
    }

    /// Scales the product. The default is 1.
    pub fn alpha(self, alpha: impl Into<Scalar<'a>>) -> Self {
        Self { alpha: alpha.into(), ..self }
    }

    /// Scales C. The default is 1 if [`c`](Self::c) is given, and otherwise 0.
    pub fn beta(self, beta: impl Into<Scalar<'a>>) -> Self {
        Self { beta: Some(beta.into()), ..self }
    }

    /// Adds a matrix of D's type to the product. Without it, C is what D holds before.
    pub fn c<C: Stored>(mut self, c: MatrixView<'a, C>) -> Self {
        (self.c, self.read[2]) = (Some(RawMatrix::of(c)), Some(c.rest()));
        self
    }

    /// Says whether to conjugate A, and whether B. Real elements stay as they are.
    #[doc(alias = "ComplexTransform")]
    pub fn conjugate(mut self, a: bool, b: bool) -> Self {
        for (input, conjugate) in self.inputs.iter_mut().zip([a, b]) {
            input.is_conjugated = conjugate && input.element.is_complex();
        }
        self
    }

    /// Chooses other arithmetic than the standard one.
    pub fn math(self, math: Math) -> Self {
        Self { math, ..self }
    }

    /// Computes `count` products, of which the views are the first. The others lie further on in the
    /// slices that the views were made from. Those of D must not overlap.
    #[doc(alias = "GemmBatched")]
    pub fn batched(self, count: usize, strides: BatchStrides) -> Self {
        self.with_batches(Batches::Strided(count, strides))
    }

    /// Whether it is one product, without batches or groups.
    pub(super) fn is_single(&self) -> bool {
        matches!(self.batches, Batches::Count(1) | Batches::Strided(1, _))
    }

    pub(super) fn with_batches(self, batches: Batches<'a>) -> Self {
        let conflict = match (self.batches, batches) {
            (Batches::Count(1), _) => None,
            (Batches::Count(_) | Batches::Shapes(_), _) => {
                Some("a raw problem that has batches takes no more, and no groups")
            }
            (old, new) if mem::discriminant(&old) == mem::discriminant(&new) => None,
            (Batches::Groups { .. }, Batches::GroupsAlongK { .. })
            | (Batches::GroupsAlongK { .. }, Batches::Groups { .. }) => {
                Some("a product has groups of rows or groups along K, and cannot have both")
            }
            _ => Some("a product is either batched or grouped, and cannot be both"),
        };
        Self { batches, conflict: self.conflict.or(conflict), ..self }
    }

    /// Cuts K in this way, instead of the one that is expected to be fastest.
    pub fn split(self, split: Split) -> Self {
        Self { split: Some(split), ..self }
    }

    /// Says whether the kernel computes Dᵀ = Bᵀ·Aᵀ in place of D. It must if D is column-major and cannot
    /// if D is row-major, so this only decides for a D with one row or column, which is both.
    pub fn transposed(self, is_transposed: bool) -> Self {
        Self { is_transposed: Some(is_transposed), ..self }
    }

    /// Makes the bits of a row of D depend neither on m, nor on the row's place, nor on how A lies.
    ///
    /// A kernel then cuts K only as [`split`](Self::split) says, and a handle picks one kernel and one split for all m.
    /// D must be row-major, and there are no groups.
    pub fn batch_invariant(self) -> Self {
        Self { is_batch_invariant: true, ..self }
    }

    /// What makes the product of the same B with any number of packed rows, if this one is batch-invariant. Those
    /// products are not, and are only to be planned.
    ///
    /// # Safety
    /// They must never run.
    #[doc(hidden)]
    pub unsafe fn for_any_rows(&self) -> Option<impl Fn(usize) -> Problem<'a>> {
        self.is_batch_invariant.then_some(|m| {
            let [a, d] = [self.inputs[0], self.d].map(|matrix| matrix.packed_with_rows(m));
            let b = self.inputs[1].batch_stride(0).t();
            // SAFETY: the caller vouches that it never runs.
            let plain = unsafe { Self::from_raw([a, b], None, d, 1) };
            let Self { sides, math, split, multiprocessors, .. } = *self;
            let layer = self.layer.map(LayerOptions::for_any_rows);
            let like = Self {
                layer,
                sides,
                math,
                split,
                multiprocessors,
                is_transposed: Some(false),
                ..plain
            };
            // SAFETY: as above.
            unsafe { like.with_absent_scales(sides.has_scales()) }
        })
    }

    /// Occupies at most this many SMs with the product, to leave the others to other work.
    #[doc(alias = "sm_count")]
    pub fn multiprocessors(self, limit: u32) -> Self {
        Self { multiprocessors: Some(limit), ..self }
    }

    /// Limits the problem to the SMs of a green context's `stream`, unless its split, its workspace or its bits are settled.
    #[doc(hidden)]
    pub fn fitted_to(self, stream: &Stream) -> Self {
        let limit = stream.multiprocessors();
        let is_open = self.split.is_none() && self.workspace.is_none() && !self.is_batch_invariant;
        match is_open && limit < stream.device().multiprocessors() {
            true => self.multiprocessors(limit),
            false => self,
        }
    }

    /// Lends the memory for repacking and for partial sums, so that running allocates nothing. It needs
    /// [`Plan::workspace_bytes`](super::Plan::workspace_bytes), aligned to 16, and may hold anything.
    pub fn workspace(self, workspace: SliceMut<'a, u8>) -> Self {
        Self { workspace: Some(workspace), ..self }
    }

    /// Marks packed matrices of bytes as interleaved ones. A, C and D hold the first type, and B the second.
    pub(crate) fn interleaved(mut self, [element, b]: [ElementType; 2]) -> Self {
        (self.inputs[0].element, self.inputs[1].element, self.d.element) = (element, b, element);
        let c = self.c.map(|c| RawMatrix { element, ..c });
        Self { c, is_interleaved: true, ..self }
    }

    /// The types of A, B and D in words, such as `f16 × f16 → f32`.
    #[doc(hidden)]
    pub fn types(&self) -> String {
        let ([a, b], d) = (self.inputs.map(|input| input.element), self.d.element);
        let b = match (self.sides.weight, self.sides.has_scales()[0]) {
            (Some(weight), _) => format!("{} weights", weight.format()),
            (None, true) => format!("{b} with block scales"),
            (None, false) => b.to_string(),
        };
        let layer = match self.layer {
            Some(LayerOptions { gate: Some(_), .. }) => " (gated)",
            Some(_) => " (with a bias, scales, an activation or a clamp)",
            None => "",
        };
        let groups = match self.groups().map(|groups| groups.grouping) {
            None => "",
            Some(Grouping::Rows) => " in groups",
            Some(Grouping::Terms) => " in groups along K",
            Some(Grouping::Shapes) => {
                " in groups of any shapes, with these orders and this alignment,"
            }
        };
        let groups = if self.triangles.result.is_some() { " in a triangle" } else { groups };
        match self.math {
            Math::Standard => format!("{a} × {b} → {d}{layer}{groups}"),
            math => format!("{a} × {b} → {d} with {math:?}{layer}{groups}"),
        }
    }

    /// Makes `stream` wait for other streams' conflicting uses of the memory.
    pub(super) fn claim(&mut self, stream: &Stream) -> Result<(), Error> {
        let scalars = [Some(self.alpha), self.beta].map(|scalar| scalar?.memory);
        for memory in self.read.iter().chain(&scalars).flatten() {
            memory.device_ptr(stream)?;
        }
        for (_, vector) in self.layer.iter().flat_map(LayerOptions::uses).chain(self.sides.uses()) {
            super::extras::claim(vector.operand, vector.access, stream)?;
        }
        self.claim_groups(stream)?;
        self.indices.claim(stream)?;
        if let Some(written) = &mut self.written {
            written.device_ptr_mut(stream)?;
        }
        Ok(())
    }
}
