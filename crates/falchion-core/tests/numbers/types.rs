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

#[test]
fn a_name_dispatches_to_its_own_type() {
    for &each in ElementType::ALL {
        let found = with_element!(each, T => Some(T::TYPE), _ => None);
        assert_eq!(found, (!each.is_packed()).then_some(each));
    }
}

#[test]
fn siblings_are_mutual_and_alike() {
    for &each in ElementType::ALL {
        let Some(sibling) = each.sibling() else { continue };
        assert_eq!(sibling.sibling(), Some(each));
        assert_eq!((sibling.bits(), sibling.is_float()), (each.bits(), each.is_float()));
    }
}

#[test]
fn the_table_gives_the_known_limits() {
    use ElementType::*;
    let limits =
        |element: ElementType| element.float_format().map(|it| [it.min_normal(), it.max()]);
    assert_eq!(limits(E4m3), Some([2f64.powi(-6), 448.0]));
    assert_eq!(limits(E5m2), Some([2f64.powi(-14), 57344.0]));
    assert_eq!(limits(F16), Some([f16::MIN_POSITIVE, f16::MAX].map(f64::from)));
    assert_eq!(limits(Bf16), Some([bf16::MIN_POSITIVE, bf16::MAX].map(f64::from)));
    assert_eq!(limits(F32), Some([f32::MIN_POSITIVE, f32::MAX].map(f64::from)));
    assert_eq!(limits(F64), Some([f64::MIN_POSITIVE, f64::MAX]));
    let ranges = [B1, S4, U8, S32, F32].map(ElementType::integer_range);
    let s32 = [i32::MIN, i32::MAX].map(i64::from);
    assert_eq!(ranges, [Some([0, 1]), Some([-8, 7]), Some([0, 255]), Some(s32), None]);
}

#[test]
fn a_type_holds_another_just_if_every_value_survives_the_conversion() {
    let whole = || ElementType::ALL.iter().copied().filter(|it| !it.is_packed());
    for source in whole().filter(|it| it.bits() <= 16) {
        let decode = |bits: u32| source.decode(&bits.to_le_bytes()[..source.unit_bytes()]);
        let values = Vec::from_iter((0..1 << source.bits()).map(decode).filter(|it| !it.is_nan()));
        for target in whole() {
            let bytes = &mut [0; 16][..target.unit_bytes()];
            let survives = values.iter().all(|&value| {
                target.encode(value, Saturation::Overflow, bytes);
                target.decode(bytes) == value
            });
            assert_eq!(target.holds(source), survives, "{source} in {target}");
        }
    }
    use ElementType::*;
    assert!(F64.holds(U32) && C32.holds(F32) && C64.holds(C32) && F32.holds(Tf32) && S8.holds(U4));
    assert!(!F32.holds(S32) && !F64.holds(C32) && !C32.holds(F64) && !Tf32.holds(F32));
}
