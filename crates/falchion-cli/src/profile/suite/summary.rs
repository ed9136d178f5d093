//! The means of a suite's ratios.

use falchion_profiler::Epilogue;

use super::outcome::Outcome;

/// cuBLASLt is so slow on this group that it lifts the overall mean.
const OUTLIER: &str = "ragged";

/// The geometric mean of those among some rows that have a ratio.
pub struct Mean<'a> {
    pub name: &'a str,
    pub value: Option<f64>,
    counted: usize,
    rows: usize,
}

impl<'a> Mean<'a> {
    fn of(name: &'a str, outcomes: &[Outcome], admits: impl Fn(&str) -> bool) -> Self {
        let rows = Vec::from_iter(outcomes.iter().filter(|outcome| admits(&outcome.row.group)));
        let logarithms = Vec::from_iter(rows.iter().filter_map(|it| it.ratio().map(f64::ln)));
        let (counted, sum) = (logarithms.len(), logarithms.iter().sum::<f64>());
        let value = (counted > 0).then(|| (sum / counted as f64).exp());
        Self { name, value, counted, rows: rows.len() }
    }
}

/// The mean of each group, in the order in which they first appear.
pub fn group_means<'a>(outcomes: &[Outcome<'a>]) -> Vec<Mean<'a>> {
    let mut means: Vec<Mean> = Vec::new();
    for name in outcomes.iter().map(|outcome| &outcome.row.group) {
        if means.iter().all(|mean| mean.name != name) {
            means.push(Mean::of(name, outcomes, |group| group == name));
        }
    }
    means
}

/// The mean of all rows, and the mean without the outlier.
pub fn overall_means(outcomes: &[Outcome]) -> [Mean<'static>; 2] {
    let without = Mean::of("all without ragged", outcomes, |group| group != OUTLIER);
    [Mean::of("all", outcomes, |_| true), without]
}

/// What a reader of the figures must know.
pub fn caveats(outcomes: &[Outcome]) -> Vec<String> {
    let is_gated = outcomes.iter().any(|it| it.row.problem.epilogue == Epilogue::SwiGlu);
    let gated = "SwiGLU's weights are interleaved beforehand, outside the time";
    let marked = outcomes.iter().filter(|outcome| outcome.is_marked()).count();
    let marked = (marked > 0).then(|| {
        let rows = outcomes.len();
        format!("* on {marked} of {rows} rows cuBLASLt is outside the bound; the means count them")
    });
    is_gated.then(|| gated.to_owned()).into_iter().chain(marked).collect()
}

pub fn lines(outcomes: &[Outcome]) -> Vec<String> {
    let verified = outcomes.iter().filter(|outcome| outcome.failure.is_none()).count();
    let mut lines = vec![format!("verified: {verified} of {} rows", outcomes.len())];
    let ratios = outcomes.iter().filter_map(|outcome| Some((outcome.ratio()?, outcome.row)));
    if let Some((ratio, row)) = ratios.min_by(|first, second| first.0.total_cmp(&second.0)) {
        lines.push("geometric means of cuBLASLt's time over Falchion's:".to_owned());
        let means = group_means(outcomes).into_iter().chain(overall_means(outcomes));
        lines.extend(means.map(|Mean { name, value, counted, rows }| {
            let value = value.map_or("none".to_owned(), |value| format!("{value:.3}"));
            format!("  {name:<18}  {value:>6}  ({counted} of {rows} rows)")
        }));
        lines.push(format!("lowest ratio: {ratio:.3}, on {row}"));
    } else {
        lines.push("ratios: none, since no row was timed on a GPU beside cuBLASLt".to_owned());
    }
    lines.extend(caveats(outcomes));
    lines
}
