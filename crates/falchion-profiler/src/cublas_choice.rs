//! Which of cuBLASLt's algorithms stands for it in a contest.

use std::fmt;

use falchion_reference::Verdict;

use crate::error::Result;

/// Which of cuBLASLt's algorithms entered a contest: the fastest whose result is within the reference's
/// bound, or the fastest of all if none is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CublasChoice {
    /// The algorithms that were considered.
    pub candidates: usize,
    /// The faster ones that were passed over, since their results are outside the bound.
    pub passed_over: usize,
    /// If every candidate is outside the bound, the verdict on the one that entered.
    pub fault: Option<Verdict>,
}

impl CublasChoice {
    /// Returns the chosen candidate's index as well. `seconds` has a time for each, and is not empty.
    ///
    /// `find_fault` runs and checks one. It is asked about no candidate slower than the chosen one.
    pub(crate) fn make(
        seconds: &[f64],
        mut find_fault: impl FnMut(usize) -> Result<Option<Verdict>>,
    ) -> Result<(usize, Self)> {
        let (candidates, mut first_fault) = (seconds.len(), None);
        let mut ranking = Vec::from_iter(0..candidates);
        ranking.sort_by(|&x, &y| seconds[x].total_cmp(&seconds[y]));
        for (passed_over, &index) in ranking.iter().enumerate() {
            match find_fault(index)? {
                None => return Ok((index, Self { candidates, passed_over, fault: None })),
                fault => first_fault = first_fault.or(fault),
            }
        }
        Ok((ranking[0], Self { candidates, passed_over: 0, fault: first_fault }))
    }

    /// Whether any candidate was found outside the bound.
    pub fn is_notable(&self) -> bool {
        self.passed_over > 0 || self.fault.is_some()
    }
}

impl fmt::Display for CublasChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { candidates, passed_over, fault } = self;
        match fault {
            Some(verdict) => write!(
                f,
                "cuBLASLt is outside the bound with each of its {candidates} choices, \
                 of which the fastest has {verdict}"
            ),
            None => write!(
                f,
                "passed over {passed_over} of cuBLASLt's {candidates} choices as outside the bound"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use falchion::{Device, DeviceMatrix};
    use falchion_reference::Gemm as Reference;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    use super::*;
    use crate::error::Error;

    /// A verdict that tells its candidate by how many elements it checked.
    fn fault_of(index: usize) -> Verdict {
        let stream = Device::emulator().new_stream().unwrap();
        let row = |value, len| DeviceMatrix::<f32>::from_slice(&stream, 1, len, &vec![value; len]);
        let [a, b, d] = [row(1.0, 1), row(1.0, index + 1), row(0.0, index + 1)].map(Result::unwrap);
        Reference::new(a.view(), b.view()).check_on_host(&stream, d.view()).unwrap()
    }

    #[test]
    fn the_fastest_within_the_bound_is_chosen_or_else_the_fastest_is_marked() {
        let faults = Vec::from_iter((0..8).map(fault_of));
        let config =
            Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        let field = prop::collection::vec((0..5u8, prop::bool::weighted(0.3)), 1..=8);
        let holds = |field: Vec<(u8, bool)>| {
            let seconds = Vec::from_iter(field.iter().map(|&(time, _)| f64::from(time)));
            let mut checked = 0;
            let find_fault = |index: usize| {
                checked += 1;
                Ok((!field[index].1).then_some(faults[index]))
            };
            let (index, choice) = CublasChoice::make(&seconds, find_fault).unwrap();

            // A tie goes to the heuristic's order.
            let key = |index: usize| (!field[index].1, field[index].0, index);
            prop_assert_eq!(Some(index), (0..field.len()).min_by_key(|&index| key(index)));
            let faster = (0..field.len()).filter(|&it| (field[it].0, it) < (field[index].0, index));
            prop_assert_eq!((choice.candidates, choice.passed_over), (field.len(), faster.count()));
            let is_right = field[index].1;
            prop_assert_eq!(checked, if is_right { choice.passed_over + 1 } else { field.len() });
            let marked = choice.fault.map(|verdict| verdict.checked_elements() as usize - 1);
            prop_assert_eq!(marked, (!is_right).then_some(index));
            Ok(())
        };
        TestRunner::new(config).run(&field, holds).unwrap();
    }

    #[test]
    fn a_choice_says_what_was_outside_the_bound() {
        let make = |right: usize| {
            let find_fault = |index| Ok((index != right).then(|| fault_of(index)));
            CublasChoice::make(&[3.0, 1.0, 2.0], find_fault).unwrap().1
        };
        assert_eq!([1, 0, 3].map(|right| make(right).is_notable()), [false, true, true]);
        assert_eq!(
            make(0).to_string(),
            "passed over 2 of cuBLASLt's 3 choices as outside the bound"
        );
        assert!(
            make(3).to_string().starts_with("cuBLASLt is outside the bound with each of its 3")
        );
    }

    #[test]
    fn a_candidate_that_fails_to_run_is_an_error() {
        let chosen = CublasChoice::make(&[1.0, 2.0], |_| Err(Error::Cuda("it broke".to_owned())));
        assert!(matches!(chosen, Err(Error::Cuda(cause)) if cause == "it broke"));
    }
}
