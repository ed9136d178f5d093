//! One product with compressed weights.

use std::fmt;

use falchion::numbers::ElementType::{self, Bf16, E4m3, S32};
use falchion::{Activation, Math, gemm};

use super::Weights;
use crate::error::{Error, Result};
use crate::profiler::Profiler;

/// The most elements in any matrix. The reference's are in `f32`, on the host too.
const MOST_ELEMENTS: usize = 1 << 30;
const MOST_MEMBERS: usize = 1024;

/// D = activation(X·Wᵀ + bias + C), for m × k activations X and n × k weights W.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Problem {
    /// The format of W.
    pub weights: Weights,
    /// m, n and k. With groups, m counts the rows of all.
    pub size: [usize; 3],
    /// The batches or groups.
    pub members: Members,
    /// The type of X.
    pub input: ElementType,
    /// The type of D.
    pub output: ElementType,
    /// The type of the checkpoint's scales, where the format leaves that open.
    pub scales: ElementType,
    /// Whether there is a bias.
    pub has_bias: bool,
    /// Whether there is a C.
    pub has_residual: bool,
    /// The activation, which is the gate's if there is one.
    pub activation: Option<Activation>,
    /// How a gate's rows lie in W, if there is one.
    pub gate: Option<Gate>,
    /// The arithmetic.
    pub math: Math,
    /// Whether the seed draws the orders and the padding of the matrices. Otherwise they are packed along K.
    pub is_irregular: bool,
}

/// The products of one call. Each has its own bias, and its own W unless that was reordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Members {
    /// A single one.
    One,
    /// So many batches.
    Batches(usize),
    /// So many groups, whose sizes the seed draws.
    Groups(usize),
}

impl Members {
    pub(super) fn count(self) -> usize {
        match self {
            Self::One => 1,
            Self::Batches(count) | Self::Groups(count) => count,
        }
    }
}

/// Where the rows of a gate lie among the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    /// They take turns.
    Interleaved,
    /// They come first.
    Stacked,
}

impl Problem {
    /// The plain product, in `bf16` wherever the format leaves the type open. Integers give `i32`.
    pub fn new(weights: Weights, size: [usize; 3]) -> Self {
        let input = match weights {
            Weights::Sparse(element) | Weights::Plain(element) => element,
            Weights::DenseFp8 { .. } => E4m3,
            _ => Bf16,
        };
        Self {
            weights,
            size,
            members: Members::One,
            input,
            output: if input.is_integer() {
                S32
            } else if input.is_fp8() {
                Bf16
            } else {
                input
            },
            scales: Bf16,
            has_bias: false,
            has_residual: false,
            activation: None,
            gate: None,
            math: Math::Standard,
            is_irregular: false,
        }
    }

    /// The rows of X and of D, over all batches or groups.
    pub fn rows(&self) -> usize {
        match self.members {
            Members::Batches(count) => count.saturating_mul(self.size[0]),
            _ => self.size[0],
        }
    }

    /// The columns of D.
    pub fn columns(&self) -> usize {
        self.size[1] >> u32::from(self.gate.is_some())
    }

    /// Twice the multiplications of the dense product.
    pub fn operations(&self) -> f64 {
        2.0 * self.rows() as f64 * self.size[1] as f64 * self.size[2] as f64
    }

    /// Refuses the problem if it is malformed, or too large for the device of `profiler`.
    pub fn check(&self, profiler: &Profiler) -> Result<()> {
        let ([_, n, k], weights, count) = (self.size, self.weights, self.members.count());
        let largest = [[self.rows(), n], [self.rows(), k], [n.saturating_mul(count), k]]
            .map(|[rows, columns]| rows.max(1).saturating_mul(columns.max(1)));
        let flaw = if largest.iter().any(|&elements| elements > MOST_ELEMENTS) {
            format!("a matrix has more than {MOST_ELEMENTS} elements")
        } else if !(1..=MOST_MEMBERS).contains(&count) {
            format!("there are 1 to {MOST_MEMBERS} batches or groups, not {count}")
        } else if !k.is_multiple_of(weights.k_unit()) {
            format!("{weights} needs a k that is a multiple of {}, not {k}", weights.k_unit())
        } else if self.gate.is_some() && (n % 2 == 1 || self.has_residual) {
            "a gate needs an even n, and no C".to_owned()
        } else {
            return profiler
                .check_emulated(self.operations(), 4 * largest.iter().sum::<usize>() as u128);
        };
        Err(Error::InvalidProblem(flaw))
    }

    /// `call` with the problem's activation, gate and arithmetic.
    pub(super) fn with_options<'a>(&self, call: gemm::Problem<'a>) -> gemm::Problem<'a> {
        let (call, function) =
            (call.math(self.math), self.activation.unwrap_or(Activation::Identity));
        match (self.gate, self.activation) {
            (Some(Gate::Interleaved), _) => call.gated(function),
            (Some(Gate::Stacked), _) => call.gated_stacked(function),
            (None, Some(_)) => call.activation(function),
            (None, None) => call,
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { weights, size: [m, n, k], input, output, .. } = self;
        write!(f, "{weights} {m}x{n}x{k}, {input} → {output}")?;
        match self.members {
            Members::One => Ok(()),
            Members::Batches(count) => write!(f, ", in {count} batches"),
            Members::Groups(count) => write!(f, ", in {count} groups"),
        }
    }
}
