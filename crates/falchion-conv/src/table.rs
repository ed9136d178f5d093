//! The macro that generates the catalogue's kernels for convolutions, and the names that its rule uses.

pub use falchion_core::typenum::{U1, U2};
pub use falchion_epilogue::format::{Fixed, Siblings};
pub use falchion_gemm::table::*;

pub use crate::depthwise::Depthwise;
pub use crate::halo::{Halo, RESIDENT_BLOCKS};
#[cfg(not(target_arch = "nvptx64"))]
pub use crate::host::{DepthwiseKernel, Entry, HaloKernel, Implicit};
pub use crate::sliding::{Slide, SlidingFilter, SlidingImage};
pub use crate::{Filter, Geometry, Im2col, conv_entries};

/// The operation `Op` on a result that is a matrix.
pub type Whole<Op> = Op;
/// The same on any result of the forward pass or the data gradient.
pub type Mapped<Op> = falchion_epilogue::Mapped<Op, crate::result::ResultMap<false>>;
/// The same on the weight gradient.
pub type Taps<Op> = falchion_epilogue::Mapped<Op, crate::result::ResultMap<true>>;

/// What the rule's expansion refers to.
pub mod expansion {
    pub use falchion_arch::short_kernel;
    pub use falchion_gemm::expansion::{Configured, SumOf};
    pub use falchion_gemm::{Plain, declare_algorithm, gemm_config};
}

/// Declares `ENTRIES`, with an entry for each tile and output that it is given, and then the depthwise ones and the halo kernel.
///
/// A row names a tile, and has the fields of `gemm_config!` but `layouts`. Then come its orders, the kind of its result, and its
/// outputs.
#[doc(hidden)]
#[macro_export]
macro_rules! conv_entries {
    (
        $($name:ident $fields:tt $order:ident => $result:ident $outputs:tt;)+
        @depthwise { $($direct:ident: $element:ty, $format:ty;)+ }
    ) => {
        /// The family's entries.
        pub const ENTRIES: &[&[$crate::conv_entries!(@type)]] = &[
            $($crate::conv_entries!(@outputs $name $fields $order $result $outputs),)+
            $($crate::table::paste!({
                type Params = $crate::table::Depthwise<$element, $format>;
                #[allow(non_upper_case_globals)]
                const ENTRY: &[$crate::conv_entries!(@type)] = {
                    $crate::table::expansion::short_kernel!(
                        static KERNEL [[<sm75_ $direct>], [<sm90_ $direct>]]: Params = Params::main, shared: Params::SHARED_BYTES
                    );
                    $crate::conv_entries!(@list &$crate::table::DepthwiseKernel::new(&KERNEL))
                };
                ENTRY
            }),)+
            {
                use $crate::table::{Halo, RESIDENT_BLOCKS};
                $crate::table::expansion::short_kernel!(
                    static NARROW [sm80_conv_half_halo_8, sm90_conv_half_halo_8]: Halo = Halo::main::<1>,
                    oldest: Sm80, .with_resident_blocks(RESIDENT_BLOCKS[0])
                );
                $crate::table::expansion::short_kernel!(
                    static WIDE [sm80_conv_half_halo_16, sm90_conv_half_halo_16]: Halo = Halo::main::<2>,
                    oldest: Sm80, .with_resident_blocks(RESIDENT_BLOCKS[1])
                );
                $crate::conv_entries!(@list &$crate::table::HaloKernel::new([&NARROW, &WIDE]))
            },
        ];
    };
    (@outputs $name:ident { mma: $mma:ty, $($fields:tt)* } $order:ident $result:ident [$($op:ident<$output:ident>),+]) => {{
        use $crate::table::expansion::*;
        gemm_config! {
            struct Config;
            mma: $mma, layouts: (<$order as Orders>::A, <$order as Orders>::B), $($fields)*
        }
        $($crate::table::paste!(declare_algorithm!(
            #[allow(non_upper_case_globals)] [<$name _ $result:lower _ $op:lower _ $output:lower>],
            <Config as Configured>::Algorithm<$result<$op<$output, SumOf<Config>>>>, Plain
        ););)+
        // SAFETY: the entries have this kind of result.
        $crate::table::paste!($crate::conv_entries!(@list $(&unsafe {
            $crate::table::Implicit::new(&[<$name _ $result:lower _ $op:lower _ $output:lower>], $crate::conv_entries!(@is_mapped $result))
        }),+))
    }};
    (@is_mapped Whole) => { false };
    (@is_mapped $other:ident) => { true };
    (@type) => { $crate::table::Listed };
    (@list $($entry:expr),+) => {
        ::core::cfg_select! {
            target_arch = "nvptx64" => { &[] }
            _ => { &[$($entry),+] }
        }
    };
}

cfg_select! {
    target_arch = "nvptx64" => {
        /// The device lists no entries.
        pub type Listed = ();
    }
    _ => {
        /// An entry in a family's list.
        pub type Listed = &'static dyn Entry;
    }
}
