//! The problems of a sweep, apart from their types.

use std::fmt;

use anyhow::{Result, ensure};

use super::range::Ranges;
use crate::factor::Factor;
use crate::gemm::SplitMode;

#[derive(clap::Args)]
#[command(next_help_heading = "Sweep: problems", rename_all = "snake_case")]
pub struct Axes {
    /// The rows of A and D
    #[arg(long, alias = "problem-size::m", value_name = "RANGES", default_value = "1024", value_parser = positive)]
    m: Ranges,

    /// The columns of B and D
    #[arg(long, alias = "problem-size::n", value_name = "RANGES", default_value = "1024", value_parser = positive)]
    n: Ranges,

    /// The columns of A and the rows of B
    #[arg(long, alias = "problem-size::k", value_name = "RANGES", default_value = "1024", value_parser = positive)]
    k: Ranges,

    /// The factor of A·B, such as 0.5 or 1+2i
    #[arg(
        long,
        alias = "epilogue::alpha",
        value_name = "LIST",
        default_value = "1",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    alpha: Vec<Factor>,

    /// The factor of C
    #[arg(
        long,
        alias = "epilogue::beta",
        value_name = "LIST",
        default_value = "0",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    beta: Vec<Factor>,

    /// Cut K into at most this many slices
    #[arg(long, alias = "split-k-slices", value_name = "RANGES", default_value = "1", value_parser = positive)]
    split_k_slices: Ranges,

    /// How the slices are added up
    #[arg(
        long,
        alias = "split-k-mode",
        value_name = "LIST",
        default_value = "serial",
        value_delimiter = ',',
        ignore_case = true
    )]
    split_k_mode: Vec<SplitMode>,

    /// The number of products
    #[arg(long, alias = "batch-count", value_name = "RANGES", default_value = "1", value_parser = positive)]
    batch_count: Ranges,
}

fn positive(text: &str) -> Result<Ranges> {
    let ranges: Ranges = text.parse()?;
    ensure!(ranges.least() > 0, "it must be at least 1");
    Ok(ranges)
}

/// One combination.
#[derive(Clone, Copy)]
pub struct Point {
    /// The problem's number in the sweep, counted from 1.
    pub number: usize,
    pub size: [usize; 3],
    pub alpha: Factor,
    pub beta: Factor,
    pub slices: u32,
    pub split_mode: SplitMode,
    pub batches: usize,
}

impl Axes {
    /// The number of combinations, or the largest number if there are more.
    pub fn count(&self) -> usize {
        self.lengths().into_iter().fold(1, usize::saturating_mul)
    }

    /// Every combination, m varying fastest, numbered behind those that came `before`.
    pub fn points(&self, before: usize) -> impl Iterator<Item = Point> {
        (0..self.count())
            .map(move |index| Point { number: before + index + 1, ..self.point(index) })
    }

    /// Whether any combination reads C.
    pub fn reads_c(&self) -> bool {
        self.beta.iter().any(|&beta| beta != Factor::ZERO)
    }

    /// The largest sizes and the most batches, with an α and a β that suit any type.
    pub fn largest(&self) -> Point {
        let size = [&self.m, &self.n, &self.k].map(Ranges::most);
        let (alpha, beta) = (Factor::ONE, Factor::ZERO);
        Point { size, alpha, beta, batches: self.batch_count.most(), ..self.point(0) }
    }

    fn lengths(&self) -> [usize; 8] {
        let [m, n, k, slices, batches] =
            [&self.m, &self.n, &self.k, &self.split_k_slices, &self.batch_count].map(Ranges::count);
        [m, n, k, self.alpha.len(), self.beta.len(), self.split_k_mode.len(), slices, batches]
    }

    fn point(&self, index: usize) -> Point {
        let mut rest = index;
        let [m, n, k, alpha, beta, mode, slices, batches] = self.lengths().map(|length| {
            let digit = rest % length;
            rest /= length;
            digit
        });
        Point {
            number: index + 1,
            size: [self.m.get(m), self.n.get(n), self.k.get(k)],
            alpha: self.alpha[alpha],
            beta: self.beta[beta],
            slices: self.split_k_slices.get(slices) as u32,
            split_mode: self.split_k_mode[mode],
            batches: self.batch_count.get(batches),
        }
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { size: [m, n, k], alpha, beta, slices, batches, .. } = self;
        write!(f, "m={m} n={n} k={k} alpha={alpha} beta={beta}")?;
        write!(f, " split_k_slices={slices} batch_count={batches}")
    }
}
