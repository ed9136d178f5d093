//! The symmetric, Hermitian and triangular products of BLAS 3.

use falchion_core::{Stored, Triangle};
use falchion_gemm::{BatchStrides, Error, Math, Operand, Problem, Scalar, Side, Structure};
use falchion_runtime::{MatrixView, MatrixViewMut, SliceMut, Stream};

use crate::{Handle, Launched};

/// A routine of BLAS 3, ready to run, whose factors hold `A` and whose result holds `C`.
///
/// Each matrix may have either order, and a triangle is that of the view that is given. So BLAS's transposes are `.t()`.
///
/// ```
/// # use falchion::{Device, DeviceMatrix, Handle, Side, Triangle};
/// # let device = Device::emulator();
/// # let (handle, stream) = (Handle::new(&device)?, device.new_stream()?);
/// let a = DeviceMatrix::from_slice(&stream, 2, 1, &[1.0f64, 2.0])?;
/// let mut c = DeviceMatrix::from_slice(&stream, 2, 2, &[f64::NAN; 4])?;
/// handle.syrk(Triangle::Lower, a.view(), c.view_mut()).run(&stream)?;
///
/// // The upper triangle still holds a NaN, which SYMM does not read.
/// let mut y = DeviceMatrix::zeros(&stream, 2, 1)?;
/// handle.symm(Side::Left, Triangle::Lower, c.view(), a.view(), y.view_mut()).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [5.0, 10.0]);
/// # Ok::<(), falchion::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing is computed until `run`"]
pub struct Blas<'a, A, C = A> {
    handle: &'a Handle,
    routine: Routine,
    triangle: Triangle,
    is_hermitian: bool,
    a: MatrixView<'a, A>,
    /// There is none if it is A, or if C overwrites it.
    b: Option<MatrixView<'a, A>>,
    c: MatrixViewMut<'a, C>,
    scalars: [Scalar<'a>; 2],
    is_conjugated: bool,
    has_unit_diagonal: bool,
    is_mirrored: bool,
    math: Math,
    batches: Option<(usize, BlasStrides)>,
    workspace: Option<SliceMut<'a, u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Routine {
    RankUpdate,
    Symmetric(Side),
    Triangular(Side),
}

/// The elements from one batch to the next in each matrix of a [`Blas`]. With 0, all batches share a factor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlasStrides {
    /// The stride of A.
    pub a: usize,
    /// The stride of B, if the routine has one.
    pub b: usize,
    /// The stride of C, if the routine has one.
    pub c: usize,
}

