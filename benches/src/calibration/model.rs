//! The cost model with constants of the caller's, and what its choices lose on timed problems.

use std::collections::BTreeMap;
use std::fmt;

use falchion::gemm::internal::cost::{
    CALIBRATION, CARDS, COMPRESSED, Calibration, Card, Compressed, Correction, Demand,
};

/// One problem on one card, with each way to run it that was timed.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The problem's group, a slash and its name.
    pub name: String,
    /// The card's place among [`Card::NAMES`].
    pub card: usize,
    /// Whether fits leave the problem out, so that it can test them.
    pub is_held_out: bool,
    /// The timings, of which there is at least one.
    pub samples: Vec<Sample>,
}

/// One kernel with one split.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// What the launch does.
    pub demand: Demand,
    /// The time of a call.
    pub nanoseconds: f64,
}

/// The kernels that one fit is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// Those for plain matrices.
    Plain,
    /// Those for packed weights and block scales. Their fit leaves the others' constants as they are.
    Compressed,
}

/// All that a fit gives.
#[derive(Clone, Debug)]
pub struct Model {
    pub(super) scope: Scope,
    pub(super) compressed: Compressed,
    pub(super) calibration: Calibration,
    pub(super) cards: [Card; 2],
    pub(super) corrections: BTreeMap<&'static str, Correction>,
}

impl Problem {
    pub(super) fn best(&self) -> f64 {
        self.samples.iter().map(|sample| sample.nanoseconds).fold(f64::INFINITY, f64::min)
    }
}

impl Model {
    /// The constants that the library was built with, for the entries that `problems` have.
    pub fn built_in(problems: &[Problem]) -> Self {
        let corrections = entries(problems).map(|entry| (entry, Correction::of(entry))).collect();
        let is_plain =
            problems.iter().flat_map(|it| &it.samples).all(|it| it.demand.kernel.is_plain());
        let scope = if is_plain { Scope::Plain } else { Scope::Compressed };
        Self { scope, compressed: COMPRESSED, calibration: CALIBRATION, cards: CARDS, corrections }
    }

    /// The constants from which a fit to `problems` starts.
    pub(super) fn guess(problems: &[Problem]) -> Self {
        let corrections = entries(problems).map(|entry| (entry, Correction::NONE)).collect();
        let own = Self::built_in(problems);
        match own.scope {
            Scope::Plain => Self {
                calibration: Calibration::GUESS,
                cards: [Card::GUESS; 2],
                corrections,
                ..own
            },
            Scope::Compressed => Self { compressed: Compressed::GUESS, corrections, ..own },
        }
    }

    /// The constants that a fit changes.
    pub(super) fn constants(&mut self) -> Vec<&mut f64> {
        let fields = match self.scope {
            Scope::Plain => {
                let of_cards = self.cards.iter_mut().flat_map(|card| card.fields());
                self.calibration.fields().into_iter().chain(of_cards).collect()
            }
            Scope::Compressed => self.compressed.fields(),
        };
        fields.into_iter().map(|(_, value)| value).collect()
    }

    /// The time that the model expects of `sample` on this `card`, with another `correction`.
    pub(super) fn corrected(&self, sample: &Sample, card: usize, correction: Correction) -> f64 {
        sample.demand.nanoseconds(
            (&self.calibration, &self.compressed),
            &self.cards[card],
            correction,
        )
    }

    pub(super) fn correction(&self, sample: &Sample) -> Correction {
        self.corrections.get(sample.demand.kernel.entry).copied().unwrap_or(Correction::NONE)
    }

    /// The time that the model expects of `sample` on this `card`.
    pub fn nanoseconds(&self, sample: &Sample, card: usize) -> f64 {
        self.corrected(sample, card, self.correction(sample))
    }

    /// The sample that the model chooses.
    pub fn choice<'a>(&self, problem: &'a Problem) -> &'a Sample {
        let costs = problem.samples.iter().map(|it| (self.nanoseconds(it, problem.card), it));
        costs
            .min_by(|first, second| first.0.total_cmp(&second.0))
            .expect("a problem has a sample")
            .1
    }

    /// The share by which the model's choice is slower than the fastest sample, as a mean over `problems`.
    pub fn loss<'a>(&self, problems: impl Iterator<Item = &'a Problem>) -> f64 {
        let losses =
            Vec::from_iter(problems.map(|it| self.choice(it).nanoseconds / it.best() - 1.0));
        losses.iter().sum::<f64>() / losses.len() as f64
    }
}

fn entries(problems: &[Problem]) -> impl Iterator<Item = &'static str> {
    problems.iter().flat_map(|problem| &problem.samples).map(|sample| sample.demand.kernel.entry)
}

/// The source of the cost model's `fitted.rs`, or of its `fitted_compressed.rs`.
impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scope, mut compressed, mut calibration, cards, ref corrections } = *self;
        let write = |f: &mut fmt::Formatter<'_>, indent: &str, fields: Vec<(&str, &mut f64)>| {
            fields
                .into_iter()
                .try_for_each(|(name, value)| writeln!(f, "{indent}{name}: {value:.3e},"))
        };
        writeln!(
            f,
            "//! What `cargo xtask calibrate` fitted to the timings in `benches/calibration`. It writes this file.\n"
        )?;
        if scope == Scope::Compressed {
            writeln!(
                f,
                "use super::Compressed;\n\n/// The constants for packed weights and block scales."
            )?;
            writeln!(f, "pub const COMPRESSED: Compressed = Compressed {{")?;
            write(f, "    ", compressed.fields())?;
            writeln!(f, "}};")?;
        } else {
            writeln!(
                f,
                "use super::{{Calibration, Card}};\n\n/// The constants that all cards share."
            )?;
            writeln!(f, "pub const CALIBRATION: Calibration = Calibration {{")?;
            write(f, "    ", calibration.fields())?;
            writeln!(
                f,
                "}};\n\n/// The constants of each of [`Card::NAMES`].\npub const CARDS: [Card; 2] = ["
            )?;
            for mut card in cards {
                writeln!(f, "    Card {{")?;
                write(f, "        ", card.fields())?;
                writeln!(f, "    }},")?;
            }
            writeln!(f, "];")?;
        }
        writeln!(f, "\n/// Each timed entry, by name, with the fields of its `Correction`.")?;
        writeln!(f, "pub(super) const CORRECTIONS: &[(&str, f64, f64, f64, i32)] = &[")?;
        for (entry, Correction { k_tile_factor, tile_factor, nanoseconds, more_resident }) in
            corrections
        {
            writeln!(
                f,
                "    ({entry:?}, {k_tile_factor:.3}, {tile_factor:.2}, {nanoseconds:.0}.0, {more_resident}),"
            )?;
        }
        writeln!(f, "];")
    }
}
