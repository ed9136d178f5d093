//! Cutting K, limits on SMs, and scalars in device memory.

use falchion::numbers::c64;
use falchion::runtime::EmulatorOptions;
use falchion::{Arch, Buffer, DeviceMatrix, Handle, Split, bf16, f16};
use falchion_reference::fill;
use falchion_test_support::{device, device_with, is_gpu_run};

use crate::case::{Case, Runner, real};
use crate::place::Fit;

const SPLITS: [Split; 3] = [Split::Serial(5), Split::Parallel(5), Split::Stream];

#[test]
fn each_way_applies_the_epilogue_once_also_over_batches() {
    for split in SPLITS.map(Some) {
        let case = Case {
            split,
            alpha: real(2.0),
            beta: real(3.0),
            is_in_place: true,
            ..Case::new(70, 40, 900)
        };
        for arch in [Arch::Sm75, Arch::Sm80, Arch::Sm90a] {
            Case { is_exact: false, ..case }.run::<f16, f16, f16>(Runner::Choice(arch));
        }
        Case { batches: 3, size: [20, 24, 600], fits: [Fit::Misaligned; 4], ..case }
            .check::<bf16, f32>();
        Case { batches: 5, size: [20, 14, 100], has_pointers: true, ..case }.check::<c64, c64>();
    }
}

#[test]
fn stream_k_with_whole_tiles_and_shares_that_straddle() {
    let case = if is_gpu_run() { Case::new(2100, 2300, 2000) } else { Case::new(700, 24, 1100) };
    let case = Case { split: Some(Split::Stream), ..case };
    case.check::<bf16, f32>();
    case.check::<bf16, bf16>();
    Case { size: [case.size[0], case.size[1], 300], ..case }.check::<f32, f32>();
}

#[test]
fn more_slices_than_k_tiles_and_no_depth() {
    for split in [Split::Serial(1000), Split::Parallel(u32::MAX), Split::Stream].map(Some) {
        for k in [0, 8, 200] {
            Case { split, beta: real(1.0), ..Case::new(20, 24, k) }.check::<bf16, bf16>();
        }
    }
}

#[test]
fn a_limit_on_sms() {
    let case = if is_gpu_run() { Case::new(1500, 1300, 520) } else { Case::new(150, 140, 72) };
    for multiprocessors in [1, 3, 78, 131].map(Some) {
        Case { multiprocessors, ..case }.check::<bf16, bf16>();
        Case { multiprocessors, split: Some(Split::Parallel(2)), ..case }.check::<f32, f32>();
        Case { multiprocessors, ..Case::new(1, 300, 64) }.check::<f32, f32>();
    }
}

#[test]
fn scalars_of_zero_in_device_memory_keep_nan_out() {
    for split in [Split::None, Split::Serial(2), Split::Parallel(2)].map(Some) {
        for (alpha, beta) in [(0.0, 2.0), (2.0, 0.0)] {
            let case =
                Case { split, alpha: real(alpha), beta: real(beta), ..Case::new(20, 24, 136) };
            Case { has_device_scalars: true, ..case }.check::<bf16, bf16>();
            Case { has_device_scalars: true, ..case }.check::<f64, f64>();
        }
    }
}

#[test]
fn partial_sums_keep_the_accumulators_precision() {
    let device = device();
    let (handle, stream) = (Handle::new(&device).unwrap(), device.new_stream().unwrap());
    // The two halves of K sum to 4097 and −4096.
    let mut line = [bf16::ZERO; 512];
    [line[0], line[1], line[256]] = [4096.0, 1.0, -4096.0].map(bf16::from_f32);
    let a = DeviceMatrix::from_slice(&stream, 2, 512, &line.repeat(2)).unwrap();
    let b = DeviceMatrix::from_slice(&stream, 2, 512, &[bf16::ONE; 1024]).unwrap();
    for split in [Split::Serial(2), Split::Parallel(2), Split::Cluster(2)] {
        let mut d = DeviceMatrix::<bf16>::zeros(&stream, 2, 2).unwrap();
        let launched = handle.gemm(a.view(), b.view().t(), d.view_mut()).split(split).run(&stream);
        assert_eq!(
            (launched.unwrap().split(), d.to_vec(&stream).unwrap()),
            (split, vec![bf16::ONE; 4])
        );
    }
}

