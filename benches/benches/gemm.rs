//! Falchion beside cuBLASLt on the suite. Criterion reports Falchion's time, and a closing table the
//! ratios, from the same samples.

use std::time::Duration;

use anyhow::Result;
use criterion::{Criterion, SamplingMode};
use falchion::{Arch, Device};
use falchion_profiler::internal::median;
use falchion_profiler::{Contestant, Options, Profiler, Row, Suite};

/// The suite's rows, and then one for each older architecture.
const SUITE: &str = concat!(
    include_str!("../suite.csv"),
    "sm_80,f16,TN,4096,4096,4096,1,none\n",
    "sm_75,f16,TN,4096,4096,4096,1,none\n",
);

/// How long cuBLASLt's choices take turns to find the best.
const TRIAL: Duration = Duration::from_secs(3);

/// The median seconds of a call.
struct Outcome {
    row: Row,
    peer: f64,
    ours: f64,
}

fn main() -> Result<()> {
    let profiler = Profiler::cuda(0)?;
    profiler.cublas_version()?;
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(4))
        .sample_size(30)
        .configure_from_args();
    let measure = |row: Row| {
        let newest = match row.group.as_str() {
            "sm_75" => Arch::Sm75,
            "sm_80" => Arch::Sm80,
            _ => Arch::Sm90a,
        };
        measure(&mut criterion, &profiler.clone().up_to(newest), row)
    };
    let rows = SUITE.parse::<Suite>()?.rows;
    report(profiler.device(), &Vec::from_iter(rows.into_iter().filter_map(measure)));
    Ok(())
}

/// Returns `None` if criterion's filter leaves the row out.
fn measure(criterion: &mut Criterion, profiler: &Profiler, row: Row) -> Option<Outcome> {
    let prepare = || {
        let mut contest = profiler.contest(row.problem, Options::default())?;
        contest.enter_cublas(TRIAL)?;
        if let Some(choice) = contest.cublas_choice().filter(|choice| choice.is_notable()) {
            println!("\n{row}: {choice}");
        }
        if let Some(share) = contest.gate_bandwidth()?.map(|share| 100.0 * share) {
            println!("\nThe peer's element-wise kernel has {share:.0}% of a copy's bandwidth.");
        }
        contest.enter(Contestant::default())?;
        anyhow::Ok(contest)
    };
    let (mut contest, mut rounds) = (None, Vec::new());
    let mut group = criterion.benchmark_group(&row.group);
    group.sampling_mode(SamplingMode::Flat).bench_function(row.problem.to_string(), |bencher| {
        let contest =
            contest.get_or_insert_with(|| prepare().expect("both sides give the right result"));
        bencher.iter_custom(|count| {
            let first = rounds.len();
            rounds.extend((0..count).map(|_| contest.round().expect("the graphs replay")));
            Duration::from_secs_f64(rounds[first..].iter().map(|round| round[1]).sum())
        });
    });
    let side = |index: usize| median(rounds.iter().map(|round| round[index]));
    contest.map(|_| Outcome { row, peer: side(0), ours: side(1) })
}

fn report(device: &Device, outcomes: &[Outcome]) {
    println!("\n{}; the ratio is cuBLASLt's time over Falchion's.\n", device.name());
    println!("| Problem | cuBLASLt µs | Falchion µs | TFLOP/s | Ratio |\n|---|--:|--:|--:|--:|");
    for group in outcomes.chunk_by(|x, y| x.row.group == y.row.group) {
        for Outcome { row, peer, ours } in group {
            let (rate, ratio) = (row.problem.operations() / ours / 1e12, peer / ours);
            println!("| {row} | {:.1} | {:.1} | {rate:.0} | {ratio:.3} |", peer * 1e6, ours * 1e6);
        }
        let logarithms: f64 = group.iter().map(|outcome| (outcome.peer / outcome.ours).ln()).sum();
        let mean = (logarithms / group.len() as f64).exp();
        println!("| **{}: geometric mean** | | | | **{mean:.3}** |", group[0].row.group);
    }
}
