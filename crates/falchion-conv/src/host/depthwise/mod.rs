//! Launching the depthwise kernel.

mod cut;

use falchion_arch::short::{ShortKernel, THREADS};
use falchion_arch::{Arch, Kernel};
use falchion_core::ElementType;
use falchion_epilogue::LinearLayer;
use falchion_epilogue::format::{Format, SIBLING_OUTPUT};
use falchion_epilogue::internal::{FORM, Form};
use falchion_gemm::{Description, Error, Math, Split};
use falchion_runtime::{Device, SliceMut, Stream};

use self::cut::Cut;
use super::copies::{Copies, Lines};
use super::direct::{LAUNCH_NS, memory_ns};
use super::implicit::NOWHERE;
use super::kernel::{ConvKernel, Entry, Way};
use super::options::Epilogue;
use super::shape::{Pass, Shape};
use super::tensor::{Dim, Tensor};
use crate::Geometry;
use crate::depthwise::{Depthwise, DepthwiseElement, SQUARE, STEP, Step, WINDOW};

/// Threads read pairs of channels.
const PAIRS: Lines = Lines { alignment: 2, unit: 2 };
/// The share of DRAM's speed that the kernel reaches.
const MEMORY_SHARE: f64 = 0.9;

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
    cut: Cut,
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

        let cut = Cut::new(self, &geometry.windows, device)?;
        let (chunks, partials) =
            (cut.shares.chunks.divisor(), cut.shares.slices as usize * cut.shares.pairs as usize);
        let sum = is_weight_gradient
            .then(|| (self.taps() as u32 * chunks, self.taps() * partials * size_of::<[f32; 2]>()));
        Ok(Launches { geometry, copies, cut, sum })
    }
}

impl<T: DepthwiseElement, F: Format<T, f32>> DepthwiseKernel<T, F> {
    fn variants_for(
        &self,
        launches: &Launches,
        form: Form,
        device: &Device,
    ) -> Result<Vec<Launch<T, F>>, Error> {
        let cut = &launches.cut;
        let kernel = self.kernel.on(device).with(SIBLING_OUTPUT, self.element != T::TYPE)?;
        let (first, blocks) = (
            kernel.with(WINDOW, cut.window)?.with(SQUARE, cut.square)?,
            cut.shares.threads.div_ceil(THREADS),
        );
        Ok(match launches.sum {
            None => {
                vec![(first.with(FORM, form)?, blocks)]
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
        let Launches { copies, cut: Cut { shares, nanoseconds, .. }, sum, .. } =
            shape.depthwise(self.element, device, NOWHERE)?;
        let split = if shares.slices > 1 { Split::Parallel(shares.slices) } else { Split::None };
        let memory = memory_ns(shape, &copies, device) / MEMORY_SHARE;
        let launches = f64::from(1 + u32::from(sum.is_some()));
        let cost = launches * LAUNCH_NS + (nanoseconds.powi(4) + memory.powi(4)).sqrt().sqrt();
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
            (launches.geometry.other.taps, launches.cut.shares.all_strips) = (0, 0);
        }
        let Launches { geometry, copies, cut: Cut { shares, .. }, .. } = launches;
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
