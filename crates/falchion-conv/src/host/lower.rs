//! The product that a convolution is for one kernel.

use std::ptr;

use falchion_core::ElementType;
use falchion_gemm::internal::cost::Demand;
use falchion_gemm::{Description, Error, Math, Problem, RawMatrix};
use falchion_layout::Matrix::{self, ColumnMajor, RowMajor};

use super::copies::{Copies, Lines};
use super::options::Epilogue;
use super::shape::{Pass, Shape};
use super::tensor::{Dim, Tensor};
use crate::geometry::{Geometry, Other};

/// Lines that start at multiples of this many bytes cost L2 least.
const LINE_BYTES: usize = 128;

/// A convolution as an implicit GEMM.
pub(super) struct Lowered {
    pub geometry: Geometry,
    pub copies: Copies,
    /// The taps that share one load of the image.
    slide: u32,
    /// A and B. One that the kernel finds through the geometry gives only its extent, as does a D that it maps.
    inputs: [RawMatrix; 2],
    c: Option<RawMatrix>,
    d: RawMatrix,
}

impl Shape {
    /// The types of the product's A and B.
    pub(super) fn inputs(&self) -> [ElementType; 2] {
        let [image, other, _] = self.roles().map(|it| it.element);
        if self.pass == Pass::WeightGradient { [other, image] } else { [image, other] }
    }

    /// The product for `kernel`, whose result `is_mapped` or a matrix. Its copies lie at the start of this `workspace`.
    pub(super) fn lower(
        &self,
        kernel: &'static Description,
        is_mapped: bool,
        workspace: u64,
    ) -> Result<Lowered, Error> {
        let (unsuited, [image, other, result]) =
            (|reason| Error::unsuited(kernel, Some(reason)), self.roles());
        let rounded = |it| {
            if (it, self.math) == (ElementType::F32, Math::Tf32) { ElementType::Tf32 } else { it }
        };
        if (self.inputs().map(rounded), result.element) != (kernel.inputs, kernel.output) {
            return Err(Error::unsuited(kernel, None));
        }
        let (orders, is_tma) =
            (kernel.layouts.expect("the kernel has tiles"), kernel.kind.has_wgmma());
        let is_weight_gradient = self.pass == Pass::WeightGradient;
        if is_weight_gradient != (orders[0] == ColumnMajor) {
            return Err(unsuited("is for another pass"));
        }

        // TMA fills a line with zeros after the last channel of all groups, and threads read whole vectors.
        let (groups, vector) = (self.groups, image.vector());
        let line = if is_tma { LINE_BYTES / image.element.unit_bytes() } else { vector };
        let unit = |whole: usize| if is_tma && groups == 1 { 1 } else { whole };
        let lines = |whole| Lines { alignment: vector, unit: unit(whole) };
        let (mut copies, channels) =
            (Copies::new(workspace), (image.channels.extent / groups).next_multiple_of(line));
        let mut geometry = Geometry {
            image: copies.image(
                image,
                groups,
                lines(if is_weight_gradient { vector } else { line }),
            )?,
            other: match orders {
                [ColumnMajor, _] => copies.gradient(other, groups, lines(vector))?,
                [_, ColumnMajor] => copies.filter(
                    other,
                    self.filter_axes(),
                    Lines { alignment: vector, unit: if is_tma { 1 } else { vector } },
                )?,
                _ => self
                    .turned_filter(line)
                    .ok_or(unsuited("needs a filter whose outputs are contiguous and aligned"))?,
            },
            result: self.placement(if is_weight_gradient { 1 } else { groups }, |it| it),
            windows: self.windows(groups, channels),
        };
        let slide = if is_tma && !is_weight_gradient { kernel.tile.k / line as u32 } else { 1 };
        if slide > 1 {
            let room = geometry.make_room_to_slide(slide).filter(|()| is_mapped);
            room.ok_or(unsuited(
                "needs as many taps along W as its k-tile has, with no stride or dilation",
            ))?;
        }
        if is_tma && !geometry.suits_tma(image.element.unit_bytes()) {
            return Err(unsuited(
                "takes no stride, padding or dilation past the limits of TMA's im2col mode",
            ));
        }

        let taps = geometry.windows.first_class.all_taps as usize * channels;
        let [m, n, k] = match (geometry.positions(), geometry.other.outputs as usize) {
            (positions, outputs) if is_weight_gradient => [outputs, taps, positions],
            (positions, outputs) => [positions, outputs, taps],
        };
        let [a, b] = self.inputs();
        let mut inputs = [extent_only(a, [m, k], orders[0]), extent_only(b, [k, n], orders[1])];
        if is_weight_gradient && is_tma {
            let Other { start, term_pitch, group_pitch, .. } = geometry.other;
            inputs[0] = RawMatrix::new(a, start.cast(), [m, k], ColumnMajor, term_pitch)
                .batch_stride(group_pitch);
        }
        if is_mapped {
            let stride = m.saturating_mul(n.next_multiple_of(LINE_BYTES));
            let d = extent_only(result.element, [m, n], RowMajor).batch_stride(stride);
            return Ok(Lowered { geometry, copies, slide, inputs, c: None, d });
        }
        let matrix = |it: Tensor| {
            if is_weight_gradient {
                let matrix = it.filters(groups).filter(|_| it.channels.extent == channels);
                return matrix
                    .ok_or(unsuited("needs contiguous filters, whose channels need no padding"));
            }
            let matrix = it.matrix(groups).filter(|_| self.classes() == 1);
            matrix.ok_or(unsuited("needs a result with contiguous channels and evenly spaced pixels, and no strided data gradient"))
        };
        Ok(Lowered {
            geometry,
            copies,
            slide,
            inputs,
            c: self.c.map(matrix).transpose()?,
            d: matrix(result)?,
        })
    }

