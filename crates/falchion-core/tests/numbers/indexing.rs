//! Coordinates, shapes and fast division.

use crate::seeded;
use falchion_core::*;
use proptest::prelude::*;
use static_assertions::{assert_eq_align, assert_eq_size, const_assert_eq};

assert_eq_size!(MatrixCoord, [u32; 2]);
assert_eq_size!(GemmCoord, FastDivmod, [u32; 3]);
assert_eq_size!(Tensor4DCoord, [u32; 4]);
assert_eq_align!(MatrixCoord, GemmCoord, Tensor4DCoord, FastDivmod, u32);
const_assert_eq!(<GemmShape<2, 3, 5>>::COUNT, 30);
const_assert_eq!(<MatrixShape<2, 3>>::COUNT, 6);
const_assert_eq!(<MatrixShape<2, 3>>::EXTENT.column, 3);

/// The error of the method grows with the dividend and peaks just below a multiple of the divisor.
fn check_division(divisor: u32, dividend: u32) {
    let fast = FastDivmod::new(divisor);
    assert_eq!(fast.divisor(), divisor);
    for near in [0, divisor, dividend, dividend / divisor * divisor, u32::MAX / divisor * divisor] {
        for x in [near.wrapping_sub(1), near, near.wrapping_add(1)] {
            assert_eq!(fast.divmod(x), (x / divisor, x % divisor), "{x} / {divisor}");
        }
    }
}

#[test]
fn small_divisors_and_those_beside_powers_of_two() {
    let beside_powers = (1..32).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]);
    for divisor in (1..=65_536).chain(beside_powers).chain([u32::MAX - 1, u32::MAX]) {
        check_division(divisor, 1 << 31);
    }
}

proptest! {
    #![proptest_config(seeded(10_000))]

    #[test]
    fn random_divisors(divisor: u32, shift in 0..32_u32, dividend: u32) {
        check_division((divisor >> shift).max(1), dividend);
    }
}

#[test]
fn a_divisor_of_zero_leaves_the_dividend() {
    for dividend in [0, 1, u32::MAX] {
        assert_eq!(FastDivmod::new(0).divmod(dividend), (0, dividend));
    }
}

#[test]
fn coordinates_work_on_each_component() {
    let (a, b) = (Tensor4DCoord::new(10, 20, 30, 40), Tensor4DCoord::new(1, 2, 4, 7));
    let components = bytemuck::cast::<_, [u32; 4]>;
    assert_eq!(components(a + b), [11, 22, 34, 47]);
    assert_eq!(components(a - b), [9, 18, 26, 33]);
    assert_eq!(components(a * b), [10, 40, 120, 280]);
    assert_eq!(components(a / b), [10, 10, 7, 5]);
    assert_eq!(components(a.div_ceil(b)), [10, 10, 8, 6]);
    assert!(a.contains(b) && !a.contains(Tensor4DCoord { c: 40, ..b }));

    let mut problem = <GemmShape<2, 3, 5>>::EXTENT;
    problem *= GemmCoord::new(10, 10, 10);
    assert_eq!(problem.to_string(), "20x30x50");
    let operands = [problem.mk(), problem.kn(), problem.mn()].map(|part| (part.row, part.column));
    assert_eq!(operands, [(20, 50), (50, 30), (20, 30)]);
}
