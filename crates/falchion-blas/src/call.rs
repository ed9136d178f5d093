//! Running a call whose arguments have been checked.

use falchion::gemm::{Problem, RawMatrix, Scalar};
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::numbers::{ElementType, Stored, bf16, c32, c64, f16};
use falchion::runtime::{Slice, SliceMut};
use falchion::{
    Blas, Error, Handle, Launched, Math, MatrixView, MatrixViewMut, Side, Stream, Triangle,
};

use crate::Routine;

/// A routine, with its options and its matrices.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub(crate) routine: Routine,
    pub(crate) side: Side,
    /// The stored triangle of C in a rank update, and otherwise of A.
    pub triangle: Triangle,
    /// Whether TRMM leaves the diagonal of A unread.
    pub has_unit_diagonal: bool,
    /// A, B and C. One that the routine lacks is empty. The C of TRMM may be its B.
    pub matrices: [Matrix; 3],
}

/// A column-major matrix, as it is stored.
#[derive(Clone, Copy, Debug, Default)]
pub struct Matrix {
    /// Where it starts.
    pub address: usize,
    /// Its rows and columns.
    pub extent: [usize; 2],
    /// The elements from one column to the next.
    pub ld: usize,
    pub(crate) operation: Operation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Operation {
    #[default]
    Plain,
    Transposed,
    Adjoint,
}

/// The types of a call, its scalars and its arithmetic.
#[derive(Clone, Copy, Debug)]
pub struct Factors<'a> {
    /// The elements of A, B and C.
    pub elements: [ElementType; 3],
    /// α and β.
    pub scalars: [Scalar<'a>; 2],
    /// The arithmetic.
    pub math: Math,
}

impl Matrix {
    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.extent.contains(&0)
    }

    /// The elements from the first to the last.
    fn span(&self) -> usize {
        if self.is_empty() {
            0
        } else {
            self.ld.saturating_mul(self.extent[1] - 1).saturating_add(self.extent[0])
        }
    }

    /// The matrix after its operation, but for the conjugation.
    fn raw(&self, element: ElementType) -> RawMatrix {
        let [rows, columns] = self.extent;
        match self.operation {
            Operation::Plain => {
                RawMatrix::new(element, self.address as _, [rows, columns], ColumnMajor, self.ld)
            }
            _ => RawMatrix::new(element, self.address as _, [columns, rows], RowMajor, self.ld),
        }
    }

    /// # Safety
    /// If any work reads the result, the matrix must be device memory.
    unsafe fn view<'a, T: Stored>(&self) -> Result<MatrixView<'a, T>, Error> {
        // SAFETY: the conditions are the same.
        let elements = unsafe { Slice::from_raw(self.address as *const T, self.span()) };
        let stored = MatrixView::column_major(elements, self.extent[0], self.extent[1], self.ld)?;
        Ok(if self.operation == Operation::Plain { stored } else { stored.t() })
    }
}

impl Call {
    /// Whether a call with this α reads A and B.
    pub fn reads_factors(&self, alpha: Scalar<'_>) -> bool {
        !self.matrices[0].is_empty()
            && !self.matrices[2].is_empty()
            && alpha.on_host() != Some(c64::ZERO)
    }

    /// Queues the call on `stream`.
    ///
    /// # Safety
    /// The matrices that it uses must be memory of the stream's device, which other work uses only in the stream's order. C
    /// overlaps nothing, unless it is the B of TRMM.
    pub unsafe fn run(
        &self,
        factors: Factors<'_>,
        handle: &Handle,
        stream: &Stream,
    ) -> Result<Launched, Error> {
        use ElementType::*;

        // SAFETY: the conditions are the same.
        unsafe {
            match (self.routine, factors.elements) {
                (Routine::Gemm, _) => {
                    self.run_gemms(factors, 1, |_, matrix| matrix, handle, stream)
                }
                (_, [F32, _, F32]) => self.run_as::<f32>(factors, handle, stream),
                (_, [F64, _, F64]) => self.run_as::<f64>(factors, handle, stream),
                (_, [C32, _, C32]) => self.run_as::<c32>(factors, handle, stream),
                (_, [C64, _, C64]) => self.run_as::<c64>(factors, handle, stream),
                (_, [F16, _, F16]) => self.run_as::<f16>(factors, handle, stream),
                (_, [Bf16, _, Bf16]) => self.run_as::<bf16>(factors, handle, stream),
                (Routine::Syrk, [F16, _, F32]) => {
                    self.finish(self.syrk::<f16, f32>(handle)?, factors, stream)
                }
                (Routine::Syrk, [Bf16, _, F32]) => {
                    self.finish(self.syrk::<bf16, f32>(handle)?, factors, stream)
                }
                (routine, [a, _, c]) => {
                    Err(Error::Unsupported(format!("for a {routine:?} of {a} into {c}")))
                }
            }
        }
    }

