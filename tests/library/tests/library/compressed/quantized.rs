//! The conventions of checkpoints.

use falchion::numbers::{Float, e4m3};
use falchion::packed::{
    Awq, CompressedTensors, GgufKind, GlobalScale, Gptq, GptqVersion, PackedWeight, Table,
};
use falchion::{bf16, f16};

use super::linear;

fn table<T: Copy>(elements: &[T], rows: usize) -> Table<'_, T> {
    Table::new(elements, [rows, elements.len() / rows]).unwrap()
}

/// A GPTQ layer of eight outputs, all of whose `qweight` is this `word`, with one of the `scales` for each group.
fn gptq(
    (k, group_size): (usize, Option<usize>),
    [word, zeros]: [u32; 2],
    scales: &[f32],
    version: GptqVersion,
    g_idx: Option<&[i32]>,
) -> PackedWeight {
    let (qweight, qzeros) = (vec![word as i32; k], vec![zeros as i32; scales.len()]);
    let all = Vec::from_iter(scales.iter().flat_map(|&scale| [f16::from_f32(scale); 8]));
    let (qweight, qzeros, scales) =
        (table(&qweight, k / 8), table(&qzeros, scales.len()), table(&all, scales.len()));
    PackedWeight::from_gptq(Gptq { qweight, qzeros, scales, g_idx, bits: 4, group_size, version })
        .unwrap()
}

fn awq(k: usize, [word, zeros]: [u32; 2]) -> PackedWeight {
    let (qweight, qzeros) = (vec![word as i32; k], [zeros as i32]);
    let (qweight, qzeros, scales) =
        (table(&qweight, k), table(&qzeros, 1), table(&[f16::ONE; 8], 1));
    PackedWeight::from_awq(Awq { qweight, qzeros, scales, group_size: None }).unwrap()
}

fn sums(weight: &PackedWeight) -> Vec<f64> {
    linear::<f16, f16>(&vec![f16::ONE; weight.layout().shape()[1]], weight)
}

/// The transpose of the weight, as the products with one-hot rows give it.
fn columns(weight: &PackedWeight) -> Vec<f64> {
    let k = weight.layout().shape()[1];
    linear::<bf16, bf16>(
        &Vec::from_iter((0..k * k).map(|at| bf16::from(u8::from(at / k == at % k)))),
        weight,
    )
}

#[test]
fn a_zero_point_means_what_its_format_says() {
    let words = [0x9999_9999, 0x7777_7777];
    assert_eq!(sums(&gptq((128, None), words, &[1.0], GptqVersion::V1, None)), [128.0; 8]);
    assert_eq!(sums(&gptq((128, None), words, &[1.0], GptqVersion::V2, None)), [256.0; 8]);
    assert_eq!(sums(&awq(128, words)), [256.0; 8]);
}

#[test]
fn zero_points_at_their_ends_do_not_wrap() {
    let (codes, expected) = (0x3333_3333, [384.0, -1536.0].repeat(4));
    let old = gptq((128, None), [codes, 0xefef_efef], &[1.0], GptqVersion::V1, None);
    assert_eq!(sums(&old), expected);
    assert!(old.warning().unwrap().starts_with("4 zero points are stored as 15"));
    assert_eq!(
        sums(&gptq((128, None), [codes, 0xf0f0_f0f0], &[1.0], GptqVersion::V2, None)),
        expected
    );
    assert_eq!(sums(&awq(128, [codes, 0xffff_0000])), expected);
    let words = [codes as i32; 128];
    let layer = CompressedTensors {
        weight_packed: table(&words, 8),
        weight_scale: table(&[1f32; 8], 8),
        weight_zero_point: Some(table(&[0xf0f0_f0f0u32 as i32], 1)),
        weight_g_idx: None,
        weight_shape: [8, 128],
        bits: 4,
        group_size: Some(128),
    };
    assert_eq!(sums(&PackedWeight::from_compressed_tensors(layer).unwrap()), expected);
}

#[test]
fn each_input_takes_the_scale_of_its_g_idx() {
    let g_idx = [0, 1].repeat(32);
    let weight = gptq(
        (64, Some(32)),
        [0x9999_9999, 0x8888_8888],
        &[1.0, 10.0],
        GptqVersion::V2,
        Some(&g_idx),
    );
    assert_eq!(linear::<f16, f16>(&[f16::ONE, f16::ZERO].repeat(32), &weight), [32.0; 8]);
}

