//! α and β.

use falchion_core::{c32, c64};

/// A value of α or β, from an `f32`, `f64`, `i32`, `c32` or `c64`. A kernel rounds it to the
/// [type that it computes D in](falchion_epilogue::Scaled).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar(pub(super) c64);

macro_rules! scalars {
    ($($type:ty: |$value:ident| $parts:expr;)*) => {$(
        impl From<$type> for Scalar {
            fn from($value: $type) -> Self {
                let [re, im] = $parts.map(f64::from);
                Self(c64::new(re, im))
            }
        }
    )*};
}

scalars! {
    f32: |value| [value, 0.0];
    f64: |value| [value, 0.0];
    i32: |value| [value, 0];
    c32: |value| [value.re, value.im];
    c64: |value| [value.re, value.im];
}
