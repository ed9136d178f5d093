//! The problems of a run.

use anyhow::{Result, ensure};
use falchion::{Device, Handle};
use falchion_profiler::Profiler;
use falchion_test_faults::random::{
    CompressedDraw, ConvDraw, Draw, GroupsDraw, LayerDraw, Outcome, Scale,
};

use crate::options::{DeviceKind, Options, Sizes};
use crate::tour::tour;

/// The problems that `--every-kernel` gives each kernel, with `--compressed`, `--experts` or `--conv`.
const RANDOM_TOUR: u64 = 3;
/// With `--experts`, one in so many problems is a layer.
const LAYER_TURN: u64 = 4;

#[derive(Debug)]
pub enum Job {
    Plain(Box<Draw>),
    Compressed(Box<CompressedDraw>),
    Groups(Box<GroupsDraw>),
    Layer(Box<LayerDraw>),
    Conv(Box<ConvDraw>),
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
            (Self::Conv(draw), Some(gpu)) => draw.check(gpu),
            (Self::Conv(draw), None) => draw.check(&Profiler::emulated(draw.emulator)?),
            (Self::Layer(draw), Some(gpu)) => draw.check(gpu),
            (Self::Layer(draw), None) => draw.check(&Profiler::emulated(draw.emulator)?),
        }
    }
}

/// Problems with their numbers.
pub type Jobs = Vec<(u64, Job)>;

/// The names of the kernels that are tested on `device`, and the problems to run.
pub fn jobs(options: &Options, device: &Device) -> Result<(Vec<&'static str>, Jobs)> {
    let (seed, scale) = (options.seed, scale(options));
    if options.conv {
        let kernels =
            shard(options, falchion::kernels::conv().filter(|it| it.check(device).is_ok()))?;
        let on = |kernel, scale, seed, number| {
            Job::Conv(ConvDraw::on(kernel, scale, seed, number).into())
        };
        let draw = |number: u64| {
            on(
                kernels[(seed.wrapping_add(number) % kernels.len() as u64) as usize],
                scale,
                seed,
                number,
            )
        };
        let jobs =
            numbered(options, &kernels, |kernel, turn| random_tour(seed, turn, kernel, on), draw)?;
        return Ok((kernels.iter().map(|it| it.name()).collect(), jobs));
    }
    let kernels = match (options.compressed, options.experts) {
        (true, _) => CompressedDraw::kernels(),
        (_, true) => GroupsDraw::kernels(),
        _ => Handle::new(device)?.kernels().collect(),
    };
    let kernels = shard(options, kernels.into_iter().filter(|it| it.check(device).is_ok()))?;
    let of_groups = |kernel, scale, seed, number| {
        Job::Groups(GroupsDraw::on(kernel, scale, seed, number).into())
    };
    let its_tour = |kernel, turn| match (options.compressed, options.experts) {
        (true, _) => random_tour(seed, turn, kernel, |kernel, scale, seed, number| {
            Job::Compressed(CompressedDraw::on(kernel, scale, seed, number).into())
        }),
        (_, true) => random_tour(seed, turn, kernel, of_groups),
        _ => tour(kernel, seed).into_iter().map(|case| Job::Plain(Draw::of(case).into())).collect(),
    };
    let draw = |number| match (options.compressed, options.experts) {
        (true, _) => Job::Compressed(CompressedDraw::new(&kernels, scale, seed, number).into()),
        (_, true) if number % LAYER_TURN == 0 => {
            Job::Layer(LayerDraw::new(scale, seed, number).into())
        }
        (_, true) => {
            let turn = seed.wrapping_add(number - number / LAYER_TURN) % kernels.len() as u64;
            of_groups(kernels[turn as usize], scale, seed, number)
        }
        _ => Job::Plain(Draw::new(&kernels, scale, seed, number).into()),
    };
    Ok((
        kernels.iter().map(|it| it.description().name).collect(),
        numbered(options, &kernels, its_tour, draw)?,
    ))
}

fn scale(options: &Options) -> Scale {
    match (options.sizes, options.device) {
        (Some(Sizes::Small), _) | (None, DeviceKind::Emulator) => Scale::Small,
        (Some(Sizes::Large), _) | (None, DeviceKind::Cuda) => Scale::Large,
    }
}

/// The part of the `kernels` that this process tests.
fn shard<K>(options: &Options, kernels: impl Iterator<Item = K>) -> Result<Vec<K>> {
    let own = Vec::from_iter(kernels.skip(options.shard).step_by(options.shards.get()));
    ensure!(!own.is_empty(), "there are fewer kernels than shards");
    Ok(own)
}

/// A few small problems that `draw` gives for the `kernel` that has this `turn`.
fn random_tour<K: Copy>(
    seed: u64,
    turn: u64,
    kernel: K,
    draw: impl Fn(K, Scale, u64, u64) -> Job,
) -> Vec<Job> {
    (0..RANDOM_TOUR).map(|step| draw(kernel, Scale::Small, seed.wrapping_add(turn), step)).collect()
}

/// The problems that the options ask for: the `tour` of each of the `kernels`, or the `draw` of each number.
fn numbered<K: Copy>(
    options: &Options,
    kernels: &[K],
    tour: impl Fn(K, u64) -> Vec<Job>,
    draw: impl Fn(u64) -> Job,
) -> Result<Jobs> {
    if options.every_kernel {
        let mut jobs = Vec::from_iter(
            (0..).zip(kernels.iter().zip(0..).flat_map(|(&kernel, turn)| tour(kernel, turn))),
        );
        jobs.retain(|&(number, _)| options.only.is_none_or(|only| number == only));
        ensure!(!jobs.is_empty(), "there is no problem of that number");
        return Ok(jobs);
    }
    let mut valid = 0;
    let is_wanted = |(_, job): &(u64, Job)| {
        valid += usize::from(job.is_valid());
        valid <= options.count
    };
    Ok(match options.only {
        Some(number) => vec![(number, draw(number))],
        None => (0..).map(|number| (number, draw(number))).take_while(is_wanted).collect(),
    })
}
