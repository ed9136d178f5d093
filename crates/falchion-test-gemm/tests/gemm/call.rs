//! The public call, which picks its own kernel.

use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use falchion::{DeviceMatrix, Handle, bf16, f16};
use falchion_reference::fill;
use falchion_test_support::{device, is_gpu_run};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::case::{Case, Source};

fn orders(bits: u8) -> [Matrix; 4] {
    [0, 1, 2, 3].map(|operand| if bits >> operand & 1 == 0 { RowMajor } else { ColumnMajor })
}

#[test]
fn every_combination_of_orders() {
    for bits in 0..16 {
        Case { orders: orders(bits), alpha: 2.0, beta: -1.0, ..Case::new(77, 45, 83) }
            .check::<f16, f16>();
    }
}

#[test]
fn vectors_in_either_order() {
    for [m, n, k] in [[1, 19, 21], [19, 1, 21], [19, 21, 1], [1, 1, 1]] {
        for bits in [0b0000, 0b0101, 0b1010, 0b1111] {
            Case { orders: orders(bits), beta: 1.0, ..Case::new(m, n, k) }.check::<bf16, f32>();
        }
    }
}

#[test]
fn a_row_may_end_anywhere_in_its_last_16_bytes() {
    for n in (1..=9).chain([63, 65, 71]) {
        Case { padding: 1, ..Case::new(18, n, 8) }.check::<bf16, bf16>();
        Case { padding: 1, ..Case::new(18, n, 8) }.check::<f16, f32>();
    }
}

#[test]
fn an_empty_product_leaves_beta_times_c() {
    for (alpha, k) in [(1.0, 0), (0.0, 40)] {
        for (beta, c) in [(0.0, Source::Aligned), (1.0, Source::InPlace), (-2.0, Source::Aligned)] {
            Case { alpha, beta, c, ..Case::new(3, 300, k) }.check::<bf16, bf16>();
        }
    }
}

#[test]
fn an_empty_output_launches_nothing() {
    let device = device();
    let (handle, stream) = (Handle::new(&device).unwrap(), device.new_stream().unwrap());
    let zeros = |rows, columns| DeviceMatrix::<f16>::zeros(&stream, rows, columns).unwrap();
    for [m, n] in [[0, 5], [5, 0]] {
        let launched = handle
            .gemm(zeros(m, 7).view(), zeros(7, n).view(), zeros(m, n).view_mut())
            .run(&stream);
        assert_eq!(launched.unwrap().kernel(), None);
    }
}

#[test]
fn giving_c_adds_it() {
    let device = device();
    let (handle, stream) = (Handle::new(&device).unwrap(), device.new_stream().unwrap());
    let scalar = |value| DeviceMatrix::from_slice(&stream, 1, 1, &[f16::from_f32(value)]).unwrap();
    let (a, b, c, mut d) = (scalar(2.0), scalar(3.0), scalar(10.0), scalar(100.0));
    handle.gemm(a.view(), b.view(), d.view_mut()).c(c.view()).run(&stream).unwrap();
    assert_eq!(d.to_vec(&stream).unwrap(), [f16::from_f32(16.0)]);
}

#[test]
fn c_may_be_misaligned() {
    Case { beta: 2.0, c: Source::Misaligned, ..Case::new(130, 260, 16) }.check::<bf16, bf16>();
    Case { beta: 2.0, c: Source::Misaligned, ..Case::new(130, 260, 16) }.check::<bf16, f32>();
}

#[test]
fn each_block_computes_many_tiles() {
    // More tiles than multiprocessors, on the device in use, and more rows than one band of them.
    let case = if is_gpu_run() { Case::new(4500, 3100, 520) } else { Case::new(2400, 300, 136) };
    Case { is_exact: false, ..case }.check::<bf16, bf16>();
    Case { beta: 1.0, c: Source::InPlace, ..case }.check::<f16, f32>();
}

#[test]
fn results_chain_across_streams_and_threads() {
    let device = device();
    let (handle, first) = (Handle::new(&device).unwrap(), device.new_stream().unwrap());
    let x =
        DeviceMatrix::from_slice(&first, 90, 90, &fill::integers::<f16>(8100, -1..=1, 1)).unwrap();
    let mut square = DeviceMatrix::<f16>::zeros(&first, 90, 90).unwrap();
    handle.gemm(x.view(), x.view(), square.view_mut()).run(&first).unwrap();
    drop(first);
    std::thread::spawn(move || {
        let second = device.new_stream().unwrap();
        let mut cube = DeviceMatrix::<f32>::zeros(&second, 90, 90).unwrap();
        handle.gemm(square.view(), x.view(), cube.view_mut()).run(&second).unwrap();
        let check = |left| falchion_reference::Gemm::new(left, x.view()).exact();
        assert!(check(x.view()).check(&second, square.view()).unwrap().passed());
        assert!(check(square.view()).check(&second, cube.view()).unwrap().passed());
    })
    .join()
    .unwrap();
}

prop_compose! {
    fn any_case()(
        size in [0..300usize, 0..300usize, 0..200usize],
        order_bits in 0..16u8,
        padding in 0..3usize,
        alpha in prop::sample::select(&[1.0, 0.0, -0.5, 2.0][..]),
        beta in prop::sample::select(&[0.0, 1.0, -0.25][..]),
        c in prop::sample::select(&[Source::Aligned, Source::Misaligned, Source::InPlace][..]),
        is_exact: bool,
        seed in 0..1000u64,
    ) -> Case {
        Case { size, orders: orders(order_bits), padding, alpha, beta, c, is_exact, seed }
    }
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn random_problems(case in any_case()) {
        if case.seed % 2 == 0 { case.check::<bf16, bf16>() } else { case.check::<f16, f32>() }
    }
}
