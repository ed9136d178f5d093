//! CUTLASS's fills, for matrices of any element type.

use bytemuck::Pod;
use falchion_core::{ConvertFrom, Element, ElementType, Saturation, b1, c64, s4, u4};
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution, StandardNormal, StandardUniform};

use crate::error::Error;
use crate::fill::overwrite;
use crate::options::Packed;

/// What a matrix is filled with. Values are made in `f64` and rounded to the element type, to
/// nearest even; integers and 8-bit floats saturate. A complex element gets two random parts, or
/// else an imaginary part of 0.
///
/// ```
/// use falchion_reference::fill::Pattern;
///
/// let counting = Pattern::Sequential { start: 125.0, delta: 1.0 };
/// assert_eq!(counting.matrix::<i8>(2, 2, 0)?, [125, 126, 127, 127]);
/// # Ok::<(), falchion_reference::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Pattern {
    /// One value everywhere.
    Constant(f64),
    /// Random values spread evenly over an interval.
    Uniform {
        /// The lower end.
        min: f64,
        /// The upper end.
        max: f64,
        /// The fraction bits to round to, at most 64. `None` keeps them all.
        scale: Option<u32>,
    },
    /// Random values from a normal distribution.
    Gaussian {
        /// The mean.
        mean: f64,
        /// The standard deviation.
        deviation: f64,
        /// The fraction bits to round to, at most 64. `None` keeps them all.
        scale: Option<u32>,
    },
    /// 1 on the diagonal, and 0 elsewhere.
    Identity,
    /// One value on the diagonal, and another elsewhere.
    Diagonal {
        /// The value where the row equals the column.
        diagonal: f64,
        /// The value elsewhere.
        other: f64,
    },
    /// `start + row · per_row + column · per_column`.
    Linear {
        /// The first element.
        start: f64,
        /// The step from a row to the next.
        per_row: f64,
        /// The step from a column to the next.
        per_column: f64,
    },
    /// `start + index · delta`, counting row after row.
    Sequential {
        /// The first element.
        start: f64,
        /// The step from an element to the next.
        delta: f64,
    },
}

impl Pattern {
    /// The elements, row after row. Only the random patterns use `seed`.
    pub fn matrix<T: Element + Pod>(
        self,
        rows: usize,
        columns: usize,
        seed: u64,
    ) -> Result<Vec<T>, Error> {
        let mut values = self.allocate(rows, columns, 1)?;
        self.write(T::TYPE, bytemuck::cast_slice_mut(&mut values), columns, seed);
        Ok(values)
    }

    /// The bytes of the [`matrix`](Self::matrix) of `element`, which must take a byte or more.
    pub fn bytes(
        self,
        element: ElementType,
        rows: usize,
        columns: usize,
        seed: u64,
    ) -> Result<Vec<u8>, Error> {
        if element.is_packed() {
            return Err(Error::InvalidFill(format!("{element} needs `Pattern::packed`")));
        }
        let mut bytes = self.allocate(rows, columns, element.unit_bytes())?;
        self.write(element, &mut bytes, columns, seed);
        Ok(bytes)
    }

    fn write(self, element: ElementType, bytes: &mut [u8], columns: usize, seed: u64) {
        let draws_twice =
            element.is_complex() && matches!(self, Self::Uniform { .. } | Self::Gaussian { .. });
        let saturation = Saturation::default_for(element);
        overwrite(bytes, element.unit_bytes(), seed, |index, generator, bytes| {
            let mut draw = || self.value(index / columns, index % columns, columns, generator);
            let value = c64::new(draw(), if draws_twice { draw() } else { 0.0 });
            element.encode(value, saturation, bytes);
        });
    }

    /// The elements packed row after row. A row starts on a byte, and its spare bits are 0.
    pub fn packed(
        self,
        kind: Packed,
        rows: usize,
        columns: usize,
        seed: u64,
    ) -> Result<Vec<u8>, Error> {
        let (per_byte, bits) = (kind.per_byte(), kind.element_type().bits());
        let row_bytes = columns.div_ceil(per_byte);
        let mut bytes = self.allocate(rows, row_bytes, 1)?;
        overwrite(&mut bytes, 1, seed, |index, generator, byte| {
            let (row, first) = (index / row_bytes, index % row_bytes * per_byte);
            byte[0] = (first..columns).take(per_byte).zip(0..).fold(0, |byte, (column, place)| {
                let value = self.value(row, column, columns, generator);
                let element = match kind {
                    Packed::S4 => s4::convert_from(value).to_bits(),
                    Packed::U4 => u4::convert_from(value).to_bits(),
                    Packed::B1And | Packed::B1Xor => b1::convert_from(value).to_bits(),
                };
                byte | element << (place * bits)
            });
        });
        Ok(bytes)
    }

    /// Room for elements that each take `width` values of `T`, if the parameters are valid.
    fn allocate<T: Pod>(self, rows: usize, columns: usize, width: usize) -> Result<Vec<T>, Error> {
        let need = match self {
            Self::Uniform { min, max, .. } if !(min <= max && (max - min).is_finite()) => {
                "a finite interval with min ≤ max"
            }
            Self::Gaussian { mean, deviation, .. }
                if !(mean.is_finite() && deviation.is_finite() && deviation >= 0.0) =>
            {
                "a finite mean and a finite deviation ≥ 0"
            }
            Self::Uniform { scale: Some(65..), .. } | Self::Gaussian { scale: Some(65..), .. } => {
                "a scale of at most 64"
            }
            _ => {
                return bytemuck::try_zeroed_vec(
                    rows.saturating_mul(columns).saturating_mul(width),
                )
                .map_err(|()| Error::OutOfHostMemory(rows, columns));
            }
        };
        Err(Error::InvalidFill(format!("{self:?} needs {need}")))
    }

    fn value(
        self,
        row: usize,
        column: usize,
        columns: usize,
        generator: &mut Xoshiro256PlusPlus,
    ) -> f64 {
        match self {
            Self::Constant(value) => value,
            Self::Uniform { min, max, scale } => {
                let unit: f64 = StandardUniform.sample(generator);
                keep_fraction_bits(min + (max - min) * unit, scale)
            }
            Self::Gaussian { mean, deviation, scale } => {
                let unit: f64 = StandardNormal.sample(generator);
                keep_fraction_bits(mean + deviation * unit, scale)
            }
            Self::Identity => f64::from(row == column),
            Self::Diagonal { diagonal, .. } if row == column => diagonal,
            Self::Diagonal { other, .. } => other,
            Self::Linear { start, per_row, per_column } => {
                start + row as f64 * per_row + column as f64 * per_column
            }
            Self::Sequential { start, delta } => start + (row * columns + column) as f64 * delta,
        }
    }
}

fn keep_fraction_bits(value: f64, scale: Option<u32>) -> f64 {
    let Some(bits) = scale else { return value };
    let factor = (1u128 << bits) as f64;
    let scaled = value * factor;
    if scaled.is_finite() { scaled.round() / factor } else { value }
}