/// β is 0 unless it is set. A rank update uses only the given triangle of C, and the others read only that of A.
impl Handle {
    /// C = α·A·Aᵀ + β·C. It also takes `f16` and `bf16`, with a C of that type or of `f32`.
    #[doc(alias = "RankK")]
    pub fn syrk<'a, A: Stored, C: Stored>(
        &'a self,
        triangle: Triangle,
        a: MatrixView<'a, A>,
        c: MatrixViewMut<'a, C>,
    ) -> Blas<'a, A, C> {
        Blas::new(self, (Routine::RankUpdate, triangle), a, None, c)
    }

    /// C = α·A·Aᴴ + β·C, with a real α and β. The imaginary parts of the diagonal are ignored, and written as 0.
    pub fn herk<'a, T: Stored>(
        &'a self,
        triangle: Triangle,
        a: MatrixView<'a, T>,
        c: MatrixViewMut<'a, T>,
    ) -> Blas<'a, T> {
        Blas { is_hermitian: true, ..self.syrk(triangle, a, c) }
    }

    /// C = α·A·Bᵀ + α·B·Aᵀ + β·C. It is two products, and C is rounded after each.
    #[doc(alias = "Rank2K")]
    pub fn syr2k<'a, T: Stored>(
        &'a self,
        triangle: Triangle,
        a: MatrixView<'a, T>,
        b: MatrixView<'a, T>,
        c: MatrixViewMut<'a, T>,
    ) -> Blas<'a, T> {
        Blas::new(self, (Routine::RankUpdate, triangle), a, Some(b), c)
    }

    /// C = α·A·Bᴴ + ᾱ·B·Aᴴ + β·C, with a real β, and a diagonal as in [`herk`](Self::herk).
    pub fn her2k<'a, T: Stored>(
        &'a self,
        triangle: Triangle,
        a: MatrixView<'a, T>,
        b: MatrixView<'a, T>,
        c: MatrixViewMut<'a, T>,
    ) -> Blas<'a, T> {
        Blas { is_hermitian: true, ..self.syr2k(triangle, a, b, c) }
    }

    /// C = α·A·B + β·C, or α·B·A + β·C if the symmetric A is on the right.
    pub fn symm<'a, T: Stored>(
        &'a self,
        side: Side,
        triangle: Triangle,
        a: MatrixView<'a, T>,
        b: MatrixView<'a, T>,
        c: MatrixViewMut<'a, T>,
    ) -> Blas<'a, T> {
        Blas::new(self, (Routine::Symmetric(side), triangle), a, Some(b), c)
    }

    /// As [`symm`](Self::symm), for a Hermitian A. The imaginary parts of its diagonal are ignored.
    pub fn hemm<'a, T: Stored>(
        &'a self,
        side: Side,
        triangle: Triangle,
        a: MatrixView<'a, T>,
        b: MatrixView<'a, T>,
        c: MatrixViewMut<'a, T>,
    ) -> Blas<'a, T> {
        Blas { is_hermitian: true, ..self.symm(side, triangle, a, b, c) }
    }

    /// B = α·A·B, or α·B·A if the triangular A is on the right. B is first copied to the workspace.
    ///
    /// The zeros near A's diagonal are multiplied, so an infinity or a NaN in B may spread over a tile.
    pub fn trmm<'a, T: Stored>(
        &'a self,
        side: Side,
        triangle: Triangle,
        a: MatrixView<'a, T>,
        b: MatrixViewMut<'a, T>,
    ) -> Blas<'a, T> {
        Blas::new(self, (Routine::Triangular(side), triangle), a, None, b)
    }

    /// As [`trmm`](Self::trmm), with the result in a C of its own, which saves the copy.
    pub fn trmm_into<'a, T: Stored>(
        &'a self,
        side: Side,
        triangle: Triangle,
        a: MatrixView<'a, T>,
        b: MatrixView<'a, T>,
        c: MatrixViewMut<'a, T>,
    ) -> Blas<'a, T> {
        Blas::new(self, (Routine::Triangular(side), triangle), a, Some(b), c)
    }
}

impl<'a, A: Stored, C: Stored> Blas<'a, A, C> {
    fn new(
        handle: &'a Handle,
        (routine, triangle): (Routine, Triangle),
        a: MatrixView<'a, A>,
        b: Option<MatrixView<'a, A>>,
        c: MatrixViewMut<'a, C>,
    ) -> Self {
        Self {
            handle,
            routine,
            triangle,
            is_hermitian: false,
            a,
            b,
            c,
            scalars: [1.into(), 0.into()],
            is_conjugated: false,
            has_unit_diagonal: false,
            is_mirrored: false,
            math: Math::Standard,
            batches: None,
            workspace: None,
        }
    }

    /// Scales the product. The default is 1, and with 0 the factors are not read.
    pub fn alpha(self, alpha: impl Into<Scalar<'a>>) -> Self {
        Self { scalars: [alpha.into(), self.scalars[1]], ..self }
    }

    /// Scales what the result holds before. The default is 0, with which that is not read.
    pub fn beta(self, beta: impl Into<Scalar<'a>>) -> Self {
        Self { scalars: [self.scalars[0], beta.into()], ..self }
    }

