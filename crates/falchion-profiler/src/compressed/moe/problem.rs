//! One mixture-of-experts layer.

use std::fmt;

use falchion::Activation;
use falchion::numbers::ElementType::{self, Bf16, E4m3};

use crate::compressed::{Gate, Members, Problem, Weights};
use crate::error::{Error, Result};
use crate::profiler::Profiler;

/// A [layer of experts](falchion::Moe), whose router chooses at random.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct MoeProblem {
    /// The format of all weights.
    pub weights: Weights,
    /// The tokens, each expert's width, and the hidden size.
    pub size: [usize; 3],
    /// The number of experts.
    pub experts: usize,
    /// The choices of each token.
    pub top_k: usize,
    /// The type of the tokens.
    pub element: ElementType,
    /// Whether both products have a bias.
    pub has_bias: bool,
    /// The gate's activation.
    pub activation: Activation,
    /// How the gate's rows lie.
    pub gate: Gate,
    /// Whether the router's weights multiply the experts' inputs.
    pub has_weights_on_input: bool,
    /// Whether the seed draws the orders and the padding of the matrices, and a router that is uneven, repeats itself and
    /// gives ids of no expert.
    pub is_irregular: bool,
}

impl MoeProblem {
    /// The layer with SwiGLU, in `bf16` wherever the format leaves the type open.
    pub fn new(weights: Weights, size: [usize; 3], experts: usize, top_k: usize) -> Self {
        let element = match weights {
            Weights::Plain(element) | Weights::Sparse(element) => element,
            _ => Bf16,
        };
        let (activation, gate) = (Activation::Silu, Gate::Stacked);
        let (has_bias, has_weights_on_input, is_irregular) = (false, false, false);
        Self {
            weights,
            size,
            experts,
            top_k,
            element,
            has_bias,
            activation,
            gate,
            has_weights_on_input,
            is_irregular,
        }
    }

    /// Twice the multiplications of both products.
    pub fn operations(&self) -> f64 {
        self.products().iter().map(Problem::operations).sum()
    }

    /// Refuses the layer if it is malformed, or too large for the device of `profiler`.
    pub fn check(&self, profiler: &Profiler) -> Result<()> {
        let flaw = match self.weights {
            Weights::DenseFp8 { has_block_scales: false } => {
                "8-bit experts have block scales: use e4m3_block"
            }
            Weights::Integers { is_reordered: true, .. } => "experts cannot have reordered columns",
            _ if self.element.bits() < 16 => "the tokens of a layer of experts have 16 or 32 bits",
            _ if !(1..=self.experts).contains(&self.top_k) => {
                "each token chooses from 1 to all of the experts"
            }
            _ => return self.products().iter().try_for_each(|product| product.check(profiler)),
        };
        Err(Error::InvalidProblem(flaw.to_owned()))
    }

    /// The layer's two products, on the rows of all choices.
    pub(super) fn products(&self) -> [Problem; 2] {
        let Self {
            weights, size: [tokens, width, hidden], element, has_bias, is_irregular, ..
        } = *self;
        let input = if matches!(weights, Weights::DenseFp8 { .. }) { E4m3 } else { element };
        let (rows, members) = (tokens.saturating_mul(self.top_k), Members::Groups(self.experts));
        let plain = Problem::new(weights, [rows, hidden, width]);
        let down = Problem { members, input, output: element, has_bias, is_irregular, ..plain };
        let (activation, gate) = (Some(self.activation), Some(self.gate));
        [Problem { size: [rows, width.saturating_mul(2), hidden], activation, gate, ..down }, down]
    }
}

impl fmt::Display for MoeProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { weights, size: [tokens, width, hidden], experts, top_k, element, .. } = self;
        write!(
            f,
            "{tokens} tokens of {hidden} {element}, to {top_k} of {experts} {weights} experts of width {width}"
        )
    }
}
