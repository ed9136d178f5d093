//! Products with a triangle of D, or with an A or a B of which one triangle is stored. BLAS 3 is made of those.

use falchion_core::{GemmCoord, Stored, Triangle, c64};
use falchion_repack::{Expand, Repack, Structure};
use falchion_runtime::{Device, MatrixView, MatrixViewMut, Stream};
use falchion_threadblock::scheduler::Triangular;

use super::checks::RawProblem;
use super::copies::padded;
use super::matrix::Batching;
use super::scalar::RawScalar;
use super::{Description, Error, Features, Operand, Problem, RawMatrix};

/// Where a square matrix stands in a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// It is A.
    Left,
    /// It is B.
    Right,
}

/// What a problem says of its triangles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Triangles {
    /// The part of C and D that is used.
    pub result: Option<Triangle>,
    pub is_hermitian: bool,
    is_mirrored: bool,
    /// What becomes of A, and of Bᵀ, before the product.
    rewrites: [Option<Rewrite>; 2],
}

/// Why an input is written to the workspace, whichever kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Rewrite {
    Expand(Structure),
    /// D overwrites it.
    Save,
}

impl<'a> Problem<'a> {
    /// Uses only this `triangle` of a square C and D, as SYRK does. The other is neither read nor written, and its tiles do not run.
    #[doc(alias("RankK", "gemmt", "syrkx"))]
    pub fn triangle(mut self, triangle: Triangle) -> Self {
        (self.triangles.result, self.triangles.is_hermitian) = (Some(triangle), false);
        self
    }

    /// As [`triangle`](Self::triangle), with a real β and a real diagonal, as HERK has them. The diagonal's imaginary parts are
    /// ignored in C, and written as 0 unless the call would change nothing else.
    pub fn hermitian(mut self, triangle: Triangle) -> Self {
        (self.triangles.result, self.triangles.is_hermitian) =
            (Some(triangle), self.d.element.is_complex());
        self
    }

    /// Afterwards copies the [`triangle`](Self::triangle) of D into the other one, conjugated if D is [`hermitian`](Self::hermitian).
    pub fn mirrored(mut self) -> Self {
        self.triangles.is_mirrored = true;
        self
    }

    /// Makes the square matrix on this `side` follow from one triangle, as in SYMM and TRMM. It is first expanded in the workspace.
    ///
    /// Kernels skip the k-tiles that hold only zeros of a triangular matrix. The other zeros are multiplied, so an infinity or a NaN
    /// in the other factor may spread over a tile.
    #[doc(alias("Symm", "Trmm"))]
    pub fn structured(mut self, side: Side, structure: Structure) -> Self {
        let structure = if side == Side::Left { structure } else { structure.transposed() };
        self.triangles.rewrites[side as usize] = Some(Rewrite::Expand(structure));
        self
    }

    /// D = `factor`·D or D·`factor`, as the `side` says. D is first copied to the workspace, and the factor is
    /// [structured](Self::structured).
    pub fn in_place<F: Stored, T: Stored>(
        side: Side,
        factor: MatrixView<'a, F>,
        structure: Structure,
        d: MatrixViewMut<'a, T>,
    ) -> Self {
        let (raw_factor, raw_d) = (RawMatrix::of(factor), RawMatrix::of(d.view()));
        let (inputs, read) = match side {
            Side::Left => ([raw_factor, raw_d], [Some(factor.rest()), None, None]),
            Side::Right => ([raw_d, raw_factor], [None, Some(factor.rest()), None]),
        };
        // SAFETY: the borrows are kept, and each use checks the matrices against them.
        let problem = unsafe { Self::from_raw(inputs, None, raw_d, 1) };
        Self { read, written: Some(d.into_rest()), ..problem }
            .structured(side, structure)
            .overwriting(side.other())
    }

    /// Says that D is the very matrix on this `side`, in all batches. [`from_raw`](Self::from_raw) then allows that overlap.
    #[doc(hidden)]
    pub fn overwriting(mut self, side: Side) -> Self {
        self.overwritten = Some(side);
        self
    }

    /// A and Bᵀ, from the given ones and from D with their batch strides.
    pub(super) fn sources(&self, [a, b, d]: [RawMatrix; 3]) -> [RawMatrix; 2] {
        match self.overwritten {
            None => [a, b],
            Some(Side::Left) => [RawMatrix { is_conjugated: a.is_conjugated, ..d }, b],
            Some(Side::Right) => [a, RawMatrix { is_conjugated: b.is_conjugated, ..d.t() }],
        }
    }

