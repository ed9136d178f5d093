//! One result of a sweep, and its cells in the columns of `cutlass_profiler`.

use std::fmt;

use clap::ValueEnum;
use falchion::Arch;

use super::format::{ADDED, Version};
use super::operation::Operation;
use super::point::Point;
use crate::factor::Factor;

/// The columns from `op_class` to `max_cc`.
const KERNEL_COLUMNS: usize = 14;

/// What CUTLASS writes for a kernel that runs on every later architecture.
const ANY_CAPABILITY: u32 = 1024;

/// What became of one provider on one problem.
pub struct Record {
    pub point: Point,
    /// The operation that ran. For cuBLASLt, it gives only the matrices.
    pub operation: Operation,
    pub is_cublas: bool,
    pub disposition: Disposition,
    pub seconds: Option<f64>,
}

/// Each text gives the cause.
pub enum Disposition {
    NotRun,
    NotVerified,
    Passed,
    /// cuBLASLt is outside the bound with every choice. It is timed, and the run does not fail.
    PeerIncorrect(String),
    /// The kernel cannot run the problem.
    Skipped(String),
    Incorrect(String),
    NotSupported(String),
    Failed(String),
}

impl Disposition {
    pub fn cause(&self) -> Option<&str> {
        match self {
            Self::NotRun | Self::NotVerified | Self::Passed => None,
            Self::PeerIncorrect(cause)
            | Self::Skipped(cause)
            | Self::Incorrect(cause)
            | Self::NotSupported(cause)
            | Self::Failed(cause) => Some(cause),
        }
    }

    /// Whether nothing has kept it out of its contest.
    pub fn has_entered(&self) -> bool {
        matches!(self, Self::NotRun | Self::NotVerified | Self::Passed | Self::PeerIncorrect(_))
    }

    /// The cells under `Disposition` and `Status`.
    pub fn cells(&self) -> [&'static str; 2] {
        match self {
            Self::NotRun => ["not_run", "success"],
            Self::Skipped(_) => ["not_run", "error_invalid_problem"],
            Self::NotVerified => ["not_verified", "success"],
            Self::Passed => ["passed", "success"],
            Self::PeerIncorrect(_) | Self::Incorrect(_) => ["incorrect", "success"],
            Self::NotSupported(_) => ["not_supported", "error_not_supported"],
            Self::Failed(_) => ["failed", "error_internal"],
        }
    }
}

impl Record {
    pub fn is_skipped(&self) -> bool {
        matches!(self.disposition, Disposition::Skipped(_))
    }

    pub fn is_failure(&self) -> bool {
        matches!(self.disposition, Disposition::Incorrect(_) | Disposition::Failed(_))
    }

    /// The cells in the columns that every version has.
    pub fn cells(&self, version: Version) -> Vec<String> {
        let Point { number, size: [m, n, k], alpha, beta, slices, batches, .. } = self.point;
        let provider = if self.is_cublas { "cuBLAS" } else { "Falchion" };
        let (name, [a, b, c]) = (self.name(), self.operation.tensors);
        let [disposition, status] = self.disposition.cells();
        let kind = if batches > 1 { "batched" } else { "gemm" };
        #[rustfmt::skip]
        let problem: [&dyn fmt::Display; _] = [
            &number, &provider, &name, &disposition, &status, &kind, &m, &n, &k, &a, &b, &c, &alpha,
            &beta, &slices, &batches,
        ];
        let kernel = if self.is_cublas { Default::default() } else { self.kernel_cells() };
        let work = self.work(version).map(|count| count.to_string());
        let speed = self.speed(version).map(|speed| speed.map(|figure| format!("{figure:.6}")));
        [&problem.map(ToString::to_string)[..], &kernel, &work, &speed.unwrap_or_default()].concat()
    }

    /// The cells in the columns that version 2 has added.
    pub fn added_cells(&self) -> [String; ADDED.len()] {
        let mode = self.point.split_mode.to_possible_value();
        let mode = mode.map(|mode| mode.get_name().to_owned()).unwrap_or_default();
        let cluster = self.operation.kernel.description().cluster;
        let cluster = [cluster.row, cluster.column, 1].map(|tiles| tiles.to_string());
        let [m, n, k] = if self.is_cublas { Default::default() } else { cluster };
        let (d, intensity) = (self.operation.tensors[2], self.flops_per_byte());
        [d.to_string(), mode, m, n, k, format!("{intensity:.6}"), "2".to_owned()]
    }

