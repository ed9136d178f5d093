//! Results against the reference.

use falchion::gemm::interleaved::{InterleavedKernel, InterleavedMatrix, InterleavedProblem};
use falchion::runtime::{Buffer, DeviceMatrix, Stream};
use falchion_reference::Gemm;
use falchion_test_device::interleaved::{AMPERE_S4, AMPERE_S8, MIXED_U8, SINGLE_U4, WIDE_S4};

use crate::host::{Host, Narrow};
use crate::{INT4, INT8, stream};

const CANARY: u8 = 0xa5;
/// More than any tile.
const CANARY_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Debug)]
enum Addend {
    Absent,
    Separate(f32),
    InPlace(f32),
}

use Addend::{Absent, InPlace, Separate};

/// Runs the kernel into a D that starts as noise, or as C, and has canaries after it.
fn run<T: Narrow, B: Narrow>(
    kernel: &InterleavedKernel<T, B>,
    stream: &Stream,
    (alpha, addend): (f32, Addend),
    [a, b, c]: [&Host; 3],
) -> Host {
    let noise = Host::random(c.rows, c.columns, T::RANGE, 99);
    let before = if matches!(addend, InPlace(_)) { c } else { &noise };
    let mut bytes = before.interleaved::<T>(stream).as_slice().to_vec(stream).unwrap();
    let end = bytes.len();
    bytes.resize(end + CANARY_BYTES, CANARY);
    let buffer = Buffer::from_slice(stream, &bytes).unwrap();
    let mut d = InterleavedMatrix::from_buffer(buffer, c.rows, c.columns).unwrap();

    let (a, b, c) = (a.interleaved(stream), b.reordered(stream), c.interleaved(stream));
    let problem = InterleavedProblem::new(&a, &b, &mut d).alpha(alpha);
    let problem = match addend {
        Absent => problem,
        Separate(1.0) => problem.c(&c),
        Separate(beta) => problem.c(&c).beta(beta),
        InPlace(beta) => problem.beta(beta),
    };
    kernel.run(problem, stream).unwrap();
    assert!(d.as_slice().to_vec(stream).unwrap()[end..].iter().all(|&byte| byte == CANARY));
    Host::download(stream, &d)
}

#[track_caller]
fn check<T: Narrow, B: Narrow>(
    kernel: &InterleavedKernel<T, B>,
    scalars @ (alpha, addend): (f32, Addend),
    matrices @ [a, b, _]: [&Host; 3],
) -> Host {
    let stream = stream();
    let beta = if let Separate(beta) | InPlace(beta) = addend { beta } else { 0.0 };
    let d = run(kernel, &stream, scalars, matrices);
    let case = (kernel.description().name, [a.rows, b.columns, a.columns], scalars);
    d.assert_is(&Host::expected::<T>(&stream, alpha, beta, matrices), case);
    d
}

fn random<T: Narrow, B: Narrow>([m, n, k]: [usize; 3]) -> [Host; 3] {
    let seed = (m + 1000 * n + 1_000_000 * k) as u64;
    let [a, b, c] = [(m, k, T::RANGE, 0), (k, n, B::RANGE, 1), (m, n, T::RANGE, 2)]
        .map(|(rows, columns, range, index)| Host::random(rows, columns, range, 3 * seed + index));
    // Long sums of unsigned terms are all alike, so an unsigned B keeps two in each column.
    let is_kept = |row, column| B::RANGE[0] < 0 || (row + 7 * column) % (k / 2) == 0;
    [a, Host::from_fn(k, n, |row, column| b.at(row, column) * i16::from(is_kept(row, column))), c]
}

/// A power of two that brings most sums of `k` random terms into the range of A.
fn scale<B: Narrow>(k: usize) -> f32 {
    let terms = if B::RANGE[0] < 0 { k.isqrt() } else { 1 };
    1.0 / (terms * B::RANGE[1] as usize).next_power_of_two() as f32
}

fn sizes_around_the_tile<T: Narrow, B: Narrow>(kernel: &InterleavedKernel<T, B>) {
    let (tile, group) = (kernel.description().tile, T::INTERLEAVE as usize);
    let [m, n, k] = [tile.m, tile.n, tile.k].map(|side| side as usize);
    let rows = [0, 1, 7, 8, 9, m / 2 + 1, m - 1, m, m + 1].map(|m| [m, 2 * group, 3 * group]);
    let columns = [0, group, n - group, n, n + group].map(|n| [19, n, group]);
    let depths = [0, group, k - group, k, k + group, 4 * k + group].map(|k| [21, group, k]);
    let sizes = [&rows[..], &columns, &depths, &[[2 * m + 3, 2 * n + group, k + group]]].concat();
    let addends = [Absent, Separate(0.5), InPlace(0.25)].into_iter().cycle();
    for (size, addend) in sizes.into_iter().zip(addends) {
        let d = check(kernel, (scale::<B>(size[2]), addend), random::<T, B>(size).each_ref());
        if !size.contains(&0) {
            d.assert_is_varied();
        }
    }
}

