//! How each element type lies in an array.

use crate::encoding::Encoded;
use crate::{Array, Element, Length, b1, bf16, c32, c64, e4m3, e5m2, f16, s4, tf32, u4};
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
    ($($type:ty),*) => {$(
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
    )*};
}

whole_registers!(tf32, f32, f64, i32, u32, c32, c64);

// These are reached through the word that holds them. The compiler cuts an array into registers
// along its accesses, so narrower ones would give each element a register of its own.
macro_rules! shared_registers {
    ($($type:ty),*: [$unit:ty; $units:ty]) => {$(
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
    )*};
}

type Half<N> = <N as Length>::Half;

shared_registers!(f16, bf16, e4m3, e5m2, i8, u8, i16, u16: [Self; N]);
shared_registers!(s4, u4: [u8; Half<N>]);
shared_registers!(b1: [u8; Half<Half<Half<N>>>]);
