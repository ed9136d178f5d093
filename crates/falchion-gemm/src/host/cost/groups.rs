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

/// The patches of this `extent` that groups of rows are likely to have. Each leaves half of its last one unused.
pub(super) fn likely_patches(problem: &RawProblem, extent: MatrixCoord) -> Option<u32> {
    let (busy, whole) = (busy_groups(problem), f64::from(problem.size.m) / f64::from(extent.row));
    let patches =
        busy.max(whole + busy / 2.0).round() * f64::from(problem.size.n.div_ceil(extent.column));
    problem.is_grouped_by(Grouping::Rows).then_some(patches as u32)
}

/// The groups that are likely to have a row.
fn busy_groups(problem: &RawProblem) -> f64 {
    let count = f64::from(problem.batches.max(1));
    (count * (1.0 - (1.0 - count.recip()).powf(problem.size.m.into()))).max(1.0)
}
