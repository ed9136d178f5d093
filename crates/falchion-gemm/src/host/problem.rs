//! The operands and scalars of one GEMM.

use falchion_core::{ElementType, GemmCoord, Stored, c64};
use falchion_runtime::{MatrixView, MatrixViewMut, Slice, SliceMut, Stream};

use super::matrix::RawMatrix;
use super::{Error, Operand, Scalar};

/// The limit on each of m, n and k.
pub const MAX_EXTENT: usize = 1 << 30;

/// How the terms of a product are formed and added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Math {
    /// Exact products, added in `f32` or in the inputs' type if that is wider, and integers in `i32`.
    /// The product of two bits is their AND.
    #[default]
    Standard,
    /// `f32` inputs are rounded to `tf32`, so that tensor cores can take them.
    Tf32,
    /// `f16` inputs are added in `f16`.
    F16Sums,
    /// A term of two bits is 1 if they differ.
    Xor,
}

/// D = α·A·B + β·C.
///
/// As in BLAS, C is not read when β is 0, nor are A and B when α is 0. Elements of less than a byte
/// are packed along K: A is then a matrix of m by k/2 [`s4x2`](falchion_core::s4x2), say.
#[derive(Debug)]
#[must_use]
pub struct Problem<'a> {
    /// A and Bᵀ.
    inputs: [RawMatrix; 2],
    c: Option<RawMatrix>,
    d: RawMatrix,
    alpha: c64,
    beta: Option<c64>,
    math: Math,
    /// The memory of A, B and C.
    read: [Option<Slice<'a, u8>>; 3],
    written: SliceMut<'a, u8>,
}

/// A problem whose parts fit each other, without its borrows.
#[derive(Clone, Copy, Debug)]
pub struct RawProblem {
    /// K is 0 if A and B are not read.
    pub size: GemmCoord,
    /// A and Bᵀ, so that K is the columns of both.
    pub inputs: [RawMatrix; 2],
    pub c: RawMatrix,
    pub d: RawMatrix,
    pub alpha: c64,
    pub beta: c64,
    pub math: Math,
}

impl<'a> Problem<'a> {
    /// D = A·B.
    pub fn new<A: Stored, B: Stored, D: Stored>(
        a: MatrixView<'a, A>,
        b: MatrixView<'a, B>,
        d: MatrixViewMut<'a, D>,
    ) -> Self {
        Self {
            inputs: [RawMatrix::of(a), RawMatrix::of(b.t())],
            c: None,
            d: RawMatrix::of(d.view()),
            alpha: c64::ONE,
            beta: None,
            math: Math::Standard,
            read: [Some(a.bytes()), Some(b.bytes()), None],
            written: d.into_bytes(),
        }
    }

    /// Scales the product. The default is 1.
    pub fn alpha(self, alpha: impl Into<Scalar>) -> Self {
        Self { alpha: alpha.into().0, ..self }
    }

    /// Scales C. The default is 1 if [`c`](Self::c) is given, and otherwise 0.
    pub fn beta(self, beta: impl Into<Scalar>) -> Self {
        Self { beta: Some(beta.into().0), ..self }
    }

    /// Adds a matrix of D's type to the product. Without it, C is what D holds before.
    pub fn c<C: Stored>(mut self, c: MatrixView<'a, C>) -> Self {
        (self.c, self.read[2]) = (Some(RawMatrix::of(c)), Some(c.bytes()));
        self
    }

    /// Says whether to conjugate A, and whether B. Real elements stay as they are.
    pub fn conjugate(mut self, a: bool, b: bool) -> Self {
        for (input, conjugate) in self.inputs.iter_mut().zip([a, b]) {
            input.is_conjugated = conjugate && is_complex(input.element);
        }
        self
    }

    /// Chooses other arithmetic than the standard one.
    pub fn math(self, math: Math) -> Self {
        Self { math, ..self }
    }

    /// Checks that the extents fit each other and the limit, and returns them.
    pub fn size(&self) -> Result<GemmCoord, Error> {
        let in_elements = |input: RawMatrix| {
            [input.extent[0], input.extent[1].saturating_mul(input.unit_elements())]
        };
        let [[m, k], [n, depth]] = self.inputs.map(in_elements);
        let require = |operand, has, needs| match has == needs {
            true => Ok(()),
            false => Err(Error::Shape { operand, has, needs }),
        };
        require(Operand::B, [depth, n], [k, n])?;
        require(Operand::C, self.c.map_or([m, n], |c| c.extent), [m, n])?;
        require(Operand::D, self.d.extent, [m, n])?;
        if m.max(n).max(k) > MAX_EXTENT {
            return Err(Error::TooLarge(m, n, k));
        }
        Ok(GemmCoord::new(m as u32, n as u32, k as u32))
    }

    /// Makes the checks that no kernel has a say in.
    pub fn check(&self) -> Result<(), Error> {
        self.raw().map(drop)
    }

    /// The types of A, B and D in words, such as `f16 × f16 → f32`.
    pub fn types(&self) -> String {
        let ([a, b], d) = (self.inputs.map(|input| input.element), self.d.element);
        match self.math {
            Math::Standard => format!("{a} × {b} → {d}"),
            math => format!("{a} × {b} → {d} with {math:?}"),
        }
    }

    pub(super) fn raw(&self) -> Result<RawProblem, Error> {
        let (mut size, c, d) = (self.size()?, self.c.unwrap_or(self.d), self.d);
        let beta = self.beta.unwrap_or(if self.c.is_some() { c64::ONE } else { c64::ZERO });
        if c.element != d.element {
            return Err(Error::SourceType { has: c.element, needs: d.element });
        }
        if !is_complex(d.element) && (self.alpha.im != 0.0 || beta.im != 0.0) {
            return Err(Error::ComplexScalar(d.element));
        }
        for (operand, matrix) in [(Operand::C, c), (Operand::D, d)] {
            if !matrix.address.is_multiple_of(matrix.unit_bytes() as u64) {
                return Err(Error::Misaligned { operand, bytes: matrix.unit_bytes() });
            }
        }
        // An empty product adds nothing, even if α is not finite.
        let is_empty = size.k == 0 || self.alpha == c64::ZERO;
        let alpha = if is_empty { c64::ONE } else { self.alpha };
        size.k *= u32::from(!is_empty);
        Ok(RawProblem { size, inputs: self.inputs, c, d, alpha, beta, math: self.math })
    }

    /// Makes `stream` wait for other streams' conflicting uses of the matrices.
    pub(super) fn claim(&mut self, stream: &Stream) -> Result<(), Error> {
        for memory in self.read.iter().flatten() {
            memory.device_ptr(stream)?;
        }
        Ok(self.written.device_ptr_mut(stream).map(drop)?)
    }
}

impl RawProblem {
    /// Dᵀ = α·Bᵀ·Aᵀ + β·Cᵀ, which is the same work on the same memory.
    pub fn transposed(self) -> Self {
        let (GemmCoord { m, n, k }, [a, b]) = (self.size, self.inputs);
        Self { size: GemmCoord::new(n, m, k), inputs: [b, a], c: self.c.t(), d: self.d.t(), ..self }
    }
}

fn is_complex(element: ElementType) -> bool {
    matches!(element, ElementType::C32 | ElementType::C64)
}
