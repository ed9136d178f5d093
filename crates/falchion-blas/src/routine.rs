//! The routines, their types and their arguments.

use falchion::numbers::ElementType;

/// A routine of BLAS 3, for any type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Routine {
    Gemm,
    Syrk,
    Herk,
    Syr2k,
    Her2k,
    Symm,
    Hemm,
    Trmm,
}

impl Routine {
    /// Whether it computes one triangle of C.
    pub fn is_rank_update(self) -> bool {
        matches!(self, Self::Syrk | Self::Herk | Self::Syr2k | Self::Her2k)
    }

    /// The types of its α and β, where GEMM would have these `scalars`.
    pub fn scalars(self, scalars: ElementType) -> [ElementType; 2] {
        match self {
            Self::Herk => [scalars.part(); 2],
            Self::Her2k => [scalars, scalars.part()],
            _ => [scalars; 2],
        }
    }
}

/// Calls `callback! { Routine, Element, fortran_name, cName, (arguments) (those that only C has) }` for each routine of each type.
#[macro_export]
macro_rules! for_each_routine {
    ($callback:ident) => {
        $crate::for_each_routine! {
            @each $callback
            Gemm (transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) ()
                [F32 sgemm_ falchionSgemm, F64 dgemm_ falchionDgemm, C32 cgemm_ falchionCgemm, C64 zgemm_ falchionZgemm]
            Syrk (uplo, trans, n, k, alpha, a, lda, beta, c, ldc) ()
                [F32 ssyrk_ falchionSsyrk, F64 dsyrk_ falchionDsyrk, C32 csyrk_ falchionCsyrk, C64 zsyrk_ falchionZsyrk]
            Herk (uplo, trans, n, k, alpha, a, lda, beta, c, ldc) ()
                [C32 cherk_ falchionCherk, C64 zherk_ falchionZherk]
            Syr2k (uplo, trans, n, k, alpha, a, lda, b, ldb, beta, c, ldc) ()
                [F32 ssyr2k_ falchionSsyr2k, F64 dsyr2k_ falchionDsyr2k, C32 csyr2k_ falchionCsyr2k, C64 zsyr2k_ falchionZsyr2k]
            Her2k (uplo, trans, n, k, alpha, a, lda, b, ldb, beta, c, ldc) ()
                [C32 cher2k_ falchionCher2k, C64 zher2k_ falchionZher2k]
            Symm (side, uplo, m, n, alpha, a, lda, b, ldb, beta, c, ldc) ()
                [F32 ssymm_ falchionSsymm, F64 dsymm_ falchionDsymm, C32 csymm_ falchionCsymm, C64 zsymm_ falchionZsymm]
            Hemm (side, uplo, m, n, alpha, a, lda, b, ldb, beta, c, ldc) ()
                [C32 chemm_ falchionChemm, C64 zhemm_ falchionZhemm]
            Trmm (side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb) (c, ldc)
                [F32 strmm_ falchionStrmm, F64 dtrmm_ falchionDtrmm, C32 ctrmm_ falchionCtrmm, C64 ztrmm_ falchionZtrmm]
        }
    };
    (@each $callback:ident $($routine:ident $arguments:tt $more:tt [$($element:ident $fortran:ident $c:ident),*])*) => {
        $($($callback! { $routine, $element, $fortran, $c, $arguments $more })*)*
    };
}
