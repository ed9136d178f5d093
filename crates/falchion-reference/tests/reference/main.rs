//! The reference is tested with results whose faults are known, on the host and the device alike.

mod batches;
mod bounds;
mod complex;
mod fills;
mod floats;
mod integers;
mod layers;
mod mixed;
mod shapes;

use bytemuck::Pod;
use falchion_core::{ConvertFrom, Element, Real};
use falchion_reference::{Gemm, Verdict};
use falchion_runtime::{DeviceMatrix, MatrixView, Stream};

fn stream() -> Stream {
    falchion_test_support::device().new_stream().unwrap()
}

/// A matrix of `values`, row after row, rounded to `T`.
fn matrix<T: Real + Pod>(
    stream: &Stream,
    rows: usize,
    columns: usize,
    values: &[f64],
) -> DeviceMatrix<T> {
    let values: Vec<_> = values.iter().map(|&value| T::convert_from(value)).collect();
    DeviceMatrix::from_slice(stream, rows, columns, &values).unwrap()
}

/// The `candidates` that pass, as a `U`, for the one element of `gemm`.
fn passing<U: Real + Pod>(stream: &Stream, gemm: &Gemm<'_>, candidates: &[f64]) -> Vec<f64> {
    let check = |got: f64| verdict(stream, gemm, matrix::<U>(stream, 1, 1, &[got]).view());
    candidates.iter().copied().filter(|&got| check(got).passed()).collect()
}

/// The verdict on `d`, which the host and the device must agree on.
fn verdict<T: Element + Pod>(stream: &Stream, gemm: &Gemm<'_>, d: MatrixView<'_, T>) -> Verdict {
    let verdicts = [gemm.check_on_host(stream, d), gemm.check_on_device(stream, d)];
    let [host, device] = verdicts.map(Result::unwrap);
    assert_eq!(host.to_string(), device.to_string());
    assert_eq!(host.largest_error_ratio(), device.largest_error_ratio());
    assert_eq!(host.checked_elements(), (d.rows() * d.columns()) as u64);
    host
}