    /// The filter's axes of terms, of outputs and of groups.
    pub(super) fn filter_axes(&self) -> [Dim; 3] {
        let ([filters, groups], channels) = (self.w.pixels[3].split(self.groups), self.w.channels);
        if self.pass == Pass::Forward {
            [channels, filters, groups]
        } else {
            [filters, channels, groups]
        }
    }

    /// The filter as a row-major B, if TMA can read it so in k-tiles of this `depth`.
    fn turned_filter(&self, depth: usize) -> Option<Other> {
        let ([terms, outputs, groups], taps) =
            (self.filter_axes(), Dim::merge(&self.w.pixels[..3])?);
        let all_terms = Dim::merge(&[terms, groups]).map(|it| Dim::new(it.extent, it.stride))?;
        let suits = outputs.stride == 1
            && self.w.is_aligned(&[all_terms, taps], self.w.vector())
            && (self.groups == 1 || terms.extent.is_multiple_of(depth));
        suits.then(|| {
            Other::filter(
                self.w.address,
                [Dim { stride: all_terms.stride, ..terms }, outputs, taps, groups],
            )
        })
    }

    /// The plain product that the convolution is, if it is pointwise and its tensors are matrices.
    ///
    /// # Safety
    /// If it runs, all the memory of the shape and the `epilogue` must be claimed for its stream.
    pub(super) unsafe fn as_product<'a>(
        &self,
        epilogue: &Epilogue<'a>,
    ) -> Option<Result<Problem<'a>, Error>> {
        self.is_pointwise().then_some(())?;
        // Images whose pixels are contiguous are batches, unless the sum is over them.
        let has_batches = self.x.matrix(1).is_none() && self.pass != Pass::WeightGradient;
        let matrix = |it: Tensor, is_turned: bool, has_batches: bool| {
            let Tensor { element, address, channels, pixels: [plane @ .., images] } = it;
            let (rows, order) = match has_batches {
                true => (
                    Dim::merge(&plane)
                        .filter(|rows| rows.stride == 1 && channels.stride >= rows.extent)?,
                    ColumnMajor,
                ),
                false => (
                    it.matrix(1).and(Dim::merge(&it.pixels))?,
                    if is_turned { ColumnMajor } else { RowMajor },
                ),
            };
            let extent = if is_turned {
                [channels.extent, rows.extent]
            } else {
                [rows.extent, channels.extent]
            };
            let ld = if has_batches { channels.stride } else { rows.stride.max(channels.extent) };
            let matrix = RawMatrix::new(element, address as _, extent, order, ld);
            Some(if has_batches { matrix.batch_stride(images.stride) } else { matrix })
        };
        let images = |it| matrix(it, false, has_batches);
        let inputs = match self.pass {
            Pass::Forward => [images(self.x)?, matrix(self.w, true, false)?],
            Pass::DataGradient => [images(self.y)?, matrix(self.w, false, false)?],
            Pass::WeightGradient => [matrix(self.y, true, false)?, images(self.x)?],
        };
        let c = self.c.map_or(Some(None), |c| images(c).map(Some))?;
        let batches = if has_batches { self.x.pixels[3].extent } else { 1 };
        // SAFETY: the conditions are the same.
        Some(unsafe {
            self.with_options(
                Problem::from_raw(inputs, c, images(self.result())?, batches),
                epilogue,
            )
        })
    }

    /// # Safety
    /// As for [`as_product`](Self::as_product).
    unsafe fn with_options<'a>(
        &self,
        problem: Problem<'a>,
        epilogue: &Epilogue<'a>,
    ) -> Result<Problem<'a>, Error> {
        let problem = self.split.into_iter().fold(problem.math(self.math), Problem::split);
        // SAFETY: a kernel with classes maps its result, and so reads the vectors of the groups alone.
        unsafe { epilogue.on(problem, [self.groups, self.groups * self.classes()]) }
    }
}

