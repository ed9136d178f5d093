//! How each element type lies in an array.

use crate::encoding::Encoded;
use crate::{Array, Element, Length};
use bytemuck::Pod;

const _: () = assert!(cfg!(target_endian = "little"), "the host must share the GPU's byte order");

/// An array is a row of storage units: whole elements, or bytes that hold several.
pub trait Packing: Sized {
    type StorageUnit: Pod + Send + Sync;
    /// The units that `N` elements take.
    type StorageUnits<N: Length>: Length;

    fn read_packed<N: Length>(array: &Array<Self, N>, index: usize) -> Self
    where
        Self: Element;

    fn write_packed<N: Length>(array: &mut Array<Self, N>, index: usize, value: Self)
    where
        Self: Element;
}

macro_rules! whole_registers {
    ($type:ty) => {
        impl Packing for $type {
            type StorageUnit = Self;
            type StorageUnits<N: Length> = N;

            #[inline(always)]
            fn read_packed<N: Length>(array: &Array<Self, N>, index: usize) -> Self {
                array[index]
            }

            #[inline(always)]
            fn write_packed<N: Length>(array: &mut Array<Self, N>, index: usize, value: Self) {
                array[index] = value;
            }
        }
    };
}

// Elements of less than 32 bits are reached through the word that holds them. The compiler cuts an array
// into registers along its accesses, so narrower ones would give each element a register of its own.
macro_rules! shared_registers {
    ($type:ty: [$unit:ty; $units:ty]) => {
        impl Packing for $type {
            type StorageUnit = $unit;
            type StorageUnits<N: Length> = $units;

            #[inline(always)]
            fn read_packed<N: Length>(array: &Array<Self, N>, index: usize) -> Self {
                let bit = index * Self::BITS as usize;
                Self::from_code((array.word(bit / 32) >> (bit % 32)).into())
            }

            #[inline(always)]
            fn write_packed<N: Length>(array: &mut Array<Self, N>, index: usize, value: Self) {
                let bit = index * Self::BITS as usize;
                let mask = ((1 << Self::BITS) - 1) << (bit % 32);
                let field = (value.to_code() as u32) << (bit % 32);
                array.set_word(bit / 32, (array.word(bit / 32) & !mask) | (field & mask));
            }
        }
    };
}

type Half<N> = <N as Length>::Half;

macro_rules! packing {
    ($variant:ident, $type:ty, $class:ident, 1, $scalar:ty) => {
        shared_registers!($type: [u8; Half<Half<Half<N>>>]);
    };
    ($variant:ident, $type:ty, $class:ident, 4, $scalar:ty) => {
        shared_registers!($type: [u8; Half<N>]);
    };
    ($variant:ident, $type:ty, $class:ident, $(8)? $(16)?, $scalar:ty) => {
        shared_registers!($type: [Self; N]);
    };
    ($variant:ident, $type:ty, $($rest:tt)*) => {
        whole_registers!($type);
    };
}

crate::for_each_element!(packing);
