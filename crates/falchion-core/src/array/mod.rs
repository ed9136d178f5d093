//! Fixed-length arrays, bit-packed below a byte.

mod elementwise;
mod length;
mod packing;
mod std_traits;

pub use length::Length;
pub(crate) use packing::Packing;

use crate::Element;
use bytemuck::{Pod, Zeroable};
use core::{ops, slice};
use length::Digits;

/// `N` elements with no gaps: a thread's fragment, or one vector access.
///
/// Elements of less than a byte share bytes, the lowest index in the lowest bits, as tensor cores
/// read them. The array is [`Pod`], so [`bytemuck::cast`] turns it into registers or bytes. Its
/// alignment is its element's.
///
/// On the device an array stays in registers as long as every index is a constant once loops are unrolled.
///
/// ```
/// use falchion_core::{Array, typenum::U8, u4};
///
/// let digits = Array::<u4, U8>::from_fn(|index| u4::from_bits(index as u8));
/// assert_eq!(bytemuck::cast::<_, u32>(digits), 0x7654_3210);
/// assert_eq!((digits + digits).get(3).get(), 6);
/// ```
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Array<T: Element, N: Length>(<T::StorageUnits<N> as Digits>::Repeat<T::StorageUnit>);

// SAFETY: the array is laid out as a plain array of storage units, which are `Pod`.
unsafe impl<T: Element, N: Length> Zeroable for Array<T, N> {}
// SAFETY: as for `Zeroable`.
unsafe impl<T: Element, N: Length> Pod for Array<T, N> {}

impl<T: Element, N: Length> Array<T, N> {
    /// The number of elements.
    pub const LEN: usize = N::USIZE;
    /// The number of 32-bit registers that the elements fill, the last perhaps in part.
    pub const WORDS: usize = size_of::<Self>().div_ceil(4);
    /// Every element zero.
    pub const ZERO: Self = {
        // SAFETY: the type is `Zeroable`.
        unsafe { core::mem::zeroed() }
    };

    /// Every element `value`.
    #[inline(always)]
    pub fn splat(value: T) -> Self {
        Self::from_fn(|_| value)
    }

    /// Calls `element` with each index in order.
    #[inline(always)]
    pub fn from_fn(mut element: impl FnMut(usize) -> T) -> Self {
        let mut array = Self::ZERO;
        for index in 0..Self::LEN {
            array.set(index, element(index));
        }
        array
    }

    /// Calls `word` with the index of each 32-bit register in order. Bytes past the end are dropped.
    #[inline(always)]
    pub fn from_word_fn(mut word: impl FnMut(usize) -> u32) -> Self {
        let mut array = Self::ZERO;
        for index in 0..Self::WORDS {
            array.set_word(index, word(index));
        }
        array
    }

    /// The element at `index`.
    ///
    /// # Panics
    ///
    /// If `index` is not below [`LEN`](Self::LEN).
    #[inline(always)]
    pub fn get(&self, index: usize) -> T {
        assert!(index < Self::LEN, "the index is past the end of the array");
        T::read_packed(self, index)
    }

    /// Replaces the element at `index`.
    ///
    /// # Panics
    ///
    /// If `index` is not below [`LEN`](Self::LEN).
    #[inline(always)]
    pub fn set(&mut self, index: usize, value: T) {
        assert!(index < Self::LEN, "the index is past the end of the array");
        T::write_packed(self, index, value);
    }

    /// The 32-bit register at `index`. Bytes past the end read as zero.
    ///
    /// # Panics
    ///
    /// If `index` is not below [`WORDS`](Self::WORDS).
    #[inline(always)]
    pub fn word(&self, index: usize) -> u32 {
        let bytes = &self.units::<u8>()[Self::bytes_of_word(index)];
        let mut word = [0; 4];
        word[..bytes.len()].copy_from_slice(bytes);
        u32::from_le_bytes(word)
    }

    /// Replaces the 32-bit register at `index`. Bytes past the end are dropped.
    ///
    /// # Panics
    ///
    /// If `index` is not below [`WORDS`](Self::WORDS).
    #[inline(always)]
    pub fn set_word(&mut self, index: usize, word: u32) {
        let bytes = &mut self.units_mut::<u8>()[Self::bytes_of_word(index)];
        bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
    }

    /// A copy of the `M` elements from `start` on.
    ///
    /// # Panics
    ///
    /// If the part passes the end of the array.
    #[inline(always)]
    pub fn part<M: Length>(&self, start: usize) -> Array<T, M> {
        Array::from_fn(|index| self.get(start + index))
    }

    /// Replaces the elements from `start` on.
    ///
    /// # Panics
    ///
    /// If the part passes the end of the array.
    #[inline(always)]
    pub fn set_part<M: Length>(&mut self, start: usize, part: Array<T, M>) {
        for index in 0..M::USIZE {
            self.set(start + index, part.get(index));
        }
    }

    /// The elements in order, by value.
    #[inline(always)]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = T> + ExactSizeIterator {
        (0..Self::LEN).map(|index| self.get(index))
    }

    /// The elements at `index` and after it. The last of an odd number pairs with itself.
    #[inline(always)]
    pub(crate) fn pair(&self, index: usize) -> [T; 2] {
        [self.get(index), self.get((index + 1).min(Self::LEN - 1))]
    }

    /// Calls `pair` with each even index.
    #[inline(always)]
    pub(crate) fn from_pair_fn(pair: impl Fn(usize) -> [T; 2]) -> Self {
        let mut array = Self::ZERO;
        for number in 0..Self::LEN.div_ceil(2) {
            let [first, second] = pair(2 * number);
            array.set(2 * number, first);
            if 2 * number + 1 < Self::LEN {
                array.set(2 * number + 1, second);
            }
        }
        array
    }

    #[inline(always)]
    fn bytes_of_word(index: usize) -> ops::Range<usize> {
        assert!(index < Self::WORDS, "the word is past the end of the array");
        let size = size_of::<Self>();
        // Where every word is whole, the copy has a constant length even before unrolling.
        4 * index..4 * index + if size.is_multiple_of(4) { 4 } else { (size - 4 * index).min(4) }
    }

    #[inline(always)]
    fn units<Unit: Pod>(&self) -> &[Unit] {
        const { assert!(align_of::<Unit>() <= align_of::<Self>()) };
        let count = size_of::<Self>() / size_of::<Unit>();
        // SAFETY: both types are `Pod`, and the slice is aligned and lies within `self`.
        unsafe { slice::from_raw_parts((&raw const *self).cast(), count) }
    }

    #[inline(always)]
    fn units_mut<Unit: Pod>(&mut self) -> &mut [Unit] {
        let count = self.units::<Unit>().len();
        // SAFETY: as in `units`, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut((&raw mut *self).cast(), count) }
    }
}

/// Elements of a byte or more can be borrowed. On the device, borrowing those of 8 or 16 bits
/// can take them out of their shared registers, which [`get`](Self::get) and [`set`](Self::set) avoid.
impl<T: Element + Pod, N: Length> Array<T, N> {
    /// The elements as a slice.
    #[inline(always)]
    pub fn as_slice(&self) -> &[T] {
        self.units()
    }

    /// The elements as a mutable slice.
    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self.units_mut()
    }
}
