//! The element types' names, sizes and limits.

use crate::for_each_real;
use falchion_core::*;
use static_assertions::{assert_eq_align, assert_eq_size};

assert_eq_size!(e4m3, e5m2, s4, u4, b1, u8);
assert_eq_size!(tf32, f32);
assert_eq_align!(tf32, c32, f32);

#[test]
fn names_parse_back() {
    for &each in ElementType::ALL {
        assert_eq!(each.to_string().parse(), Ok(each));
    }
    let message = "half".parse::<ElementType>().unwrap_err().to_string();
    assert!(message.starts_with("unknown element type; the types are: f16 bf16 "), "{message}");
}

#[test]
fn each_name_has_one_type_of_its_size() {
    fn record<T: Element>(seen: &mut Vec<ElementType>) {
        assert_eq!(size_of::<Array<T, typenum::U8>>(), T::BITS as usize, "{}", T::TYPE);
        assert_eq!(Array::<T, typenum::U1>::ZERO.get(0), T::default());
        seen.push(T::TYPE);
    }
    let mut seen = Vec::new();
    for_each_real!(record(&mut seen));
    record::<c32>(&mut seen);
    record::<c64>(&mut seen);
    assert_eq!(seen, ElementType::ALL);
}

#[test]
fn narrow_integers_refuse_what_is_out_of_range() {
    assert_eq!([-9, -8, 7, 8].map(s4::new), [None, Some(s4::MIN), Some(s4::MAX), None]);
    assert_eq!([0, 15, 16].map(u4::new), [Some(u4::MIN), Some(u4::MAX), None]);
    assert_eq!([0, 1, 2].map(b1::new), [Some(b1::MIN), Some(b1::MAX), None]);
    assert_eq!((s4::MIN.to_bits(), s4::MIN.to_string().as_str()), (8, "-8"));
}

#[test]
fn narrow_floats_compare_and_print_by_value() {
    assert_eq!(format!("{} {:?}", e4m3::MAX, e5m2::MAX), "448 57344.0");
    assert_eq!(tf32::convert_from_with(f32::MAX, Rounding::Down, Saturation::Overflow), tf32::MAX);
    assert_eq!(e4m3::from_bits(0x80), e4m3::from_bits(0));
    assert_ne!(e4m3::from_bits(0x7f), e4m3::from_bits(0x7f));
    assert!(e5m2::from_bits(0x81) < e5m2::from_bits(0x01));
}
