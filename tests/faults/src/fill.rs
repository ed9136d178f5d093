//! The values in a matrix.

use falchion::numbers::{ElementType, Saturation, c64};
use falchion_reference::fill::Pattern;

/// The bytes of whatever must not be read. They are NaN in every float type.
pub const POISON: u8 = 0xff;
/// The bytes around whatever is written.
pub const CANARY: u8 = 0xa5;

/// Random values repeat after this many, so that gigabytes are filled by copying. It is a prime, so an
/// offset that wraps at a power of two finds other values.
const PERIOD: usize = 65_521;

/// The values in a matrix. Elements of less than a byte take any value.
#[derive(Clone, Copy, Debug)]
pub enum Fill {
    /// Integers from −2 to 2, on which all arithmetic is exact.
    Integers,
    /// Values that use the type's precision.
    Reals,
    /// NaN, or all bits set in an integer.
    Poison,
    /// One real value.
    Constant(f64),
    /// A real function of the row and the column.
    Each(fn(usize, usize) -> f64),
}

/// A fill, ready to be copied.
pub enum Contents {
    Repeating(Vec<u8>),
    Each(fn(usize, usize) -> f64),
}

impl Fill {
    /// What a matrix of `len` stored units holds.
    pub(crate) fn contents(self, element: ElementType, len: usize, seed: u64) -> Contents {
        let len = len.clamp(1, PERIOD);
        let uniform = |element: ElementType, min, max, scale| {
            let pattern = Pattern::Uniform { min, max, scale };
            pattern.bytes(element, 1, len, seed).expect("the range is in order")
        };
        Contents::Repeating(match (self, element.integer_range()) {
            (Self::Each(function), _) => return Contents::Each(function),
            (Self::Poison, _) => vec![POISON; len * element.unit_bytes()],
            _ if element.is_packed() => uniform(ElementType::U8, 0.0, 255.0, None),
            (Self::Constant(value), _) => encode(element, (0..len).map(|_| value)),
            (Self::Integers, _) => uniform(element, -2.49, 2.49, Some(0)),
            (Self::Reals, Some(range)) => {
                let [min, max] = range.map(|limit| (limit as f64).clamp(-1e6, 1e6));
                uniform(element, min, max, None)
            }
            (Self::Reals, None) => uniform(element, -2.0, 2.0, None),
        })
    }
}

/// The bytes of `values`, each rounded to `element`.
pub fn encode(element: ElementType, values: impl Iterator<Item = impl Into<c64>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for value in values {
        let start = bytes.len();
        bytes.resize(start + element.unit_bytes(), 0);
        element.encode(value.into(), Saturation::default_for(element), &mut bytes[start..]);
    }
    bytes
}

/// Fills `line` with the part of the endless repetition of `period` that starts at byte `from`.
pub fn repeat(period: &[u8], from: usize, mut line: &mut [u8]) {
    let mut source = &period[from % period.len()..];
    while !line.is_empty() {
        let (head, tail) = line.split_at_mut(source.len().min(line.len()));
        head.copy_from_slice(&source[..head.len()]);
        (line, source) = (tail, period);
    }
}