    /// Queues `count` GEMMs, where `batched` says how the matrix with each index lies for them.
    ///
    /// # Safety
    /// As for [`run`](Self::run), for all of them.
    pub unsafe fn run_gemms(
        &self,
        Factors { elements, scalars: [alpha, beta], math }: Factors<'_>,
        count: usize,
        batched: impl Fn(usize, RawMatrix) -> RawMatrix,
        handle: &Handle,
        stream: &Stream,
    ) -> Result<Launched, Error> {
        let [a, b, c] =
            [0, 1, 2].map(|index| batched(index, self.matrices[index].raw(elements[index])));
        let [of_a, of_b, _] = self.matrices.map(|it| it.operation == Operation::Adjoint);
        // SAFETY: the conditions are the same.
        let problem = unsafe { Problem::from_raw([a, b], None, c, count) };
        handle.run(problem.conjugate(of_a, of_b).alpha(alpha).beta(beta).math(math), stream)
    }

    /// # Safety
    /// As for [`run`](Self::run), for matrices of `T`.
    unsafe fn run_as<T: Stored>(
        &self,
        factors: Factors<'_>,
        handle: &Handle,
        stream: &Stream,
    ) -> Result<Launched, Error> {
        let (Self { side, triangle, matrices: [a, b, c], .. }, is_turned) =
            (*self, self.matrices[0].operation != Operation::Plain);
        let (is_in_place, of_a) =
            (b.address == c.address, if is_turned { triangle.transposed() } else { triangle });
        // SAFETY: the conditions are the same.
        let (a, b, c) = unsafe { (a.view::<T>()?, b.view()?, self.result()?) };
        let blas = match self.routine {
            Routine::Herk => handle.herk(triangle, a, c),
            Routine::Syr2k => handle.syr2k(triangle, a, b, c),
            Routine::Her2k => handle.her2k(triangle, a, b, c),
            Routine::Symm => handle.symm(side, triangle, a, b, c),
            Routine::Hemm => handle.hemm(side, triangle, a, b, c),
            Routine::Trmm if is_in_place => handle.trmm(side, of_a, a, c),
            Routine::Trmm => handle.trmm_into(side, of_a, a, b, c),
            Routine::Syrk => handle.syrk(triangle, a, c),
            Routine::Gemm => unreachable!("a GEMM takes its types at run time"),
        };
        self.finish(blas, factors, stream)
    }

    /// # Safety
    /// As for [`run`](Self::run), for matrices of these types.
    unsafe fn syrk<'a, A: Stored, C: Stored>(
        &self,
        handle: &'a Handle,
    ) -> Result<Blas<'a, A, C>, Error> {
        // SAFETY: the conditions are the same.
        Ok(unsafe { handle.syrk(self.triangle, self.matrices[0].view()?, self.result()?) })
    }

    /// # Safety
    /// C must be device memory.
    unsafe fn result<'a, T: Stored>(&self) -> Result<MatrixViewMut<'a, T>, Error> {
        let c @ Matrix { address, extent: [rows, columns], ld, .. } = self.matrices[2];
        // SAFETY: the conditions are the same.
        Ok(MatrixViewMut::column_major(
            unsafe { SliceMut::from_raw(address as *mut T, c.span()) },
            rows,
            columns,
            ld,
        )?)
    }

    fn finish<'a, A: Stored, C: Stored>(
        &self,
        blas: Blas<'a, A, C>,
        Factors { scalars: [alpha, beta], math, .. }: Factors<'a>,
        stream: &Stream,
    ) -> Result<Launched, Error> {
        let blas = blas
            .conjugate(self.matrices[0].operation == Operation::Adjoint)
            .unit_diagonal(self.has_unit_diagonal);
        blas.alpha(alpha).beta(beta).math(math).run(stream)
    }
}
