//! Measuring one row.

use std::fmt;
use std::time::Duration;

use falchion_profiler::{Contestant, Error, Options, Profiler, Row};

/// What a report adds to the columns of its suite.
pub const COLUMNS: [&str; 6] =
    ["kernel", "falchion_us", "cublas_us", "ratio", "verified", "cublas_verified"];

#[derive(Clone, Copy)]
pub struct Method {
    pub options: Options,
    /// `None` leaves cuBLASLt out.
    pub trial: Option<Duration>,
    pub timing: Duration,
}

/// All that became known of a row.
pub struct Outcome<'a> {
    pub row: &'a Row,
    pub kernel: Option<&'static str>,
    /// The median seconds of a call, for each side that entered the contest.
    pub ours: Option<f64>,
    pub peer: Option<f64>,
    /// Whether the peer's result is within the bound. `None` if the peer did not enter.
    pub is_peer_right: Option<bool>,
    /// Words about the peer.
    pub remarks: Vec<String>,
    pub failure: Option<Error>,
}

impl<'a> Outcome<'a> {
    pub fn new(row: &'a Row) -> Self {
        let remarks = Vec::new();
        Self {
            row,
            kernel: None,
            ours: None,
            peer: None,
            is_peer_right: None,
            remarks,
            failure: None,
        }
    }

    pub fn measure(row: &'a Row, profiler: &Profiler, method: Method) -> Self {
        let mut outcome = Self::new(row);
        if let Err(error) = outcome.fill_in(profiler, method) {
            outcome.failure.get_or_insert(error);
        }
        outcome
    }

    fn fill_in(&mut self, profiler: &Profiler, method: Method) -> Result<(), Error> {
        profiler.check(&self.row.problem, Contestant::default())?;
        let mut contest = profiler.contest(self.row.problem, method.options)?;
        let entered = contest.enter(Contestant::default());
        if let Err(Error::Wrong { who, .. }) = entered {
            self.kernel = Some(who);
        }
        self.kernel = Some(entered?.name);
        if profiler.device().is_emulator() {
            return Ok(());
        }
        // Whatever becomes of the peer, Falchion is still timed.
        match method.trial.map(|trial| contest.enter_cublas(trial)) {
            Some(Err(lack @ Error::CublasLacks(_))) => self.remarks.push(lack.to_string()),
            Some(Err(error)) => self.failure = Some(error),
            Some(Ok(())) | None => {}
        }
        if let Some(choice) = contest.cublas_choice() {
            self.is_peer_right = Some(choice.fault.is_none());
            self.remarks.extend(choice.is_notable().then(|| choice.to_string()));
        }
        let times = contest.time_for(method.timing)?;
        (self.ours, self.peer) = (Some(times[0]), times.get(1).copied());
        if let Some(share) = contest.gate_bandwidth()?.map(|share| 100.0 * share) {
            let remark = format!("the peer's second kernel has {share:.0}% of a copy's bandwidth");
            self.remarks.push(remark);
        }
        Ok(())
    }

    /// The peer's time over ours.
    pub fn ratio(&self) -> Option<f64> {
        Some(self.peer? / self.ours?)
    }

    /// Whether the row's ratio is to a result of the peer's that is outside the bound.
    pub fn is_marked(&self) -> bool {
        self.is_peer_right == Some(false) && self.ratio().is_some()
    }

    /// What follows its ratio or its name, to refer to the summary's caveat.
    pub fn mark(&self) -> &'static str {
        if self.is_marked() { "*" } else { "" }
    }

    /// The cells under [`COLUMNS`].
    pub fn cells(&self) -> [String; COLUMNS.len()] {
        let cell = |value: Option<f64>| value.map_or(String::new(), |value| format!("{value:.3}"));
        let [ours, peer] = [self.ours, self.peer].map(|time| cell(time.map(|time| time * 1e6)));
        let kernel = self.kernel.unwrap_or_default().to_owned();
        let is_peer_right = self.is_peer_right.map(|it| it.to_string()).unwrap_or_default();
        [kernel, ours, peer, cell(self.ratio()), self.failure.is_none().to_string(), is_peer_right]
    }
}

impl fmt::Display for Outcome<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.kernel.map(str::to_owned),
            self.ours.map(|time| {
                let rate = self.row.problem.operations() / time / 1e12;
                format!("{:.2} µs, {rate:.1} TFLOP/s", time * 1e6)
            }),
            self.peer.map(|time| format!("cuBLASLt {:.2} µs", time * 1e6)),
            self.ratio().map(|ratio| format!("ratio {ratio:.3}{}", self.mark())),
            Some(self.failure.as_ref().map_or("verified".to_owned(), |it| format!("FAILED: {it}"))),
        ];
        let parts = Vec::from_iter(parts.into_iter().flatten().chain(self.remarks.clone()));
        write!(f, "{}: {}", self.row, parts.join("; "))
    }
}