    /// Says whether to conjugate A, and in a rank update B too. With `.t()`, that is BLAS's `C`.
    pub fn conjugate(self, is_conjugated: bool) -> Self {
        Self { is_conjugated, ..self }
    }

    /// Says whether the triangular A of TRMM has ones on its diagonal, which is then not read.
    pub fn unit_diagonal(self, has_unit_diagonal: bool) -> Self {
        Self { has_unit_diagonal, ..self }
    }

    /// Makes a rank update copy its triangle into the other one, so that C is whole.
    pub fn mirrored(self) -> Self {
        Self { is_mirrored: true, ..self }
    }

    /// Chooses other arithmetic than the standard one, such as [`Math::SplitF32`].
    pub fn math(self, math: Math) -> Self {
        Self { math, ..self }
    }

    /// Runs `count` routines, of which the views are the first. The others lie further on in the slices that those were made from.
    pub fn batched(self, count: usize, strides: BlasStrides) -> Self {
        Self { batches: Some((count, strides)), ..self }
    }

    /// Lends the call memory for its copies and partial sums. [`workspace_bytes`](Self::workspace_bytes) says how much it needs.
    pub fn workspace(self, workspace: SliceMut<'a, u8>) -> Self {
        Self { workspace: Some(workspace), ..self }
    }

    /// The workspace that the call needs, or why it cannot run.
    pub fn workspace_bytes(&mut self) -> Result<usize, Error> {
        self.check()?;
        let handle = self.handle;
        (0..self.products()).try_fold(0, |most, number| {
            let scalars = self.scalars.map(|it| it.on_host().map_or(1.into(), Scalar::from));
            Ok(handle.choose(&self.problem(number, scalars))?.1.workspace_bytes().max(most))
        })
    }

    /// Picks the kernels and queues them on `stream`, without waiting. It returns the last product's launch.
    pub fn run(mut self, stream: &Stream) -> Result<Launched, Error> {
        self.check()?;
        let (handle, [mut alpha, mut beta], mut second_alpha) =
            (self.handle, self.scalars, self.scalars[0]);
        let is_complex_update =
            self.is_hermitian && self.routine == Routine::RankUpdate && C::ELEMENT.is_complex();
        let is_on_device = self.scalars.iter().any(|it| it.on_host().is_none());
        let scratch =
            stream.scratch(if is_complex_update && is_on_device { 3 * SCALAR_BYTES } else { 0 })?;
        if is_complex_update {
            for (index, scalar) in
                [&mut alpha, &mut beta, &mut second_alpha].into_iter().enumerate()
            {
                // SAFETY: each has its own part of the scratch memory, which is freed after the launches.
                *scalar = unsafe {
                    scalar.complex(
                        index == 2,
                        scratch.device_ptr().wrapping_add(index * SCALAR_BYTES),
                        stream,
                    )
                }?;
            }
        }
        if self.products() == 1 {
            return handle.run(self.problem(0, [alpha, beta]), stream);
        }
        // The second product must not be refused after the first has written.
        let (needs, lent) = (self.workspace_bytes()?, self.workspace.as_ref().map(SliceMut::len));
        if let Some(has) = lent.filter(|&has| has < needs) {
            return Err(Error::too_short(Operand::Workspace, has, needs));
        }
        handle.run(self.problem(0, [alpha, beta]), stream)?;
        handle.run(self.problem(1, [second_alpha, 1.into()]), stream)
    }

    fn products(&self) -> usize {
        1 + usize::from(self.routine == Routine::RankUpdate && self.b.is_some())
    }

