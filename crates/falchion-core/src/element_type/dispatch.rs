//! The macros that write code for each row of the table of element types.

/// Evaluates an expression with a name bound to the Rust type of an [`ElementType`](crate::ElementType).
///
/// The expression is compiled for every type of a byte or more, each of which is an
/// [`Element`](crate::Element) and [`Pod`](bytemuck::Pod). So keep it short. The `_` arm serves the
/// smaller types. Without that arm, they panic.
///
/// ```
/// use falchion_core::{ElementType, with_element};
///
/// let alignment = |element| with_element!(element, T => align_of::<T>(), _ => 1);
/// assert_eq!([ElementType::C32, ElementType::Bf16, ElementType::S4].map(alignment), [4, 2, 1]);
/// ```
#[macro_export]
macro_rules! with_element {
    (@rows ($element:expr) $arms:tt $(
        $(#[$doc:meta])* $variant:ident($type:ty) = $name:literal, $bits:tt bits,
        $class:ident $parameters:tt, scalar $scalar:ty, $columns:tt
    )*) => {
        match $element {
            $($crate::ElementType::$variant => $crate::with_element!(@arm $bits, $type, $arms),)*
            #[allow(unreachable_patterns)]
            _ => ::core::unreachable!("the table has every element type"),
        }
    };
    (@arm $(1)? $(4)?, $type:ty, ($T:ident, $body:expr, $packed:expr)) => { $packed };
    (@arm $bits:tt, $type:ty, ($T:ident, $body:expr, $packed:expr)) => {{
        type $T = $type;
        $body
    }};
    ($element:expr, $T:ident => $body:expr, _ => $packed:expr $(,)?) => {
        $crate::element_types!([$crate::with_element] @rows ($element) ($T, $body, $packed))
    };
    ($element:expr, $T:ident => $body:expr $(,)?) => {
        $crate::with_element!($element, $T => $body, _ => {
            ::core::panic!("elements of less than a byte have no address of their own")
        })
    };
}

/// Calls `callback! { Variant, type, Class, bits, scalar }` for each element type, to implement a
/// trait for it. `Class` is `Float`, `Integer` or `Complex`, and `scalar` is the type of α and β.
#[doc(hidden)]
#[macro_export]
macro_rules! for_each_element {
    (@rows $callback:ident $(
        $(#[$doc:meta])* $variant:ident($type:ty) = $name:literal, $bits:tt bits,
        $class:ident $parameters:tt, scalar $scalar:ty, $columns:tt
    )*) => {
        $($callback! { $variant, $type, $class, $bits, $scalar })*
    };
    ($callback:ident) => {
        $crate::element_types! { [$crate::for_each_element] @rows $callback }
    };
}
