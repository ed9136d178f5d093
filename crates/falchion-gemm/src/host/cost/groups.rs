//! What groups are likely to cost, since the host does not know their sizes. It takes each row to pick its group at random.

use falchion_core::{GemmCoord, MatrixCoord};
use falchion_routing::Grouping;

use crate::host::checks::RawProblem;

/// The size of one product, and the numbers of matrices D and of matrices B that are read.
pub(super) fn as_batches(problem: &RawProblem) -> (GemmCoord, [u32; 2]) {
    let (size, count) = (problem.size, problem.batches);
    match problem.groups.map(|groups| groups.grouping) {
        Some(Grouping::Rows) => (size, [1, busy_groups(problem).round() as u32]),
        Some(Grouping::Terms) => {
            (GemmCoord { k: size.k.div_ceil(count.max(1)), ..size }, [count; 2])
        }
        Some(Grouping::Shapes) | None => (size, [count; 2]),
    }
}

/// The deviation of a group's size over its mean, beyond that of chance. Routers favour some experts.
const UNEVENNESS: f64 = 0.25;
/// The scale of the logistic distribution that stands for a normal one with a deviation of 1.
const LOGISTIC_SCALE: f64 = 0.55;

/// A number that chance decides.
#[derive(Clone, Copy, Debug)]
pub struct Likely {
    /// Its mean.
    pub mean: f64,
    /// Its standard deviation.
    pub deviation: f64,
}

impl Likely {
    /// The number rounded up, and at least 1.
    pub(super) fn ceil(self) -> Self {
        let Self { mean, deviation } = self;
        if deviation > 1.0 {
            return Self { mean: (mean + 0.5).max(1.0), deviation: 0.3 };
        }
        let first = (mean - 4.0).floor().max(1.0);
        let passes = |step: u32| {
            (1.0 + ((first + f64::from(step) - mean) / (LOGISTIC_SCALE * deviation)).exp()).recip()
        };
        let (more, variance) = (0..9)
            .map(passes)
            .fold((0.0, 0.0), |(sum, variance), it| (sum + it, variance + it * (1.0 - it)));
        Self { mean: first + more, deviation: f64::sqrt(variance).min(0.5) }
    }

    pub(super) fn times(self, factor: f64) -> Self {
        Self { mean: self.mean * factor, deviation: self.deviation * factor }
    }
}

/// The patches of this `extent` that groups of rows are likely to have.
pub(super) fn likely_patches(problem: &RawProblem, extent: MatrixCoord) -> Option<Likely> {
    problem.is_grouped_by(Grouping::Rows).then(|| {
        let (busy, others) =
            (busy_groups(problem), 1.0 - f64::from(problem.batches.max(1)).recip());
        let mean = f64::from(problem.size.m) / busy;
        let deviation = (others * (mean + (UNEVENNESS * mean).powi(2))).sqrt().max(0.1);
        let each = Likely { mean, deviation }.times(f64::from(extent.row).recip()).ceil();
        let down = Likely { mean: busy * each.mean, deviation: busy.sqrt() * each.deviation };
        down.times(problem.size.n.div_ceil(extent.column).into())
    })
}

/// The groups that are likely to have a row.
fn busy_groups(problem: &RawProblem) -> f64 {
    let count = f64::from(problem.batches.max(1));
    (count * (1.0 - (1.0 - count.recip()).powf(problem.size.m.into()))).max(1.0)
}
