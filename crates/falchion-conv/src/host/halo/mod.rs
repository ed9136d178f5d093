//! Launching the halo kernel.

mod tiling;

use falchion_arch::short::{ShortKernel, THREADS};
use falchion_arch::sibling::SIBLING_INPUTS;
use falchion_arch::{Arch, Kernel, warp};
use falchion_core::{ElementType, FastDivmod};
use falchion_epilogue::format::SIBLING_OUTPUT;
use falchion_epilogue::internal::FORM;
use falchion_gemm::{Description, Error, Math, Split};
use falchion_runtime::{Device, SliceMut, Stream};

use self::tiling::{Job, Tiling};
use super::copies::{Copies, Lines};
use super::direct::{LAUNCH_NS, memory_ns};
use super::implicit::NOWHERE;
use super::kernel::{ConvKernel, Entry, Way};
use super::options::Epilogue;
use super::shape::{Pass, Shape};
use super::tensor::Dim;
use crate::Geometry;
use crate::geometry::{Class, Image, Other};
use crate::halo::{CHUNK, Halo, IS_GATHERED, LAUNCH, Launch, SLIDE};

const CHUNKS: Lines = Lines { alignment: CHUNK as usize, unit: CHUNK as usize };
/// The kernel is weighed where a group has at most so many channels, or at most so many outputs.
const MOST_CHANNELS: usize = 64;
/// The most channels that threads gather, and the most classes, of which each takes launches of its own.
const MOST_GATHERED: usize = 4;
const MOST_CLASSES: usize = 8;

/// The halo kernel, for `f16` or `bf16`.
pub struct HaloKernel {
    /// Those for bundles of 8 outputs, and of 16.
    kernels: [&'static ShortKernel<Halo>; 2],
    element: ElementType,
    name: &'static str,
}

impl HaloKernel {
    /// The entry, whose [variants](Entry::variants) have names.
    pub const fn new(kernels: [&'static ShortKernel<Halo>; 2]) -> Self {
        Self { kernels, element: ElementType::F16, name: "sm80_f16_conv_f16_halo" }
    }
}

impl Entry for HaloKernel {
    fn variants(&self, _: &dyn Fn(&Description) -> Option<String>) -> Vec<&'static dyn ConvKernel> {
        let sibling =
            Self { element: ElementType::Bf16, name: "sm80_bf16_conv_bf16_halo", ..*self };
        [Self { ..*self }, sibling].map(|it| &*Box::leak(Box::new(it)) as _).to_vec()
    }
}

/// All that runs a shape.
struct Launches {
    geometry: Geometry,
    copies: Copies,
    /// The elements from one of the image's channels to the next, if threads gather those.
    channel_pitch: Option<usize>,
    classes: Vec<(Class, Tiling)>,
}

impl Tiling {
    /// The shares of the fragments, of which each lane has one.
    fn shares(&self) -> usize {
        let (terms, slots) =
            (&self.terms, CHUNK << (self.terms.lane_bits + u32::from(self.is_wide)));
        (terms.bundles * terms.passes.divisor() * terms.steps.divisor() * self.slide[0] * slots)
            as usize
    }
}

impl HaloKernel {
    /// The launches for a `shape`, with copies at the start of the `workspace`.
    fn launches(&self, shape: &Shape, device: &Device, workspace: u64) -> Result<Launches, Error> {
        let ([image, other, _], groups) = (shape.roles(), shape.groups);
        let (refusal, is_weight_gradient) = (
            || Error::Unsupported(format!("for this convolution that is named {:?}", self.name)),
            shape.pass == Pass::WeightGradient,
        );
        let [channels, outputs] =
            [image, if shape.pass == Pass::DataGradient { shape.x } else { shape.y }]
                .map(|it| it.channels.extent / groups);
        let suits = shape.roles().iter().all(|it| it.element == self.element && !it.is_empty())
            && shape.math == Math::Standard
            && channels.min(outputs) <= MOST_CHANNELS
            && shape.classes() <= MOST_CLASSES
            && shape.w.bytes() <= f64::from(i32::MAX);
        suits.then_some(()).ok_or_else(refusal)?;

        let (mut copies, is_gathered) = (
            Copies::new(workspace),
            groups == 1 && channels <= MOST_GATHERED && shape.w.pixels[2].extent == 1,
        );
        let in_place = Image {
            start: image.address as _,
            extent: image.pixels.map(|dim| dim.extent as u32),
            pitches: image.pixels.map(|dim| dim.stride),
            channels: channels as u32,
            group_pitch: 0,
        };
        let geometry = Geometry {
            image: if is_gathered { in_place } else { copies.image(image, 1, CHUNKS)? },
            other: match (Dim::merge(&other.pixels[..3]), shape.filter_axes()) {
                _ if is_weight_gradient => copies.gradient(other, 1, CHUNKS)?,
                (Some(taps), [terms, outputs, groups]) => {
                    Other::filter(other.address, [terms, outputs, taps, groups])
                }
                (None, axes) => copies.filter(other, axes, Lines { alignment: 1, unit: 1 })?,
            },
            result: shape.placement(1, |it| it),
            windows: shape.windows(1, channels),
        };
        let class = |number: usize| {
            let (windows, images) = (geometry.windows, image.pixels[3].extent);
            let class = windows.numbered_class(number as u32);
            let job = Job {
                windows,
                class,
                images,
                channels: [channels, outputs, groups],
                is_gathered,
                is_weight_gradient,
            };
            let mut tiling = job.best(device).ok_or_else(refusal)?;
            let slices = match shape.split.filter(|_| is_weight_gradient) {
                Some(Split::None) => 1,
                Some(Split::Serial(slices) | Split::Parallel(slices) | Split::Cluster(slices)) => {
                    slices
                }
                _ => tiling.blocks.slices.divisor(),
            };
            tiling.blocks.slices = FastDivmod::new(slices.clamp(1, tiling.blocks.all_patches));
            Ok((class, tiling))
        };
        let classes = (0..shape.classes()).map(class).collect::<Result<_, Error>>()?;
        Ok(Launches {
            geometry,
            copies,
            channel_pitch: is_gathered.then_some(image.channels.stride),
            classes,
        })
    }

