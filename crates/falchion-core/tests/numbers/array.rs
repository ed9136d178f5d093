//! How arrays lie in memory.

use crate::oracle::{from_bits, to_bits};
use crate::{for_each_real, seeded};
use falchion_core::typenum::*;
use falchion_core::{Array, Length, Real, b1, c64, f16, s4, u4};
use proptest::prelude::*;
use static_assertions::{assert_eq_align, assert_eq_size, assert_not_impl_any, assert_type_eq_all};

assert_eq_size!(Array<f32, U0>, ());
assert_eq_size!(Array<f16, U7>, [u16; 7]);
assert_eq_size!(Array<c64, U3>, [f64; 6]);
assert_eq_size!(Array<s4, U32>, [u32; 4]);
assert_eq_size!(Array<u4, U3>, [u8; 2]);
assert_eq_size!(Array<b1, U128>, [u32; 4]);
assert_eq_size!(Array<b1, U9>, [u8; 2]);
assert_eq_align!(Array<f16, U8>, u16);
assert_eq_align!(Array<s4, U8>, u8);
// Casting bytes to a slice of these would read one element from each byte.
assert_not_impl_any!(s4: bytemuck::Pod);
assert_not_impl_any!(b1: bytemuck::Pod);

macro_rules! lengths_agree_with_typenum {
    ($($a:ty),*) => {$(
        assert_type_eq_all!(<$a as Length>::Half, Quot<Add1<$a>, U2>);
        lengths_agree_with_typenum!(@with $a: U0, U1, U2, U3, U7, U8, U13, U64);
    )*};
    (@with $a:ty: $($b:ty),*) => {$(
        assert_type_eq_all!(<$a as Length>::Plus<$b>, Sum<$a, $b>);
        assert_type_eq_all!(<$a as Length>::Times<$b>, Prod<$a, $b>);
    )*};
}

lengths_agree_with_typenum!(U0, U1, U2, U3, U5, U6, U15, U16, U255);

fn check_packing<N: Length, T: Real>(bits: &[u64], replaced: usize) {
    let mut array = Array::<T, N>::from_fn(|index| from_bits(bits[index]));
    let mut model: Vec<u64> =
        bits[..N::USIZE].iter().map(|&b| to_bits(from_bits::<T>(b))).collect();
    array.set(replaced % N::USIZE, from_bits(bits[N::USIZE]));
    model[replaced % N::USIZE] = to_bits(from_bits::<T>(bits[N::USIZE]));
    assert_eq!(array.iter().map(to_bits).collect::<Vec<_>>(), model);

    let stream: Vec<u64> =
        model.iter().flat_map(|b| (0..T::BITS).map(move |i| b >> i & 1)).collect();
    let join = |bits: &[u64]| bits.iter().rev().fold(0, |joined, &bit| joined << 1 | bit as u32);
    let bytes: Vec<u8> = stream.chunks(8).map(|bits| join(bits) as u8).collect();
    let words: Vec<u32> = stream.chunks(32).map(join).collect();
    assert_eq!(bytemuck::bytes_of(&array), bytes);
    assert_eq!((0..Array::<T, N>::WORDS).map(|index| array.word(index)).collect::<Vec<_>>(), words);
    assert_eq!(bytemuck::bytes_of(&Array::<T, N>::from_word_fn(|index| words[index])), bytes);
}

proptest! {
    #![proptest_config(seeded(50))]

    #[test]
    fn elements_form_one_stream_of_bits(bits in prop::collection::vec(any::<u64>(), 65), at: usize) {
        for_each_real!(check_packing<U1>(&bits, at));
        for_each_real!(check_packing<U13>(&bits, at));
        for_each_real!(check_packing<U64>(&bits, at));
    }
}

#[test]
fn parts_may_start_inside_a_byte() {
    let mut array = Array::<u4, U8>::from_word_fn(|_| 0x7654_3210);
    let part = array.part::<U3>(1);
    array.set_part(4, part);
    assert_eq!((part.word(0), array.word(0)), (0x321, 0x7321_3210));
}

#[test]
fn spare_bits_are_not_compared() {
    let [dirty, clean] = [0xf5_u8, 0x05].map(bytemuck::cast::<_, Array<s4, U1>>);
    assert_eq!(dirty, clean);
    assert_ne!(clean, Array::ZERO);
}

#[test]
#[should_panic = "past the end"]
fn spare_bits_are_not_an_element() {
    Array::<s4, U3>::ZERO.get(3);
}

#[test]
fn map_zip_and_indexing() {
    let mut array = Array::<i32, U3>::from([1, 2, 3]);
    array[2] = -3;
    let signs = array.map(|x| b1::from(x < 0));
    assert_eq!(format!("{signs:?}"), "[0, 0, 1]");
    assert_eq!(
        <[f32; 3]>::from(array.zip(signs, |x, s| (x + i32::from(s.get())) as f32)),
        [1., 2., -2.]
    );
}