    /// Checks the triangles of a product of this `size`, with these `inputs` and this `beta`.
    pub(super) fn checked_triangles(
        &self,
        size: GemmCoord,
        inputs: [RawMatrix; 2],
        beta: RawScalar,
    ) -> Result<Triangles, Error> {
        let mut triangles = self.triangles;
        if let Some(side) = self.overwritten {
            triangles.rewrites[side as usize].get_or_insert(Rewrite::Save);
        }
        if triangles == Triangles::default() {
            return Ok(triangles);
        }
        let square = |operand, has @ [rows, columns]: [usize; 2]| match rows == columns {
            true => Ok(()),
            false => Err(Error::Shape { operand, has, needs: [rows; 2] }),
        };
        triangles
            .result
            .map_or(Ok(()), |_| square(Operand::D, [size.m as usize, size.n as usize]))?;
        for (index, (operand, input)) in
            [(Operand::A, inputs[0]), (Operand::B, inputs[1].t())].into_iter().enumerate()
        {
            let Some(rewrite) = triangles.rewrites[index] else { continue };
            if rewrite != Rewrite::Save {
                square(operand, input.extent)?;
            }
            if input.element.bits() < 16 || input.element.is_integer() {
                return Err(Error::Unsupported(format!(
                    "for a symmetric, Hermitian or triangular factor of {}",
                    input.element
                )));
            }
            if !input.has_aligned_elements() {
                return Err(Error::Misaligned { operand, bytes: input.least_alignment() });
            }
        }
        let is_plain = self.groups().is_none()
            && !self.indices.is_any()
            && !self.sides.is_any()
            && !self.is_gated();
        let rules = [
            (
                is_plain && !self.is_batch_invariant,
                "a product with a triangle has no groups, indices, packed weight, block scales or gate, and is not batch-invariant",
            ),
            (
                triangles.result.is_some() || !triangles.is_mirrored,
                "only a triangle of D can be mirrored",
            ),
            (
                !triangles.is_hermitian || !matches!(beta, RawScalar::Host(it) if it.im != 0.0),
                "the β of a Hermitian D must be real",
            ),
        ];
        let broken = rules.into_iter().find(|(holds, _)| !holds);
        broken.map_or(Ok(triangles), |(_, rule)| Err(Error::InvalidOption(rule)))
    }
}

impl Side {
    /// The other side.
    #[must_use]
    pub const fn other(self) -> Self {
        if matches!(self, Self::Left) { Self::Right } else { Self::Left }
    }
}

impl Triangles {
    /// The triangles of the transposed product.
    pub fn transposed(self) -> Self {
        let [a, b] = self.rewrites;
        Self { result: self.result.map(Triangle::transposed), rewrites: [b, a], ..self }
    }

    /// The `inputs`, with stand-ins in the same orders, at no real address, for those that are rewritten.
    pub fn stand_ins(&self, inputs: [RawMatrix; 2]) -> [RawMatrix; 2] {
        std::array::from_fn(|index| {
            let (input, Some(_)) = (inputs[index], self.rewrites[index]) else {
                return inputs[index];
            };
            let turn = |matrix: RawMatrix| if input.strides[1] == 1 { matrix } else { matrix.t() };
            let mut lines = RawMatrix::stand_in(input.element, turn(input).extent);
            lines.strides[0] =
                Repack::new(input.element, lines.extent.map(|side| side.max(1)), lines.strides)
                    .ld();
            let stride =
                if input.batching.is_shared() { 0 } else { lines.extent[0] * lines.strides[0] };
            RawMatrix { is_conjugated: input.is_conjugated, ..turn(lines).batch_stride(stride) }
        })
    }

    /// Has the driver compile the kernel that expands and mirrors, if that runs.
    pub fn load(&self, device: &Device) -> Result<(), Error> {
        let expands = self.is_mirrored || self.rewrites.iter().any(Option::is_some);
        Ok(if expands { Expand::load(device) } else { Ok(()) }?)
    }
}