#[test]
fn a_group_need_not_divide_k_or_a_slice() {
    let words = [0x9999_9999, 0x8888_8888];
    assert_eq!(
        sums(&gptq((160, Some(64)), words, &[1.0, 2.0, 4.0], GptqVersion::V2, None)),
        [320.0; 8]
    );
    assert_eq!(sums(&gptq((160, None), words, &[1.0], GptqVersion::V2, None)), [160.0; 8]);
    // The second shard of the first of those, cut at 80, keeps all groups and says which are its own.
    let g_idx = Vec::from_iter((80..160).map(|column| column / 64));
    assert_eq!(
        sums(&gptq((80, Some(64)), words, &[1.0, 2.0, 4.0], GptqVersion::V2, Some(&g_idx))),
        [224.0; 8]
    );
}

#[test]
fn nibbles_lie_in_the_order_of_their_format() {
    let (counting, mixed) =
        ([0, 1, 2, 3, 4, 5, 6, 7].map(f64::from), [0, 4, 1, 5, 2, 6, 3, 7].map(f64::from));
    let along_k = columns(&gptq((8, None), [0x7654_3210, 0], &[1.0], GptqVersion::V2, None));
    assert_eq!(along_k, counting.map(|code| [code; 8]).concat());
    assert_eq!(columns(&awq(1, [0x7654_3210, 0])), mixed);
    assert_eq!(
        columns(&gptq((8, None), [0, 0x7654_3210], &[-1.0], GptqVersion::V2, None))[..8],
        counting
    );
    assert_eq!(columns(&awq(1, [0, 0x7654_3210])), mixed.map(|zero| -zero));

    let (mut block, mut in_pairs, mut in_halves) = ([0; 17], [0.0; 32], [0.0; 32]);
    (block[0], block[1], in_pairs[0], in_pairs[1], in_halves[0], in_halves[16]) =
        (127, 0x72, 1.0, 6.0, 1.0, 6.0);
    assert_eq!(
        columns(&PackedWeight::from_mxfp4(table(&block[1..], 1), table(&block[..1], 1)).unwrap()),
        in_pairs
    );
    assert_eq!(
        columns(&PackedWeight::from_gguf(&block, GgufKind::MXFP4, [1, 32]).unwrap()),
        in_halves
    );
}

#[test]
fn every_e8m0_scales_exactly() {
    let mut codes = [0; 4 * 16];
    codes.iter_mut().step_by(16).for_each(|first| *first = 2);
    let weight = PackedWeight::from_mxfp4(table(&codes, 4), table(&[0, 110, 134, 255], 4)).unwrap();
    for results in [
        linear::<bf16, f32>(&[bf16::ONE; 32], &weight),
        linear::<f16, f32>(&[f16::ONE; 32], &weight),
    ] {
        assert_eq!(results[..3], [2f64.powi(-127), 2f64.powi(-17), 128.0]);
        assert!(results[3].is_nan());
    }
}

#[test]
fn a_global_scale_multiplies_or_divides() {
    let scales = [e4m3::from_f32(1.5)];
    for (global, sum) in [(GlobalScale::Factor(4.0), 96.0), (GlobalScale::Divisor(4.0), 6.0)] {
        assert_eq!(
            sums(
                &PackedWeight::from_nvfp4(table(&[0x22; 8], 1), table(&scales, 1), global).unwrap()
            ),
            [sum]
        );
    }
}

#[test]
fn a_tensor_of_the_wrong_shape_is_named_with_both_shapes() {
    let (qweight, qzeros, scales) = (table(&[0; 128], 16), table(&[0; 2], 2), table(&[1f32; 8], 1));
    let layer = Gptq {
        qweight,
        qzeros,
        scales,
        g_idx: None,
        bits: 4,
        group_size: Some(64),
        version: GptqVersion::V2,
    };
    let message = PackedWeight::from_gptq(layer).unwrap_err().to_string();
    assert_eq!(
        message,
        "scales has shape [1, 8], but must have [2, 8] for a qweight of shape [16, 8] in 2 groups"
    );
}

#[test]
fn a_gathered_row_need_not_end_with_a_vector() {
    let weight =
        PackedWeight::from_int8(table(&[1; 27], 1), table(&[1f32, 2.0], 1), [1, 24]).unwrap();
    assert_eq!((weight.layout().depth() % 8, sums(&weight)), (3, vec![30.0]));
}
