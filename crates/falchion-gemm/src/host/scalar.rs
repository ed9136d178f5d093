//! α and β.

use bytemuck::Pod;
use falchion_core::{Element, ElementType, c32, c64};
use falchion_runtime::{MatrixView, Slice};

/// A value of α or β.
///
/// On the host it comes from an `f32`, `f64`, `i32`, `c32` or `c64`, and a kernel rounds it to the
/// [type that it computes D in](falchion_epilogue::Scaled), and one outside that type's range is
/// refused. From a [`Slice`] of that type, it is the
/// first element, which the kernel reads when it runs, so earlier work on the stream may write it.
#[derive(Clone, Copy, Debug)]
pub struct Scalar<'a> {
    pub(super) raw: RawScalar,
    pub(super) memory: Option<Slice<'a, u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RawScalar {
    Host(c64),
    Device { element: ElementType, address: u64 },
}

impl Scalar<'_> {
    /// The `element` at `address` in device memory.
    ///
    /// # Safety
    /// It must be readable, and not being written, whenever a problem that has it runs.
    pub unsafe fn from_raw(element: ElementType, address: *const std::ffi::c_void) -> Self {
        Self { raw: RawScalar::Device { element, address: address as u64 }, memory: None }
    }
}

impl<'a, T: Element + Pod> From<Slice<'a, T>> for Scalar<'a> {
    fn from(slice: Slice<'a, T>) -> Self {
        let all =
            MatrixView::row_major(slice, 1, slice.len(), slice.len()).expect("a slice is a row");
        Self {
            raw: RawScalar::Device { element: T::TYPE, address: all.address() },
            memory: Some(all.bytes()),
        }
    }
}

macro_rules! scalars {
    ($($type:ty: |$value:ident| $parts:expr;)*) => {$(
        impl From<$type> for Scalar<'_> {
            fn from($value: $type) -> Self {
                let [re, im] = $parts.map(f64::from);
                Self { raw: RawScalar::Host(c64::new(re, im)), memory: None }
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
