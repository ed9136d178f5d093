//! Element-wise operations against exact integer arithmetic.

use crate::oracle::{Expected, from_bits, range, same, value};
use crate::{for_each_real, seeded};
use falchion_core::typenum::{U2, U3};
use falchion_core::*;
use proptest::prelude::*;

/// A finite `x` as `significand * 2^exponent`, with an odd significand unless it is 0.
fn split(x: f64) -> (i128, i32) {
    let (significand, exponent) =
        ((x.to_bits() & ((1 << 52) - 1)) | 1 << 52, x.abs().to_bits() >> 52);
    let zeros = significand.trailing_zeros();
    (i128::from(significand >> zeros) * x.signum() as i128, exponent as i32 - 1075 + zeros as i32)
}

/// A number that rounds to any narrow float as the exact `a * b + c` does.
fn exact_enough(a: f64, b: f64, c: f64) -> f64 {
    let product = a * b;
    if !(product + c).is_finite() || product == 0.0 || c == 0.0 {
        return product + c;
    }
    // The terms have at most 22 bits, so one that is under 2^-45 of the other counts only by its
    // sign. With that one raised to 2^-45, the sum is exact in 128 bits.
    let (large, small) = if product.abs() > c.abs() { (product, c) } else { (c, product) };
    let small = small.abs().max(large.abs() * 2f64.powi(-45)).copysign(small);
    let terms = [split(large), split(small)];
    let exponent = terms[0].1.min(terms[1].1);
    let sum: i128 = terms.iter().map(|(significand, own)| significand << (own - exponent)).sum();
    let excess = (128 - sum.abs().leading_zeros()).saturating_sub(40);
    let sticky = i128::from(sum.abs() % (1 << excess) != 0);
    (sum.signum() * (sum.abs() >> excess | sticky)) as f64 * 2f64.powi(exponent + excess as i32)
}

fn expected_fma<T: Real>(a: f64, b: f64, c: f64) -> f64 {
    match (T::TYPE, range(T::TYPE)) {
        (ElementType::F64, _) => a.mul_add(b, c),
        (ElementType::F32, _) => (a as f32).mul_add(b as f32, c as f32).into(),
        (_, Some(_)) => value(from_bits::<T>((a as i128 * b as i128 + c as i128) as u64)),
        (float, None) => Expected::new(exact_enough(a, b, c), float).get(
            float,
            Rounding::NearestEven,
            Saturation::default_for(float),
        ),
    }
}

fn check<T: Real>(bits: [u64; 3]) {
    let [a, b, c] =
        [0, 1, 2].map(|turn| Array::<T, U3>::from_fn(|i| from_bits(bits[(i + turn) % 3])));
    for index in 0..3 {
        let [p, q, r] = [a, b, c].map(|array| array.get(index));
        let [x, y, z] = [p, q, r].map(value);
        let [negated, absolute] = match range(T::TYPE) {
            Some(_) => [-1.0, x.signum()].map(|sign| expected_fma::<T>(x, sign, 0.0)),
            None => [-x, x.abs()],
        };
        let numbers = [x, y].into_iter().filter(|number| !number.is_nan());
        let least = numbers.clone().min_by(f64::total_cmp).unwrap_or(f64::NAN);
        let greatest = numbers.max_by(f64::total_cmp).unwrap_or(f64::NAN);
        for (name, array, scalar, expected) in [
            ("add", a + b, math::add(p, q), expected_fma::<T>(x, 1.0, y)),
            ("sub", a - b, math::sub(p, q), expected_fma::<T>(y, -1.0, x)),
            ("mul", a * b, math::mul(p, q), expected_fma::<T>(x, y, -0.0)),
            ("fma", a.fma(b, c), fma(p, q, r), expected_fma::<T>(x, y, z)),
            ("neg", -a, math::neg(p), negated),
            ("abs", a.abs(), math::abs(p), absolute),
            ("conj", a.conj(), math::conj(p), x),
            ("min", a.min(b), math::min(p, q), least),
            ("max", a.max(b), math::max(p, q), greatest),
        ] {
            let results = [scalar, array.get(index)].map(value);
            assert!(
                results.iter().all(|&result| same(result, expected)),
                "{} {name}({x:?}, {y:?}, {z:?}) gave {results:?}, not {expected:?}",
                T::TYPE
            );
        }
    }
}

fn check_special_values<T: Real>() {
    let special = [0.0, -0.0, 1.0, -1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN].map(|x| {
        crate::oracle::to_bits(T::convert_from_with(x, Rounding::NearestEven, Saturation::Overflow))
    });
    for a in special {
        for b in special {
            special.into_iter().for_each(|c| check::<T>([a, b, c]));
        }
    }
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn random_operands(bits in any::<[u64; 3]>()) {
        for_each_real!(check(bits));
    }

    #[test]
    fn complex_small_integers_are_exact(parts in any::<[[i8; 2]; 3]>()) {
        let [p, q, r] = parts.map(|[re, im]| c32::new(re.into(), im.into()));
        let [a, b, c] = [p, q, r].map(Array::<c32, U2>::splat);
        let results = [a + b, a - b, a * b, a.fma(b, c), -a, a.conj()].map(|array| array[1]);
        prop_assert_eq!(results, [p + q, p - q, p * q, p * q + r, -p, p.conj()]);
    }
}

#[test]
fn zeros_infinities_and_nan() {
    for_each_real!(check_special_values());
}

#[test]
fn a_tiny_addend_breaks_a_tie() {
    // 259 lies halfway between two bf16, and no f64 holds 259 - 2^-100.
    let [a, b, tiny] = [7.0, 37.0, 2f32.powi(-100)].map(bf16::from_f32);
    assert_eq!(math::mul(a, b).to_f32(), 260.0);
    assert_eq!(fma(a, b, -tiny).to_f32(), 258.0);
}

#[test]
fn assigning_operators() {
    let mut array = Array::<i32, U2>::from([1, 2]);
    array += Array::splat(10);
    array *= Array::splat(3);
    array -= Array::splat(1);
    assert_eq!(array.as_slice(), [32, 35]);
}
