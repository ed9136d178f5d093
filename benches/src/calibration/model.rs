//! The cost model with constants of the caller's, and what its choices lose on timed problems.

use std::collections::BTreeMap;
use std::fmt;

use falchion::gemm::internal::cost::{
    CARDS, Calibration, Card, Compressed, Constants, Correction, Demand, Grouped,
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
    /// The kernels of either kind, on groups. Their corrections come on top of the others.
    Grouped,
    /// Those for convolutions, which have only corrections.
    Conv,
}

/// All that a fit gives.
#[derive(Clone, Debug)]
pub struct Model {
    pub(super) scope: Scope,
    pub(super) constants: Constants,
    pub(super) cards: [Card; 2],
    pub(super) corrections: BTreeMap<&'static str, Correction>,
}

impl Scope {
    /// What ends the names of the scope's files.
    pub fn suffix(self) -> Option<&'static str> {
        match self {
            Self::Plain => None,
            Self::Compressed => Some("compressed"),
            Self::Grouped => Some("grouped"),
            Self::Conv => Some("conv"),
        }
    }
}

impl Problem {
    pub(super) fn best(&self) -> f64 {
        self.samples.iter().map(|sample| sample.nanoseconds).fold(f64::INFINITY, f64::min)
    }
}

impl Model {
    /// The constants that the library was built with, for the entries that the `problems` of a `scope` have.
    pub fn built_in(scope: Scope, problems: &[Problem]) -> Self {
        let of = match scope {
            Scope::Grouped => Correction::for_groups,
            Scope::Conv => falchion::conv::internal::correction,
            _ => Correction::of,
        };
        let corrections = entries(problems).map(|entry| (entry, of(entry))).collect();
        Self { scope, constants: Constants::FITTED, cards: CARDS, corrections }
    }

    /// The constants from which a fit to `problems` starts.
    pub(super) fn guess(scope: Scope, problems: &[Problem]) -> Self {
        let mut own = Self::built_in(scope, problems);
        own.corrections.values_mut().for_each(|it| *it = Correction::NONE);
        match scope {
            Scope::Plain => {
                (own.constants.calibration, own.cards) = (Calibration::GUESS, [Card::GUESS; 2])
            }
            Scope::Compressed => own.constants.compressed = Compressed::GUESS,
            Scope::Grouped => own.constants.grouped = Grouped::GUESS,
            Scope::Conv => {}
        }
        own
    }

    /// The constants that a fit changes.
    pub(super) fn constants(&mut self) -> Vec<&mut f64> {
        let of_cards = self
            .cards
            .iter_mut()
            .filter(|_| self.scope == Scope::Plain)
            .flat_map(|card| card.fields());
        fields(self.scope, &mut self.constants)
            .into_iter()
            .chain(of_cards)
            .map(|(_, value)| value)
            .collect()
    }

    /// The time that the model expects of `sample` on this `card`, with another `correction`.
    pub(super) fn corrected(&self, sample: &Sample, card: usize, correction: Correction) -> f64 {
        let correction = match self.scope {
            Scope::Grouped => Correction::of(sample.demand.kernel.entry).and(correction),
            _ => correction,
        };
        sample.demand.nanoseconds(&self.constants, &self.cards[card], correction)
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

/// The constants that all cards share and a fit for `scope` changes, with their names.
fn fields(scope: Scope, constants: &mut Constants) -> Vec<(&'static str, &mut f64)> {
    match scope {
        Scope::Plain => constants.calibration.fields(),
        Scope::Compressed => constants.compressed.fields(),
        Scope::Grouped => constants.grouped.fields(),
        Scope::Conv => Vec::new(),
    }
}

/// The source of the cost model's file for the scope.
impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scope, mut constants, cards, ref corrections } = *self;
        let write = |f: &mut fmt::Formatter<'_>, indent: &str, fields: Vec<(&str, &mut f64)>| {
            fields
                .into_iter()
                .try_for_each(|(name, value)| writeln!(f, "{indent}{name}: {value:.3e},"))
        };
        let words = match scope {
            Scope::Plain => Some(("{Calibration, Card}", "Calibration", "that all cards share")),
            Scope::Compressed => {
                Some(("Compressed", "Compressed", "for packed weights and block scales"))
            }
            Scope::Grouped => Some(("Grouped", "Grouped", "for groups and gathers")),
            Scope::Conv => None,
        };
        writeln!(
            f,
            "//! What `cargo xtask calibrate` fitted to the timings in `benches/calibration`. It writes this file."
        )?;
        if let Some((imports, name, purpose)) = words {
            writeln!(f, "\nuse super::{imports};\n\n/// The constants {purpose}.")?;
            writeln!(f, "pub const {}: {name} = {name} {{", name.to_uppercase())?;
            write(f, "    ", fields(scope, &mut constants))?;
            writeln!(f, "}};")?;
        }
        if scope == Scope::Plain {
            writeln!(
                f,
                "\n/// The constants of each of [`Card::NAMES`].\npub const CARDS: [Card; 2] = ["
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
