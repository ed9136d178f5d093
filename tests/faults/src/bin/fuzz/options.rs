//! The fuzzer's options, which `cargo xtask fuzz` shares.

use std::num::NonZero;

use clap::{Args, ValueEnum};

#[derive(Args, Clone, Copy)]
pub struct Options {
    /// Where the problems run
    #[arg(long, default_value = "emulator")]
    pub device: DeviceKind,
    /// How many problems to compute. Those that must be refused come on top
    #[arg(long, default_value_t = 2000)]
    pub count: usize,
    /// Which sequence of problems to draw
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// How large the problems are [default: small on the emulator, large on a GPU]
    #[arg(long)]
    pub sizes: Option<Sizes>,
    /// Instead of random problems, run a few small ones on each kernel, and check them on the host
    #[arg(long)]
    pub every_kernel: bool,
    /// Test the kernels for quantised weights, sparse weights and block scales, in place of the others
    #[arg(long)]
    pub compressed: bool,
    /// Test groups of every kind, indexed rows and layers of experts, in place of the others
    #[arg(long, conflicts_with = "compressed")]
    pub experts: bool,
    /// Test convolutions, in place of the others
    #[arg(long, conflicts_with_all = ["compressed", "experts"])]
    pub conv: bool,
    /// Into how many parts to cut the kernels, for as many processes
    #[arg(long, default_value = "1")]
    pub shards: NonZero<usize>,
    /// Which of those parts to test, from 0
    #[arg(long, default_value_t = 0)]
    pub shard: usize,
    /// Run nothing but the problem of this number, and print it
    #[arg(long, value_name = "NUMBER")]
    pub only: Option<u64>,
    /// How many problems run at once [default: one for each core]
    #[arg(long)]
    pub jobs: Option<NonZero<usize>>,
    /// After how long a problem counts as a hang
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    pub timeout: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum DeviceKind {
    Emulator,
    Cuda,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Sizes {
    Small,
    Large,
}

impl Options {
    /// The arguments that give these options.
    pub fn arguments(&self) -> Vec<String> {
        fn name(value: impl ValueEnum) -> Option<String> {
            value.to_possible_value().map(|it| it.get_name().to_owned())
        }
        let is_sharded = self.shards.get() > 1 || self.shard > 0;
        let values = [
            ("device", name(self.device)),
            ("count", self.only.is_none().then(|| self.count.to_string())),
            ("seed", Some(self.seed.to_string())),
            ("sizes", self.sizes.and_then(name)),
            ("shards", is_sharded.then(|| self.shards.to_string())),
            ("shard", is_sharded.then(|| self.shard.to_string())),
            ("only", self.only.map(|number| number.to_string())),
            ("jobs", self.jobs.map(|jobs| jobs.to_string())),
            ("timeout", Some(self.timeout.to_string())),
        ];
        let given = values.into_iter().filter_map(|(flag, it)| Some(format!("--{flag}={}", it?)));
        let switches = [
            (self.every_kernel, "--every-kernel"),
            (self.compressed, "--compressed"),
            (self.experts, "--experts"),
            (self.conv, "--conv"),
        ];
        given.chain(switches.into_iter().filter(|it| it.0).map(|it| it.1.to_owned())).collect()
    }
}
