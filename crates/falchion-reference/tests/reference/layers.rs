//! Layers: results that are computed here in `f32` pass, and the usual mistakes do not.

use falchion_core::{c32, functions};
use falchion_reference::Activation::{self, FastGeluTanh, Gelu, GeluTanh, Identity, Relu, Silu};
use falchion_reference::Gemm;
use falchion_runtime::{Buffer, DeviceMatrix, Stream};

use crate::{matrix, passing, stream, verdict};

type Function<T> = fn(T) -> T;

const ACTIVATIONS: [(Activation, Function<f32>); 6] = [
    (Identity, |x| x),
    (Relu, functions::relu),
    (Gelu, functions::gelu),
    (GeluTanh, functions::gelu_tanh),
    (FastGeluTanh, functions::fast_gelu_tanh),
    (Silu, functions::silu),
];

/// Rows and columns, which pass the edge of each kernel's tile.
const SIDE: usize = 70;
const DEPTH: usize = 3;

/// Numbers between −2 and 2 that fill an `f32`.
fn values(count: usize, seed: f32) -> Vec<f32> {
    (0..count).map(|index| 2.0 * (seed + 1.7 * index as f32).sin()).collect()
}

/// A square layer with every vector, and C.
struct Inputs {
    stream: Stream,
    matrices: [DeviceMatrix<f32>; 3],
    vectors: [Buffer<f32>; 3],
}

impl Inputs {
    const SHAPES: [[usize; 2]; 3] = [[SIDE, DEPTH], [DEPTH, SIDE], [SIDE, SIDE]];

    fn new() -> Self {
        let stream = stream();
        let matrices = Self::SHAPES.map(|[rows, columns]| {
            DeviceMatrix::from_slice(&stream, rows, columns, &values(rows * columns, 0.3)).unwrap()
        });
        let vectors =
            [1.0, 2.0, 3.0].map(|seed| Buffer::from_slice(&stream, &values(SIDE, seed)).unwrap());
        Self { stream, matrices, vectors }
    }

    fn gemm(&self) -> Gemm<'_> {
        let [a, b, c] = self.matrices.each_ref().map(DeviceMatrix::view);
        let [rows, columns, bias] = self.vectors.each_ref().map(Buffer::as_slice);
        Gemm::new(a, b).alpha(0.7).add(0.3, c).row_scales(rows).column_scales(columns).bias(bias)
    }

    /// What the activation is given, with the entry of the bias that `bias_index` picks.
    fn arguments(bias_index: fn(usize, usize) -> usize) -> Vec<f32> {
        let [a, b, c] = Self::SHAPES.map(|[rows, columns]| values(rows * columns, 0.3));
        let [rows, columns, bias] = [1.0, 2.0, 3.0].map(|seed| values(SIDE, seed));
        let argument = |index: usize| {
            let (i, j) = (index / SIDE, index % SIDE);
            let sum: f32 = (0..DEPTH).map(|term| a[i * DEPTH + term] * b[term * SIDE + j]).sum();
            0.7 * sum * rows[i] * columns[j] + bias[bias_index(i, j)] + 0.3 * c[index]
        };
        (0..SIDE * SIDE).map(argument).collect()
    }

    /// The share of `result` that is wrong, on which the plain and the general kernel must agree.
    fn wrong_share(&self, gemm: &Gemm<'_>, result: impl Iterator<Item = f32>) -> f64 {
        let (stream, result): (_, Vec<_>) = (&self.stream, result.map(f64::from).collect());
        let columns = result.len() / SIDE;
        let plain = verdict(stream, gemm, matrix::<f32>(stream, SIDE, columns, &result).view());
        let general = verdict(stream, gemm, matrix::<f64>(stream, SIDE, columns, &result).view());
        // An `f64` has no last rounding to hide in.
        assert!(plain.wrong_elements() <= general.wrong_elements());
        assert_eq!(plain.passed(), general.passed(), "{plain}; {general}");
        plain.wrong_elements() as f64 / result.len() as f64
    }
}

