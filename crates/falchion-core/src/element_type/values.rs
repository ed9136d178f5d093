//! Elements as bytes, for hosts that know their type only at run time.

use crate::{ConvertFrom, ElementType, Real, Rounding, Saturation, c32, c64, with_element};

impl ElementType {
    /// Rounds `value` to nearest even, and writes it to `bytes`. A real type takes the real part.
    ///
    /// ```
    /// use falchion_core::{ElementType::E4m3, Saturation};
    ///
    /// let mut bytes = [0];
    /// E4m3.encode(1000.0.into(), Saturation::Clamp, &mut bytes);
    /// assert_eq!((bytes, E4m3.decode(&bytes)), ([0x7e], 448.0.into()));
    /// ```
    ///
    /// # Panics
    /// If the type [is packed](Self::is_packed), or `bytes` is not as long as one element.
    pub fn encode(self, value: c64, saturation: Saturation, bytes: &mut [u8]) {
        with_element!(self, T => {
            bytes.copy_from_slice(bytemuck::bytes_of(&<T as Number>::round(value, saturation)))
        })
    }

    /// The exact value of the element that has these `bytes`.
    ///
    /// # Panics
    /// If the type [is packed](Self::is_packed), or `bytes` is not as long as one element.
    pub fn decode(self, bytes: &[u8]) -> c64 {
        with_element!(self, T => bytemuck::pod_read_unaligned::<T>(bytes).value())
    }
}

/// An element that converts to and from `c64`, which holds the values of all types.
trait Number {
    fn round(value: c64, saturation: Saturation) -> Self;

    fn value(self) -> c64;
}

impl<T: Real> Number for T {
    #[inline]
    fn round(value: c64, saturation: Saturation) -> Self {
        Self::convert_from_with(value.re, Rounding::NearestEven, saturation)
    }

    #[inline]
    fn value(self) -> c64 {
        f64::convert_from(self).into()
    }
}

macro_rules! complex_numbers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            #[inline]
            fn round(value: c64, saturation: Saturation) -> Self {
                Self::convert_from_with(value, Rounding::NearestEven, saturation)
            }

            #[inline]
            fn value(self) -> c64 {
                c64::convert_from(self)
            }
        }
    )*};
}

complex_numbers!(c32, c64);
