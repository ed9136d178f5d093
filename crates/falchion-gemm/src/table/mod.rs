//! The macros that generate a family of the catalogue, and the names that its rules use.
//!
//! An *entry* is one compiled kernel. Its *variants* differ only in load-time constants: the input types within
//! one width, the orders on Hopper, and the output type within one width.

mod hopper;
mod names;

pub use falchion_arch::mma::*;
pub use falchion_core::*;
pub use falchion_packed::{AnyCodes, NarrowCodes, TwoOfFour};
pub use falchion_thread::Fma;
pub use falchion_threadblock::load::{CpAsync, IndexedRows, Packed};
pub use falchion_threadblock::mainloop::{DoubleBuffered, Multistage, PackedMultistage, Rolled};
pub use falchion_threadblock::mma::{
    BlockScaled, Dequantized, InPlace, Promoted, Rescaled, Sparse, SplitF32, Unpromoted,
};
pub use falchion_warp::{ComplexMma, HopperTf32, OrSibling, Simt, TensorOp, WarpgroupAtom, Wgmma};
pub use pastey::paste;

pub use self::names::*;
pub use crate::{entries, hopper};

/// A tree of entries. Among those that cost a problem the same, the first is chosen.
pub enum Entries {
    #[cfg(not(target_arch = "nvptx64"))]
    One(&'static crate::GemmKernel),
    Many(&'static [Entries]),
}

#[cfg(not(target_arch = "nvptx64"))]
impl Entries {
    /// The tree's kernels, in order.
    pub fn flatten(&self) -> Vec<&'static crate::GemmKernel> {
        match self {
            Self::One(kernel) => vec![kernel],
            Self::Many(groups) => groups.iter().flat_map(Self::flatten).collect(),
        }
    }
}

/// Declares an entry for each tile, order and output that it is given, and gives their [`Entries`].
///
/// A row names a tile, and has the fields of [`gemm_config!`](crate::gemm_config) but `layouts`, or else
/// `matrix_vector` or `tiny` and its types. Then come lists of orders, each with its outputs.
#[doc(hidden)]
#[macro_export]
macro_rules! entries {
    ($($name:ident $fields:tt $($orders:tt => $outputs:tt),+;)+) => {
        $crate::table::Entries::Many(&[$($($crate::entries!(@orders $name $fields $orders $outputs),)+)+])
    };
    (@orders $name:ident $fields:tt [$($order:ident),+] $outputs:tt) => {
        $crate::table::Entries::Many(&[$($crate::entries!(@outputs $name $fields $order $outputs)),+])
    };
    (@outputs $name:ident { matrix_vector: $input:ty, sum: $sum:ty } any $outputs:tt) => {
        $crate::entries!(@untiled $name MatrixVector<$input, $sum> $outputs)
    };
    (@outputs $name:ident { tiny: $input:ty, sum: $sum:ty } any $outputs:tt) => {
        $crate::entries!(@untiled $name Tiny<$input, $sum> $outputs)
    };
    (
        @outputs $name:ident { mma: $mma:ty, $($fields:tt)* } $order:ident
        [$($op:ident<$output:ident>),+]
    ) => {{
        $crate::gemm_config! {
            struct Config;
            mma: $mma, layouts: (<$order as Orders>::A, <$order as Orders>::B), $($fields)*
        }
        $crate::table::Entries::Many(&[$($crate::table::paste!($crate::entries!(
            @entry [<$name _ $order _ $op:lower _ $output:lower>],
            $crate::expansion::AlgorithmOf<Config, $op<$output, $crate::expansion::SumOf<Config>>>
        ))),+])
    }};
    (@untiled $name:ident $kernel:ident<$input:ty, $sum:ty> [$($op:ident<$output:ident>),+]) => {
        $crate::table::Entries::Many(&[$($crate::table::paste!($crate::entries!(
            @entry [<$name _ $op:lower _ $output:lower>],
            $crate::expansion::$kernel<$input, $op<$output, $sum>>
        ))),+])
    };
    (@entry $name:ident, $algorithm:ty) => {{
        $crate::declare_algorithm!(#[allow(non_upper_case_globals)] $name, $algorithm, $crate::Plain);
        ::core::cfg_select! {
            target_arch = "nvptx64" => { $crate::table::Entries::Many(&[]) }
            _ => { $crate::table::Entries::One(&$name) }
        }
    }};
}
