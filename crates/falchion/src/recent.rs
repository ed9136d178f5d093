//! The choices that a handle has made, since ranking every kernel takes longer than a small product.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Mutex, MutexGuard, PoisonError};

use falchion_conv::ConvPlan;
use falchion_conv::internal::Shape;
use falchion_gemm::internal::{RawProblem, Signature};
use falchion_gemm::{Error, GemmKernel, Plan, Split};

/// The most choices that are remembered. A full table is cleared.
const CAPACITY: usize = 4096;

/// The numbers of rows from which on a weight is taken to serve many. A data set's last batch alone makes two.
const VARYING: u32 = 3;

type Choice = (&'static GemmKernel, Plan);

#[derive(Debug, Default)]
pub(crate) struct Recent {
    choices: Mutex<HashMap<Signature, Choice>>,
    /// For each signature with its rows left out, how many choices were made.
    weights: Mutex<HashMap<Signature, u32>>,
    /// For each such signature, what all its batch-invariant products get.
    invariants: Mutex<HashMap<Signature, (&'static GemmKernel, Split)>>,
    convolutions: Mutex<HashMap<Shape, ConvPlan>>,
}

impl Recent {
    /// The earlier choice for problems with this `signature`, or else that of `choose`.
    pub fn get_or(
        &self,
        signature: Signature,
        choose: impl FnOnce() -> Result<Choice, Error>,
    ) -> Result<Choice, Error> {
        remembered(&self.choices, signature, choose)
    }

    /// The earlier choice for all numbers of rows of this product, or else that of `choose`.
    pub fn for_weight(
        &self,
        problem: &RawProblem,
        choose: impl FnOnce() -> Result<(&'static GemmKernel, Split), Error>,
    ) -> Result<(&'static GemmKernel, Split), Error> {
        remembered(&self.invariants, problem.signature(), choose)
    }

    /// The earlier plan for convolutions of this `shape`, or else that of `choose`.
    pub fn for_conv(
        &self,
        shape: Shape,
        choose: impl FnOnce() -> Result<ConvPlan, Error>,
    ) -> Result<ConvPlan, Error> {
        remembered(&self.convolutions, shape, choose)
    }

    /// Counts a new choice for `problem`. Returns whether that is the one which shows that its rows vary.
    pub fn starts_to_vary(&self, problem: &RawProblem) -> bool {
        let (Some(weight), mut weights) = (problem.with_rows(2), lock(&self.weights)) else {
            return false;
        };
        if weights.len() == CAPACITY {
            weights.clear();
        }
        let count = weights.entry(weight.signature()).or_default();
        *count = count.saturating_add(1);
        *count == VARYING
    }
}

fn remembered<Key: Eq + Hash, T: Copy>(
    table: &Mutex<HashMap<Key, T>>,
    signature: Key,
    choose: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    if let Some(&choice) = lock(table).get(&signature) {
        return Ok(choice);
    }
    let choice = choose()?;
    let mut table = lock(table);
    if table.len() == CAPACITY {
        table.clear();
    }
    table.insert(signature, choice);
    Ok(choice)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
