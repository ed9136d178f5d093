//! Measures row and column reductions of 1 GiB on GPU 0, beside the driver's copy.
//!
//! `cargo run --release -p falchion-reduce-matrix --features cuda --example reduction_bandwidth`

use std::error::Error;
use std::time::Instant;

use cudarc::driver::{CudaContext, sys};
use falchion_core::{bf16, f16};
use falchion_reduce_matrix::Reduction::{self, Max, Sum};
use falchion_reduce_matrix::{Reducible, reduce_rows};
use falchion_runtime::{Buffer, Device, MatrixView, Stream};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const BYTES: usize = 1 << 30;
const REPEATS: u32 = 10;

struct Bench {
    stream: Stream,
    /// The bytes per second that the driver's copy reads and writes.
    copy_rate: f64,
    /// A matrix's bytes. As any of the types, they are finite numbers.
    noise: Vec<u64>,
}

fn main() -> Result<()> {
    let device = Device::cuda(0)?;
    let _current = CudaContext::new(0)?;
    let stream = device.new_stream()?;
    let word = |index: u64| index.wrapping_mul(0x9E37_79B9_7F4A_7C15) & 0xBFFF_BFFF_BFFF_BFFF;
    let noise: Vec<u64> = (0..BYTES as u64 / 8).map(word).collect();
    let bench = Bench { copy_rate: copy_rate(&stream, &noise)?, stream, noise };

    println!("{}: the driver's copy moves {:.0} GB/s", device.name(), bench.copy_rate / 1e9);
    println!("GB/s read and written for a packed row-major matrix, and the share of the copy's");
    println!("{:24}{:>13}{:>13}{:>13}{:>13}", "", "row sum", "row max", "column sum", "column max");
    bench.report::<f32>()?;
    bench.report::<f16>()?;
    bench.report::<bf16>()?;
    bench.report::<f64>()?;
    bench.report::<i32>()?;
    bench.report::<i8>()?;
    bench.report::<u8>()
}

impl Bench {
    fn report<T: Reducible>(&self) -> Result<()> {
        let elements = Buffer::<T>::from_slice(&self.stream, bytemuck::cast_slice(&self.noise))?;
        let len = elements.len();
        for columns in [len, len / 8, 16384, 16383, 1024, 100, 64, 3] {
            let rows = len / columns;
            let matrix = MatrixView::row_major(elements.as_slice(), rows, columns, columns)?;
            print!("{:24}", format!("{} {rows}×{columns}", T::TYPE));
            // The columns of a matrix are the rows of its transpose.
            for matrix in [matrix, matrix.t()] {
                for reduction in [Sum, Max] {
                    let rate = self.rate(reduction, matrix)?;
                    print!("{:8.0} {:3.0}%", rate / 1e9, 100.0 * rate / self.copy_rate);
                }
            }
            println!();
        }
        Ok(())
    }

    fn rate<T: Reducible>(&self, reduction: Reduction, matrix: MatrixView<T>) -> Result<f64> {
        let mut output = Buffer::zeros(&self.stream, matrix.rows())?;
        let bytes = matrix.rows() * (matrix.columns() * size_of::<T>() + size_of::<T::Output>());
        let work = || Ok(reduce_rows(reduction, matrix, output.as_mut_slice(), &self.stream)?);
        Ok(bytes as f64 / seconds(&self.stream, work)?)
    }
}

fn copy_rate(stream: &Stream, noise: &[u64]) -> Result<f64> {
    let source = Buffer::from_slice(stream, noise)?;
    let mut copy = Buffer::<u8>::zeros(stream, BYTES)?;
    let from = source.as_slice().device_ptr(stream)? as u64;
    let to = copy.as_mut_slice().device_ptr_mut(stream)? as u64;
    let work = || {
        // SAFETY: both buffers have this many bytes.
        Ok(unsafe { sys::cuMemcpyDtoDAsync_v2(to, from, BYTES, stream.as_raw().cast()) }
            .result()?)
    };
    Ok(2.0 * BYTES as f64 / seconds(stream, work)?)
}

/// The mean time of `work` in the best of three rounds.
fn seconds(stream: &Stream, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut best = f64::INFINITY;
    for _ in 0..3 {
        stream.synchronize()?;
        let start = Instant::now();
        (0..REPEATS).try_for_each(|_| work())?;
        stream.synchronize()?;
        best = best.min((start.elapsed() / REPEATS).as_secs_f64());
    }
    Ok(best)
}
