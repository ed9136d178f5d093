//! Launching the depthwise kernel.

use falchion_arch::constant::Constant;
use falchion_arch::short::{ShortKernel, THREADS};
use falchion_arch::{Arch, Kernel};
use falchion_core::ElementType;
use falchion_epilogue::LinearLayer;
use falchion_epilogue::format::{Format, SIBLING_OUTPUT};
use falchion_epilogue::internal::{FORM, Form};
use falchion_gemm::{Description, Error, Math, Split};
use falchion_runtime::{Device, SliceMut, Stream};

use super::copies::{Copies, Lines};
use super::direct::{LAUNCH_NS, memory_ns};
use super::implicit::NOWHERE;
use super::kernel::{ConvKernel, Entry, Way};
use super::options::Epilogue;
use super::shape::{Pass, Shape};
use super::tensor::{Dim, Tensor};
use super::windows::divisor;
use crate::Geometry;
use crate::depthwise::{
    Depthwise, DepthwiseElement, HAS_TWO_ROWS, STEP, STRIP, Shares, Step, WINDOW,
};

/// Threads read pairs of channels.
const PAIRS: Lines = Lines { alignment: 2, unit: 2 };
/// The weight gradient is cut into slices until each SM has so many threads, or each slice has only so many strips.
const THREADS_OF_SM: usize = 1024;
const LEAST_SLICE: usize = 4;
/// The terms that an SM adds in a nanosecond, which is a quarter of its peak, and the share of DRAM's speed that it reaches.
const TERMS_OF_SM: f64 = 56.0;
const MEMORY_SHARE: f64 = 0.6;

/// The depthwise kernel, for elements `T` or their sibling.
pub struct DepthwiseKernel<T: DepthwiseElement, F: 'static> {
    kernel: &'static ShortKernel<Depthwise<T, F>>,
    element: ElementType,
    name: &'static str,
}

impl<T: DepthwiseElement, F> DepthwiseKernel<T, F> {
    /// The entry, whose [variants](Entry::variants) have names.
    pub const fn new(kernel: &'static ShortKernel<Depthwise<T, F>>) -> Self {
        Self { kernel, element: T::TYPE, name: "" }
    }
}

impl<T: DepthwiseElement, F: Format<T, f32>> Entry for DepthwiseKernel<T, F> {
    fn variants(&self, _: &dyn Fn(&Description) -> Option<String>) -> Vec<&'static dyn ConvKernel> {
        let variant = |element: ElementType| {
            let name = format!("sm75_{element}_conv_{element}_depthwise").leak();
            &*Box::leak(Box::new(Self { element, name, ..*self })) as _
        };
        [T::TYPE]
            .into_iter()
            .chain(T::TYPE.sibling().filter(|_| F::HAS_SIBLING))
            .map(variant)
            .collect()
    }
}

/// A variant of the kernel, and its blocks.
type Launch<T, F> = (Kernel<Depthwise<T, F>>, u32);

/// The launches for a shape.
struct Launches {
    geometry: Geometry,
    copies: Copies,
    shares: Shares,
    window: [u32; 2],
    has_two_rows: bool,
    /// The blocks of the second launch, if there is one, and the bytes that the first leaves it.
    sum: Option<(u32, usize)>,
}

impl Shape {
    /// The launches of a depthwise kernel for elements of this type, with copies at the start of the `workspace`.
    fn depthwise(
        &self,
        element: ElementType,
        device: &Device,
        workspace: u64,
    ) -> Result<Launches, Error> {
        let ([image, other, _], channels) = (self.roles(), self.groups);
        let suits = self.roles().iter().all(|it| it.element == element)
            && [self.x, self.y].iter().all(|it| it.channels.extent == channels)
            && (self.math == Math::Standard
                || (self.math, element) == (Math::Tf32, ElementType::F32));
        if !suits {
            return Err(Error::Unsupported(format!(
                "for this convolution among the depthwise ones of {element}"
            )));
        }
        let (mut copies, is_weight_gradient) =
            (Copies::new(workspace), self.pass == Pass::WeightGradient);
        // The filters take the place of the channels in the weight gradient.
        let as_images = |it: Tensor| match (is_weight_gradient, it.pixels) {
            (true, [w, h, d, channels]) => Tensor { channels, pixels: [w, h, d, Dim::UNIT], ..it },
            (false, _) => it,
        };
        let geometry = Geometry {
            image: copies.image(image, 1, PAIRS)?,
            other: match is_weight_gradient {
                true => copies.gradient(other, 1, PAIRS)?,
                false => copies.filter(other, [other.pixels[3], Dim::UNIT, Dim::UNIT], PAIRS)?,
            },
            result: self.placement(1, as_images),
            windows: self.windows(1, 1),
        };

        let [w, h, d] = geometry.windows.axes;
        let fits = |&[taps, stride]: &[u32; 2]| {
            stride == 0
                || (w.stride, w.step, w.classes.divisor()) == (stride, 1, 1)
                    && w.taps[0].divisor().is_multiple_of(taps)
        };
        let window =
            WINDOW::VALUES.iter().copied().filter(fits).max().expect("one tap fits any window");
        let [width, height, depth] = [w, h, d].map(|axis| axis.positions.divisor() as usize);
        let has_two_rows =
            !is_weight_gradient && h.stride == h.step && height > 1 && h.taps[0].divisor() > 1;
        let (pairs, strips, rows) = (
            channels.div_ceil(2),
            width.div_ceil(STRIP as usize),
            height.div_ceil(1 + usize::from(has_two_rows)),
        );
        let lanes =
            (16..=32).rev().find(|&lanes| pairs.is_multiple_of(lanes)).unwrap_or(pairs.min(32));
        let (chunks, all_strips) =
            (pairs.div_ceil(lanes), strips * rows * depth * image.pixels[3].extent);
        let kinds =
            if is_weight_gradient { self.taps() / window[0] as usize } else { self.classes() };

        let for_slice = (chunks * lanes).saturating_mul(kinds);
        let slices = match self.split {
            Some(Split::None) => 1,
            Some(Split::Serial(slices) | Split::Parallel(slices) | Split::Cluster(slices)) => {
                slices as usize
            }
            _ => (device.multiprocessors() as usize * THREADS_OF_SM / for_slice)
                .min(all_strips / LEAST_SLICE),
        };
        let slice = all_strips.div_ceil(slices.max(1)).max(1);
        let slices = if is_weight_gradient { all_strips.div_ceil(slice).max(1) } else { 1 };
        let threads =
            for_slice.saturating_mul(if is_weight_gradient { slices } else { all_strips });
        if threads.max(self.taps() * chunks) > i32::MAX as usize {
            return Err(Error::Unsupported(format!(
                "for a depthwise convolution that takes {threads} threads"
            )));
        }
        let shares = Shares {
            threads: threads as u32,
            pairs: pairs as u32,
            lanes: divisor(lanes),
            chunks: divisor(chunks),
            strips: divisor(strips),
            rows: divisor(rows),
            kinds: divisor(kinds),
            all_strips: all_strips as u32,
            slice: slice as u32,
            slices: slices as u32,
        };
        let sum = is_weight_gradient.then(|| {
            ((self.taps() * chunks) as u32, slices * self.taps() * pairs * size_of::<[f32; 2]>())
        });
        Ok(Launches { geometry, copies, shares, window, has_two_rows, sum })
    }
}

