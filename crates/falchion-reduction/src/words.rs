//! A value as the 32-bit words in which threads exchange it.

use bytemuck::Pod;

/// Room for the largest value.
pub(crate) type Words = [u32; 4];

/// The words that a `T` fills.
#[inline(always)]
pub(crate) const fn count<T>() -> usize {
    const { assert!(matches!(size_of::<T>(), 1..=16), "a reduced value has 1 to 16 bytes") };
    size_of::<T>().div_ceil(4)
}

#[inline(always)]
pub(crate) fn split<T: Pod>(value: T) -> Words {
    let mut words = Words::default();
    bytemuck::bytes_of_mut(&mut words)[..size_of::<T>()]
        .copy_from_slice(bytemuck::bytes_of(&value));
    words
}

/// Makes a value of the words that `word` gives for each index.
#[inline(always)]
pub(crate) fn join<T: Pod>(word: impl Fn(usize) -> u32) -> T {
    let mut words = Words::default();
    for (index, place) in words[..count::<T>()].iter_mut().enumerate() {
        *place = word(index);
    }
    bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&words)[..size_of::<T>()])
}
