//! Packed weights in plans, batches, groups and files.

use falchion::layout::Matrix::RowMajor;
use falchion::packed::{Gptq, GptqVersion, PackedWeight, Table, WeightView};
use falchion::{Activation, BatchStrides, Buffer, DeviceMatrix, MatrixView, MatrixViewMut, bf16};

use crate::matrices::{Packed, handle_and_stream, integers, product};

/// A weight whose values are small integers. With `is_reordered`, neighbouring inputs are in different groups.
pub fn quantized([n, k]: [usize; 2], seed: u32, is_reordered: bool) -> PackedWeight {
    let words = |len: usize| {
        Vec::from_iter((0..len as u32).map(|at| (at + seed).wrapping_mul(0x9e37_79b1) as i32))
    };
    let (qweight, qzeros, groups) = (words(k / 8 * n), words(k / 32 * n / 8), k / 32);
    let (scales, g_idx) =
        (integers::<bf16>(groups * n, seed), Vec::from_iter((0..k).map(|at| (at % groups) as i32)));
    let layer = Gptq {
        qweight: Table::new(&qweight, [k / 8, n]).unwrap(),
        qzeros: Table::new(&qzeros, [groups, n / 8]).unwrap(),
        scales: Table::new(&scales, [groups, n]).unwrap(),
        g_idx: is_reordered.then_some(&g_idx),
        bits: 4,
        group_size: Some(32),
        version: GptqVersion::V2,
    };
    PackedWeight::from_gptq(layer).unwrap()
}

fn sparse([n, k]: [usize; 2], seed: u32) -> PackedWeight {
    let mut values = integers::<bf16>(n * k, seed);
    (0..n * k).filter(|at| (at + at / 4) % 4 < 2).for_each(|at| values[at] = bf16::ZERO);
    PackedWeight::sparse(Table::new(&values, [n, k]).unwrap()).unwrap()
}

/// x·Wᵀ, rounded once.
pub fn expected(x: &[bf16], weight: &PackedWeight) -> Vec<bf16> {
    let ([n, k], values) = (weight.layout().shape(), weight.unpack());
    let turned = Vec::from_iter((0..k * n).map(|at| bf16::from_f32(values[at % n * k + at / n])));
    product(x, &turned, [x.len() / k, n, k]).into_iter().map(bf16::from_f32).collect()
}

#[test]
fn a_plan_serves_every_number_of_rows_and_only_its_own_format() {
    let ((handle, stream), shape @ [n, k]) = (handle_and_stream(), [72, 288]);
    let other = quantized([n, 2 * k], 1, false).upload(&stream).unwrap();
    for weight in [quantized(shape, 1, false), quantized(shape, 2, true), sparse(shape, 3)] {
        let (builder, on_device) = (
            handle.plan_linear::<bf16, bf16>(150, weight.layout()),
            weight.upload(&stream).unwrap(),
        );
        for plan in [builder, builder.batch_invariant(), builder.layer(Activation::Identity)]
            .map(|it| it.build().unwrap())
        {
            for m in [0, 1, 33, 150] {
                let [x, mut d] =
                    [k, n].map(|it| Packed::<bf16>::new(&stream, [m, it], RowMajor, 0));
                plan.linear(x.view(), &on_device, d.view_mut()).run(&stream).unwrap();
                assert!(
                    d.to_vec(&stream) == expected(&x.to_vec(&stream), &weight),
                    "m = {m} with {plan:?}"
                );
                let refusal = plan.linear(x.view(), &other, d.view_mut()).run(&stream).unwrap_err();
                assert!(refusal.to_string().contains("another shape or format"), "{refusal}");
            }
        }
    }
}