impl Lowered {
    /// # Safety
    /// If it runs, that must be on the kernel that `shape` was lowered for, with the geometry and after the copies. All the memory
    /// of the shape and the `epilogue` must then be claimed for its stream.
    pub unsafe fn problem<'a>(
        &self,
        shape: &Shape,
        epilogue: &Epilogue<'a>,
    ) -> Result<Problem<'a>, Error> {
        let batches = shape.groups * shape.classes();
        let epilogue = Epilogue {
            beta: epilogue.beta.or(shape.c.filter(|_| self.c.is_none()).map(|_| 1.0)),
            ..*epilogue
        };
        // SAFETY: the kernel touches no matrix that gives only its extent.
        unsafe {
            shape.with_options(
                Problem::from_raw(self.inputs, self.c, self.d, batches).transposed(false),
                &epilogue,
            )
        }
    }

    /// What the convolution asks of the GPU, where its product alone would ask for this `demand`.
    pub fn demand(&self, shape: &Shape, mut demand: Demand) -> Demand {
        let ([image, other, _], Geometry { image: read, windows, .. }) =
            (shape.roles(), self.geometry);
        let (place, copied) = (usize::from(shape.pass == Pass::WeightGradient), self.copies.each());
        let pitch = read.pitches[0] * image.element.unit_bytes();
        demand.alignments[place] = 1 << (pitch | LINE_BYTES).trailing_zeros();
        for (index, tensor) in [image, other].iter().enumerate() {
            demand.stored[index ^ place] = tensor.bytes().max(copied[index] as f64);
            demand.copied[index ^ place] = copied[index] as u64;
        }
        demand.uses_of_a = self.slide;
        if shape.classes() > 1 && demand.size.k > 0 {
            demand.size.k = (shape.taps() * windows.channels.divisor() as usize)
                .div_ceil(shape.classes()) as u32;
        }
        demand
    }
}

/// An aligned matrix at no real address, which all batches share.
fn extent_only(element: ElementType, extent: [usize; 2], order: Matrix) -> RawMatrix {
    let line = extent[usize::from(order == RowMajor)].max(1);
    RawMatrix::new(
        element,
        ptr::without_provenance(LINE_BYTES),
        extent,
        order,
        line.next_multiple_of(LINE_BYTES),
    )
}