    /// Calls `launch` with the variant, the blocks and the parameters of each launch after the copies.
    fn for_each(
        &self,
        (shape, epilogue): (&Shape, &Epilogue<'_>),
        (Launches { geometry, copies, channel_pitch, classes }, workspace): (&Launches, u64),
        device: &Device,
        mut launch: impl FnMut(Kernel<Halo>, usize, &Halo) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let ((op, form), is_sibling) =
            (epilogue.operation(shape)?, self.element == ElementType::Bf16);
        for &(class, tiling @ Tiling { mut terms, mut blocks, patches, .. }) in classes {
            // As in BLAS, an α of 0 reads no input.
            match shape.pass {
                _ if epilogue.alpha != 0.0 => {}
                Pass::WeightGradient => blocks.all_patches = 0,
                _ => terms.passes = FastDivmod::new(0),
            }
            let workspace = (workspace + copies.bytes() as u64) as _;
            let params = Halo {
                geometry: *geometry,
                class,
                op,
                terms,
                blocks,
                patches,
                channel_pitch: channel_pitch.unwrap_or(1),
                workspace,
            };
            let kernel = self.kernels[usize::from(tiling.is_wide)].on(device);
            let finishing =
                |it: Kernel<Halo>| it.with(SIBLING_OUTPUT, is_sibling)?.with(FORM, form);
            let multiplying = kernel
                .with_shared_bytes(tiling.shared_bytes)
                .with(SIBLING_INPUTS, [is_sibling; 2])?
                .with(SLIDE, tiling.slide)?
                .with(IS_GATHERED, channel_pitch.is_some())?;
            if shape.pass == Pass::WeightGradient {
                launch(
                    multiplying.with(LAUNCH, Launch::PartialWeights)?,
                    tiling.grid * blocks.slices.divisor() as usize,
                    &params,
                )?;
                let adding = kernel
                    .with_shared_bytes(THREADS * size_of::<f32>() as u32)
                    .with(LAUNCH, Launch::Weights)?;
                launch(
                    finishing(adding)?,
                    weights(shape).div_ceil(warp::THREADS as usize),
                    &params,
                )?;
                continue;
            }
            if terms.passes.divisor() > 0 {
                let packing = kernel.with(LAUNCH, Launch::Fragments)?;
                launch(packing, tiling.shares().div_ceil(THREADS as usize), &params)?;
            }
            launch(finishing(multiplying)?, tiling.grid * blocks.all_patches as usize, &params)?;
        }
        Ok(())
    }
}

fn weights(shape: &Shape) -> usize {
    shape.w.count() * shape.w.channels.extent
}

impl ConvKernel for HaloKernel {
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
        Arch::Sm80
    }

    fn check(&self, device: &Device) -> Result<(), Error> {
        Ok(self.kernels[0].on(device).check(device)?)
    }

    fn ways(&self, shape: &Shape, _: &Epilogue<'_>, device: &Device) -> Result<Vec<Way>, Error> {
        let Launches { copies, classes, .. } = self.launches(shape, device, NOWHERE)?;
        let (tilings, blocks) = (classes.iter().map(|it| it.1), classes[0].1.blocks);
        let (slices, bytes) = match shape.pass {
            Pass::WeightGradient => (
                blocks.slices.divisor(),
                (blocks.slices.divisor() * blocks.teams) as usize
                    * weights(shape)
                    * size_of::<f32>(),
            ),
            _ => (
                1,
                tilings.clone().map(|it| it.shares() * size_of::<[u32; 2]>()).fold(0, usize::max),
            ),
        };
        let (own, memory) =
            (tilings.map(|it| it.nanoseconds).sum::<f64>(), memory_ns(shape, &copies, device));
        // Blocks overlap their traffic only with each other's arithmetic, and the workspace is written and read.
        let cost =
            own.hypot(memory) + 2.0 * LAUNCH_NS * classes.len() as f64 + bytes as f64 / 1000.0;
        let split = if slices > 1 { Split::Parallel(slices) } else { Split::None };
        Ok(vec![Way { split, workspace_bytes: copies.bytes() + bytes, cost, demand: None }])
    }

    fn load(&self, shape: &Shape, epilogue: &Epilogue<'_>, device: &Device) -> Result<(), Error> {
        let launches = self.launches(shape, device, NOWHERE)?;
        self.for_each((shape, epilogue), (&launches, NOWHERE), device, |kernel, _, _| {
            Ok(device.load([kernel.raw()])?)
        })?;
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
        let launches = self.launches(shape, device, start)?;
        // SAFETY: the caller vouches for the memory, and the fragments or the partial sums follow the copies in the workspace.
        unsafe {
            launches.copies.run(stream)?;
            self.for_each(
                (shape, epilogue),
                (&launches, start),
                device,
                |kernel, blocks, params| {
                    Ok(ShortKernel::launch_variant(&kernel, stream, [blocks as u32, 1, 1], params)?)
                },
            )
        }
    }
}
