//! One definition gives the same results on every mainloop, in batches, groups and split-K.

use falchion::gemm::Problem;
use falchion::{Buffer, DeviceMatrix, Split, f16};
use falchion_test_device::fusions::*;
use falchion_test_support::{device, is_gpu_run};

use crate::case::{Case, Run, split_of};

macro_rules! kernels {
    ($($kernel:ident: $fusion:ident, $width:literal;)*) => {
        [$((stringify!($kernel), $width, |problem, operands, stream| split_of(&$kernel, problem, $fusion { operands }, stream)),)*]
    };
}

const KERNELS: [(&str, usize, Run); 9] = kernels! {
    SINGLE_SHARED: Single, 1;
    SINGLE_PING_PONG: Single, 1;
    SINGLE_COMPACT: Single, 1;
    SINGLE_PARTITIONED: Single, 1;
    SINGLE_TURING: Single, 1;
    PAIRED_PING_PONG: Paired, 2;
    PAIRED_COMPACT: Paired, 2;
    PAIRED_AMPERE: Paired, 2;
    PAIRED_TURING: Paired, 2;
};

/// Runs `case` on each kernel whose name has none of the words in `except`.
fn check(case: Case, except: &[&str]) {
    for (name, width, run) in KERNELS {
        if !except.iter().any(|word| name.contains(word)) {
            case.check(name, width, run);
        }
    }
}

#[test]
fn whole_tiles_edges_and_odd_layouts() {
    let sizes = [[1, 1, 1], [128, 128, 64], [200, 70, 24], [63, 129, 0]];
    for (seed, [m, n, k]) in (0..).zip(sizes) {
        for (is_aligned, is_turned) in [(true, false), (false, false), (true, true)] {
            check(Case { is_aligned, is_turned, seed, ..Case::new(m, n, k) }, &[]);
        }
    }
}

#[test]
fn random_sizes() {
    let (count, side) = if is_gpu_run() { (12, 1200) } else { (3, 150) };
    for seed in 0..count {
        let mut random = fastrand::Rng::with_seed(seed);
        let case = Case::new(random.usize(1..side), random.usize(1..side), random.usize(1..72));
        check(Case { is_aligned: random.bool(), is_turned: random.bool(), seed, ..case }, &[]);
    }
}

#[test]
fn batches_and_groups() {
    let batches = if is_gpu_run() { 500 } else { 5 };
    check(Case { batches, ..Case::new(70, 40, 16) }, &[]);
    // Rows after the last group stay as they are. Groups need a kernel for a row-major A.
    check(
        Case { groups: vec![7, 0, 130, 64, 1], ..Case::new(210, 64, 24) },
        &["TURING", "COMPACT"],
    );
}

#[test]
fn the_epilogue_runs_once_after_split_k() {
    for split in [Split::Serial(3), Split::Parallel(3), Split::Stream] {
        for (m, n) in [(50, 37), (130, 64)] {
            check(Case { split, batches: 3, ..Case::new(m, n, 330) }, &["PARTITIONED", "COMPACT"]);
        }
    }
    let case = Case { split: Split::Cluster(3), batches: 2, ..Case::new(130, 70, 330) };
    check(case, &["SHARED", "PING_PONG", "PARTITIONED", "TURING", "AMPERE"]);
}

/// Whole tiles with aligned vectors are held, and the others are not. One cluster takes both in turn.
/// A compact kernel likewise has an epilogue for each.
#[test]
fn held_tiles_and_others_mix() {
    let (stream, [m, n]) = (device().new_stream().unwrap(), [520, 264]);
    let mut random = fastrand::Rng::with_seed(2);
    let mut draw = |len| Vec::from_iter((0..len).map(|_| random.i8(-5..=5)));
    let [x, w, rows, bias, columns] = [m, n, m, n + 1, n].map(&mut draw);
    let halves = |values: &[i8]| Vec::from_iter(values.iter().map(|&value| f16::from(value)));
    let [a, b] =
        [&x, &w].map(|it| DeviceMatrix::from_slice(&stream, it.len(), 1, &halves(it)).unwrap());
    let doubles = Vec::from_iter(columns.iter().map(|&value| f64::from(value)));
    let (biases, doubles, scales) = (
        Buffer::from_slice(&stream, &halves(&bias)).unwrap(),
        Buffer::from_slice(&stream, &doubles).unwrap(),
        Buffer::from_slice(&stream, &rows).unwrap(),
    );
    for (first, is_held) in [(0, true), (1, true), (0, false), (1, false)] {
        let mut d = DeviceMatrix::<f16>::zeros(&stream, m, n).unwrap();
        let problem = Problem::new(a.view(), b.view().t(), d.view_mut());
        let shifted = biases.as_slice().range(first..first + n).unwrap();
        let light =
            Light { bias: shifted.into(), rows: (&scales).into(), columns: (&doubles).into() };
        match is_held {
            true => LIGHT.run(problem.multiprocessors(2), light, &stream),
            false => LIGHT_COMPACT.run(problem, light, &stream),
        }
        .unwrap();
        for (index, found) in d.to_vec(&stream).unwrap().into_iter().enumerate() {
            let (i, j) = (index / n, index % n);
            let biased = f32::from(x[i] * w[j] + bias[first + j]);
            let expected = biased * f32::from(rows[i]) + f32::from(columns[j]);
            assert_eq!(found.to_f32(), expected, "({i}, {j}), with the bias from {first}");
        }
    }
}

#[test]
fn sums_keep_their_own_precision_when_asked() {
    let stream = device().new_stream().unwrap();
    let a = DeviceMatrix::from_slice(&stream, 1, 1, &[1.0 + 2f64.powi(-20)]).unwrap();
    let mut d = DeviceMatrix::from_slice(&stream, 1, 1, &[2.0]).unwrap();
    PRECISE.run(Problem::new(a.view(), a.view(), d.view_mut()), Precise {}, &stream).unwrap();
    assert_eq!(d.to_vec(&stream).unwrap(), [1.0 + 2f64.powi(-19) + 3.0 * 2f64.powi(-40)]);
}

#[test]
fn pairs_of_integers_saturate_in_bytes() {
    let (stream, [m, n]) = (device().new_stream().unwrap(), [70, 150]);
    let mut random = fastrand::Rng::with_seed(1);
    let [x, w] = [m, 2 * n].map(|len| Vec::from_iter((0..len).map(|_| random.i8(-20..20))));
    let [a, b] = [&x, &w].map(|it| DeviceMatrix::from_slice(&stream, it.len(), 1, it).unwrap());
    let mut d = DeviceMatrix::<i8>::zeros(&stream, m, n).unwrap();
    MAX_OUT.run(Problem::new(a.view(), b.view().t(), d.view_mut()), MaxOut {}, &stream).unwrap();
    let expected = x.iter().flat_map(|&x| {
        w.chunks(2).map(move |pair| x.saturating_mul(pair[0]).max(x.saturating_mul(pair[1])))
    });
    assert_eq!(d.to_vec(&stream).unwrap(), Vec::from_iter(expected));
}
