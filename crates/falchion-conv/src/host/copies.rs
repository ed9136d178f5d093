//! Bringing the inputs into the form that a kernel reads.

use falchion_gemm::Error;
use falchion_repack::{Rearrange, Repack};
use falchion_runtime::{Device, Stream};

use super::tensor::{Dim, Tensor};
use crate::geometry::{Image, Other};

/// Each copy starts at a multiple of this from the start of the workspace.
const PART_ALIGNMENT: usize = 256;
/// The longest side that [`Repack`] takes.
const MOST_TRANSPOSED: usize = 1 << 30;

/// The copies of the image and of the other input that a kernel needs, at the start of its workspace.
#[derive(Clone, Copy, Debug)]
pub(super) struct Copies {
    workspace: u64,
    /// Each copy, with the addresses of its source and its result.
    parts: [Option<(Part, u64, u64)>; 2],
}

#[derive(Clone, Copy, Debug)]
enum Part {
    /// Planes, as PyTorch's default order has them, go through shared memory.
    Transpose(Repack),
    Any(Rearrange),
}

impl Part {
    /// The copy of a `tensor` with these `dims` into lines of this `length`.
    fn new(tensor: Tensor, dims: [Dim; 6], length: usize) -> Option<Self> {
        let any = Rearrange::new(
            tensor.element.unit_bytes(),
            dims.map(|dim| [dim.extent, dim.stride]),
            length,
        )?;
        let [line, plane @ .., images] = dims;
        let transpose = Dim::merge(&plane)
            .filter(|plane| {
                plane.stride == 1
                    && !tensor.is_empty()
                    && plane.extent.max(line.extent) < MOST_TRANSPOSED
            })
            .map(|plane| {
                Repack::new(tensor.element, [plane.extent, line.extent], [1, line.stride])
                    .batched(images.extent, images.stride)
            })
            .filter(|it| {
                it.ld() == length && line.extent.next_multiple_of(tensor.vector()) == length
            });
        Some(transpose.map_or(Self::Any(any), Self::Transpose))
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Transpose(copy) => copy.bytes(),
            Self::Any(copy) => copy.bytes(),
        }
    }
}

/// How a kernel reads the lines of an input. Both numbers count elements.
#[derive(Clone, Copy)]
pub(super) struct Lines {
    /// What each line starts at a multiple of.
    pub alignment: usize,
    /// What a group's part of a line is a multiple of, if need be with zeros.
    pub unit: usize,
}

impl Copies {
    pub fn new(workspace: u64) -> Self {
        Self { workspace, parts: [None; 2] }
    }

    /// The bytes of each copy.
    pub fn each(&self) -> [usize; 2] {
        self.parts.map(|part| part.map_or(0, |it| it.0.bytes()))
    }

    /// The workspace that they take.
    pub fn bytes(&self) -> usize {
        self.each().iter().map(|bytes| bytes.next_multiple_of(PART_ALIGNMENT)).sum()
    }

    /// The `tensor` with so many `groups` of channels, as the image that is read in windows.
    pub fn image(&mut self, tensor: Tensor, groups: usize, lines: Lines) -> Result<Image, Error> {
        let (address, [line, group, pixels @ ..]) = self.pixels(0, tensor, groups, lines, true)?;
        let group_pitch = if groups > 1 { group.stride } else { line.extent };
        let channels = u32::try_from(group_pitch * groups).map_err(|_| too_large())?;
        let (extent, pitches) = (pixels.map(|dim| dim.extent as u32), pixels.map(|dim| dim.stride));
        Ok(Image {
            start: address as _,
            extent,
            pitches,
            channels,
            group_pitch: group_pitch as u32,
        })
    }

    /// The `tensor` with so many `groups` of channels, as the dy of a weight gradient.
    pub fn gradient(
        &mut self,
        tensor: Tensor,
        groups: usize,
        lines: Lines,
    ) -> Result<Other, Error> {
        let (address, [_, group, pixels @ ..]) =
            self.pixels(1, tensor, groups, lines, tensor.matrix(groups).is_some())?;
        let pixels = Dim::merge(&pixels).expect("a copy is packed");
        Ok(Other {
            start: address as _,
            outputs: (tensor.channels.extent / groups) as u32,
            output_pitch: 1,
            terms: pixels.extent as u32,
            term_pitch: pixels.stride,
            taps: 1,
            tap_pitch: 0,
            group_pitch: group.stride,
        })
    }