fn scalars<T: Narrow, B: Narrow>(kernel: &InterleavedKernel<T, B>) {
    let size = [11, T::INTERLEAVE as usize, T::INTERLEAVE as usize];
    let [a, _, c] = random::<T, B>(size);
    // Sums small enough for α = 1.
    let b = Host::from_fn(size[2], size[1], |k, n| i16::from(k == (5 * n + 3) % size[2]));
    for alpha in [0.0, 1.0, -1.0, 0.375, 2.0] {
        let betas = [0.0, 1.0, -0.75].map(|beta| [Separate(beta), InPlace(beta)]);
        for addend in betas.into_iter().flatten().chain([Absent]) {
            check(kernel, (alpha, addend), [&a, &b, &c]);
        }
    }
}

fn every_column_saturates<T: Narrow, B: Narrow>(kernel: &InterleavedKernel<T, B>) {
    let (n, k) = (kernel.description().tile.n as usize, T::INTERLEAVE as usize);
    let [a, b, c] = [(9, k), (k, n), (9, n)].map(|(m, n)| Host::from_fn(m, n, |_, _| 7));
    for (alpha, limit) in [(-1.0, 0), (1.0, 1), (-1e30, 0), (1e30, 1)] {
        let d = check(kernel, (alpha, Separate(1.0)), [&a, &b, &c]);
        assert!(d.values.iter().all(|&value| i32::from(value) == T::RANGE[limit]));
    }
}

/// The first D is the second A, and never leaves the device in between.
fn chain<T: Narrow, B: Narrow>(kernel: &InterleavedKernel<T, B>) {
    let (stream, group) = (stream(), T::INTERLEAVE as usize);
    let (m, widths) = (133, [2 * group, 5 * group, 3 * group]);
    let mut expected = Host::random(m, widths[0], T::RANGE, 1);
    let mut activations = expected.interleaved::<T>(&stream);
    for [k, n] in [[widths[0], widths[1]], [widths[1], widths[2]]] {
        let ([_, weights, c], alpha) = (random::<T, B>([m, n, k]), scale::<B>(k));
        let (b, mut d) = (weights.reordered(&stream), c.interleaved(&stream));
        kernel
            .run(InterleavedProblem::new(&activations, &b, &mut d).alpha(alpha), &stream)
            .unwrap();
        expected = Host::expected::<T>(&stream, alpha, 0.0, [&expected, &weights, &c]);
        activations = d;
    }
    expected.assert_is_varied();
    Host::download(&stream, &activations).assert_is(&expected, kernel);
}

macro_rules! for_each_kernel {
    ($($module:ident: $kernel:ident),*) => {$(
        mod $module {
            #[test]
            fn sizes_around_the_tile() {
                super::sizes_around_the_tile(&super::$kernel);
            }

            #[test]
            fn scalars() {
                super::scalars(&super::$kernel);
            }

            #[test]
            fn every_column_saturates() {
                super::every_column_saturates(&super::$kernel);
            }

            #[test]
            fn chain() {
                super::chain(&super::$kernel);
            }
        }
    )*};
}

for_each_kernel! {
    int8: INT8, int4: INT4, ampere_s8: AMPERE_S8, ampere_s4: AMPERE_S4,
    wide_s4: WIDE_S4, mixed_u8: MIXED_U8, single_u4: SINGLE_U4
}

/// Row r of D is `values[r]` before it is narrowed.
fn narrowed<T: Narrow>(kernel: &InterleavedKernel<T>, values: [f32; 7], expected: [i16; 7]) {
    let (n, k) = (T::INTERLEAVE as usize, 1024);
    let quarters = values.map(|value| (4.0 * value) as i16);
    let a = Host::from_fn(7, k, |row, k| {
        quarters[row].signum() * i16::from((k as i16) < quarters[row].abs())
    });
    let (b, c) = (Host::from_fn(k, n, |_, _| 1), Host::from_fn(7, n, |_, _| 0));
    for addend in [Absent, Separate(1.0)] {
        let d = run(kernel, &stream(), (0.25, addend), [&a, &b, &c]);
        d.assert_is(&Host::from_fn(7, n, |row, _| expected[row]), kernel);
    }
}

#[test]
fn narrow_outputs_round_to_even_and_saturate() {
    let values = [2.5, 3.5, 2.75, -2.75, -2.5, 250.0, -250.0];
    narrowed(&INT8, values, [2, 4, 3, -3, -2, 127, -128]);
    narrowed(&INT4, values, [2, 4, 3, -3, -2, 7, -8]);
}

#[test]
fn the_reference_accepts_exact_and_inexact_scalars() {
    let stream = stream();
    let matrices = random::<i8, i8>([70, 96, 160]);
    let [a, b, c] = matrices.each_ref().map(|host| host.upload(&stream));
    for (alpha, beta, is_exact) in [(1.0 / 1024.0, 0.5, true), (0.00073, -0.3, false)] {
        let d = run(&INT8, &stream, (alpha, Separate(beta)), matrices.each_ref());
        let d = DeviceMatrix::<i8>::from_slice(&stream, 70, 96, &d.elements()).unwrap();
        let gemm = Gemm::new(a.view(), b.view()).alpha(alpha).add(beta, c.view());
        let verdict = if is_exact { gemm.exact() } else { gemm }.check(&stream, d.view()).unwrap();
        assert!(verdict.passed(), "{verdict:?}");
    }
}

#[test]
fn an_empty_product_adds_nothing_whatever_alpha_is() {
    let matrices = random::<i8, i8>([5, 32, 0]);
    let d = run(&INT8, &stream(), (f32::INFINITY, Separate(1.0)), matrices.each_ref());
    d.assert_is(&matrices[2], "k = 0");
}
