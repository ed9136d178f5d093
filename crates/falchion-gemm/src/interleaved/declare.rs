//! The macro that declares an interleaved kernel.

/// Declares an interleaved kernel: its entry on the GPU, and on the host a static
/// [`InterleavedKernel`](crate::interleaved::InterleavedKernel).
///
/// The fields are those of [`gemm_config!`](crate::gemm_config). `mma` is a `TensorOp` of an 8-bit or
/// 4-bit integer atom, and C and D have the type of its A. A warp's N and the tile's K are multiples
/// of the interleave.
///
/// ```compile_fail,E0080
/// # use {falchion_arch::mma::S4M8N8K32, falchion_warp::TensorOp};
/// # use falchion_threadblock::mainloop::DoubleBuffered;
/// falchion_gemm::interleaved_kernel! {
///     NARROW; // a warp's N must be a multiple of the interleave
///     mma: TensorOp<S4M8N8K32, 4, 4>, tile: (64, 64, 128), stages: 2, mainloop: DoubleBuffered
/// }
/// ```
#[macro_export]
macro_rules! interleaved_kernel {
    (
        $(#[$attribute:meta])* $visibility:vis $name:ident;
        mma: $mma:ty, tile: $tile:tt, stages: $stages:expr, mainloop: $mainloop:ty $(,)?
    ) => {
        #[cfg(target_arch = "nvptx64")]
        const _: () = {
            $crate::interleaved_kernel!(@entry $name, $mma, $tile, $stages, $mainloop);
        };

        #[cfg(not(target_arch = "nvptx64"))]
        $(#[$attribute])*
        $visibility static $name: $crate::interleaved::InterleavedKernel<
            <$mma as $crate::expansion::interleaved::TiledMma>::ElementA,
            <$mma as $crate::expansion::interleaved::TiledMma>::ElementB,
        > = {
            $crate::interleaved_kernel!(@entry $name, $mma, $tile, $stages, $mainloop);
            $crate::interleaved::InterleavedKernel::new(&$name)
        };
    };
    (@entry $name:ident, $mma:ty, $tile:tt, $stages:expr, $mainloop:ty) => {
        // Items are not hygienic, so these names must not hide any that the caller uses.
        use $crate::expansion::interleaved as __parts;
        type __Element = <$mma as __parts::TiledMma>::ElementA;
        const __GROUP: u32 = <__Element as __parts::Interleaved>::INTERLEAVE;

        $crate::gemm_config! {
            struct __Config;
            mma: $mma,
            layouts: (__parts::ColumnMajorInterleaved<__GROUP>, __parts::RowMajorInterleaved<__GROUP>),
            tile: $tile, stages: $stages, mainloop: $mainloop
        }

        $crate::declare_algorithm! {
            #[allow(non_upper_case_globals)]
            $name, __parts::InterleavedGemm<__Config, $mainloop, __Element>, $crate::Plain
        }
    };
}
