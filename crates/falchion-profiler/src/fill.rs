//! Filling hundreds of megabytes of device memory from a little work on the host.

use falchion::numbers::ElementType;
use falchion::{Buffer, Stream};
use falchion_reference::fill::Pattern;

use crate::error::Result;

/// Random values repeat after this many. It is a prime, so that lines, batches and sets, which start
/// at multiples of other numbers, still differ.
pub const PERIOD: usize = 1_048_573;

/// Normal values. For integers, four deviations reach from the middle of the range to each end.
pub fn normal(element: ElementType) -> Pattern {
    let (mean, deviation) = element.integer_range().map_or((0.0, 1.0), |[min, max]| {
        ((min + max + 1) as f64 / 2.0, (max + 1 - min) as f64 / 8.0)
    });
    Pattern::Gaussian { mean, deviation, scale: None }
}

/// Values that repeat through a buffer.
pub struct Fill {
    bytes: Vec<u8>,
    /// The values start anew at each multiple of this many bytes.
    run: usize,
}

impl Fill {
    /// The values for this many `sets` that lie `stride` elements apart, of matrices with `lines` of
    /// some `length`.
    pub fn new(
        element: ElementType,
        (pattern, seed): (Pattern, u64),
        [lines, length]: [usize; 2],
        sets: usize,
        stride: usize,
    ) -> Result<Self> {
        let ([lines, length], run) = match pattern {
            Pattern::Uniform { .. } | Pattern::Gaussian { .. } => {
                ([1, PERIOD.min(sets * stride)], sets * stride)
            }
            _ => ([lines, length], stride),
        };
        let bytes = pattern.bytes(element, lines, length, seed)?;
        Ok(Self { bytes, run: run * element.unit_bytes() })
    }

    /// Overwrites all the sets.
    pub fn write(&self, buffer: &mut Buffer<u8>, stream: &Stream) -> Result<()> {
        for first in (0..buffer.len()).step_by(self.run) {
            for offset in (0..self.run).step_by(self.bytes.len()) {
                let (start, len) = (first + offset, self.bytes.len().min(self.run - offset));
                let mut part = buffer.as_mut_slice().range(start..start + len)?;
                part.copy_from(stream, &self.bytes[..len])?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use falchion::Device;

    use super::*;

    fn filled(pattern: Pattern, sets: usize, stride: usize) -> Result<Vec<f32>> {
        let stream = Device::emulator().new_stream()?;
        let mut buffer = Buffer::zeros(&stream, sets * stride * size_of::<f32>())?;
        Fill::new(ElementType::F32, (pattern, 1), [2, 2], sets, stride)?
            .write(&mut buffer, &stream)?;
        Ok(buffer
            .to_vec(&stream)?
            .chunks(size_of::<f32>())
            .map(bytemuck::pod_read_unaligned)
            .collect())
    }

    #[test]
    fn random_values_reach_the_end_and_differ_between_sets() -> Result<()> {
        let values = filled(Pattern::Uniform { min: 1.0, max: 2.0, scale: None }, 2, 1 << 20)?;
        assert!(values.iter().all(|&value| value >= 1.0));
        assert_ne!(values[..8], values[1 << 20..][..8]);
        Ok(())
    }

    #[test]
    fn other_patterns_start_anew_in_each_batch_and_set() -> Result<()> {
        let set = [1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0, 1.0];
        assert_eq!(filled(Pattern::Identity, 2, set.len())?, set.repeat(2));
        Ok(())
    }
}
