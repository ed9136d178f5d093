//! The macro that declares a configuration.

/// Declares a [`GemmConfig`](crate::GemmConfig). One that breaks a rule fails to compile, with a
/// sentence that names the rule.
///
/// | Field | Meaning |
/// |---|---|
/// | `mma` | The product of one warp or warpgroup |
/// | `layouts` | The orders of A and B: `RowMajor` or `ColumnMajor` |
/// | `tile` | M and N of a block's tile, and the depth of a k-tile |
/// | `stages` | The k-tiles that shared memory holds: at least 2, within 227 KiB |
///
/// # Hopper
///
/// `mma` is a `Wgmma` with the tile's N, and `cluster` gives the tiles of a cluster along M and N, at
/// most 8 in all. M and N are multiples of 64 with at most 32,768 accumulators, and K is a multiple of 128
/// bytes. Only 16-bit operands may have M or N contiguous.
///
/// With `ping_pong: true` at the end, two warpgroups take whole tiles of at most 16,384 accumulators in turn.
/// One's epilogue then runs during the other's mainloop, which suits all but the lightest epilogues.
/// Such tiles are limited by L2, which a cluster of `(1, 2)` relieves most.
///
/// ```compile_fail
/// # use {falchion_core::f16, falchion_layout::RowMajor, falchion_warp::Wgmma};
/// falchion_gemm::gemm_config! {
///     struct Mismatched; // the tile's N must be that of the atom
///     mma: Wgmma<f16, 128>, layouts: (RowMajor, RowMajor),
///     tile: (128, 256, 64), stages: 4, cluster: (2, 1)
/// }
/// ```
///
/// That kernel is persistent. With `kernel: Compact` at the end instead, each tile has blocks of its own,
/// which can [split K in a cluster](crate::Split::Cluster). That suits problems with few tiles, and its N
/// may be any multiple of 16 if B is column-major.
///
/// `kernel: Swapped` is the same with the parts of A and B exchanged, for a D with few rows. The tile's
/// M is then the atom's N, and the type that `Wgmma` names first is that of B. `kernel: SwappedPersistent` is the
/// persistent kernel with that exchange, as a packed weight needs it for many rows.
///
/// ```
/// # use {falchion_core::f16, falchion_layout::*, falchion_warp::Wgmma};
/// falchion_gemm::gemm_config! {
///     struct FewRows;
///     mma: Wgmma<f16, 16>, layouts: (RowMajor, ColumnMajor),
///     tile: (16, 64, 128), stages: 5, cluster: (1, 1), kernel: Swapped
/// }
/// ```
///
/// ## Parts
///
/// After all those, and in this order, fields may replace the parts of a
/// [`Collective`](falchion_threadblock::Collective). Write `'static` for a part's lifetime.
///
/// | Field | Names | Default |
/// |---|---|---|
/// | `a`, `b` | A [`StageLoad`](falchion_threadblock::load::StageLoad), with `_` for its tile, such as `CpAsync<_, Tokens<'static>>` | `Tma`, with multicast |
/// | `step` | A [`StageMma`](falchion_threadblock::mma::StageMma) | `InPlace`, or for 8-bit floats `Promoted` |
/// | `tiles` | A [`TileDomain`](falchion_threadblock::scheduler::TileDomain) | `AllTiles` |
///
/// # Turing and Ampere
///
/// `mma` is a `TensorOp` or a `Simt`, and the block has as many warps as cover the tile. `mainloop`
/// is `DoubleBuffered`, `Multistage` or `PackedMultistage<_>`. With `partitions`, that many warps share each part of the
/// tile and split every k-tile. With `unaligned: true` after that, A and B are read element by element, and so need
/// no alignment. Elements of 16 bits then need `DoubleBuffered`.
///
/// With `kernel: Clustered` at the end, the kernel is for Hopper. Its launch is dependent, and it
/// [splits K in a cluster](crate::Split::Cluster). In its place, `operands` may name
/// [`ImplicitOperands`](falchion_threadblock::mainloop::ImplicitOperands) that are each run's [`Arguments`](crate::Arguments).
///
/// ```
/// # use {falchion_arch::mma::F16F32M16N8K16, falchion_layout::*, falchion_warp::TensorOp};
/// # use falchion_threadblock::mainloop::Multistage;
/// falchion_gemm::gemm_config! {
///     struct Deep; // 2 × 1 × 2 warps
///     mma: TensorOp<F16F32M16N8K16, 2, 8>, layouts: (RowMajor, ColumnMajor),
///     tile: (64, 64, 64), stages: 4, mainloop: Multistage, partitions: 2
/// }
/// ```
#[doc(alias("CollectiveBuilder", "DefaultGemmConfiguration"))]
#[macro_export]
macro_rules! gemm_config {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident;
        mma: $atom:ty, layouts: ($layout_a:ty, $layout_b:ty),
        tile: ($m:expr, $n:expr, $k:expr), stages: $stages:expr,
        cluster: ($cluster_m:expr, $cluster_n:expr), kernel: Compact $(, $($parts:tt)*)?
    ) => {
        $crate::gemm_config! {
            @hopper [$(#[$attribute])* $visibility struct $name;] $name, $atom,
            (OperandA<$layout_a>, OperandB<$layout_b>), ($m, $n, $k), $stages,
            ($cluster_m, $cluster_n), false, Compact validate_compact,
            [LoadA TileA $cluster_n] [LoadB TileB $cluster_m] false, $($($parts)*)? ,
        }
    };
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident;
        mma: $atom:ty, layouts: ($layout_a:ty, $layout_b:ty),
        tile: ($m:expr, $n:expr, $k:expr), stages: $stages:expr,
        cluster: ($cluster_m:expr, $cluster_n:expr), kernel: Swapped $(, $($parts:tt)*)?
    ) => {
        $crate::gemm_config! {
            @hopper [$(#[$attribute])* $visibility struct $name;] $name, $atom,
            (OperandB<$layout_b>, OperandA<$layout_a>), ($n, $m, $k), $stages,
            ($cluster_n, $cluster_m), false, Compact validate_compact,
            [LoadB TileB $cluster_n] [LoadA TileA $cluster_m] true, $($($parts)*)? ,
        }
    };
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident;
        mma: $atom:ty, layouts: ($layout_a:ty, $layout_b:ty),
        tile: ($m:expr, $n:expr, $k:expr), stages: $stages:expr,
        cluster: ($cluster_m:expr, $cluster_n:expr), kernel: SwappedPersistent $(, $($parts:tt)*)?
    ) => {
        $crate::gemm_config! {
            @hopper [$(#[$attribute])* $visibility struct $name;] $name, $atom,
            (OperandB<$layout_b>, OperandA<$layout_a>), ($n, $m, $k), $stages,
            ($cluster_n, $cluster_m), false, WarpSpecialized validate,
            [LoadB TileB $cluster_n] [LoadA TileA $cluster_m] true, $($($parts)*)? ,
        }
    };
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident;
        mma: $atom:ty, layouts: ($layout_a:ty, $layout_b:ty),
        tile: ($m:expr, $n:expr, $k:expr), stages: $stages:expr,
        cluster: ($cluster_m:expr, $cluster_n:expr), ping_pong: $ping_pong:expr $(, $($parts:tt)*)?
    ) => {
        $crate::gemm_config! {
            @hopper [$(#[$attribute])* $visibility struct $name;] $name, $atom,
            (OperandA<$layout_a>, OperandB<$layout_b>), ($m, $n, $k), $stages,
            ($cluster_m, $cluster_n), $ping_pong, WarpSpecialized validate,
            [LoadA TileA $cluster_n] [LoadB TileB $cluster_m] false, $($($parts)*)? ,
        }
    };
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident;
        mma: $atom:ty, layouts: ($layout_a:ty, $layout_b:ty),
        tile: ($m:expr, $n:expr, $k:expr), stages: $stages:expr,
        cluster: ($cluster_m:expr, $cluster_n:expr) $(, $($parts:tt)*)?
    ) => {
        $crate::gemm_config! {
            @hopper [$(#[$attribute])* $visibility struct $name;] $name, $atom,
            (OperandA<$layout_a>, OperandB<$layout_b>), ($m, $n, $k), $stages,
            ($cluster_m, $cluster_n), false, WarpSpecialized validate,
            [LoadA TileA $cluster_n] [LoadB TileB $cluster_m] false, $($($parts)*)? ,
        }
    };
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident;
        mma: $mma:ty, layouts: ($layout_a:ty, $layout_b:ty),
        tile: ($m:expr, $n:expr, $k:expr), stages: $stages:expr,
        mainloop: $mainloop:ty $(, partitions: $partitions:expr)? $(, unaligned: $unaligned:expr)?
        $(, kernel: $kernel:ident)? $(, operands: $operands:ty)? $(,)?
    ) => {
        $crate::gemm_config! {
            @declare [$(#[$attribute])* $visibility struct $name;] $name, $mma,
            (OperandA<$layout_a>, OperandB<$layout_b>), ($m, $n, $k), $stages,
            $(const PARTITIONS: u32 = $partitions;)?
            $(const IS_UNALIGNED: bool = $unaligned;)?
        }

        $crate::gemm_config!(@synchronous $name, $mainloop, $($kernel)? $([$operands])?);
    };
    (@synchronous $name:ident, $mainloop:ty, Clustered) => {
        impl $crate::expansion::Configured for $name {
            type Algorithm<Op: $crate::expansion::OutputOp> =
                $crate::expansion::Clustered<Self, $mainloop, Op>;
        }

        const _: () = _ = $crate::expansion::clustered_resources::<$name, $mainloop>();
    };
    (@synchronous $name:ident, $mainloop:ty, $([$operands:ty])?) => {
        impl $crate::expansion::Configured for $name {
            type Algorithm<Op: $crate::expansion::OutputOp> =
                $crate::expansion::Synchronous<Self, $mainloop, Op $(, $operands)?>;
        }

        const _: () = _ = $crate::expansion::resources::<$name, $mainloop>();
    };
    // The two lists in brackets say, for the problem's A and B, which load and tile of the mainloop each is,
    // and how many blocks share it.
    (
        @hopper $declaration:tt $name:ident, $atom:ty, $operands:tt, ($m:expr, $n:expr, $k:expr),
        $stages:expr, ($cluster_m:expr, $cluster_n:expr), $ping_pong:expr, $kernel:ident $validate:ident,
        $for_a:tt $for_b:tt $is_swapped:literal,
        $(a: $($a:ident)::+ <_ $(, $a_type:ty)*>,)?
        $(b: $($b:ident)::+ <_ $(, $b_type:ty)*>,)?
        $(step: $step:ty,)? $(tiles: $tiles:ty,)? $(,)?
    ) => {
        $crate::gemm_config! {
            @declare $declaration $name,
            $crate::expansion::Repeated<$atom, { $crate::expansion::repeats($m, $ping_pong) }>,
            $operands, ($m, $n, $k), $stages,
            const CLUSTER: $crate::expansion::MatrixCoord =
                $crate::expansion::MatrixCoord::new($cluster_m, $cluster_n);
            const IS_PING_PONG: bool = $ping_pong;
        }

        impl $crate::expansion::Collective for $name {
            $crate::gemm_config!(@load $for_a $([$($a)::+] [$($a_type),*])?);
            $crate::gemm_config!(@load $for_b $([$($b)::+] [$($b_type),*])?);
            type Step = $crate::gemm_config!(@first $($step,)? $crate::expansion::StepFor<$atom>);
            type Tiles = $crate::gemm_config!(@first $($tiles,)? $crate::expansion::AllTiles);

            const IS_SWAPPED: bool = $is_swapped;
        }

        impl $crate::expansion::Configured for $name {
            type Algorithm<Op: $crate::expansion::OutputOp> = $crate::expansion::$kernel<Self, Op>;
        }

        const _: () = $crate::expansion::$validate::<$name>();
    };
    (@load [$load:ident $tile:ident $sharers:expr]) => {
        type $load = $crate::expansion::Tma<$crate::expansion::$tile<Self>, { $sharers }>;
    };
    (@load [$load:ident $tile:ident $sharers:expr] [$($path:tt)*] [$($type:ty),*]) => {
        type $load = $($path)* <$crate::expansion::$tile<Self> $(, $type)*>;
    };
    (@first $first:ty $(, $others:ty)*) => { $first };
    (
        @declare [$declaration:item] $name:ident, $mma:ty,
        ($a:ident<$layout_a:ty>, $b:ident<$layout_b:ty>), ($m:expr, $n:expr, $k:expr),
        $stages:expr, $($more:tt)*
    ) => {
        #[derive(Clone, Copy, Debug)]
        $declaration

        impl $crate::GemmConfig for $name {
            type Mma = $mma;
            type A = $crate::expansion::$a<$layout_a>;
            type B = $crate::expansion::$b<$layout_b>;

            const TILE: $crate::expansion::GemmCoord = $crate::expansion::GemmCoord::new($m, $n, $k);
            const STAGES: u32 = $stages;
            $($more)*
        }
    };
}
