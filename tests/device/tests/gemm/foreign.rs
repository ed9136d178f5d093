//! A GEMM on another library's stream and buffers, with no copy. These need a GPU.

use falchion::runtime::{ForeignSliceMut, ForeignStream};
use falchion::{Error, Handle, MatrixView, MatrixViewMut, bf16};
use falchion_reference::fill;
use falchion_test_support::device;

const M: usize = 200;
const N: usize = 328;
const K: usize = 136;

/// The bits of A and of Bᵀ, as libraries that cannot hold `bf16` store them.
fn inputs() -> [Vec<u16>; 2] {
    [M * K, N * K]
        .map(|len| bytemuck::cast_slice(&fill::integers::<bf16>(len, -3..=3, len as u64)).to_vec())
}

fn multiply<In, Out>(stream: &impl ForeignStream, [a, b]: [&In; 2], d: &mut Out)
where
    In: ForeignSliceMut<Element = u16>,
    Out: ForeignSliceMut<Element = f32>,
{
    let device = device();
    let handle = Handle::new(&device).unwrap();
    let launched = device.scope(stream, |scope| -> Result<_, Error> {
        let a = MatrixView::<bf16>::row_major(scope.slice(a)?, M, K, K)?;
        let b = MatrixView::<bf16>::column_major(scope.slice(b)?, K, N, K)?;
        let d = MatrixViewMut::<f32>::row_major(scope.slice_mut(d)?, M, N, N)?;
        handle.gemm(a, b, d).run(scope.stream())
    });
    let kernel = launched.unwrap().kernel().unwrap();
    assert!(kernel.starts_with("sm90_bf16_f32_tn_"), "{kernel}");
}

fn expected() -> Vec<f32> {
    let [a, b] = inputs()
        .map(|bits| bits.into_iter().map(|x| bf16::from_bits(x).to_f32()).collect::<Vec<_>>());
    let dot = |row: &[f32], column: &[f32]| row.iter().zip(column).map(|(x, y)| x * y).sum();
    a.chunks(K).flat_map(|row| b.chunks(K).map(move |column| dot(row, column))).collect()
}

#[cfg(feature = "cust")]
#[test]
fn through_cust() {
    use cust::prelude::*;

    let _context = cust::quick_init().unwrap();
    let stream = Stream::new(StreamFlags::DEFAULT, None).unwrap();
    let [a, b] = inputs().map(|bits| DeviceBuffer::from_slice(&bits).unwrap());
    let mut d = DeviceBuffer::from_slice(&vec![f32::NAN; M * N]).unwrap();
    multiply(&stream, [&a, &b], &mut d);
    assert_eq!(d.as_host_vec().unwrap(), expected());
}

#[cfg(feature = "cudarc-0-19")]
#[test]
fn through_cudarc() {
    let context = cudarc::driver::CudaContext::new(0).unwrap();
    // The buffers are filled on another stream than the one that multiplies.
    let (copies, work) = (context.new_stream().unwrap(), context.new_stream().unwrap());
    let [a, b] = inputs().map(|bits| copies.clone_htod(&bits).unwrap());
    let mut d = copies.clone_htod(&vec![f32::NAN; M * N]).unwrap();
    multiply(&work, [&a, &b], &mut d);
    assert_eq!(copies.clone_dtoh(&d).unwrap(), expected());
}
