//! How a contest makes its inputs and checks its results.

use std::num::NonZero;

use falchion_reference::fill::Pattern;

/// How a contest makes its inputs and checks its results. The default is the benchmark's method.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Options {
    pub(crate) pattern: Option<Pattern>,
    pub(crate) seed: u64,
    pub(crate) verification: Verification,
    pub(crate) is_exact: bool,
    pub(crate) is_timed: bool,
    pub(crate) is_apart: bool,
    pub(crate) rotation: Rotation,
    pub(crate) cublas_choices: NonZero<usize>,
}

/// How many sets of matrices the calls of a timed contest rotate through, so that L2 does not hold
/// their inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rotation {
    /// Enough for this many bytes of inputs, and at least one. The default is 200 MB.
    Bytes(u64),
    /// This many, up to 32,768.
    #[doc(alias = "workspace_count")]
    Sets(NonZero<usize>),
}

impl Default for Rotation {
    fn default() -> Self {
        Self::Bytes(200_000_000)
    }
}

/// Where the reference checks a result. Its verdict is the same everywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verification {
    /// On a GPU where the result lies, and for the emulator on the host.
    #[default]
    Fastest,
    /// On the host's cores.
    OnHost,
    /// By a kernel.
    OnDevice,
    /// Nowhere.
    Off,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            pattern: None,
            seed: 0,
            verification: Verification::default(),
            is_exact: false,
            is_timed: true,
            is_apart: false,
            rotation: Rotation::default(),
            cublas_choices: NonZero::<usize>::MAX,
        }
    }
}

impl Options {
    /// Fills the matrices with this, in the order of memory. The default is normal values, whose
    /// deviation is 1, or 32 for integers.
    pub fn pattern(self, pattern: Pattern) -> Self {
        Self { pattern: Some(pattern), ..self }
    }

    /// Seeds the random values of the matrices. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Says where results are checked, if at all.
    pub fn verification(self, verification: Verification) -> Self {
        Self { verification, ..self }
    }

    /// Says whether to allow no error but the last rounding, as suits small integers.
    pub fn exact(self, is_exact: bool) -> Self {
        Self { is_exact, ..self }
    }

    /// Says whether to prepare for timing, which is the default on a GPU and never happens on the
    /// emulator. Without it there is one set of matrices, and a contestant runs once, as it enters.
    pub fn timed(self, is_timed: bool) -> Self {
        Self { is_timed, ..self }
    }

    /// Says whether a foreign kernel stands between timed calls, as in a model, so that none overlaps the one before.
    /// That kernel's own time is taken off. By default calls run back to back.
    pub fn apart(self, is_apart: bool) -> Self {
        Self { is_apart, ..self }
    }

    /// Says how many sets of matrices timed calls rotate through.
    pub fn rotation(self, rotation: Rotation) -> Self {
        Self { rotation, ..self }
    }

    /// Considers only this many of cuBLASLt's heuristic choices, and not the first eight.
    pub fn cublas_choices(self, cublas_choices: NonZero<usize>) -> Self {
        Self { cublas_choices, ..self }
    }
}
