//! A sweep's results, in the columns of `cutlass_profiler`.

use std::fmt;

use anyhow::{Context, Result, ensure};
use falchion::Arch;

use super::operation::Operation;
use super::point::Point;
use crate::profile::table::text_cell;

const HEADER: &str = "Problem,Provider,Operation,Disposition,Status,Gemm_kind,m,n,k,A,B,C,alpha,\
    beta,split_k_slices,batch_count,op_class,accum,cta_m,cta_n,cta_k,stages,warps_m,warps_n,warps_k,\
    inst_m,inst_n,inst_k,min_cc,max_cc,Bytes,Flops,Runtime,GB/s,GFLOPs";

/// The columns from `op_class` to `max_cc`.
const KERNEL_COLUMNS: usize = 14;

/// What CUTLASS writes for a kernel that has no newest generation.
const ANY_CAPABILITY: u32 = 1024;

/// A column of the user's, and its value in every row.
#[derive(Clone)]
pub struct Tag {
    column: String,
    pub value: String,
}

pub fn tag(text: &str) -> Result<Tag> {
    let pair = text.split_once(':').filter(|(column, _)| !column.is_empty());
    let (column, value) = pair.context("expected COLUMN:VALUE")?;
    ensure!(!column.eq_ignore_ascii_case("version"), "that column is for the format's version");
    Ok(Tag { column: text_cell(column), value: text_cell(value) })
}

pub fn header(tags: &[Tag]) -> Result<Vec<String>> {
    let names = tags.iter().map(|tag| tag.column.as_str()).chain(HEADER.split(','));
    let header = Vec::from_iter(names.map(str::to_owned));
    for (place, Tag { column, .. }) in tags.iter().enumerate() {
        ensure!(!header[place + 1..].contains(column), "--tags gives a second column {column:?}");
    }
    Ok(header)
}

/// What became of one provider on one problem.
pub struct Record {
    pub point: Point,
    /// For cuBLASLt, this gives only the matrices.
    pub operation: Operation,
    pub is_cublas: bool,
    pub disposition: Disposition,
    pub seconds: Option<f64>,
}

/// The last four have their causes.
pub enum Disposition {
    NotRun,
    NotVerified,
    Passed,
    /// cuBLASLt is outside the bound with every choice. It is timed, and the run does not fail.
    PeerIncorrect(String),
    Incorrect(String),
    NotSupported(String),
    Failed(String),
}

impl Disposition {
    pub fn cause(&self) -> Option<&str> {
        match self {
            Self::NotRun | Self::NotVerified | Self::Passed => None,
            Self::PeerIncorrect(cause)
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
    fn cells(&self) -> [&'static str; 2] {
        match self {
            Self::NotRun => ["not_run", "success"],
            Self::NotVerified => ["not_verified", "success"],
            Self::Passed => ["passed", "success"],
            Self::PeerIncorrect(_) | Self::Incorrect(_) => ["incorrect", "success"],
            Self::NotSupported(_) => ["not_supported", "error_not_supported"],
            Self::Failed(_) => ["failed", "error_internal"],
        }
    }
}

impl Record {
    pub fn is_failure(&self) -> bool {
        matches!(self.disposition, Disposition::Incorrect(_) | Disposition::Failed(_))
    }

    /// Those after the tags.
    pub fn cells(&self) -> Vec<String> {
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
        let work = self.work().map(|count| count.to_string());
        let speed = self.speed().map(|speed| speed.map(|figure| format!("{figure:.6}")));
        [&problem.map(ToString::to_string)[..], &kernel, &work, &speed.unwrap_or_default()].concat()
    }

    fn name(&self) -> &'static str {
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
    fn work(&self) -> [u128; 2] {
        let [m, n, k] = self.point.size.map(|side| side as u128);
        let [a, b, c] = self.operation.tensors.map(|tensor| u128::from(tensor.element.bits()));
        [(m * k * a + k * n * b + 2 * m * n * c) / 8, 2 * (m * n * k + m * n)]
            .map(|count| count * self.point.batches as u128)
    }

    /// Milliseconds, GiB/s and GFLOP/s.
    fn speed(&self) -> Option<[f64; 3]> {
        let (seconds, [bytes, operations]) = (self.seconds?, self.work().map(|count| count as f64));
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
        if let Some([milliseconds, _, rate]) = self.speed() {
            write!(f, " {milliseconds:.5} ms {rate:.0} GFLOP/s")?;
        }
        self.disposition.cause().map_or(Ok(()), |cause| write!(f, " ({cause})"))
    }
}

#[cfg(test)]
mod tests {
    use falchion::Split;
    use falchion::layout::Matrix;

    use super::*;
    use crate::factor::Factor;

    #[test]
    fn speeds_are_milliseconds_gibibytes_and_gigaflops_of_all_batches() {
        let kernel = falchion::kernels::find("sm80_f16_f32_tn_128x128").unwrap();
        let operation = Operation::all_of(kernel, Matrix::RowMajor).next().unwrap();
        let (alpha, beta, size) = (Factor::ONE, Factor::ZERO, [1024; 3]);
        let point =
            Point { number: 1, size, alpha, beta, slices: 1, split: Split::None, batches: 2 };
        let record = Record {
            point,
            operation,
            is_cublas: true,
            disposition: Disposition::Passed,
            seconds: Some(1e-3),
        };
        assert_eq!(
            record.cells().join(","),
            "1,cuBLAS,cublasLtMatmul,passed,success,batched,1024,1024,1024,f16:row,f16:column,\
             f32:row,1.0,0.0,1,2,,,,,,,,,,,,,,,25165824,4299161600,1.000000,23.437500,4299.161600"
        );
    }
}
