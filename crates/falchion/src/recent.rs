//! The choices that a handle has made, since ranking every kernel takes longer than a small product.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use falchion_gemm::internal::Signature;
use falchion_gemm::{Error, GemmKernel, Plan};

/// The most choices that are remembered. A full table is cleared.
const CAPACITY: usize = 4096;

type Choice = (&'static GemmKernel, Plan);

#[derive(Debug, Default)]
pub(crate) struct Recent(Mutex<HashMap<Signature, Choice>>);

impl Recent {
    /// The earlier choice for problems with this `signature`, or else that of `choose`.
    pub fn get_or(
        &self,
        signature: Signature,
        choose: impl FnOnce() -> Result<Choice, Error>,
    ) -> Result<Choice, Error> {
        if let Some(&choice) = self.choices().get(&signature) {
            return Ok(choice);
        }
        let choice = choose()?;
        let mut choices = self.choices();
        if choices.len() == CAPACITY {
            choices.clear();
        }
        choices.insert(signature, choice);
        Ok(choice)
    }

    fn choices(&self) -> MutexGuard<'_, HashMap<Signature, Choice>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