#[test]
fn each_batch_or_group_has_its_own_weight() {
    let ((handle, stream), [m, n, k]) = (handle_and_stream(), [9, 40, 160]);
    for weights in [
        [1, 2, 3].map(|seed| quantized([n, k], seed, false)),
        [1, 2, 3].map(|seed| sparse([n, k], seed)),
    ] {
        let (layout, bytes) =
            (weights[0].layout(), weights.each_ref().map(PackedWeight::as_bytes).concat());
        let (bytes, values) =
            (Buffer::from_slice(&stream, &bytes).unwrap(), integers::<bf16>(3 * m * k, 5));
        let (weight, x) = (
            WeightView::new(layout, bytes.as_slice()).unwrap(),
            Buffer::from_slice(&stream, &values).unwrap(),
        );
        for sizes in [[9, 9, 9], [20, 0, 7]] {
            let (mut d, on_device) = (
                Buffer::<bf16>::zeros(&stream, 3 * m * n).unwrap(),
                Buffer::from_slice(&stream, &sizes).unwrap(),
            );
            let rows = if sizes[1] == 0 { 3 * m } else { m };
            let (x, target) = (
                MatrixView::row_major(x.as_slice(), rows, k, k),
                MatrixViewMut::row_major(d.as_mut_slice(), rows, n, n),
            );
            let gemm = handle.linear(x.unwrap(), weight, target.unwrap());
            let strides = BatchStrides { a: m * k, b: layout.bytes(), c: 0, d: m * n };
            let gemm = if rows == m {
                gemm.batched(3, strides)
            } else {
                gemm.grouped(on_device.as_slice(), layout.bytes())
            };
            gemm.run(&stream).unwrap();

            let mut rest = &values[..];
            let of_each = sizes
                .into_iter()
                .zip(&weights)
                .map(|(rows, it)| expected(rest.split_off(..rows as usize * k).unwrap(), it));
            assert!(
                Vec::from_iter(of_each).concat() == d.to_vec(&stream).unwrap(),
                "{sizes:?} of {layout:?}"
            );
        }
    }
}

#[test]
fn an_input_of_the_wrong_shape_or_type_writes_nothing() {
    let (handle, stream) = handle_and_stream();
    let (weight, mut d) = (
        quantized([8, 64], 1, false).upload(&stream).unwrap(),
        Packed::<bf16>::new(&stream, [2, 8], RowMajor, 0),
    );
    let (before, short) = (d.to_vec(&stream), DeviceMatrix::<bf16>::zeros(&stream, 2, 32).unwrap());
    let message =
        handle.linear(short.view(), &weight, d.view_mut()).run(&stream).unwrap_err().to_string();
    assert!(message.contains("32") && message.contains("64"), "{message}");
    let wide = DeviceMatrix::<f32>::zeros(&stream, 2, 64).unwrap();
    let message =
        handle.linear(wide.view(), &weight, d.view_mut()).run(&stream).unwrap_err().to_string();
    assert!(message.contains("f32") && message.contains("int4"), "{message}");
    assert!(d.to_vec(&stream) == before);
}

/// The hashes are of version 1. If one changes, saved weights need a new version and a migration.
#[test]
fn the_saved_bytes_keep_their_layout() {
    use falchion::packed::GgufKind::{MXFP4, Q4_0, Q4_K, Q6_K, Q8_0};
    let gguf = |kind: falchion::packed::GgufKind| {
        let [values, len] = kind.block();
        let bytes = Vec::from_iter((0..3 * 256 / values * len).map(|at| (at * at / 3 % 59) as u8));
        PackedWeight::from_gguf(&bytes, kind, [3, 256]).unwrap()
    };
    let bytes = [0, 3, -7, 0, 1, 0, 0, 9, 0, 0, 0, 4i8].repeat(50);
    let bytes = PackedWeight::sparse(Table::new(&bytes, [2, 300]).unwrap());
    let others = [
        quantized([16, 160], 1, false),
        quantized([16, 160], 1, true),
        sparse([3, 200], 1),
        bytes.unwrap(),
    ];
    let weights =
        Vec::from_iter([Q4_0, Q8_0, Q4_K, Q6_K, MXFP4].map(gguf).into_iter().chain(others));
    let hash = |it: &PackedWeight| {
        it.as_bytes()
            .iter()
            .fold(0x811c_9dc5u32, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
    };
    assert_eq!(
        Vec::from_iter(weights.iter().map(hash)),
        [
            0x6d6f_0b64,
            0xaba2_1b28,
            0x26ce_2bf4,
            0x8167_145e,
            0xf651_40bd,
            0x75a0_514d,
            0x7930_3971,
            0x0527_cec3,
            0x6035_c524
        ]
    );

    for weight in weights {
        let open = |change: fn(&mut Vec<u8>)| {
            let mut bytes = weight.as_bytes().to_vec();
            change(&mut bytes);
            PackedWeight::from_bytes(bytes).map_err(|error| error.to_string())
        };
        assert_eq!(open(|_| ()).as_ref(), Ok(&weight));
        assert!(open(|it| it[16] = 2).unwrap_err().contains("version 2"));
        assert!(open(|it| _ = it.pop()).unwrap_err().contains("take"));
        assert!(open(Vec::clear).unwrap_err().contains("header"));
    }
}
