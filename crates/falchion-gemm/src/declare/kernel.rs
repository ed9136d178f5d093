//! The macro that declares a kernel.

/// Declares a kernel from a configuration and an output: its entry on the GPU, and on the host a
/// static [`GemmKernel`](crate::GemmKernel).
///
/// The output is a type that implements [`Fusion`](falchion_epilogue::fusion::Fusion), with `'_` for
/// its lifetime, or one of the ready operations, such as `LinearCombination<bf16>`.
///
/// `run` takes the problem, then the [`Arguments`](crate::Arguments) if the configuration's parts have any,
/// then the fusion if there is one, and the stream.
///
/// ```
/// # use falchion_epilogue::fusion::*;
/// # use falchion_gemm::{Problem, gemm_config, gemm_kernel};
/// # use falchion_layout::{ColumnMajor, RowMajor};
/// # use falchion_runtime::{Device, DeviceMatrix};
/// # use {falchion_core::f16, falchion_warp::Wgmma};
/// parameters! {
///     struct LeakyRelu { slope: f32 }
/// }
///
/// impl Fusion for LeakyRelu {
///     type Output = f32;
///
///     fn build(self) -> impl Epilogue {
///         acc().map(move |x| if x < 0.0 { self.slope * x } else { x })
///     }
/// }
///
/// gemm_config! {
///     struct Small;
///     mma: Wgmma<f16, 64>, layouts: (RowMajor, ColumnMajor),
///     tile: (64, 64, 64), stages: 4, cluster: (1, 1)
/// }
/// gemm_kernel!(LEAKY, Small, LeakyRelu);
///
/// # fn main() -> Result<(), falchion_gemm::Error> {
/// let stream = Device::emulator().new_stream()?;
/// let x = DeviceMatrix::from_slice(&stream, 2, 1, &[2.0, -4.0].map(f16::from_f32))?;
/// let mut y = DeviceMatrix::<f32>::zeros(&stream, 2, 2)?;
/// let problem = Problem::new(x.view(), x.view().t(), y.view_mut());
/// LEAKY.run(problem, LeakyRelu { slope: 0.25 }, &stream)?;
/// assert_eq!(y.to_vec(&stream)?, [4.0, -2.0, -2.0, 16.0]);
/// # Ok(()) }
/// ```
#[doc(alias = "GemmUniversal")]
#[macro_export]
macro_rules! gemm_kernel {
    ($(#[$attribute:meta])* $visibility:vis $name:ident, $config:ty, $output:ty $(,)?) => {
        $crate::declare_algorithm! {
            $(#[$attribute])*
            $visibility $name, $crate::expansion::AlgorithmOf<$config, $output>,
            $crate::expansion::FusionOf<$config, $output>
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! declare_algorithm {
    (@entry $name:ident, $algorithm:ty) => {
        $crate::expansion::kernel! {
            static $name: Kernel<$algorithm> {
                body: <$algorithm as $crate::expansion::Algorithm>::main,
                resources: <$algorithm as $crate::expansion::Algorithm>::BLOCK,
            }
        }
    };
    ($(#[$attribute:meta])* $visibility:vis $name:ident, $algorithm:ty, $fusion:ty) => {
        #[cfg(target_arch = "nvptx64")]
        $crate::declare_algorithm!(@entry $name, $algorithm);

        #[cfg(not(target_arch = "nvptx64"))]
        $(#[$attribute])*
        $visibility static $name: $crate::GemmKernel<
            $fusion,
            <$algorithm as $crate::expansion::Prepare>::Parts,
        > = {
            $crate::declare_algorithm!(@entry $name, $algorithm);
            // SAFETY: the fusion and the parts are those of the algorithm.
            unsafe { $crate::GemmKernel::new(&$name, const { &$crate::expansion::describe::<$algorithm>(stringify!($name)) }) }
        };
    };
}
