//! Threads that all wait.

use std::collections::BTreeMap;
use std::ops::Range;

use super::counted;
use super::race::Finding;
use super::tma_load::PARITY_RULE;
use crate::fault::{FaultKind, Site};
use crate::machine::Machine;
use crate::mbarrier::Mbarrier;
use crate::report::Report;
use crate::scheduler::Wait;

impl Machine {
    /// Says why, and who waits where, if any thread is still waiting now that none can run.
    pub(crate) fn explain_deadlock(&self) -> Option<Report> {
        let mut waiters = BTreeMap::<(Site, String), Vec<usize>>::new();
        for (thread, wait, site) in self.waits() {
            let what = match wait {
                Wait::Peers { name, .. } => format!("for the others at {name}"),
                &Wait::Mbarrier(index) => format!("on {}", self.mbarriers[index]),
            };
            waiters.entry((site, what)).or_default().push(thread);
        }
        if waiters.is_empty() {
            return None;
        }
        let lines = waiters.into_iter().map(|((site, what), threads)| {
            let first = self.describe(threads[0]);
            match threads.len() - 1 {
                0 => (site, format!("{first} waits {what}")),
                others => (site, format!("{first} and {others} more wait {what}")),
            }
        });
        // One mistake stalls many threads. Those that only a mistake can explain come first.
        let finding = (self.find_exit())
            .or_else(|| self.find_byte_count())
            .or_else(|| self.find_missed_phase())
            .or_else(|| self.find_stalled_start())
            .or_else(|| self.find_missing_arrivals())
            .unwrap_or_else(parted_ways);
        Some(finding.report(FaultKind::Deadlock, lines))
    }

    fn waits(&self) -> impl Iterator<Item = (usize, &Wait, Site)> {
        let threads = self.threads.iter().enumerate();
        threads.filter_map(|(at, thread)| thread.waiting.as_ref().map(|(on, site)| (at, on, *site)))
    }

    fn mbarrier_waits(&self) -> impl Iterator<Item = (usize, &Mbarrier)> {
        self.waits().filter_map(|(thread, wait, _)| match wait {
            &Wait::Mbarrier(index) => Some((thread, &self.mbarriers[index])),
            Wait::Peers { .. } => None,
        })
    }

    fn find_exit(&self) -> Option<Finding> {
        self.waits().find_map(|(_, wait, _)| {
            let Wait::Peers { name, among, needed } = wait else { return None };
            let exited = |among: Range<usize>| among.filter(|&at| self.threads[at].exited);
            let (first, count) = (exited(among.clone()).next()?, exited(among.clone()).count());
            let (who, first) = (counted(count, "thread"), self.describe(first));
            (among.len() - count < *needed).then(|| {
                Finding::new(
                    format!("{who} returned without reaching {name}; the first is {first}"),
                    "let every thread reach it, and put the condition round the work instead",
                )
            })
        })
    }

    fn find_byte_count(&self) -> Option<Finding> {
        let (_, barrier) = self.mbarrier_waits().find(|(_, on)| on.missing_arrivals == 0)?;
        Some(self.wrong_byte_count(barrier))
    }

    /// A thread waits although a phase has ended since it last did.
    fn find_missed_phase(&self) -> Option<Finding> {
        self.mbarrier_waits().find_map(|(thread, barrier)| {
            let next = barrier.passages[thread].map_or(0, |wait| wait.completed_phases);
            let (who, now) = (self.describe(thread), barrier.completed_phases);
            match now - next {
                0 => None,
                1 => Some(Finding::new(
                    format!(
                        "a wait has the wrong parity: phase {next} has ended, which is parity {}, \
                         but {who} waits for parity {}",
                        next % 2,
                        now % 2
                    ),
                    PARITY_RULE,
                )),
                ahead => Some(Finding::new(
                    format!("an mbarrier ran {ahead} phases ahead, so {who} missed phase {next}"),
                    "a parity tells only two phases apart: let no phase end before every waiter \
                     has seen the one before",
                )),
            }
        })
    }

    /// Both ends of a new ring wait for the other to begin.
    fn find_stalled_start(&self) -> Option<Finding> {
        let (_, first) = self.mbarrier_waits().next()?;
        let are_several = self.mbarrier_waits().any(|(_, other)| other.address != first.address);
        let are_new = self.mbarrier_waits().all(|(_, barrier)| barrier.last_arrival.is_none());
        (are_several && are_new).then(|| {
            Finding::new(
                "a first wait has the wrong parity: each side waits for the other to begin",
                "stages start empty, so the producer's first wait for one is `wait(1)`, which \
                 returns at once on a new mbarrier",
            )
        })
    }

    fn find_missing_arrivals(&self) -> Option<Finding> {
        // One that has had some of its arrivals, or none ever, is likelier to be at fault than one
        // that rests between phases.
        let (_, barrier) = self.mbarrier_waits().min_by_key(|(_, barrier)| {
            (barrier.missing_arrivals == barrier.expected, barrier.last_arrival.is_some())
        })?;
        let (missing, expected) = (counted(barrier.missing_arrivals, "arrival"), barrier.expected);
        let finding = Finding::new(
            format!("an mbarrier waits for {missing} that no thread makes"),
            "arrive as often in each phase as `init` says, and release every stage that was read",
        );
        Some(finding.line(barrier.init, format!("its `init` asks for {expected} in each phase")))
    }
}

fn parted_ways() -> Finding {
    Finding::new(
        "only some of the threads reach a barrier or a collective instruction that needs them all",
        "take it out of any branch or loop whose condition differs between those threads",
    )
}
