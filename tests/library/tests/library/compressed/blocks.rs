//! Block scales, and quantising.

use falchion::fusion::Matrix;
use falchion::gemm::Features;
use falchion::numbers::ElementType::{E4m3, F32};
use falchion::numbers::{Float, e4m3};
use falchion::{Activation, Buffer, DeviceMatrix, MatrixView, Quantize, Stream, bf16};

use super::{agreed, kinds, splits};
use crate::matrices::{handle_and_stream, integers};

const NAN: f32 = f32::NAN;

fn ones(stream: &Stream, rows: usize, k: usize) -> DeviceMatrix<e4m3> {
    DeviceMatrix::from_slice(stream, rows, k, &vec![e4m3::from_f32(1.0); rows * k]).unwrap()
}

/// The product of ones on each kind of kernel, whole and in so many `slices`. The scales of A have this `ld`, by
/// columns if that is negative.
fn scaled(
    [m, n, k]: [usize; 3],
    (of_a, ld): (&[f32], isize),
    of_b: &[f32],
    slices: u32,
) -> Vec<f64> {
    let ((handle, stream), [across, depth]) =
        (handle_and_stream(), [n, k].map(|side| side.div_ceil(128)));
    let ([a, b], [of_a, of_b]) = (
        [m, n].map(|it| ones(&stream, it, k)),
        [of_a, of_b].map(|it| Buffer::from_slice(&stream, it).unwrap()),
    );
    let view = if ld < 0 { MatrixView::column_major } else { MatrixView::row_major };
    let of_a = view(of_a.as_slice(), m, depth, ld.unsigned_abs()).unwrap();
    let of_b = MatrixView::column_major(of_b.as_slice(), depth, across, depth).unwrap();
    let mut results = Vec::new();
    for name in
        kinds(handle.device(), ([E4m3; 2], F32), |it| it.supports.contains(Features::BLOCK_SCALES))
    {
        for split in splits(name, slices) {
            let mut d = DeviceMatrix::<f32>::zeros(&stream, m, n).unwrap();
            let gemm = handle.gemm(a.view(), b.view().t(), d.view_mut()).block_scales(of_a, of_b);
            gemm.kernel(name).split(split).run(&stream).unwrap();
            results.push((name, d.to_vec(&stream).unwrap().into_iter().map(f64::from).collect()));
        }
    }
    agreed(results)
}

#[test]
fn last_blocks_may_be_short() {
    assert_eq!(scaled([1, 1, 320], (&[1.0, 2.0, 4.0], 3), &[1.0; 3], 2), [640.0]);
    let row = [&[128.0; 128][..], &[384.0; 72]].concat();
    assert_eq!(scaled([5, 200, 128], (&[1.0; 5], 1), &[1.0, 3.0], 2), row.repeat(5));
}

#[test]
fn scales_may_lie_in_any_order() {
    let by_rows = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0];
    let by_columns = [1.0, 8.0, 64.0, 2.0, 16.0, 128.0, 4.0, 32.0, 256.0];
    let padded = [1.0, 8.0, 64.0, NAN, 2.0, 16.0, 128.0, NAN, 4.0, 32.0, 256.0];
    for of_a in [(&by_rows[..], 3), (&by_columns, -3), (&padded, -4)] {
        assert_eq!(scaled([3, 1, 384], of_a, &[1.0; 3], 2), [896.0, 7168.0, 57_344.0]);
    }
}

#[test]
fn each_slice_starts_at_its_own_scale() {
    for slices in [2, 3, 5] {
        assert_eq!(
            scaled([1, 1, 640], (&[1.0, 2.0, 4.0, 8.0, 16.0], 5), &[1.0; 5], slices),
            [3968.0]
        );
    }
    assert_eq!(scaled([1, 1, 384], (&[1.0, 0.0, 2.0], 3), &[1.0; 3], 2), [384.0]);
}

