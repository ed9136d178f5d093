//! Random problems.

mod compressed;
mod conv;
mod dice;
mod flaw;
mod groups;
mod layer;
mod problem;
mod size;

use anyhow::Result;
use falchion::Stream;
use falchion::gemm::{Description, GemmKernel};
use falchion::runtime::EmulatorOptions;

pub use self::compressed::CompressedDraw;
pub use self::conv::ConvDraw;
use self::dice::Dice;
use self::flaw::Flaw;
pub use self::groups::GroupsDraw;
pub use self::layer::LayerDraw;
pub use self::size::Scale;
use crate::{Case, Operands};

/// A random problem, which is valid unless it has a flaw.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    /// The problem.
    pub case: Case,
    /// The emulator to run it on, if there is no GPU.
    pub emulator: EmulatorOptions,
    flaw: Option<Flaw>,
}

/// What became of a draw that did what it must.
#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    /// This kernel computed it.
    Computed(&'static Description),
    /// The kernel with this name computed its convolution.
    Convolved(&'static str),
    /// D has no elements.
    Empty,
    /// The problem has a flaw, and was refused for that.
    Refused,
}

impl Draw {
    /// Number `index` of the sequence that `seed` gives. Each problem suits the next of `kernels`.
    pub fn new(kernels: &[&'static GemmKernel], scale: Scale, seed: u64, index: u64) -> Self {
        let dice = &mut Dice::new(seed, index);
        let turn = seed.wrapping_add(index) % kernels.len() as u64;
        let case = problem::draw(dice, kernels[turn as usize], scale);
        // With few SMs, a small problem already gives each block several tiles.
        let multiprocessors = dice.pick(&[4, 4, 5, 7, 24]);
        let emulator = EmulatorOptions::default().seed(case.seed).multiprocessors(multiprocessors);
        Self { case, emulator, flaw: dice.maybe(3, |dice| Flaw::draw(dice, &case)) }
    }

    /// A draw that was not left to chance.
    pub fn of(case: Case) -> Self {
        Self { case, emulator: EmulatorOptions::default().seed(case.seed), flaw: None }
    }

    /// Whether the problem must be computed, and not refused.
    pub fn is_valid(&self) -> bool {
        self.flaw.is_none()
    }

    /// Runs the problem. A wrong result is an error, and so is a refusal that is missing or has the
    /// wrong reason.
    pub fn check(&self, stream: &Stream) -> Result<Outcome> {
        let operands = Operands::new(self.case, stream)?;
        if let Some(Flaw { spoil, reason }) = self.flaw {
            return operands.require_refusal(spoil, reason).map(|()| Outcome::Refused);
        }
        let launch = operands.run()?;
        Ok(match launch.plan.is_empty() {
            true => Outcome::Empty,
            false => Outcome::Computed(launch.kernel.description()),
        })
    }
}
