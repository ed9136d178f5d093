//! The loads of a convolution on Hopper.

pub mod filter;
pub mod im2col;

use falchion_arch::wgmma::Input;
use falchion_core::typenum::{U1, U2, U4, Unsigned};
use falchion_threadblock::load::{Origin, StageLoad, Tma};
use falchion_warp::{OperandTile, SharedOperand};

pub use self::filter::Filter;
pub use self::im2col::Im2col;

/// The blocks of a cluster that need one tile of a load, and each fetch a share of it: `U1`, `U2` or `U4`.
pub trait Sharers: Unsigned + Copy + 'static {
    /// The dense load with so many sharers.
    #[doc(hidden)]
    type Tma<T: OperandTile<Element: Input>>: StageLoad<Cursor = Origin, View = SharedOperand<T>>;

    /// That load, for a matrix that may be trimmed at its last row or column.
    #[cfg(not(target_arch = "nvptx64"))]
    #[doc(hidden)]
    fn tma<T: OperandTile<Element: Input>>(
        device: &falchion_runtime::Device,
        matrix: &falchion_threadblock::load::GlobalMatrix<T::Element>,
        is_k_major: bool,
        is_trimmed: bool,
    ) -> falchion_runtime::Result<Self::Tma<T>>;
}

macro_rules! sharers {
    ($($count:ty),*) => {$(
        impl Sharers for $count {
            type Tma<T: OperandTile<Element: Input>> = Tma<T, { <$count>::U32 }>;

            #[cfg(not(target_arch = "nvptx64"))]
            fn tma<T: OperandTile<Element: Input>>(
                device: &falchion_runtime::Device,
                matrix: &falchion_threadblock::load::GlobalMatrix<T::Element>,
                is_k_major: bool,
                is_trimmed: bool,
            ) -> falchion_runtime::Result<Self::Tma<T>> {
                (if is_trimmed { Tma::trimmed } else { Tma::new })(device, matrix, is_k_major)
            }
        }
    )*};
}

sharers!(U1, U2, U4);