    /// Checks the shapes under BLAS's names, and the options that only some routines have.
    fn check(&self) -> Result<(), Error> {
        let shape = |view: MatrixView<'_, A>| [view.rows(), view.columns()];
        let (a, c @ [rows, columns]) =
            (shape(self.a), [self.c.view().rows(), self.c.view().columns()]);
        let [of_a, of_b, of_c] = match self.routine {
            Routine::RankUpdate => [a, a, [a[0]; 2]],
            Routine::Symmetric(Side::Left) | Routine::Triangular(Side::Left) => [[rows; 2], c, c],
            _ => [[columns; 2], c, c],
        };
        let shapes = [
            (Operand::A, a, of_a),
            (Operand::B, self.b.map_or(of_b, shape), of_b),
            (Operand::C, c, of_c),
        ];
        if let Some((operand, has, needs)) = shapes.into_iter().find(|(_, has, needs)| has != needs)
        {
            return Err(Error::shape(operand, has, needs));
        }
        let is_herk = self.is_hermitian && self.routine == Routine::RankUpdate && self.b.is_none();
        let rules = [
            (
                !is_herk || self.scalars[0].on_host().is_none_or(|alpha| alpha.im == 0.0),
                "the α of HERK must be real",
            ),
            (
                !self.has_unit_diagonal || matches!(self.routine, Routine::Triangular(_)),
                "only TRMM has a unit diagonal",
            ),
            (
                !self.is_mirrored || self.routine == Routine::RankUpdate,
                "only a rank update can be mirrored",
            ),
        ];
        let broken = rules.into_iter().find(|(holds, _)| !holds);
        broken.map_or(Ok(()), |(_, rule)| Err(Error::InvalidOption(rule)))
    }

    /// The routine's product with this `number`.
    fn problem<'b>(&'b mut self, number: usize, [alpha, beta]: [Scalar<'b>; 2]) -> Problem<'b> {
        let Self { a, b, triangle, is_hermitian, is_conjugated, .. } = *self;
        let (is_last, (count, by)) =
            (number + 1 == self.products(), self.batches.unwrap_or((1, BlasStrides::default())));
        let c = self.c.reborrow();
        let (problem, [first, second, d]) = match self.routine {
            Routine::RankUpdate => {
                let mut factors = [(a, by.a), b.map_or((a, by.a), |b| (b, by.b))];
                factors.rotate_left(number);
                let [(first, of_first), (second, of_second)] = factors;
                let problem = Problem::new(first, second.t(), c)
                    .conjugate(is_conjugated, is_conjugated != is_hermitian);
                let problem = if is_hermitian {
                    problem.hermitian(triangle)
                } else {
                    problem.triangle(triangle)
                };
                (
                    if self.is_mirrored && is_last { problem.mirrored() } else { problem },
                    [of_first, of_second, by.c],
                )
            }
            Routine::Symmetric(side) | Routine::Triangular(side) => {
                let structure = match self.routine {
                    Routine::Triangular(_) if self.has_unit_diagonal => {
                        Structure::UnitTriangular(triangle)
                    }
                    Routine::Triangular(_) => Structure::Triangular(triangle),
                    _ if is_hermitian => Structure::Hermitian(triangle),
                    _ => Structure::Symmetric(triangle),
                };
                let (problem, d) = match (b, side) {
                    (None, _) => (Problem::in_place(side, a, structure, c), by.b),
                    (Some(b), Side::Left) => {
                        (Problem::new(a, b, c).structured(side, structure), by.c)
                    }
                    (Some(b), Side::Right) => {
                        (Problem::new(b, a, c).structured(side, structure), by.c)
                    }
                };
                match side {
                    Side::Left => (problem.conjugate(is_conjugated, false), [by.a, by.b, d]),
                    Side::Right => (problem.conjugate(false, is_conjugated), [by.b, by.a, d]),
                }
            }
        };
        let problem = problem
            .alpha(alpha)
            .beta(beta)
            .math(self.math)
            .batched(count, BatchStrides { a: first, b: second, c: d, d });
        match &mut self.workspace {
            Some(workspace) => problem.workspace(workspace.reborrow()),
            None => problem,
        }
    }
}

/// The room for a complex α or β.
const SCALAR_BYTES: usize = 16;