#[test]
fn right_layers_pass() {
    let (inputs, x) = (Inputs::new(), Inputs::arguments(|_, column| column));
    for (activation, function) in ACTIVATIONS {
        let clamped = x.iter().map(|&x| function(x).clamp(-0.1, 3.0));
        let gemm = inputs.gemm().activation(activation).clamp(-0.1, 3.0);
        assert_eq!(inputs.wrong_share(&gemm, clamped), 0.0, "{activation:?}");
        let gated = x.chunks(2).map(|pair| function(pair[0]) * pair[1]);
        assert_eq!(
            inputs.wrong_share(&inputs.gemm().gated(activation), gated),
            0.0,
            "{activation:?}"
        );
    }
}

#[test]
fn the_usual_mistakes_fail() {
    let (inputs, x) = (Inputs::new(), Inputs::arguments(|_, column| column));
    let (gelu, gelu_tanh) = (inputs.gemm().activation(Gelu), inputs.gemm().activation(GeluTanh));
    assert!(inputs.wrong_share(&gelu, x.iter().copied().map(functions::gelu_tanh)) > 0.5);
    assert!(inputs.wrong_share(&gelu_tanh, x.iter().copied().map(functions::gelu)) > 0.5);

    let biased_by_row = Inputs::arguments(|row, _| row);
    assert!(inputs.wrong_share(&inputs.gemm(), biased_by_row.into_iter()) > 0.95);

    let swapped = x.chunks(2).map(|pair| functions::silu(pair[1]) * pair[0]);
    assert!(inputs.wrong_share(&inputs.gemm().gated(Silu), swapped) > 0.95);
}

#[test]
fn an_approximate_tanh_needs_a_tolerance() {
    let (inputs, x) = (Inputs::new(), Inputs::arguments(|_, column| column));
    let result = || x.iter().map(|&x| x / 2.0 * (1.0 + (x / 2.0).tanh() * (1.0 + 1.0 / 2048.0)));
    let silu = || inputs.gemm().activation(Silu);
    assert!(inputs.wrong_share(&silu(), result()) > 0.5);
    assert_eq!(inputs.wrong_share(&silu().activation_tolerance(1.0 / 2048.0), result()), 0.0);
}

#[test]
fn the_fast_gelu_may_be_off_by_the_approximate_tanh_and_no_more() {
    let (inputs, x) = (Inputs::new(), Inputs::arguments(|_, column| column));
    let wrong_share = |activation, error: f32| {
        let results = x.iter().map(|&x| functions::gelu_tanh(x) + error * x / 2.0);
        inputs.wrong_share(&inputs.gemm().activation(activation), results)
    };
    assert_eq!(wrong_share(FastGeluTanh, 1.0 / 2048.0), 0.0);
    assert!(wrong_share(FastGeluTanh, 1.0 / 1024.0) > 0.9);
    assert!(wrong_share(GeluTanh, 1.0 / 2048.0) > 0.9);
}

#[test]
fn activations_agree_with_the_c_library() {
    let stream = stream();
    let near = (-4000..4000).map(|step| f64::from(step) / 333.0);
    let x: Vec<f64> = near.chain([0.0, 1e-30, -700.1, 800.0, -1e200, 1e200]).collect();
    let (a, one) = (matrix::<f64>(&stream, x.len(), 1, &x), matrix::<f64>(&stream, 1, 1, &[1.0]));
    let functions: [(_, Function<f64>); 3] = [
        (Gelu, |x| x * libm::erfc(-x / 2f64.sqrt()) / 2.0),
        (GeluTanh, |x| {
            let u = (2.0 / std::f64::consts::PI).sqrt() * (x + 0.044_715 * x.powi(3));
            x * (1.0 + u.tanh()) / 2.0
        }),
        (Silu, |x| x / (1.0 + (-x).exp())),
    ];
    for (activation, function) in functions {
        let got = Gemm::new(a.view(), one.view()).activation(activation).product(&stream).unwrap();
        for (&x, got) in x.iter().zip(got) {
            assert!((got - function(x)).abs() <= 1e-14 * x.abs(), "{activation:?}({x}) = {got}");
        }
    }
}