    /// The filter with these axes of its `terms`, its `outputs` and its `groups`, with contiguous terms.
    pub fn filter(
        &mut self,
        tensor: Tensor,
        [terms, outputs, groups]: [Dim; 3],
        lines: Lines,
    ) -> Result<Other, Error> {
        let [w, h, d, _] = tensor.pixels;
        let has_order =
            Dim::merge(&[w, h, d]).is_some() && Dim::merge(&[outputs, groups]).is_some();
        let (address, [terms, w, h, d, outputs, groups]) =
            self.arranged(1, tensor, [terms, w, h, d, outputs, groups], lines, has_order)?;
        let [taps, all_outputs] = [&[w, h, d][..], &[outputs, groups]]
            .map(|it| Dim::merge(it).expect("a copy is packed"));
        Ok(Other::filter(
            address,
            [terms, Dim { stride: all_outputs.stride, ..outputs }, taps, groups],
        ))
    }

    fn pixels(
        &mut self,
        index: usize,
        tensor: Tensor,
        groups: usize,
        lines: Lines,
        may_stay: bool,
    ) -> Result<(u64, [Dim; 6]), Error> {
        let ([line, group], [w, h, d, images]) = (tensor.channels.split(groups), tensor.pixels);
        self.arranged(index, tensor, [line, group, w, h, d, images], lines, may_stay)
    }

    /// The address and the axes of `tensor`, or of its copy. The first of its `dims` makes the lines.
    fn arranged(
        &mut self,
        index: usize,
        tensor: Tensor,
        dims: [Dim; 6],
        lines: Lines,
        may_stay: bool,
    ) -> Result<(u64, [Dim; 6]), Error> {
        let ([line, outer @ ..], vector) = (dims, tensor.vector());
        let outer = outer.map(|dim| Dim::new(dim.extent, dim.stride));
        let is_whole =
            (line.stride == 1 || line.extent == 1) && line.extent.is_multiple_of(lines.unit);
        if may_stay && is_whole && tensor.is_aligned(&outer, lines.alignment) {
            let [a, b, c, d, e] = outer;
            return Ok((tensor.address, [line, a, b, c, d, e]));
        }
        let (length, result) = (
            line.extent.next_multiple_of(lines.unit.max(vector)),
            self.workspace + self.bytes() as u64,
        );
        let copy = Part::new(tensor, dims, length);
        self.parts[index] = Some((copy.ok_or_else(too_large)?, tensor.address, result));
        let (mut packed, mut stride) = ([Dim { extent: length, stride: 1 }; 6], length.max(vector));
        for (packed, dim) in packed[1..].iter_mut().zip(outer) {
            (*packed, stride) = (Dim::new(dim.extent, stride), stride * dim.extent.max(1));
        }
        Ok((result, packed))
    }

    pub fn load(&self, device: &Device) -> Result<(), Error> {
        Ok(self.parts.iter().flatten().try_for_each(|(copy, ..)| match copy {
            Part::Transpose(copy) => copy.load(device),
            Part::Any(_) => Rearrange::load(device),
        })?)
    }

    /// # Safety
    /// The tensors and the workspace must be claimed for `stream`.
    pub unsafe fn run(&self, stream: &Stream) -> Result<(), Error> {
        for (copy, source, result) in self.parts.iter().flatten().filter(|it| it.0.bytes() > 0) {
            // SAFETY: the caller vouches for the memory, and each copy has its own part of the workspace.
            unsafe {
                match copy {
                    Part::Transpose(copy) => copy.run(*source as _, *result as _, stream),
                    Part::Any(copy) => copy.run(*source as _, *result as _, stream),
                }
            }?;
        }
        Ok(())
    }
}

impl Other {
    /// The filter at `address` with these axes.
    pub(super) fn filter(address: u64, [terms, outputs, taps, groups]: [Dim; 4]) -> Self {
        Self {
            start: address as _,
            outputs: outputs.extent as u32,
            output_pitch: outputs.stride,
            terms: terms.extent as u32,
            term_pitch: terms.stride,
            taps: taps.extent as u32,
            tap_pitch: taps.stride,
            group_pitch: groups.stride,
        }
    }
}

fn too_large() -> Error {
    Error::Geometry("an input is too large to copy: give it contiguous channels, in pixels that are aligned to 16 bytes".to_owned())
}