impl<T: DepthwiseElement, F: Format<T, f32>> DepthwiseKernel<T, F> {
    fn variants_for(
        &self,
        launches: &Launches,
        form: Form,
        device: &Device,
    ) -> Result<Vec<Launch<T, F>>, Error> {
        let kernel = self.kernel.on(device).with(SIBLING_OUTPUT, self.element != T::TYPE)?;
        let (first, blocks) =
            (kernel.with(WINDOW, launches.window)?, launches.shares.threads.div_ceil(THREADS));
        Ok(match launches.sum {
            None => {
                vec![(first.with(HAS_TWO_ROWS, launches.has_two_rows)?.with(FORM, form)?, blocks)]
            }
            Some((adders, _)) => {
                vec![
                    (first.with(STEP, Step::PartialWeights)?, blocks),
                    (kernel.with(STEP, Step::Weights)?.with(FORM, form)?, adders),
                ]
            }
        })
    }
}

impl<T: DepthwiseElement, F: Format<T, f32>> ConvKernel for DepthwiseKernel<T, F> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn types(&self) -> [ElementType; 3] {
        [self.element; 3]
    }

    fn description(&self) -> Option<&'static Description> {
        None
    }

    fn arch(&self) -> Arch {
        Arch::Sm75
    }

    fn check(&self, device: &Device) -> Result<(), Error> {
        Ok(self.kernel.on(device).check(device)?)
    }

    fn ways(&self, shape: &Shape, _: &Epilogue<'_>, device: &Device) -> Result<Vec<Way>, Error> {
        let Launches { copies, shares, sum, .. } =
            shape.depthwise(self.element, device, NOWHERE)?;
        let split = if shares.slices > 1 { Split::Parallel(shares.slices) } else { Split::None };
        let terms = shape.y.count() as f64 * (shape.groups * shape.taps()) as f64;
        let arithmetic = terms / (TERMS_OF_SM * f64::from(device.multiprocessors()));
        let cost = LAUNCH_NS + arithmetic.max(memory_ns(shape, &copies, device) / MEMORY_SHARE);
        Ok(vec![Way {
            split,
            workspace_bytes: copies.bytes() + sum.map_or(0, |it| it.1),
            cost,
            demand: None,
        }])
    }

    fn load(&self, shape: &Shape, epilogue: &Epilogue<'_>, device: &Device) -> Result<(), Error> {
        let (launches, (_, form)): (_, (LinearLayer<T, f32, false, F>, _)) =
            (shape.depthwise(self.element, device, NOWHERE)?, epilogue.operation(shape)?);
        device.load(self.variants_for(&launches, form, device)?.iter().map(|it| it.0.raw()))?;
        launches.copies.load(device)
    }

    unsafe fn run(
        &self,
        shape: &Shape,
        epilogue: &Epilogue<'_>,
        workspace: SliceMut<'_, u8>,
        stream: &Stream,
    ) -> Result<(), Error> {
        let (start, device) = (workspace.as_slice().address(), stream.device());
        let (mut launches, (op, form)) =
            (shape.depthwise(self.element, device, start)?, epilogue.operation(shape)?);
        // As in BLAS, an α of 0 reads no input.
        if epilogue.alpha == 0.0 {
            (launches.geometry.other.taps, launches.shares.all_strips) = (0, 0);
        }
        let Launches { geometry, copies, shares, .. } = launches;
        let params =
            Depthwise { geometry, op, shares, partials: (start + copies.bytes() as u64) as _ };
        // SAFETY: the caller vouches for the memory, and the partial sums follow the copies in the workspace.
        unsafe {
            copies.run(stream)?;
            for (variant, blocks) in self.variants_for(&launches, form, device)? {
                ShortKernel::launch_variant(&variant, stream, [blocks, 1, 1], &params)?;
            }
        }
        Ok(())
    }
}
