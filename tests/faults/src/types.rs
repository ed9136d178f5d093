//! From element types as values to the types themselves.

use falchion::numbers::ElementType;

/// Evaluates `body` with `T` as the type of `element`, which is among the `reals` or the `outputs`, or is
/// `any` type of a byte or more.
macro_rules! with_type {
    (reals, $($rest:tt)*) => {
        with_type!([f16, bf16, tf32, f32, f64, e4m3, e5m2, i8, u8, i32], $($rest)*)
    };
    (outputs, $($rest:tt)*) => {
        with_type!([f16, bf16, f32, f64, c32, c64, i8, u8, i32], $($rest)*)
    };
    (any, $($rest:tt)*) => {
        with_type!([f16, bf16, tf32, f32, f64, c32, c64, e4m3, e5m2, i8, u8, i32], $($rest)*)
    };
    ([$($type:ident),*], $element:expr, $T:ident => $body:expr) => {{
        use falchion::numbers::*;
        match $element {
            $(element if element == <$type as Stored>::ELEMENT => {
                type $T = $type;
                $body
            })*
            other => panic!("the harness does not expect {other} here"),
        }
    }};
}

pub(crate) use with_type;

/// The bytes of `values`, rounded to a real type.
pub fn encode(element: ElementType, values: impl Iterator<Item = f64>) -> Vec<u8> {
    with_type!(reals, element, T => {
        bytemuck::cast_slice(&Vec::from_iter(values.map(<T as ConvertFrom<f64>>::convert_from))).to_vec()
    })
}

/// The value that these bytes have in a real type.
pub fn decode(element: ElementType, bytes: &[u8]) -> f64 {
    with_type!(reals, element, T => f64::convert_from(bytemuck::pod_read_unaligned::<T>(bytes)))
}
