//! A tensor of any type on the device, in memory whose other bytes are all ones: a NaN of every float.

use falchion::numbers::ElementType;
use falchion::runtime::Slice;
use falchion::{Buffer, ImageView, ImageViewMut, Stream};
use fastrand::Rng;

use super::problem::{packed_strides, stored};
use crate::error::Result;
use crate::fill::PERIOD;
use crate::values::{encode, random_values};

const UNUSED: u8 = u8::MAX;
/// The elements after the last.
const GUARD: usize = 16;

#[derive(Debug)]
pub(super) struct Tensor {
    element: ElementType,
    shape: Vec<usize>,
    strides: Vec<usize>,
    /// The elements before the first.
    offset: usize,
    /// The values in the packed order, which repeat. An unwritten tensor has none.
    values: Vec<f32>,
    pub bytes: Vec<u8>,
    pub memory: Buffer<u8>,
}

impl Tensor {
    /// Random values if it `is_written`. Half of the irregular tensors are still packed.
    pub fn new(
        (element, shape): (ElementType, Vec<usize>),
        [is_written, is_irregular]: [bool; 2],
        random: &mut Rng,
        stream: &Stream,
    ) -> Result<Self> {
        let (len, size) = (shape.iter().product::<usize>(), element.unit_bytes());
        let values = random_values(element, if is_written { len.min(PERIOD) } else { 0 }, random);
        let (strides, offset) = match is_irregular && random.bool() {
            true => irregular(&shape, 16 / size, random),
            false => (packed_strides(&shape), 0),
        };
        let span = shape
            .iter()
            .zip(&strides)
            .map(|(extent, stride)| extent.saturating_sub(1) * stride)
            .sum::<usize>()
            + 1;
        let (encoded, mut bytes) =
            (encode(element, &values), vec![UNUSED; (offset + span + GUARD) * size]);
        let mut tensor = Self {
            element: stored(element),
            shape,
            strides,
            offset,
            values,
            bytes: Vec::new(),
            memory: Buffer::zeros(stream, 0)?,
        };
        let run = if tensor.is_packed() { encoded.len().max(1) } else { size };
        for (first, part) in (0..len).step_by(run.div_ceil(size)).zip(encoded.chunks(run).cycle()) {
            let part = &part[..part.len().min((len - first) * size)];
            bytes[tensor.byte(first)..][..part.len()].copy_from_slice(part);
        }
        (tensor.memory, tensor.bytes) = (Buffer::from_slice(stream, &bytes)?, bytes);
        Ok(tensor)
    }

    /// The value that the element with this number in the packed order was given.
    pub fn value(&self, number: usize) -> f64 {
        self.values[number % self.values.len()].into()
    }

    /// The value of that element in a copy of the memory's `bytes`.
    pub fn value_in(&self, bytes: &[u8], number: usize) -> f64 {
        self.element.decode(&bytes[self.byte(number)..][..self.element.unit_bytes()]).re
    }

    /// Whether all that is no element is still unused in a copy of the memory's `bytes`.
    pub fn has_intact_padding(&self, mut bytes: Vec<u8>) -> bool {
        let (len, size) = (self.shape.iter().product::<usize>(), self.element.unit_bytes());
        let run = if self.is_packed() { len.max(1) } else { 1 };
        for first in (0..len).step_by(run) {
            bytes[self.byte(first)..][..run * size].fill(UNUSED);
        }
        bytes.iter().all(|&byte| byte == UNUSED)
    }

    /// The tensor as it lies in `memory`, which is its own or a copy.
    pub fn view<'a>(&self, memory: &'a Buffer<u8>) -> Result<ImageView<'a>> {
        let rest =
            memory.as_slice().range(self.offset * self.element.unit_bytes()..memory.len())?;
        Ok(ImageView::untyped(self.element, rest, &self.shape, &self.strides)?)
    }

    /// The memory of the elements of a vector.
    pub fn elements(&self) -> Result<Slice<'_, u8>> {
        Ok(self.memory.as_slice().range(0..self.shape[0] * self.element.unit_bytes())?)
    }

    pub fn view_mut(&mut self) -> Result<ImageViewMut<'_>> {
        let rest = self.offset * self.element.unit_bytes()..self.memory.len();
        Ok(ImageViewMut::untyped(
            self.element,
            self.memory.as_mut_slice().range(rest)?,
            &self.shape,
            &self.strides,
        )?)
    }

    fn is_packed(&self) -> bool {
        self.strides == packed_strides(&self.shape)
    }

    /// Where the element with this number in the packed order starts.
    fn byte(&self, mut number: usize) -> usize {
        let mut place = self.offset;
        for (extent, stride) in self.shape.iter().zip(&self.strides).rev() {
            (place, number) = (place + number % extent * stride, number / extent);
        }
        place * self.element.unit_bytes()
    }
}

/// Strides for this `shape`, and an offset. Half of those that have contiguous channels are aligned to a `vector`.
fn irregular(shape: &[usize], vector: usize, random: &mut Rng) -> (Vec<usize>, usize) {
    let mut order = Vec::from_iter((0..shape.len()).rev());
    match random.usize(..4) {
        0 => order[..shape.len() - 1].rotate_left(1),
        1 => random.shuffle(&mut order),
        _ => {}
    }
    let (unit, mut strides, mut stride) =
        (if random.bool() { vector } else { 1 }, vec![0; shape.len()], 1);
    for axis in order {
        strides[axis] = stride;
        stride = (stride * shape[axis].max(1)).next_multiple_of(unit)
            + unit * [0, 0, 0, 1, 3][random.usize(..5)];
    }
    (strides, unit * random.usize(..3))
}
