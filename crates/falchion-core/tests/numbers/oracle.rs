//! What numbers mean and how they round, from the definitions. It shares nothing with the crate:
//! values come from the textbook formula, and rounding is a search for the two neighbours.

use falchion_core::{Array, ElementType, ElementType::*, Real, Rounding, Saturation, typenum::U1};
use std::sync::LazyLock;

/// The element that has these low bits in memory.
pub fn from_bits<T: Real>(bits: u64) -> T {
    let bytes = &bits.to_le_bytes()[..size_of::<Array<T, U1>>()];
    bytemuck::pod_read_unaligned::<Array<T, U1>>(bytes).get(0)
}

/// The element's bits in memory.
pub fn to_bits<T: Real>(element: T) -> u64 {
    let mut bytes = [0; 8];
    bytes[..size_of::<Array<T, U1>>()]
        .copy_from_slice(bytemuck::bytes_of(&Array::<T, U1>::splat(element)));
    u64::from_le_bytes(bytes)
}

/// The element's exact value.
pub fn value<T: Real>(element: T) -> f64 {
    decode(T::TYPE, to_bits(element))
}

/// Equality that tells the zeros apart and takes all NaNs as one.
pub fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

/// The smallest and largest value of an integer type.
pub fn range(integer: ElementType) -> Option<(f64, f64)> {
    let count = 2f64.powi(integer.bits() as i32);
    match integer {
        S4 | S8 | S16 | S32 => Some((-count / 2.0, count / 2.0 - 1.0)),
        B1 | U4 | U8 | U16 | U32 => Some((0.0, count - 1.0)),
        _ => None,
    }
}

/// The exponent and fraction bits of a float narrower than `f32`.
fn fields(float: ElementType) -> Option<(i32, i32)> {
    match float {
        F16 => Some((5, 10)),
        Bf16 => Some((8, 7)),
        Tf32 => Some((8, 10)),
        E4m3 => Some((4, 3)),
        E5m2 => Some((5, 2)),
        _ => None,
    }
}

/// For each narrow float, its finite magnitudes in order, then the one that would come next.
static LADDERS: LazyLock<Vec<Vec<f64>>> = LazyLock::new(|| {
    let ladder = |float, (exponent_bits, fraction_bits): (i32, i32)| {
        let (bias, one) = ((1 << (exponent_bits - 1)) - 1, 1 << fraction_bits);
        let last = if float == E4m3 { 0x7f } else { ((1 << exponent_bits) - 1) * one };
        let magnitude = |code: i32| match (code / one, f64::from(code % one) / f64::from(one)) {
            (0, fraction) => fraction * 2f64.powi(1 - bias),
            (exponent, fraction) => (1.0 + fraction) * 2f64.powi(exponent - bias),
        };
        (0..=last).map(magnitude).collect()
    };
    ElementType::ALL.iter().map(|&each| fields(each).map_or(vec![], |f| ladder(each, f))).collect()
});

/// See [`LADDERS`].
pub fn ladder(float: ElementType) -> &'static [f64] {
    &LADDERS[float as usize]
}

fn infinity(float: ElementType) -> f64 {
    if float == E4m3 { f64::NAN } else { f64::INFINITY }
}

fn decode(source: ElementType, bits: u64) -> f64 {
    if let Some((min, max)) = range(source) {
        return if bits as f64 > max { bits as f64 + 2.0 * min } else { bits as f64 };
    }
    let (code, sign) = match source {
        F64 => return f64::from_bits(bits),
        F32 => return f32::from_bits(bits as u32).into(),
        Tf32 => (bits as usize >> 13, 1 << 18),
        _ => (bits as usize, 1 << (source.bits() - 1)),
    };
    let ladder = ladder(source);
    let magnitude = match (code % sign).cmp(&(ladder.len() - 1)) {
        std::cmp::Ordering::Less => ladder[code % sign],
        std::cmp::Ordering::Equal => infinity(source),
        std::cmp::Ordering::Greater => f64::NAN,
    };
    if code >= sign { -magnitude } else { magnitude }
}

/// The right conversions of one value to one type.
pub struct Expected {
    value: f64,
    target: ElementType,
    /// The largest finite magnitude, if the target is a float.
    max: f64,
    /// The target's magnitudes on each side, were it to go on for one step past `max`.
    below: f64,
    above: f64,
    below_is_even: bool,
}

impl Expected {
    pub fn new(value: f64, target: ElementType) -> Self {
        let magnitude = value.abs();
        let (max, below, above, below_is_even) = if range(target).is_some() {
            (f64::MAX, magnitude.floor(), magnitude.ceil(), magnitude.floor() % 2.0 == 0.0)
        } else if target == F64 {
            (f64::MAX, magnitude, magnitude, true)
        } else if target == F32 {
            let near = (magnitude as f32).min(f32::MAX);
            let below = if f64::from(near) > magnitude { near.next_down() } else { near };
            let above = f64::from(below.next_up()).min(2f64.powi(128));
            (f32::MAX.into(), below.into(), above, below.to_bits() % 2 == 0)
        } else {
            let ladder = ladder(target);
            let finite = &ladder[..ladder.len() - 1];
            let index = finite[1..].partition_point(|&step| step <= magnitude);
            (finite[finite.len() - 1], ladder[index], ladder[index + 1], index % 2 == 0)
        };
        Self { value, target, max, below, above, below_is_even }
    }

    fn rounded(&self, rounding: Rounding) -> f64 {
        let (magnitude, midpoint) = (self.value.abs(), self.below / 2.0 + self.above / 2.0);
        if magnitude == self.below || !magnitude.is_finite() {
            return self.value;
        }
        let grows = match rounding {
            Rounding::NearestEven if magnitude == midpoint => !self.below_is_even,
            Rounding::NearestEven | Rounding::NearestAway => magnitude >= midpoint,
            Rounding::TowardZero => false,
            Rounding::Up => self.value > 0.0,
            Rounding::Down => self.value < 0.0,
            _ => unreachable!("the oracle lacks {rounding:?}"),
        };
        if grows { self.above } else { self.below }.copysign(self.value)
    }

    /// The result, when the value came from the type `source`.
    pub fn get(&self, source: ElementType, rounding: Rounding, saturation: Saturation) -> f64 {
        let rounded = self.rounded(rounding);
        match (range(self.target), saturation) {
            (Some(_), _) if rounded.is_nan() => 0.0,
            (Some((min, max)), Saturation::Overflow) if range(source).is_some() => {
                (rounded - min).rem_euclid(max - min + 1.0) + min + 0.0
            }
            // Adding +0 turns −0 into the integers' only zero.
            (Some((min, max)), _) => rounded.clamp(min, max) + 0.0,
            (None, Saturation::Clamp) => rounded.clamp(-self.max, self.max),
            (None, _) if rounded.abs() > self.max => infinity(self.target).copysign(rounded),
            (None, _) => rounded,
        }
    }
}
