//! The time of the kernels without tiles, which read their operands once.

use falchion_core::GemmCoord;

use super::launch::bytes;
use super::{Launch, Model, Standing};

/// Up to these m, n and k, a thread for each element of D beats a block for each product.
const TINY_SIDE: u32 = 12;
const TINY_DEPTH: u32 = 64;

/// The model of the kernel for a matrix and a vector.
#[derive(Debug)]
pub struct MatrixVector;

impl Model for MatrixVector {
    fn nanoseconds(&self, launch: &Launch) -> f64 {
        reading(launch)
    }

    fn standing(&self, _: GemmCoord, _: bool) -> Standing {
        Standing::ForVectors
    }
}

/// The model of the kernel for tiny products.
#[derive(Debug)]
pub struct Tiny;

impl Model for Tiny {
    fn nanoseconds(&self, launch: &Launch) -> f64 {
        reading(launch)
    }

    fn standing(&self, size: GemmCoord, _: bool) -> Standing {
        match size.m.max(size.n) <= TINY_SIDE && size.k <= TINY_DEPTH {
            true => Standing::ForTinyProducts,
            false => Standing::LastResort,
        }
    }
}

fn reading(launch: &Launch) -> f64 {
    let constants = launch.constants;
    let (factor, row_rate) = match launch.demand.alignments[0] {
        16.. => (constants.in_vectors_factor, constants.in_vectors_row_rate),
        _ => (constants.by_element_factor, constants.by_element_row_rate),
    };
    let memory = factor * launch.least_bytes().iter().sum::<f64>() / launch.card.read_rate;
    // K is not split, so a long row takes its time however few there are.
    let row = f64::from(launch.demand.size.k) * bytes(launch.kernel.inputs[0]) / row_rate;
    constants.untiled_start_ns + memory.hypot(row)
}