#[test]
fn each_way_gives_the_same_bits_every_time() {
    let (runs, m, n, k) = if is_gpu_run() { (1000, 300, 520, 8200) } else { (4, 20, 24, 1100) };
    let values =
        [(m * k, 1), (m * k, 2), (n * k, 3)].map(|(len, seed)| fill::normal::<bf16>(len, seed));
    for split in SPLITS.into_iter().chain([Split::Cluster(4)]) {
        let mut first = [None, None];
        // The emulator's order of threads is fixed for a seed, so each run there has its own.
        let mut set_up = None;
        for run in 0..runs {
            if run == 0 || !is_gpu_run() {
                let device = device_with(EmulatorOptions::default().seed(run as u64));
                let stream = device.new_stream().unwrap();
                let matrices = values.each_ref().map(|values| {
                    DeviceMatrix::from_slice(&stream, values.len() / k, k, values).unwrap()
                });
                set_up = Some((Handle::new(&device).unwrap(), matrices, stream));
            }
            let (handle, matrices, stream) = set_up.as_ref().unwrap();
            let mut d = DeviceMatrix::<f32>::zeros(stream, m, n).unwrap();
            let gemm = handle.gemm(matrices[run % 2].view(), matrices[2].view().t(), d.view_mut());
            assert_eq!(gemm.split(split).run(stream).unwrap().split(), split);
            let bits: Vec<u32> = bytemuck::cast_slice(&d.to_vec(stream).unwrap()).to_vec();
            assert!(
                *first[run % 2].get_or_insert_with(|| bits.clone()) == bits,
                "{split:?}, run {run}"
            );
        }
    }
}

#[test]
fn a_scalar_that_earlier_work_wrote_and_what_is_refused() {
    let device = device();
    let (handle, stream) = (Handle::new(&device).unwrap(), device.new_stream().unwrap());
    let a = DeviceMatrix::from_slice(&stream, 1, 1, &[3.0f32]).unwrap();
    let (mut square, mut d) = (
        Buffer::<f32>::zeros(&stream, 1).unwrap(),
        DeviceMatrix::<f32>::zeros(&stream, 1, 1).unwrap(),
    );
    let view = falchion::MatrixViewMut::row_major(square.as_mut_slice(), 1, 1, 1).unwrap();
    handle.gemm(a.view(), a.view(), view).run(&stream).unwrap();
    handle.gemm(a.view(), a.view(), d.view_mut()).alpha(square.as_slice()).run(&stream).unwrap();
    assert_eq!(d.to_vec(&stream).unwrap(), [81.0]);

    let (wide, none) =
        (Buffer::<f64>::zeros(&stream, 1).unwrap(), Buffer::<f32>::zeros(&stream, 0).unwrap());
    let refusal = |gemm: falchion::Gemm<f32>| gemm.run(&stream).unwrap_err().to_string();
    assert_eq!(
        refusal(handle.gemm(a.view(), a.view(), d.view_mut()).beta(wide.as_slice())),
        "β is f64, but must be f32 for this D"
    );
    assert_eq!(
        refusal(handle.gemm(a.view(), a.view(), d.view_mut()).alpha(none.as_slice())),
        "α needs 4 bytes, but has 0"
    );
    assert_eq!(
        refusal(handle.gemm(a.view(), a.view(), d.view_mut()).split(Split::Serial(0))),
        "K needs at least 1 slice"
    );

    let (deep, mut small) = (
        DeviceMatrix::<f32>::zeros(&stream, 1, 512).unwrap(),
        Buffer::zeros(&stream, 100).unwrap(),
    );
    let gemm = handle.gemm(deep.view(), deep.view().t(), d.view_mut()).split(Split::Serial(2));
    let error = refusal(gemm.workspace(small.as_mut_slice()));
    assert!(
        error.starts_with("the workspace needs ") && error.ends_with(" bytes, but has 100"),
        "{error}"
    );
}
