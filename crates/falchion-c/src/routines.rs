//! The exported routines, as lists of their arguments' names.

use std::ffi::c_int;

use falchion::numbers::ElementType;
use falchion_blas::{Arguments, Routine};

use crate::context::{Context, with_context};
use crate::invocation::Extras;
use crate::status::Status;

/// The type of the argument with this name. A pointer is passed as its address.
macro_rules! type_of {
    ($(side)? $(uplo)? $(trans)? $(transa)? $(transb)? $(diag)?) => {
        c_int
    };
    ($(a_type)? $(b_type)? $(c_type)? $(compute_type)? $(algorithm)?) => {
        c_int
    };
    ($(alpha)? $(beta)? $(a)? $(b)? $(c)?) => {
        usize
    };
    ($size:ident) => {
        i64
    };
}

/// Puts the `value` of the argument with this name among the `arguments` or the `extras`.
macro_rules! keep {
    (a_type, $value:ident, $arguments:ident, $extras:ident) => {
        $extras.types[0] = Some($value)
    };
    (b_type, $value:ident, $arguments:ident, $extras:ident) => {
        $extras.types[1] = Some($value)
    };
    (c_type, $value:ident, $arguments:ident, $extras:ident) => {
        $extras.types[2] = Some($value)
    };
    (compute_type, $value:ident, $arguments:ident, $extras:ident) => {
        $extras.compute_type = Some($value)
    };
    (stride_a, $value:ident, $arguments:ident, $extras:ident) => {
        $extras.strides[0] = Some($value)
    };
    (stride_b, $value:ident, $arguments:ident, $extras:ident) => {
        $extras.strides[1] = Some($value)
    };
    (stride_c, $value:ident, $arguments:ident, $extras:ident) => {
        $extras.strides[2] = Some($value)
    };
    (batch_count, $value:ident, $arguments:ident, $extras:ident) => {
        $extras.batch_count = Some($value)
    };
    (algorithm, $value:ident, $arguments:ident, $extras:ident) => {
        _ = $value
    };
    ($name:ident, $value:ident, $arguments:ident, $extras:ident) => {
        $arguments.$name = $value
    };
}

macro_rules! export {
    ($routine:ident, $element:ident, $fortran_name:ident, $name:ident, ($($argument:ident),*) ($($more:ident),*)) => {
        export!($routine, $element, $name, ($($argument),* $(, $more)*));
    };
    ($routine:ident, $element:ident, $name:ident, ($($argument:ident),*)) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(handle: Option<&Context>, $($argument: type_of!($argument)),*) -> Status {
            #[allow(unused_mut)]
            let (mut arguments, mut extras) = (Arguments::default(), Extras::default());
            $(keep!($argument, $argument, arguments, extras);)*
            // SAFETY: the header says what the pointers must be.
            with_context(stringify!($name), handle, |context| unsafe {
                context.invoke(Routine::$routine, ElementType::$element, arguments, extras)
            })
        }
    };
}

/// Exports the GEMMs of each type that have these arguments.
macro_rules! export_gemms {
    ($arguments:tt $($element:ident $name:ident),*) => {
        $(export!(Gemm, $element, $name, $arguments);)*
    };
}

falchion_blas::for_each_routine!(export);

export_gemms! {
    (transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
    F16 falchionHgemm
}
export_gemms! {
    (transa, transb, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b, beta, c, ldc, stride_c, batch_count)
    F16 falchionHgemmStridedBatched, F32 falchionSgemmStridedBatched, F64 falchionDgemmStridedBatched,
    C32 falchionCgemmStridedBatched, C64 falchionZgemmStridedBatched
}
export_gemms! {
    (transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, batch_count)
    F16 falchionHgemmBatched, F32 falchionSgemmBatched, F64 falchionDgemmBatched, C32 falchionCgemmBatched,
    C64 falchionZgemmBatched
}

// These take their types as arguments.
export_gemms! {
    (transa, transb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, compute_type, algorithm)
    F32 falchionGemmEx
}
export_gemms! {
    (
        transa, transb, m, n, k, alpha, a, a_type, lda, stride_a, b, b_type, ldb, stride_b, beta, c, c_type, ldc, stride_c,
        batch_count, compute_type, algorithm
    )
    F32 falchionGemmStridedBatchedEx
}
export_gemms! {
    (transa, transb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, batch_count, compute_type, algorithm)
    F32 falchionGemmBatchedEx
}
export! { Syrk, F32, falchionSyrkEx, (uplo, trans, n, k, alpha, a, a_type, lda, beta, c, c_type, ldc) }
