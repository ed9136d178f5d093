//! CUTLASS's fills, for matrices of any element type.

use bytemuck::Pod;
use falchion_core::{
    ConvertFrom, Element, ElementType, Real, b1, bf16, c32, c64, e4m3, e5m2, f16, s4, tf32, u4,
};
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
        /// Where the row equals the column.
        diagonal: f64,
        /// Elsewhere.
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
        let convert = converter::<T>()?;
        let is_complex = matches!(T::TYPE, ElementType::C32 | ElementType::C64);
        let draws_twice =
            is_complex && matches!(self, Self::Uniform { .. } | Self::Gaussian { .. });
        let mut values = self.allocate(rows, columns)?;
        overwrite(&mut values, seed, |index, generator| {
            let mut draw = || self.value(index / columns, index % columns, columns, generator);
            convert(c64::new(draw(), if draws_twice { draw() } else { 0.0 }))
        });
        Ok(values)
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
        let mut bytes = self.allocate(rows, row_bytes)?;
        overwrite(&mut bytes, seed, |index, generator| {
            let (row, first) = (index / row_bytes, index % row_bytes * per_byte);
            (first..columns).take(per_byte).zip(0..).fold(0, |byte, (column, place)| {
                let value = self.value(row, column, columns, generator);
                let element = match kind {
                    Packed::S4 => s4::convert_from(value).to_bits(),
                    Packed::U4 => u4::convert_from(value).to_bits(),
                    Packed::B1And | Packed::B1Xor => b1::convert_from(value).to_bits(),
                };
                byte | element << (place * bits)
            })
        });
        Ok(bytes)
    }

    /// Room for the elements, if the parameters are valid.
    fn allocate<T: Pod>(self, rows: usize, columns: usize) -> Result<Vec<T>, Error> {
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
                return bytemuck::try_zeroed_vec(rows.saturating_mul(columns))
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

/// The rounding to `T`. A real type takes the real part.
fn converter<T: Element + Pod>() -> Result<fn(c64) -> T, Error> {
    fn real<R: Real + Pod, T: Pod>(value: c64) -> T {
        bytemuck::cast(R::convert_from(value.re))
    }
    Ok(match T::TYPE {
        ElementType::F16 => real::<f16, T>,
        ElementType::Bf16 => real::<bf16, T>,
        ElementType::Tf32 => real::<tf32, T>,
        ElementType::F32 => real::<f32, T>,
        ElementType::F64 => real::<f64, T>,
        ElementType::E4m3 => real::<e4m3, T>,
        ElementType::E5m2 => real::<e5m2, T>,
        ElementType::S8 => real::<i8, T>,
        ElementType::U8 => real::<u8, T>,
        ElementType::S16 => real::<i16, T>,
        ElementType::U16 => real::<u16, T>,
        ElementType::S32 => real::<i32, T>,
        ElementType::U32 => real::<u32, T>,
        ElementType::C32 => |value| bytemuck::cast(c32::convert_from(value)),
        ElementType::C64 => bytemuck::cast,
        other => return Err(Error::UnsupportedType(other)),
    })
}