    pub fn flops_per_byte(&self) -> f64 {
        let [bytes, operations] = self.work(Version::Two);
        operations as f64 / bytes as f64
    }

    /// The speed in GFLOP/s, which is 0 for a result that was not timed.
    pub fn gigaflops(&self) -> f64 {
        self.speed(Version::Two).map_or(0.0, |[.., rate]| rate)
    }

    pub fn name(&self) -> &'static str {
        if self.is_cublas { "cublasLtMatmul" } else { self.operation.kernel.description().name }
    }

    fn kernel_cells(&self) -> [String; KERNEL_COLUMNS] {
        let kernel = self.operation.kernel.description();
        let (tile, instruction, arch) = (kernel.tile, kernel.instruction, kernel.resources.arch);
        let newest = if arch == Arch::Sm90a { arch.capability() } else { ANY_CAPABILITY };
        #[rustfmt::skip]
        let cells: [&dyn fmt::Display; _] = [
            &self.operation.class(), &kernel.sum, &tile.m, &tile.n, &tile.k, &kernel.stages, &"", &"",
            &kernel.partitions, &instruction.m, &instruction.n, &instruction.k, &arch.capability(),
            &newest,
        ];
        cells.map(ToString::to_string)
    }

    /// The bytes and the operations of all batches, as CUTLASS counts them.
    fn work(&self, version: Version) -> [u128; 2] {
        let [m, n, k] = self.point.size.map(|side| side as u128);
        let [a, b, c] = self.operation.tensors.map(|tensor| u128::from(tensor.element.bits()));
        let is_complex = self.operation.tensors[0].element.is_complex();
        let (passes_over_c, real_terms) = match version {
            Version::One => (2, 1),
            Version::Two => (
                if self.point.beta == Factor::ZERO { 1 } else { 2 },
                if is_complex { 4 } else { 1 },
            ),
        };
        [
            (m * k * a + k * n * b + passes_over_c * m * n * c) / 8,
            real_terms * 2 * (m * n * k + m * n),
        ]
        .map(|count| count * self.point.batches as u128)
    }

    /// Milliseconds, GiB/s and GFLOP/s.
    fn speed(&self, version: Version) -> Option<[f64; 3]> {
        let (seconds, [bytes, operations]) =
            (self.seconds?, self.work(version).map(|count| count as f64));
        Some([seconds * 1e3, bytes / f64::from(1 << 30) / seconds, operations / 1e9 / seconds])
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Point { number, size: [m, n, k], .. }, [a, b, c]) =
            (self.point, self.operation.tensors);
        write!(
            f,
            "{number} {m}x{n}x{k} {} {a} {b} {c} {}",
            self.name(),
            self.disposition.cells()[0]
        )?;
        if let Some([milliseconds, _, rate]) = self.speed(Version::Two) {
            write!(f, " {milliseconds:.5} ms {rate:.0} GFLOP/s")?;
        }
        self.disposition.cause().map_or(Ok(()), |cause| write!(f, " ({cause})"))
    }
}

#[cfg(test)]
mod tests {
    use falchion::layout::Matrix;

    use super::*;
    use crate::gemm::SplitMode;

    #[test]
    fn speeds_are_milliseconds_gibibytes_and_gigaflops_of_all_batches() {
        let kernel = falchion::kernels::find("sm80_f16_f32_tn_128x128").unwrap();
        let operation = Operation::all_of(kernel, Matrix::RowMajor).next().unwrap();
        let (alpha, beta, size) = (Factor::ONE, Factor::ZERO, [1024; 3]);
        let point = Point {
            number: 1,
            size,
            alpha,
            beta,
            slices: 1,
            split_mode: SplitMode::Serial,
            batches: 2,
        };
        let record = Record {
            point,
            operation,
            is_cublas: true,
            disposition: Disposition::Passed,
            seconds: Some(1e-3),
        };
        assert_eq!(
            record.cells(Version::Two).join(","),
            "1,cuBLAS,cublasLtMatmul,passed,success,batched,1024,1024,1024,f16:row,f16:column,\
             f32:row,1.0,0.0,1,2,,,,,,,,,,,,,,,16777216,4299161600,1.000000,15.625000,4299.161600"
        );
    }
}
