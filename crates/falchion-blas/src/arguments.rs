//! A call's arguments as the caller gave them, and BLAS's checks of them.

use falchion::numbers::ElementType;
use falchion::{Side, Triangle};

use crate::Routine;
use crate::call::{Call, Matrix, Operation};

/// The arguments of any routine, under BLAS's names. Those that a routine lacks stay 0.
///
/// Options have cuBLAS's numbers, and pointers are addresses.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs)]
pub struct Arguments {
    /// Left or right.
    pub side: i32,
    /// Lower or upper.
    pub uplo: i32,
    /// As it is, transposed, or also conjugated.
    pub trans: i32,
    pub transa: i32,
    pub transb: i32,
    /// Stored, or ones.
    pub diag: i32,
    pub m: i64,
    pub n: i64,
    pub k: i64,
    pub alpha: usize,
    pub beta: usize,
    pub a: usize,
    pub b: usize,
    pub c: usize,
    pub lda: i64,
    pub ldb: i64,
    pub ldc: i64,
}

/// The first argument that breaks a rule.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{name} is {value}, but must be {needs}")]
pub struct BadArgument {
    /// The argument's field.
    pub name: &'static str,
    value: i64,
    needs: String,
}

impl BadArgument {
    /// The argument with this `name` has this `value`, and `needs` says which would do.
    pub fn new(name: &'static str, value: impl Into<i64>, needs: impl Into<String>) -> Self {
        Self { name, value: value.into(), needs: needs.into() }
    }

    /// The `value` of the argument with this `name`, if it is at least the `least`.
    pub fn at_least(name: &'static str, value: i64, least: usize) -> Result<usize, Self> {
        usize::try_from(value)
            .ok()
            .filter(|&it| it >= least)
            .ok_or_else(|| Self::new(name, value, format!("at least {least}")))
    }
}

/// The one of the `choices` whose number is the `value`. One that is `None` is not allowed.
fn option<T: Copy>(
    name: &'static str,
    value: i32,
    choices: &[Option<T>],
    needs: &str,
) -> Result<T, BadArgument> {
    let choice = usize::try_from(value).ok().and_then(|index| *choices.get(index)?);
    choice.ok_or_else(|| BadArgument::new(name, value, needs))
}

impl Arguments {
    /// Checks the options, the sizes and the leading dimensions of a `routine` on factors of this `element`, in BLAS's order.
    pub fn check(&self, routine: Routine, element: ElementType) -> Result<Call, BadArgument> {
        use {Operation::*, Routine::*};

        let side =
            option("side", self.side, &[Side::Left, Side::Right].map(Some), "left or right")?;
        let triangle = option(
            "uplo",
            self.uplo,
            &[Triangle::Lower, Triangle::Upper].map(Some),
            "lower or upper",
        )?;
        let any = ([Plain, Transposed, Adjoint].map(Some), "N, T or C");
        let (operations, needs) = match routine {
            Syrk | Syr2k if element.is_complex() => {
                ([Some(Plain), Some(Transposed), None], "N or T")
            }
            Herk | Her2k => ([Some(Plain), None, Some(Adjoint)], "N or C"),
            _ => any,
        };
        let trans = option("trans", self.trans, &operations, needs)?;
        let (transa, transb) = (
            option("transa", self.transa, &any.0, any.1)?,
            option("transb", self.transb, &any.0, any.1)?,
        );
        let has_unit_diagonal =
            option("diag", self.diag, &[false, true].map(Some), "non-unit or unit")?;
        let size = |name, value| BadArgument::at_least(name, value, 0);
        let (m, n, k) = (size("m", self.m)?, size("n", self.n)?, size("k", self.k)?);

        let square = [if side == Side::Left { m } else { n }; 2];
        let [a, b, c] = match routine {
            Gemm => [([m, k], transa), ([k, n], transb), ([m, n], Plain)].map(Some),
            Syrk | Herk => [Some(([n, k], trans)), None, Some(([n, n], Plain))],
            Syr2k | Her2k => [([n, k], trans), ([n, k], trans), ([n, n], Plain)].map(Some),
            Symm | Hemm | Trmm => [(square, trans), ([m, n], Plain), ([m, n], Plain)].map(Some),
        };
        let matrix = |name, address, ld, shape: Option<([usize; 2], Operation)>| {
            let Some(([rows, columns], operation)) = shape else { return Ok(Matrix::default()) };
            let extent = if operation == Plain { [rows, columns] } else { [columns, rows] };
            Ok(Matrix {
                address,
                extent,
                ld: BadArgument::at_least(name, ld, extent[0].max(1))?,
                operation,
            })
        };
        let matrices = [
            matrix("lda", self.a, self.lda, a)?,
            matrix("ldb", self.b, self.ldb, b)?,
            matrix("ldc", self.c, self.ldc, c)?,
        ];
        if routine == Trmm && self.b == self.c && self.ldb != self.ldc && m > 0 && n > 0 {
            return Err(BadArgument::new("ldc", self.ldc, format!("{}, since C is B", self.ldb)));
        }
        Ok(Call { routine, side, triangle, has_unit_diagonal, matrices })
    }
}
