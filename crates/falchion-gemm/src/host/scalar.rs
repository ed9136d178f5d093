//! α and β.

use bytemuck::Pod;
use falchion_core::{Element, ElementType, c32, c64};
use falchion_repack::Repack;
use falchion_runtime::{MatrixView, Slice, Stream};

use super::Error;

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
    /// The value, unless it is in device memory.
    pub fn on_host(&self) -> Option<c64> {
        if let RawScalar::Host(value) = self.raw { Some(value) } else { None }
    }

    /// The scalar as a complex number, which `is_conjugated` or not. One in device memory is copied to `place` on `stream`.
    ///
    /// # Safety
    /// `place` must be 16 aligned bytes of the stream's memory, which nothing else uses while the result is in use.
    #[doc(hidden)]
    pub unsafe fn complex(
        self,
        is_conjugated: bool,
        place: *mut u8,
        stream: &Stream,
    ) -> Result<Self, Error> {
        let (element, address) = match self.raw {
            RawScalar::Host(value) => {
                return Ok(if is_conjugated { value.conj() } else { value }.into());
            }
            RawScalar::Device { element, address } => (element, address),
        };
        let complex = match element.part() {
            ElementType::F32 => ElementType::C32,
            ElementType::F64 => ElementType::C64,
            _ => return Ok(self),
        };
        // The problem's checks refuse what cannot be read.
        if address == 0
            || !address.is_multiple_of(element.unit_bytes() as u64)
            || self.memory.is_some_and(|it| it.is_empty())
        {
            return Ok(self);
        }
        self.memory.map(|memory| memory.device_ptr(stream)).transpose()?;
        // SAFETY: the scalar was just claimed. The copy is padded with zeros, which are a real number's imaginary part.
        unsafe {
            Repack::new(element, [1, 1], [1, 1]).conjugate(is_conjugated).run(
                address as _,
                place,
                stream,
            )?;
            Ok(Self::from_raw(complex, place.cast()))
        }
    }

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