#[test]
fn the_sums_error_goes_through_the_activation() {
    let stream = stream();
    let ones = matrix::<f32>(&stream, 3, 1, &[1.0; 3]);
    // The terms that cancel leave an error of 19·2⁻²⁴·2¹⁸, or about 0.297.
    let cancelling = |x| matrix::<f32>(&stream, 1, 3, &[131_072.0, -131_072.0, x]);
    let (negative, near_the_minimum) = (cancelling(-0.5), cancelling(-1.375));
    let relu = Gemm::new(negative.view(), ones.view()).activation(Relu);
    assert_eq!(passing::<f32>(&stream, &relu, &[-1e-30, 0.0, 1e-30]), [0.0]);
    let clamped = Gemm::new(negative.view(), ones.view()).clamp(-0.625, 1.0);
    let candidates = [-0.626, -0.625, -0.21, -0.2];
    assert_eq!(passing::<f32>(&stream, &clamped, &candidates), [-0.625, -0.21]);
    let silu = Gemm::new(near_the_minimum.view(), ones.view()).activation(Silu);
    let candidates = [-0.2785, -0.2784, -0.2646, -0.264];
    assert_eq!(passing::<f32>(&stream, &silu, &candidates), [-0.2784, -0.2646]);
}

#[test]
fn one_scale_serves_all_and_nan_stays() {
    let stream = stream();
    let a = matrix::<f32>(&stream, 2, 1, &[f64::NAN, f64::INFINITY]);
    let b = matrix::<f32>(&stream, 1, 2, &[1.0, -1.0]);
    let scale = Buffer::from_slice(&stream, &[-2.0]).unwrap();
    let gemm = Gemm::new(a.view(), b.view()).activation(Relu).clamp(0.0, 6.0);
    let gemm = gemm.row_scales(scale.as_slice());
    for (nan, wrong) in [(f64::NAN, 0), (0.0, 2)] {
        let d = matrix::<f32>(&stream, 2, 2, &[nan, nan, 0.0, 6.0]);
        assert_eq!(verdict(&stream, &gemm, d.view()).wrong_elements(), wrong);
    }
}

#[test]
fn bad_layers_are_refused() {
    let stream = stream();
    let (a, b) = (matrix::<f32>(&stream, 2, 1, &[0.0; 2]), matrix::<f32>(&stream, 1, 3, &[0.0; 3]));
    let two = Buffer::<f32>::zeros(&stream, 2).unwrap();
    let complex = Buffer::<c32>::zeros(&stream, 3).unwrap();
    let gemm = || Gemm::new(a.view(), b.view());
    for (gemm, message) in [
        (gemm().bias(two.as_slice()), "A·B is 2×3, so the bias must have 3 entries, not 2"),
        (gemm().column_scales(two.as_slice()), "the column scales must have 3 entries, not 2"),
        (gemm().bias(complex.as_slice()), "cannot be complex"),
        (gemm().gated(Silu), "an even number of columns"),
        (gemm().clamp(1.0, f32::NAN), "the lower one first"),
        (gemm().activation_tolerance(f64::NAN), "0 or more"),
    ] {
        let error = gemm.product(&stream).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let square = DeviceMatrix::<f32>::zeros(&stream, 2, 2).unwrap();
    let error = Gemm::new(a.view(), a.view().t()).gated(Silu).check(&stream, square.view());
    assert_eq!(error.unwrap_err().to_string(), "D is 2×2, but the gated A·B is 2×1");
}