#[test]
fn scales_for_other_blocks_are_refused_and_nothing_is_written() {
    let (handle, stream) = handle_and_stream();
    let [of_a, of_b] =
        [4, 1].map(|it| DeviceMatrix::from_slice(&stream, 1, it, &vec![1f32; it]).unwrap());
    let (a, mut d) =
        (ones(&stream, 1, 128), DeviceMatrix::from_slice(&stream, 1, 1, &[7f32]).unwrap());
    let gemm =
        handle.gemm(a.view(), a.view().t(), d.view_mut()).block_scales(of_a.view(), of_b.view());
    let message = gemm.run(&stream).unwrap_err().to_string();
    assert!(message.contains("1×4") && message.contains("1×1"), "{message}");
    assert_eq!(d.to_vec(&stream).unwrap(), [7.0]);
}

#[test]
fn groups_take_a_stacked_gate_whose_halves_straddle_blocks() {
    let (handle, stream) = handle_and_stream();
    let (a, b, sizes) = (
        ones(&stream, 2, 16),
        ones(&stream, 320, 16),
        Buffer::from_slice(&stream, &[1, 1]).unwrap(),
    );
    let of_a = DeviceMatrix::from_slice(&stream, 2, 1, &[1f32; 2]).unwrap();
    let of_b = Buffer::from_slice(&stream, &[1f32, 2.0, 4.0, 8.0]).unwrap();
    let of_b = Matrix::batched(MatrixView::row_major(of_b.as_slice(), 1, 2, 2).unwrap(), 2);
    let (first, mut d) = (
        b.view().window(0..160, 0..16).unwrap(),
        DeviceMatrix::<f32>::zeros(&stream, 2, 80).unwrap(),
    );
    let gemm = handle.gemm(a.view(), first.t(), d.view_mut()).block_scales(of_a.view(), of_b);
    gemm.gated_stacked(Activation::Relu)
        .grouped(&sizes, 160 * first.row_stride())
        .run(&stream)
        .unwrap();
    let expected = [&[256.0; 48][..], &[512.0; 32], &[4096.0; 48], &[8192.0; 32]].concat();
    assert_eq!(d.to_vec(&stream).unwrap(), expected);
}

#[test]
fn groups_read_no_scale_of_a_padding_row() {
    let ((handle, stream), [rows, n, k]) = (handle_and_stream(), [48, 16, 256]);
    let dirty = |width: usize, value: fn(usize) -> f32| {
        Vec::from_iter(
            (0..rows * width).map(move |at| if at / width < 36 { value(at / width) } else { NAN }),
        )
    };
    let a = Vec::from_iter(dirty(k, |_| 1.0).into_iter().map(e4m3::from_f32));
    let (a, b) = (
        DeviceMatrix::from_slice(&stream, rows, k, &a).unwrap(),
        Buffer::from_slice(&stream, &vec![e4m3::from_f32(1.0); 3 * n * k]).unwrap(),
    );
    let of_a = DeviceMatrix::from_slice(&stream, rows, 2, &dirty(2, |row| row as f32)).unwrap();
    let of_b = Buffer::from_slice(&stream, &[1.0, 2.0, NAN, NAN, 4.0, 8.0]).unwrap();
    let of_b = Matrix::batched(MatrixView::column_major(of_b.as_slice(), 2, 1, 2).unwrap(), 2);
    let (sizes, mut d) = (
        Buffer::from_slice(&stream, &[3u32, 0, 33]).unwrap(),
        DeviceMatrix::<f32>::zeros(&stream, rows, n).unwrap(),
    );
    let gemm = handle.gemm(
        a.view(),
        MatrixView::column_major(b.as_slice(), k, n, k).unwrap(),
        d.view_mut(),
    );
    gemm.grouped(sizes.as_slice(), n * k).block_scales(of_a.view(), of_b).run(&stream).unwrap();

    let of_row = |row: usize| {
        128.0 * row as f32 * [3.0, 12.0, 0.0][usize::from(row >= 3) + usize::from(row >= 36)]
    };
    assert_eq!(d.to_vec(&stream).unwrap(), Vec::from_iter((0..rows * n).map(|at| of_row(at / n))));
}

/// The codes and the scales of rows of `k` values, by the rule.
fn quantized(values: &[f32], k: usize, has_powers_of_two: bool) -> (Vec<e4m3>, Vec<f32>) {
    let (mut codes, mut scales) = (Vec::new(), Vec::new());
    for block in values.chunks(k).flat_map(|row| row.chunks(128)) {
        let scale = block.iter().fold(1e-4f32, |most, value| most.max(value.abs())) / 448.0;
        let scale =
            if has_powers_of_two { f64::from(scale).log2().ceil().exp2() as f32 } else { scale };
        codes.extend(
            block.iter().map(|value| e4m3::from_f32((value * scale.recip()).clamp(-448.0, 448.0))),
        );
        scales.push(scale);
    }
    (codes, scales)
}

