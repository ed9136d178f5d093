//! Filling hundreds of megabytes of device memory from a little work on the host.

use bytemuck::Pod;
use falchion::numbers::Element;
use falchion::{Buffer, Stream};
use falchion_reference::fill::Pattern;

use crate::error::Result;

/// Random values repeat after this many. It is a prime, so that lines, batches and sets, which start
/// at multiples of other numbers, still differ.
const PERIOD: usize = 1_048_573;

/// Values that repeat through a buffer.
pub struct Fill<T> {
    values: Vec<T>,
    /// They start anew at each multiple of this.
    run: usize,
}

impl<T: Element + Pod> Fill<T> {
    /// For this many `sets` that lie `stride` apart, of matrices with `lines` of some `length`.
    pub fn new(
        pattern: Pattern,
        seed: u64,
        [lines, length]: [usize; 2],
        sets: usize,
        stride: usize,
    ) -> Result<Self> {
        Ok(match pattern {
            Pattern::Uniform { .. } | Pattern::Gaussian { .. } => {
                let run = sets * stride;
                Self { values: pattern.matrix(1, run.min(PERIOD), seed)?, run }
            }
            _ => Self { values: pattern.matrix(lines, length, seed)?, run: stride },
        })
    }

    /// Overwrites all the sets.
    pub fn write(&self, buffer: &mut Buffer<T>, stream: &Stream) -> Result<()> {
        for first in (0..buffer.len()).step_by(self.run) {
            for offset in (0..self.run).step_by(self.values.len()) {
                let (start, len) = (first + offset, self.values.len().min(self.run - offset));
                let mut part = buffer.as_mut_slice().range(start..start + len)?;
                part.copy_from(stream, &self.values[..len])?;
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
        let mut buffer = Buffer::zeros(&stream, sets * stride)?;
        Fill::new(pattern, 1, [2, 2], sets, stride)?.write(&mut buffer, &stream)?;
        Ok(buffer.to_vec(&stream)?)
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
