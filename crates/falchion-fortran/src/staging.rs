//! The device's copy of a matrix of the host's.

use std::ops::Range;
use std::slice;

use falchion::numbers::ElementType;
use falchion::{Buffer, Error, Stream, Triangle};
use falchion_blas::Matrix;

/// Kernels are fastest on columns that are aligned to this many bytes.
const VECTOR_BYTES: usize = 16;

/// The elements of a matrix that a routine may touch.
#[derive(Clone, Copy)]
pub enum Part {
    All,
    Triangle { triangle: Triangle, has_diagonal: bool },
}

pub struct Staged {
    host: Matrix,
    part: Part,
    element_bytes: usize,
    /// The bytes from one column to the next on the device.
    pitch: usize,
    buffer: Buffer<u8>,
}

impl Staged {
    /// Room for the `host`'s matrix, with a copy of its `part` if that `is_read`.
    ///
    /// # Safety
    /// That part must then be readable.
    pub unsafe fn new(
        host: Matrix,
        element: ElementType,
        part: Part,
        is_read: bool,
        stream: &Stream,
    ) -> Result<Self, Error> {
        let element_bytes = element.unit_bytes();
        let pitch = (host.extent[0] * element_bytes).max(1).next_multiple_of(VECTOR_BYTES);
        let buffer = Buffer::zeros(stream, pitch.saturating_mul(host.extent[1]))?;
        let mut staged = Self { host, part, element_bytes, pitch, buffer };
        if is_read {
            let mut packed = vec![0; staged.buffer.len()];
            for (start, bytes) in staged.columns() {
                // SAFETY: the caller vouches for the part.
                let column = unsafe { slice::from_raw_parts(start, bytes.len()) };
                packed[bytes].copy_from_slice(column);
            }
            staged.buffer.as_mut_slice().copy_from(stream, &packed)?;
        }
        Ok(staged)
    }

    pub fn on_device(&self) -> Matrix {
        let mut matrix = self.host;
        (matrix.address, matrix.ld) =
            (self.buffer.as_slice().address() as usize, self.pitch / self.element_bytes);
        matrix
    }

    /// Waits for `stream`, and writes the part to the host's matrix.
    ///
    /// # Safety
    /// That part must be writable.
    pub unsafe fn copy_back(&self, stream: &Stream) -> Result<(), Error> {
        let packed = self.buffer.to_vec(stream)?;
        for (start, bytes) in self.columns() {
            // SAFETY: the caller vouches for the part.
            unsafe { slice::from_raw_parts_mut(start, bytes.len()) }
                .copy_from_slice(&packed[bytes]);
        }
        Ok(())
    }

    /// Where each column of the part starts on the host, and its bytes in the buffer. Empty ones are left out.
    fn columns(&self) -> impl Iterator<Item = (*mut u8, Range<usize>)> {
        let (Matrix { address, extent: [rows, columns], ld, .. }, size) =
            (self.host, self.element_bytes);
        (0..columns).filter_map(move |column| {
            let Range { start, end } = match self.part {
                Part::All => 0..rows,
                Part::Triangle { triangle: Triangle::Lower, has_diagonal } => {
                    column + usize::from(!has_diagonal)..rows
                }
                Part::Triangle { has_diagonal, .. } => 0..column + usize::from(has_diagonal),
            };
            let (on_host, first) = (address + (column * ld + start) * size, column * self.pitch);
            (start < end).then_some((on_host as *mut u8, first + start * size..first + end * size))
        })
    }
}
