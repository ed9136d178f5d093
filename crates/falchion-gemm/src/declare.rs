//! The macros that declare a configuration and a kernel.

/// Declares a [`GemmConfig`](crate::GemmConfig). One that breaks a rule fails to compile, here, with
/// a sentence that names the rule.
///
/// | Field | Meaning | Rule |
/// |---|---|---|
/// | `mma` | The instruction | Its N is the tile's |
/// | `layouts` | The orders of A and B | `RowMajor` or `ColumnMajor` |
/// | `tile` | M and N of a block's tile, and its step along K | Multiples of 64; at most 32,768 sums |
/// | `stages` | Steps that shared memory holds | At least 2, within 227 KiB |
/// | `cluster` | Tiles of a cluster along M and N | At most 8 in all |
///
/// ```compile_fail
/// # use {falchion_core::f16, falchion_layout::RowMajor, falchion_warp::Wgmma};
/// falchion_gemm::gemm_config! {
///     struct Mismatched; // the tile's N must be that of the atom
///     mma: Wgmma<f16, 128>, layouts: (RowMajor, RowMajor),
///     tile: (128, 256, 64), stages: 4, cluster: (2, 1)
/// }
/// ```
#[macro_export]
macro_rules! gemm_config {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident;
        mma: $atom:ty, layouts: ($layout_a:ty, $layout_b:ty),
        tile: ($m:expr, $n:expr, $k:expr), stages: $stages:expr,
        cluster: ($cluster_m:expr, $cluster_n:expr) $(,)?
    ) => {
        $(#[$attribute])*
        #[derive(Debug)]
        $visibility struct $name;

        impl $crate::GemmConfig for $name {
            type Mma = $crate::expansion::Repeated<$atom, { $crate::expansion::repeats($m) }>;
            type LayoutA = $layout_a;
            type LayoutB = $layout_b;

            const TILE: $crate::expansion::GemmCoord = $crate::expansion::GemmCoord::new($m, $n, $k);
            const STAGES: u32 = $stages;
            const CLUSTER: $crate::expansion::MatrixCoord =
                $crate::expansion::MatrixCoord::new($cluster_m, $cluster_n);
        }

        const _: () = $crate::expansion::validate::<$name>();
    };
}

/// Declares a kernel from a configuration and an output operation: its entry on the GPU, and on the
/// host a static [`GemmKernel`](crate::GemmKernel).
#[macro_export]
macro_rules! gemm_kernel {
    ($(#[$attribute:meta])* $visibility:vis $name:ident, $config:ty, $op:ty $(,)?) => {
        #[cfg(target_arch = "nvptx64")]
        $crate::gemm_kernel!(@entry $name, $config, $op);

        #[cfg(not(target_arch = "nvptx64"))]
        $(#[$attribute])*
        $visibility static $name: $crate::GemmKernel<$crate::expansion::InputOf<$config>, $op> = {
            $crate::gemm_kernel!(@entry $name, $config, $op);
            $crate::GemmKernel::new::<$config>(&$name)
        };
    };
    (@entry $name:ident, $config:ty, $op:ty) => {
        $crate::expansion::kernel! {
            static $name: Kernel<$crate::expansion::Params<$op>> {
                body: $crate::expansion::gemm::<$config, $op>,
                resources: $crate::expansion::BlockPlan::<$config, $op>::RESOURCES,
            }
        }
    };
}