#[test]
fn quantising_follows_its_rule_in_either_order() {
    let (_, stream) = handle_and_stream();
    for ([m, k], is_turned, has_powers_of_two) in
        [([9, 256], false, false), ([5, 300], false, true), ([70, 131], true, false)]
    {
        let pairs = integers::<f32>(m * k, 1).into_iter().zip(integers::<f32>(m * k, 2));
        let mut values =
            Vec::from_iter(pairs.map(|(value, power)| bf16::from_f32(value * 7.3f32.powf(power))));
        values[..128].fill(bf16::ZERO);
        let x = match is_turned {
            true => DeviceMatrix::from_slice(
                &stream,
                k,
                m,
                &Vec::from_iter((0..m * k).map(|at| values[at % m * k + at / m])),
            ),
            false => DeviceMatrix::from_slice(&stream, m, k, &values),
        };
        let (x, mut codes) = (x.unwrap(), DeviceMatrix::zeros(&stream, m, k).unwrap());
        let mut scales = DeviceMatrix::zeros(&stream, m, k.div_ceil(128)).unwrap();
        let call = Quantize::new(
            if is_turned { x.view().t() } else { x.view() },
            codes.view_mut(),
            scales.view_mut(),
        );
        if has_powers_of_two { call.powers_of_two() } else { call }.run(&stream).unwrap();

        let expected =
            quantized(&Vec::from_iter(values.into_iter().map(f32::from)), k, has_powers_of_two);
        assert_eq!(scales.to_vec(&stream).unwrap(), expected.1);
        assert!(codes.to_vec(&stream).unwrap() == expected.0, "{m}×{k}");
    }
}

#[test]
fn a_result_is_quantised_after_its_gate_with_a_plan_or_without() {
    let ((handle, stream), [m, n, k]) = (handle_and_stream(), [20, 416, 256]);
    let [a, b] = [m, n].map(|rows| {
        let values =
            Vec::from_iter(integers::<f32>(rows * k, rows as u32).into_iter().map(e4m3::from_f32));
        DeviceMatrix::from_slice(&stream, rows, k, &values).unwrap()
    });
    let [of_a, of_b] = [[m, 2], [2, 4]].map(|[rows, columns]| {
        DeviceMatrix::from_slice(&stream, rows, columns, &integers::<f32>(rows * columns, 3))
            .unwrap()
    });
    let mut wide = DeviceMatrix::<f32>::zeros(&stream, m, n / 2).unwrap();
    let gemm =
        handle.gemm(a.view(), b.view().t(), wide.view_mut()).block_scales(of_a.view(), of_b.view());
    gemm.gated_stacked(Activation::Relu).run(&stream).unwrap();
    let expected = quantized(&wide.to_vec(&stream).unwrap(), n / 2, false);

    let plan = handle
        .plan(64, n, k)
        .block_scales()
        .d_scales()
        .gated_stacked(Activation::Relu)
        .build()
        .unwrap();
    for is_planned in [false, true] {
        let (mut codes, mut scales) = (
            DeviceMatrix::zeros(&stream, m, n / 2).unwrap(),
            DeviceMatrix::zeros(&stream, m, 2).unwrap(),
        );
        let (a, b, d, of_d) = (a.view(), b.view().t(), codes.view_mut(), scales.view_mut());
        let launched = match is_planned {
            true => plan
                .gemm(a, b, d)
                .block_scales(of_a.view(), of_b.view())
                .d_scales(of_d)
                .run(&stream),
            false => {
                let gemm = handle.gemm(a, b, d).block_scales(of_a.view(), of_b.view());
                gemm.gated_stacked(Activation::Relu).d_scales(of_d).run(&stream)
            }
        };
        launched.unwrap();
        assert!((codes.to_vec(&stream).unwrap(), scales.to_vec(&stream).unwrap()) == expected);
    }
}