impl RawProblem {
    /// The matrix that shapes the schedule of `kernel`.
    pub(super) fn triangular(&self, kernel: &Description) -> Option<Triangular> {
        let k_tiles = self.size.k.div_ceil(kernel.tile.k.max(1));
        let zeros = |index: usize| match self.triangles.rewrites[index] {
            Some(Rewrite::Expand(it)) if it.is_triangular() && matches!(k_tiles, 1..0x8000) => {
                Some(it.triangle())
            }
            _ => None,
        };
        let factor =
            zeros(0).map(Triangular::A).or(zeros(1).map(|it| Triangular::B(it.transposed())));
        let follows = kernel.layouts.is_some() && kernel.supports.contains(Features::TRIANGLES);
        self.triangles.result.map(Triangular::D).or(factor).filter(|_| follows)
    }

    /// Whether the product is a Hermitian D = D, which leaves even the diagonal alone.
    pub(super) fn keeps_diagonal(&self) -> bool {
        let is_same =
            self.size.k == 0 && self.scalars[1] == RawScalar::Host(c64::ONE) && self.c == self.d;
        self.triangles.is_hermitian && is_same && !self.has_layer && !self.triangles.is_mirrored
    }

    /// The matrices that an input has.
    pub(super) fn count_of(&self, input: &RawMatrix) -> u32 {
        if input.batching.is_shared() { 1 } else { self.batches }
    }

    /// The workspace for the stand-in of each input.
    pub(super) fn rewritten_bytes(&self) -> [usize; 2] {
        [0, 1].map(|index| {
            let input = self.inputs[index];
            let [down, across] =
                [0, 1].map(|axis| input.extent[axis].saturating_mul(input.strides[axis]));
            let is_written =
                self.triangles.rewrites[index].is_some() && self.size.k > 0 && !self.is_empty();
            let factors =
                [down.max(across), input.element.unit_bytes(), self.count_of(&input) as usize];
            padded(factors.into_iter().fold(usize::from(is_written), usize::saturating_mul))
        })
    }

    /// Queues the writing of the stand-ins into the `workspace`, and gives them their addresses.
    ///
    /// # Safety
    /// The problem must not be transposed, and be claimed for `stream`. `workspace` must be its
    /// [`rewritten_bytes`](Self::rewritten_bytes), aligned to 16.
    pub(super) unsafe fn rewrite_inputs(
        &mut self,
        mut workspace: *mut u8,
        stream: &Stream,
    ) -> Result<(), Error> {
        for (index, bytes) in
            self.rewritten_bytes().into_iter().enumerate().filter(|&(_, bytes)| bytes > 0)
        {
            self.inputs[index].address = workspace as u64;
            let (source, result) = (self.sources[index], self.inputs[index]);
            let (element, batches) = (source.element, self.count_of(&source));
            if let Some(Rewrite::Expand(structure)) = self.triangles.rewrites[index] {
                let (side, result) = (source.extent[0] as u32, Some(result.matrices()));
                // SAFETY: the caller vouches for the source, and this part of the workspace is the stand-in's.
                unsafe {
                    Expand { element, structure, side, batches, source: source.matrices(), result }
                        .run(stream)
                }?;
            } else {
                let lines = if source.strides[1] == 1 { source } else { source.t() };
                let copy = match source.batching {
                    Batching::Stride(stride) => Repack::new(element, lines.extent, lines.strides)
                        .batched(batches as usize, stride),
                    Batching::Pointers { .. } => Repack::new(element, lines.extent, lines.strides)
                        .pointer_array(batches as usize),
                };
                // SAFETY: as above.
                unsafe { copy.run(source.start(), workspace, stream) }?;
            }
            workspace = workspace.wrapping_add(bytes);
        }
        Ok(())
    }

    /// Queues the copy of the triangle of D into the other one, if the problem has that.
    ///
    /// # Safety
    /// The problem must be claimed for `stream`.
    pub(super) unsafe fn mirror(&self, stream: &Stream) -> Result<(), Error> {
        let Triangles { result: Some(triangle), is_hermitian, is_mirrored: true, .. } =
            self.triangles
        else {
            return Ok(());
        };
        let structure = if is_hermitian {
            Structure::Hermitian(triangle)
        } else {
            Structure::Symmetric(triangle)
        };
        let (element, source) = (self.d.element, self.d.matrices());
        // SAFETY: the caller vouches for D.
        Ok(unsafe {
            Expand {
                element,
                structure,
                side: self.size.m,
                batches: self.batches,
                source,
                result: None,
            }
            .run(stream)
        }?)
    }
}
