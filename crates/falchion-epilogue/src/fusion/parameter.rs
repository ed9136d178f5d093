//! What may cross a launch inside a fusion.

use bytemuck::NoUninit;

use super::{Matrix, MatrixMut, Vector, VectorMut};
use crate::operand::{Access, Operand};

/// A value that means the same on the device as on the host: plain data, a vector or matrix in device
/// memory, or a struct from [`parameters!`](super::parameters).
///
/// # Safety
/// Its layout must not depend on the target, and safe code must not reach host memory through it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot cross a launch",
    note = "declare a fusion's struct in `parameters!`, with numbers, `Vector`s and `Matrix`es as its fields"
)]
pub unsafe trait Parameter: Copy {
    /// The value's `VectorMut`s and `MatrixMut`s, or `None` if it was not declared in `parameters!`.
    #[doc(hidden)]
    const OUTPUTS: Option<Outputs> = None;

    /// Names each vector and matrix that the value holds, with the access that it allows.
    #[doc(hidden)]
    fn fields(&self, _visit: &mut dyn FnMut(Operand<'_>, Access)) {}
}

// SAFETY: such a type has a fixed layout, and no references.
#[diagnostic::do_not_recommend]
unsafe impl<T: NoUninit> Parameter for T {
    const OUTPUTS: Option<Outputs> = Some(Outputs::NONE);
}

macro_rules! operands {
    ($($name:ident: $access:ident, $outputs:ident;)*) => {$(
        // SAFETY: it wraps a `#[repr(C)]` operand, whose borrow the device does not see.
        unsafe impl<T: Copy> Parameter for $name<'_, T> {
            const OUTPUTS: Option<Outputs> = Some(Outputs::$outputs);

            fn fields(&self, visit: &mut dyn FnMut(Operand<'_>, Access)) {
                visit(self.0, Access::$access);
            }
        }
    )*};
}

operands! {
    Vector: Read, NONE;
    Matrix: Read, NONE;
    VectorMut: Update, VECTOR;
    MatrixMut: Write, MATRIX;
}

/// A count of what a fusion writes beside D: as its struct declares that, or as its epilogue does it.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Outputs {
    vectors: u32,
    matrices: u32,
}

impl Outputs {
    pub const NONE: Self = Self { vectors: 0, matrices: 0 };
    pub(super) const VECTOR: Self = Self { vectors: 1, matrices: 0 };
    pub(super) const MATRIX: Self = Self { vectors: 0, matrices: 1 };

    pub(super) const fn and(self, other: Self) -> Self {
        Self { vectors: self.vectors + other.vectors, matrices: self.matrices + other.matrices }
    }

    /// The total over a struct's `fields`, if all are known.
    pub const fn of_fields(fields: &[Option<Self>]) -> Option<Self> {
        match fields {
            [] => Some(Self::NONE),
            [first, rest @ ..] => match (*first, Self::of_fields(rest)) {
                (Some(first), Some(rest)) => Some(first.and(rest)),
                _ => None,
            },
        }
    }

    /// Stops compilation unless an epilogue with these outputs fills the `declared` ones. A store may run
    /// twice, but a reduction would count its values twice.
    #[track_caller]
    pub(super) const fn require(self, declared: Self) {
        assert!(
            self.vectors <= declared.vectors,
            "a reduction is used twice, and would count each value twice: use the result of \
             `reduce_rows` or `reduce_columns` once, and give each its own `VectorMut` field"
        );
        assert!(
            self.vectors == declared.vectors && self.matrices >= declared.matrices,
            "a `VectorMut` or `MatrixMut` of the fusion is never written: `build` must return an \
             epilogue that is made from the result of each `reduce_rows`, `reduce_columns` and `store`"
        );
    }
}

/// Declares the struct of a [`Fusion`](crate::fusion::Fusion), which may have one lifetime. It is `Copy`
/// and `#[repr(C)]`, and each field must be a [`Parameter`](crate::fusion::Parameter).
///
/// So a kernel cannot be handed the host's memory:
///
/// ```compile_fail,E0277
/// falchion_epilogue::fusion::parameters! {
///     struct Scaled<'a> { factor: &'a f32 }
/// }
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __fusion_parameters {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$lifetime:lifetime>)? {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty),* $(,)?
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        $visibility struct $name $(<$lifetime>)? {
            $($(#[$field_attribute])* $field_visibility $field: $type),*
        }

        // SAFETY: it is `#[repr(C)]`, and has nothing but parameters.
        unsafe impl $(<$lifetime>)? $crate::fusion::Parameter for $name $(<$lifetime>)? {
            const OUTPUTS: Option<$crate::internal::Outputs> = $crate::internal::Outputs::of_fields(
                &[$(<$type as $crate::fusion::Parameter>::OUTPUTS),*],
            );

            fn fields(
                &self,
                _visit: &mut dyn FnMut($crate::internal::Operand<'_>, $crate::internal::Access),
            ) {
                $(<$type as $crate::fusion::Parameter>::fields(&self.$field, _visit);)*
            }
        }
    };
}
