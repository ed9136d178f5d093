//! The description of a copy, and its launch.

use falchion_core::ElementType;
use falchion_runtime::{Error, Result, Stream};

use crate::chunk::{Chunk, Lines};
use crate::destination::Destination;
use crate::source::Source;
use crate::widening::Widening;
use crate::{copy, transpose};

const MAX_EXTENT: usize = 1 << 30;

/// Lines of at least this many bytes start on a cache line, which costs them at most an eighth more.
const LONG_LINE_BYTES: usize = 1024;
const CACHE_LINE_BYTES: usize = 128;

/// A copy of a matrix into contiguous lines that are aligned to 16 bytes.
///
/// Extents and strides count *stored units*. A stored unit is an element, or for `s4`, `u4` and `b1`
/// a byte of them, packed along the line.
///
/// ```
/// use falchion_core::ElementType::{E4m3, F16};
/// use falchion_repack::Repack;
///
/// let repack = Repack::new(E4m3, [100, 35], [1, 101]).widen(F16).unwrap();
/// assert_eq!((repack.ld(), repack.bytes()), (40, 8000));
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Repack {
    element: ElementType,
    extent: [usize; 2],
    strides: [usize; 2],
    is_conjugated: bool,
    target: ElementType,
    widening: Widening,
}

impl Repack {
    /// `extent` is the number of the result's lines and the length of one, each from 1 to 2³⁰.
    ///
    /// `strides` are the source's along the same two axes. One of them must be 1, or belong to an
    /// axis of length 1, whose stride is ignored.
    pub fn new(element: ElementType, extent: [usize; 2], strides: [usize; 2]) -> Self {
        let (target, widening) = (element, Widening::None);
        Self { element, extent, strides, is_conjugated: false, target, widening }
    }

    /// Says whether to conjugate. Real elements stay as they are.
    pub fn conjugate(self, conjugate: bool) -> Self {
        Self { is_conjugated: conjugate, ..self }
    }

    /// Converts the elements exactly to `target`, if that is their own type or one of these: `e4m3`
    /// and `e5m2` to `f16` and `bf16`, `bf16` to `f32`, `s4` to `s8`, and `u4` to `u8`.
    pub fn widen(self, target: ElementType) -> Option<Self> {
        Some(Self { target, widening: Widening::between(self.element, target)?, ..self })
    }

    /// The result's leading dimension, in its stored units: the line rounded up to 16 bytes, or to
    /// 128 if it has 1 KiB or more.
    pub fn ld(&self) -> usize {
        self.pitch() / unit_bytes(self.target)
    }

    /// The size of the result, or `usize::MAX` if it is larger than that.
    pub fn bytes(&self) -> usize {
        self.extent[0].saturating_mul(self.pitch())
    }

    /// Queues the copy. Each line of the result is filled with zeros up to a multiple of 16 bytes,
    /// and what remains of its leading dimension is left as it is.
    ///
    /// Extents or strides that break the rules of [`new`](Self::new) are an error.
    ///
    /// # Safety
    /// `source` must be aligned as its element type is, and valid from the first element to the
    /// last. `result` must be aligned to 16 bytes, and valid for [`bytes`](Self::bytes) bytes that
    /// nothing else uses. Both must be so for work on `stream` until the copy has finished.
    pub unsafe fn run(&self, source: *const u8, result: *mut u8, stream: &Stream) -> Result<()> {
        let Self { extent, strides, .. } = *self;
        if !extent.iter().all(|length| (1..=MAX_EXTENT).contains(length)) {
            return Err(self.refusal(&format!("each extent must be from 1 to {MAX_EXTENT}")));
        }
        let unit = unit_bytes(self.element);
        let is_contiguous = |axis: usize| strides[axis] == 1 || extent[axis] == 1;
        let lines_along = |axis: usize| {
            let count = extent[1 - axis];
            let pitch = if count == 1 { 0 } else { strides[1 - axis] * unit };
            Source::new(source, count, extent[axis] * unit, pitch)
        };
        let destination = Destination {
            start: result.cast(),
            pitch: self.pitch() / size_of::<Chunk>(),
            lines: Lines::new(extent[0], extent[1] * unit),
            inverted: self.inverted_bits(),
            widening: self.widening,
        };
        if is_contiguous(1) {
            // SAFETY: the caller vouches for the memory.
            unsafe { copy::run(lines_along(1), destination, stream) }
        } else if is_contiguous(0) {
            // SAFETY: as above.
            unsafe { transpose::run(lines_along(0), destination, unit, stream) }
        } else {
            Err(self.refusal("one stride must be 1"))
        }
    }

    /// The bytes from one line of the result to the next.
    fn pitch(&self) -> usize {
        let growth = (self.target.bits() / self.element.bits()) as usize;
        let line = self.extent[1].saturating_mul(unit_bytes(self.element) * growth);
        let alignment = if line < LONG_LINE_BYTES { size_of::<Chunk>() } else { CACHE_LINE_BYTES };
        line.checked_next_multiple_of(alignment).unwrap_or(usize::MAX)
    }

    fn inverted_bits(&self) -> Chunk {
        const SIGN: u32 = 1 << 31;
        match self.element {
            ElementType::C32 if self.is_conjugated => [0, SIGN, 0, SIGN],
            ElementType::C64 if self.is_conjugated => [0, 0, 0, SIGN],
            _ => [0; 4],
        }
    }

    fn refusal(&self, rule: &str) -> Error {
        let Self { extent: [lines, length], strides, .. } = self;
        Error::InvalidView(format!(
            "cannot repack a {lines}×{length} matrix with strides {strides:?}: {rule}"
        ))
    }
}

fn unit_bytes(element: ElementType) -> usize {
    element.bits().div_ceil(8) as usize
}
