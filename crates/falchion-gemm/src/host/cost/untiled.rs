//! The time of the kernels without tiles, which read their operands once.

use falchion_core::GemmCoord;

use super::{Candidate, LAUNCH, MEMORY_RATE, Machine, Model, RawProblem, Standing, bytes};

/// Up to these m, n and k, a thread for each element of D beats a block for each product.
const TINY_SIDE: u32 = 12;
const TINY_DEPTH: u32 = 64;

/// How a matrix is read: the factor on the time that memory needs, and the cycles for each byte of one row.
struct Reading {
    excess: f64,
    per_row_byte: f64,
}

const IN_VECTORS: Reading = Reading { excess: 1.1, per_row_byte: 0.23 };
const BY_ELEMENT: Reading = Reading { excess: 2.1, per_row_byte: 1.6 };

pub(in crate::host) fn cycles(problem: &RawProblem) -> f64 {
    let matrix = problem.inputs[0];
    let is_aligned = matrix.has_whole_vectors() || matrix.t().has_whole_vectors();
    let Reading { excess, per_row_byte } = if is_aligned { IN_VECTORS } else { BY_ELEMENT };
    let memory = excess * problem.least_bytes().iter().sum::<f64>() / MEMORY_RATE;
    // K is not split, so a long row takes its time however few there are.
    let row = per_row_byte * f64::from(problem.size.k) * bytes(matrix.element);
    LAUNCH + memory.hypot(row)
}

pub(in crate::host) struct MatrixVector;

impl Model for MatrixVector {
    fn cycles(&self, _: &Machine, candidate: Candidate) -> f64 {
        cycles(candidate.problem)
    }

    fn standing(&self, _: GemmCoord, _: bool) -> Standing {
        Standing::ForVectors
    }
}

pub(in crate::host) struct Tiny;

impl Model for Tiny {
    fn cycles(&self, _: &Machine, candidate: Candidate) -> f64 {
        cycles(candidate.problem)
    }

    fn standing(&self, size: GemmCoord, _: bool) -> Standing {
        match size.m.max(size.n) <= TINY_SIDE && size.k <= TINY_DEPTH {
            true => Standing::ForTinyProducts,
            false => Standing::LastResort,
        }
    }
}
