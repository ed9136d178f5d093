//! What a matrix in memory is an array of.

use bytemuck::Pod;
use typenum::{U2, U8};

use crate::{Array, Element, ElementType, b1, s4, u4};

/// The unit in which elements are addressed: an element of a byte or more, or a byte of smaller
/// ones. The trait is sealed.
pub trait Stored: Pod + Send + Sync + sealed::Sealed {
    /// The type of the elements in a unit.
    const ELEMENT: ElementType;
}

mod sealed {
    pub trait Sealed {}
}

impl<T: Element + Pod> sealed::Sealed for T {}

impl<T: Element + Pod> Stored for T {
    const ELEMENT: ElementType = T::TYPE;
}

macro_rules! packed_bytes {
    ($($name:ident = [$element:ident; $length:ty];)*) => {$(
        #[doc = concat!("A byte of [`", stringify!($element), "`], the first in the lowest bits.")]
        #[allow(non_camel_case_types)]
        pub type $name = Array<$element, $length>;

        impl sealed::Sealed for $name {}

        impl Stored for $name {
            const ELEMENT: ElementType = $element::TYPE;
        }
    )*};
}

packed_bytes! {
    s4x2 = [s4; U2];
    u4x2 = [u4; U2];
    b1x8 = [b1; U8];
}
