//! The `layout!` macro.

use super::{Layout, LayoutError, expect};

/// A [`Layout`] in CuTe's notation, usable in constants.
///
/// Each number is a literal, a name or an expression in braces, of any integer type.
///
/// ```
/// use falchion_layout::{Layout, layout};
///
/// struct Accumulator<const N: usize>;
///
/// impl<const N: usize> Accumulator<N> {
///     const VALUES: Layout = layout!((2, 2, {N / 8}) : (64, 8, {8 * 64}));
/// }
///
/// assert_eq!(Accumulator::<32>::VALUES.to_string(), "(2,2,4):(64,8,512)");
/// assert_eq!(layout!(8 : 1), Layout::leaf(8, 1));
/// ```
///
/// # Panics
///
/// If a size is 0, a number is negative or a limit of [`Layout`] is passed. In a constant that
/// stops compilation.
#[macro_export]
macro_rules! layout {
    (($($size:tt),+ $(,)?) : ($($stride:tt),+ $(,)?)) => {
        $crate::expect($crate::Layout::tuple(&[$($crate::layout!($size : $stride)),+]))
    };
    (($($size:tt)*) : $stride:tt) => {
        ::core::compile_error!("shape and stride must be nested alike; expressions go in braces")
    };
    ($size:tt : ($($stride:tt)*)) => {
        ::core::compile_error!("shape and stride must be nested alike; expressions go in braces")
    };
    ($size:tt : $stride:tt) => {
        $crate::macro_leaf($size as i128, $stride as i128)
    };
}

/// A leaf from integers of any type, for [`layout!`].
#[track_caller]
pub const fn macro_leaf(size: i128, stride: i128) -> Layout {
    expect(if size < 0 || stride < 0 {
        Err(LayoutError::Negative)
    } else if size > u64::MAX as i128 || stride > u64::MAX as i128 {
        Err(LayoutError::Overflow)
    } else {
        Layout::try_leaf(size as u64, stride as u64)
    })
}
