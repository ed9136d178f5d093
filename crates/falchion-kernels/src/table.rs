//! How rows of the table become kernels, and how the host lists them.

/// Declares a kernel for each row, and `CATALOGUE`.
macro_rules! catalogue {
    ($(
        tile: ($m:literal, $n:literal, $k:literal), stages: $stages:literal, cluster: $cluster:tt {
            $($name:ident: $input:ty => $output:ty, ($a:ty, $b:ty);)*
        }
    )*) => {
        $($(
            #[allow(non_upper_case_globals)]
            mod $name {
                use super::*;

                falchion_gemm::gemm_config! {
                    pub struct Config;
                    mma: falchion_warp::Wgmma<$input, $n>, layouts: ($a, $b),
                    tile: ($m, $n, $k), stages: $stages, cluster: $cluster
                }
                falchion_gemm::gemm_kernel!(pub $name, Config, falchion_epilogue::LinearCombination<$output>);
            }
        )*)*

        /// Every kernel, the preferred one first among those that take the same problems.
        #[cfg(not(target_arch = "nvptx64"))]
        pub static CATALOGUE: &[Entry] = &[$($(Entry::new(&$name::$name),)*)*];
    };
}

#[cfg(not(target_arch = "nvptx64"))]
pub use host::Entry;

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use std::any::Any;

    use falchion_core::Float;
    use falchion_epilogue::LinearCombination;
    use falchion_gemm::{Description, GemmKernel};

    /// A kernel of the catalogue, whatever its types.
    #[derive(Clone, Copy, Debug)]
    pub struct Entry {
        description: &'static Description,
        kernel: &'static (dyn Any + Send + Sync),
    }

    impl Entry {
        pub(crate) const fn new<T: Float, U: Float>(
            kernel: &'static GemmKernel<T, LinearCombination<U>>,
        ) -> Self {
            Self { description: kernel.description(), kernel }
        }

        /// What the kernel was built from.
        pub fn description(&self) -> &'static Description {
            self.description
        }

        /// The kernel, if it takes inputs of type `T` and outputs of type `U`.
        pub fn typed<T: Float, U: Float>(
            &self,
        ) -> Option<&'static GemmKernel<T, LinearCombination<U>>> {
            self.kernel.downcast_ref()
        }
    }
}
