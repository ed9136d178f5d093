//! Sums of integers that pass the range of `i32` on the way, or at the end.

use falchion::gemm::interleaved::{InterleavedMatrix, InterleavedProblem, reorder_b};
use falchion::kernels::INTERLEAVED_INT8;
use falchion::numbers::Stored;
use falchion::{Arch, Buffer, DeviceMatrix, Error, Gemm, Handle, Split, Stream, bf16};
use falchion_test_support::device;

/// 200·200 so many times is 6,021,120,000.
const K: usize = 150_528;
const SUM: f64 = 4e4 * K as f64;

/// The elements of an m×2 D, where each row of A is `a` and each column of B is `b`.
fn product<T: Stored, D: Stored>(
    (arch, m): (Arch, usize),
    [a, b]: [&[T]; 2],
    options: impl for<'a> FnOnce(Gemm<'a, D>, &'a Buffer<u32>) -> Gemm<'a, D>,
) -> (Vec<D>, Split) {
    let (handle, stream) = start(arch);
    let a = DeviceMatrix::from_slice(&stream, m, a.len(), &a.repeat(m)).unwrap();
    let b = DeviceMatrix::from_slice(&stream, 2, b.len(), &b.repeat(2)).unwrap();
    let mut d = DeviceMatrix::zeros(&stream, m, 2).unwrap();
    let groups = Buffer::from_slice(&stream, &[1, 0, 1]).unwrap();
    let gemm = options(handle.gemm(a.view(), b.view().t(), d.view_mut()), &groups);
    let split = gemm.run(&stream).unwrap().split();
    (d.to_vec(&stream).unwrap(), split)
}

fn start(arch: Arch) -> (Handle, Stream) {
    let device = device();
    (Handle::new(&device).unwrap().up_to(arch), device.new_stream().unwrap())
}

#[test]
fn the_true_sum_is_scaled_and_then_saturated() {
    let line = &vec![200u8; K];
    for on in [(Arch::Sm75, 2), (Arch::Sm80, 1), (Arch::Sm90a, 2)] {
        let scaled = |alpha: f64| product::<u8, i32>(on, [line; 2], |it, _| it.alpha(alpha)).0;
        assert_eq!(scaled(1.0), [i32::MAX].repeat(2 * on.1));
        assert_eq!(scaled(-0.25), [(-SUM / 4.0) as i32].repeat(2 * on.1));
    }
    let on = (Arch::Sm90a, 2);
    assert_eq!(product::<u8, u8>(on, [line; 2], |it, _| it).0, [255; 4]);
    assert_eq!(product::<u8, u8>(on, [line; 2], |it, _| it.alpha(1e-8)).0, [60; 4]);
}

#[test]
fn a_layer_gets_the_true_sum() {
    let line = &vec![i8::MIN; K];
    let (d, _) = product::<i8, bf16>((Arch::Sm90a, 2), [line; 2], |it, _| it.clamp(0.0, 1e30));
    assert_eq!(d, [bf16::from_f64(16_384.0 * K as f64); 4]);
}

#[test]
fn groups_and_any_split_get_the_true_sum() {
    let (line, quarter) = (&vec![200u8; K], (SUM / 4.0) as i32);
    for arch in [Arch::Sm80, Arch::Sm90a] {
        let (d, _) = product::<u8, i32>((arch, 3), [line; 2], |it, groups| {
            it.alpha(0.25).grouped(groups.as_slice(), 0)
        });
        assert_eq!(d, [quarter, quarter, quarter, quarter, 0, 0]);
    }
    for split in [Split::None, Split::Serial(2), Split::Stream] {
        let (d, used) =
            product::<u8, i32>((Arch::Sm80, 2), [line; 2], |it, _| it.alpha(0.25).split(split));
        assert_eq!((d, used), (vec![quarter; 4], Split::Parallel(5)));
    }
}

#[test]
fn only_a_k_that_can_overflow_is_cut() {
    for (k, sum, split) in
        [(33_025, 2_147_450_625, Split::None), (33_026, i32::MAX, Split::Parallel(2))]
    {
        let line = &vec![255u8; k];
        let got = product::<u8, i32>((Arch::Sm80, 2), [line; 2], |it, _| it.split(Split::None));
        assert_eq!(got, (vec![sum; 4], split));
    }
}

#[test]
fn kernels_that_cannot_split_refuse_such_a_k() -> Result<(), Error> {
    let (handle, stream) = start(Arch::Sm90a);
    let (a, mut d) =
        (DeviceMatrix::<i8>::zeros(&stream, 1, K)?, DeviceMatrix::<i32>::zeros(&stream, 1, 1)?);
    let gemv = handle.gemm(a.view(), a.view().t(), d.view_mut()).kernel("sm75_s8_s32_gemv");
    assert!(gemv.run(&stream).unwrap_err().to_string().contains("a K this long can overflow"));

    let a = InterleavedMatrix::<i8>::zeros(&stream, 1, K)?;
    let b = reorder_b(&stream, K, 32, &vec![0i8; 32 * K])?;
    let mut d = InterleavedMatrix::zeros(&stream, 1, 32)?;
    let refusal = INTERLEAVED_INT8.run(InterleavedProblem::new(&a, &b, &mut d), &stream);
    let refusal = refusal.unwrap_err().to_string();
    assert!(refusal.contains("sums in i32, which a K this long can overflow"), "{refusal}");
    Ok(())
}
