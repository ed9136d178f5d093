//! The problems of a run.

use anyhow::{Result, ensure};
use falchion::Device;
use falchion::gemm::GemmKernel;
use falchion_profiler::Profiler;
use falchion_test_faults::random::{CompressedDraw, Draw, GroupsDraw, LayerDraw, Outcome, Scale};

use crate::options::{DeviceKind, Options, Sizes};
use crate::tour::tour;

/// The problems that `--every-kernel` gives each kernel, with `--compressed` or `--experts`.
const RANDOM_TOUR: u64 = 3;
/// With `--experts`, one in so many problems is a layer.
const LAYER_TURN: u64 = 4;

#[derive(Debug)]
pub enum Job {
    Plain(Box<Draw>),
    Compressed(Box<CompressedDraw>),
    Groups(Box<GroupsDraw>),
    Layer(Box<LayerDraw>),
}

impl Job {
    pub fn is_valid(&self) -> bool {
        !matches!(self, Self::Plain(draw) if !draw.is_valid())
    }

    /// Runs the problem with the profiler of a `gpu`, or else on an emulator of its own.
    pub fn check(&self, gpu: Option<&Profiler>) -> Result<Outcome> {
        let emulator = |options| Device::emulator_with(options).new_stream();
        match (self, gpu) {
            (Self::Plain(draw), Some(gpu)) => draw.check(gpu.stream()),
            (Self::Plain(draw), None) => draw.check(&emulator(draw.emulator)?),
            (Self::Compressed(draw), Some(gpu)) => draw.check(gpu),
            (Self::Compressed(draw), None) => draw.check(&Profiler::emulated(draw.emulator)?),
            (Self::Groups(draw), Some(gpu)) => draw.check(gpu.stream()),
            (Self::Groups(draw), None) => draw.check(&emulator(draw.emulator)?),
            (Self::Layer(draw), Some(gpu)) => draw.check(gpu),
            (Self::Layer(draw), None) => draw.check(&Profiler::emulated(draw.emulator)?),
        }
    }
}

/// The problems to run, with their numbers.
pub fn jobs(options: &Options, kernels: &[&'static GemmKernel]) -> Result<Vec<(u64, Job)>> {
    let seed = options.seed;
    if options.every_kernel {
        let on = |(&kernel, turn): (_, u64)| match options.compressed {
            true => {
                let draw =
                    |step| CompressedDraw::on(kernel, Scale::Small, seed.wrapping_add(turn), step);
                Vec::from_iter((0..RANDOM_TOUR).map(|step| Job::Compressed(draw(step).into())))
            }
            false if options.experts => {
                let draw =
                    |step| GroupsDraw::on(kernel, Scale::Small, seed.wrapping_add(turn), step);
                Vec::from_iter((0..RANDOM_TOUR).map(|step| Job::Groups(draw(step).into())))
            }
            false => Vec::from_iter(
                tour(kernel, seed).into_iter().map(|case| Job::Plain(Draw::of(case).into())),
            ),
        };
        let mut jobs = Vec::from_iter((0..).zip(kernels.iter().zip(0..).flat_map(on)));
        jobs.retain(|&(number, _)| options.only.is_none_or(|only| number == only));
        ensure!(!jobs.is_empty(), "there is no problem of that number");
        return Ok(jobs);
    }
    let scale = match (options.sizes, options.device) {
        (Some(Sizes::Small), _) | (None, DeviceKind::Emulator) => Scale::Small,
        (Some(Sizes::Large), _) | (None, DeviceKind::Cuda) => Scale::Large,
    };
    let draw = |number| match options.compressed {
        true => (number, Job::Compressed(CompressedDraw::new(kernels, scale, seed, number).into())),
        false if options.experts && number % LAYER_TURN == 0 => {
            (number, Job::Layer(LayerDraw::new(scale, seed, number).into()))
        }
        false if options.experts => {
            let turn = seed.wrapping_add(number - number / LAYER_TURN) % kernels.len() as u64;
            (
                number,
                Job::Groups(GroupsDraw::on(kernels[turn as usize], scale, seed, number).into()),
            )
        }
        false => (number, Job::Plain(Draw::new(kernels, scale, seed, number).into())),
    };
    let mut valid = 0;
    let is_wanted = |(_, job): &(u64, Job)| {
        valid += usize::from(job.is_valid());
        valid <= options.count
    };
    Ok(match options.only {
        Some(number) => vec![draw(number)],
        None => (0..).map(draw).take_while(is_wanted).collect(),
    })
}
