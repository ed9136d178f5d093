//! The macro that declares a family of the catalogue, and the names that its tables use.

pub use falchion_arch::mma::*;
pub use falchion_core::{bf16, c32, c64, e4m3, e5m2, f16, tf32};
pub use falchion_layout::{ColumnMajor as N, RowMajor as T};
pub use falchion_thread::Fma;
pub use falchion_threadblock::mainloop::{DoubleBuffered, Multistage};
pub use falchion_warp::{ComplexMma, Simt, TensorOp, Wgmma};

pub use crate::kernel_table;

/// Declares a kernel for each row, and on the host the list `KERNELS`.
///
/// Rows come in groups. A group starts with the fields of [`gemm_config!`](crate::gemm_config) but
/// `layouts`, or with `matrix_vector` or `tiny` and its types. A row gives a name, the layouts, the
/// output type, and the output operation unless that is `LinearCombination`.
#[doc(hidden)]
#[macro_export]
macro_rules! kernel_table {
    (@kernel $name:ident, $group:tt, $layouts:tt, $output:ty) => {
        $crate::kernel_table!(@kernel $name, $group, $layouts, $output, LinearCombination);
    };
    (@kernel $name:ident, { matrix_vector: $input:ty, sum: $sum:ty }, any, $output:ty, $op:ident) => {
        $crate::declare_algorithm! {
            pub $name, $crate::expansion::MatrixVector<$input, $crate::expansion::$op<$output, $sum>>,
            $crate::Plain
        }
    };
    (@kernel $name:ident, { tiny: $input:ty, sum: $sum:ty }, any, $output:ty, $op:ident) => {
        $crate::declare_algorithm! {
            pub $name, $crate::expansion::Tiny<$input, $crate::expansion::$op<$output, $sum>>,
            $crate::Plain
        }
    };
    (@kernel $name:ident, { mma: $mma:ty, $($fields:tt)* }, $layouts:tt, $output:ty, $op:ident) => {
        $crate::gemm_config!(pub struct Config; mma: $mma, layouts: $layouts, $($fields)*);
        $crate::gemm_kernel! {
            pub $name, Config, $crate::expansion::$op<$output, $crate::expansion::SumOf<Config>>
        }
    };
    ($($group:tt => { $($name:ident: $layouts:tt => $output:ty $(, $op:ident)?;)* })*) => {
        $($(
            #[allow(non_upper_case_globals)]
            mod $name {
                use super::*;

                $crate::kernel_table!(@kernel $name, $group, $layouts, $output $(, $op)?);
            }
        )*)*

        /// The family's kernels, the preferred one first among those that take the same problems.
        #[cfg(not(target_arch = "nvptx64"))]
        pub static KERNELS: &[&$crate::GemmKernel] = &[$($(&$name::$name,)*)*];
    };
}
