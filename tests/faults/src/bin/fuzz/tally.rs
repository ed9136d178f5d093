//! What a run has come to.

use std::collections::HashSet;

use falchion_test_faults::random::Outcome;

#[derive(Default)]
pub struct Tally {
    passed: usize,
    empty: usize,
    refused: usize,
    pub failed: usize,
    reached: HashSet<&'static str>,
}

impl Tally {
    pub fn add(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Computed(kernel) => _ = self.reached.insert(kernel.name),
            Outcome::Convolved(name) => _ = self.reached.insert(name),
            Outcome::Empty => self.empty += 1,
            Outcome::Refused => return self.refused += 1,
        }
        self.passed += 1;
    }

    pub fn passed(&self) -> usize {
        self.passed
    }

    pub fn summary(&self, kernels: &[&str]) -> String {
        let Self { passed, empty, refused, failed, reached } = self;
        let (reached, all) =
            (kernels.iter().filter(|&name| reached.contains(name)).count(), kernels.len());
        format!(
            "{passed} problems passed ({empty} of them empty), and {failed} failed\n\
             {refused} more were refused, as they must be\n\
             {reached} of {all} kernels were reached"
        )
    }
}
