//! The named layouts as types: their figures, their rules and the corrections to CUTLASS.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use falchion_layout::*;

/// Checks each type against the run-time layout of its name, and records a sample of it.
#[derive(Default)]
struct Survey {
    names: BTreeSet<&'static str>,
    text: String,
}

impl Survey {
    fn add<L: NamedLayout>(
        &mut self,
        name: &'static str,
        parameters: &[u32],
        layout: L,
        extent: L::Coord,
    ) {
        let family = LayoutFamily::find(name).unwrap();
        let (sides, stride) = (extent.components(), layout.stride());
        let dynamic =
            DynamicLayout::new(family, parameters, sides.as_ref(), Some(stride.as_ref())).unwrap();
        let offsets: Vec<_> = extent.coordinates().map(|coord| layout.offset(coord)).collect();

        assert_eq!(layout.validate(extent), Ok(()), "{name}");
        assert_eq!(layout.capacity(extent), dynamic.capacity(), "{name}");
        assert!(dynamic.offsets().eq(offsets.iter().copied()), "{name}");
        assert!(offsets.iter().map(|&o| layout.inverse(o)).eq(extent.coordinates()), "{name}");

        // An odd step visits every residue of the swizzles' periods.
        let sample: Vec<_> = offsets.iter().step_by((offsets.len() / 20) | 1).collect();
        self.names.insert(name);
        self.text += &format!(
            "{name}{parameters:?} extent {:?} stride {stride:?} capacity {}\n  {sample:?}\n",
            sides.as_ref(),
            layout.capacity(extent),
        );
    }
}

#[test]
fn every_type_agrees_with_its_run_time_twin() {
    let mut survey = Survey::default();
    macro_rules! packed {
        ($extent:expr => $($name:ident $(<$($parameter:literal),+>)?),+) => {$(
            let layout = <$name $(<$($parameter),+>)?>::packed($extent);
            survey.add(stringify!($name), &[$($($parameter),+)?], layout, $extent);
        )+};
    }
    let small = MatrixCoord::new(3, 5);
    packed!(4 => PackedVectorLayout);
    packed!(PitchLinearCoord::new(3, 5) => PitchLinear);
    packed!(small => RowMajor, ColumnMajor, RowMajorInterleaved<2>, ColumnMajorInterleaved<2>,
        RowMajorBlockLinear<2, 3>, ColumnMajorBlockLinear<2, 3>);
    packed!(Tensor4DCoord::new(2, 2, 3, 3) => TensorNHWC, TensorNCHW, TensorNCxHWx<2>, TensorCxRSKx<2>);
    packed!(PitchLinearCoord::new(128, 32) =>
        TensorOpMultiplicand<16, 64>, TensorOpMultiplicand<8, 16>,
        TensorOpMultiplicandCrosswise<32, 16>,
        TensorOpMultiplicandCongruous<16, 64>, TensorOpMultiplicandCongruous<32, 32>,
        VoltaTensorOpMultiplicandCongruous<16>, VoltaTensorOpMultiplicandBCongruous<16>,
        VoltaTensorOpMultiplicandCrosswise<16, 32>);
    packed!(PitchLinearCoord::new(32, 10) =>
        TensorOpMultiplicandColumnMajorInterleaved<8, 32>, TensorOpMultiplicandRowMajorInterleaved<8, 32>);
    packed!(MatrixCoord::new(64, 128) =>
        ColumnMajorTensorOpMultiplicandCrosswise<32, 32>, RowMajorTensorOpMultiplicandCrosswise<32, 32>,
        ColumnMajorTensorOpMultiplicandCongruous<32, 32>, RowMajorTensorOpMultiplicandCongruous<32, 32>,
        ColumnMajorVoltaTensorOpMultiplicandCongruous<16>, RowMajorVoltaTensorOpMultiplicandCongruous<16>,
        ColumnMajorVoltaTensorOpMultiplicandBCongruous<16>, RowMajorVoltaTensorOpMultiplicandBCongruous<16>,
        ColumnMajorVoltaTensorOpMultiplicandCrosswise<16, 32>, RowMajorVoltaTensorOpMultiplicandCrosswise<16, 32>);
    for order in [Matrix::ColumnMajor, Matrix::RowMajor] {
        let general = GeneralMatrix::packed(small, order, NonZeroU32::new(2).unwrap());
        survey.add(
            "ContiguousMatrix",
            &[order as u32],
            ContiguousMatrix::packed(small, order),
            small,
        );
        survey.add("GeneralMatrix", &[order as u32], general, small);
    }

    assert_eq!(survey.names, LayoutFamily::all().map(LayoutFamily::name).collect());
    insta::assert_snapshot!(survey.text);
}

#[test]
fn broken_rules_are_named() {
    type Case = (&'static str, &'static [u32], &'static [u32], &'static [u64]);
    let cases: &[Case] = &[
        ("PackedVectorLayout", &[], &[4], &[2]),
        ("RowMajor", &[1], &[3, 5], &[5]),
        ("RowMajor", &[], &[3], &[5]),
        ("RowMajor", &[], &[3, 5], &[5, 1]),
        ("RowMajor", &[], &[3, 5], &[4]),
        ("RowMajor", &[], &[3, 5], &[1 << 63]),
        ("ColumnMajorInterleaved", &[0], &[3, 5], &[6]),
        ("RowMajorBlockLinear", &[2, 0], &[3, 5], &[12]),
        ("ContiguousMatrix", &[2], &[3, 5], &[5]),
        ("GeneralMatrix", &[0], &[3, 5], &[5, 0]),
        ("GeneralMatrix", &[0], &[3, 5], &[5, 1 << 32]),
        ("TensorNHWC", &[], &[2, 3, 4, 5], &[4, 20, 60]),
        ("TensorNHWC", &[], &[2, 3, 4, 5], &[6, 20, 72]),
        ("TensorNCxHWx", &[4], &[2, 2, 3, 6], &[12, 24, 36]),
        ("TensorOpMultiplicand", &[12, 64], &[64, 8], &[64]),
        ("TensorOpMultiplicand", &[16, 4], &[64, 8], &[64]),
        ("TensorOpMultiplicand", &[16, 32], &[64, 7], &[64]),
        ("TensorOpMultiplicand", &[16, 32], &[40, 8], &[40]),
        ("VoltaTensorOpMultiplicandCongruous", &[16], &[64, 6], &[64]),
        ("VoltaTensorOpMultiplicandBCongruous", &[16], &[32, 4], &[32]),
        ("VoltaTensorOpMultiplicandCrosswise", &[128, 32], &[32, 16], &[16]),
        ("VoltaTensorOpMultiplicandCrosswise", &[16, 32], &[30, 16], &[16]),
        ("VoltaTensorOpMultiplicandCrosswise", &[16, 32], &[32, 20], &[20]),
        ("TensorOpMultiplicandRowMajorInterleaved", &[8, 8], &[8, 8], &[64]),
        ("TensorOpMultiplicandRowMajorInterleaved", &[8, 16], &[17, 8], &[128]),
    ];
    let explain = |case @ &(name, parameters, extent, stride): &Case| {
        let family = LayoutFamily::find(name).unwrap();
        let error = DynamicLayout::new(family, parameters, extent, Some(stride)).unwrap_err();
        format!("{case:?}\n  {error}\n")
    };
    insta::assert_snapshot!(cases.iter().map(explain).collect::<String>());
}

#[test]
fn offsets_pass_32_bits() {
    let image = Tensor4DCoord::new(3, 1 << 10, 1 << 10, 1 << 12);
    assert_eq!(TensorNHWC::packed(image).offset(Tensor4DCoord::new(2, 0, 0, 1)), (2 << 32) + 1);
    let swizzled = TensorOpMultiplicand::<16, 64>::new(1 << 20);
    assert_eq!(swizzled.offset(PitchLinearCoord::new(0, (1 << 20) + 1)), (1 << 40) + (1 << 20) + 8);
}

#[test]
fn a_zero_stride_is_invalid_but_does_not_panic() {
    let (layout, coord) = (RowMajor::new(0), MatrixCoord::new(0, 3));
    assert_eq!(layout.inverse(layout.offset(coord)), coord);
    assert!(layout.validate(coord).is_err());
}

#[test]
fn packed_blocks_have_no_spare_room() {
    let extent = MatrixCoord::new(8, 6);
    assert_eq!(ColumnMajorBlockLinear::<4, 2>::packed(extent).capacity(extent), 48);
    assert_eq!(RowMajorBlockLinear::<4, 2>::packed(extent).capacity(extent), 48);
}

#[test]
fn a_partial_group_of_channels_gets_a_whole_one() {
    let extent = Tensor4DCoord::new(2, 2, 3, 6);
    assert_eq!(TensorNCxHWx::<4>::packed(extent).stride(), [12, 24, 48]);
    assert_eq!(TensorCxRSKx::<4>::packed(extent).capacity(extent), 96);
}

#[test]
fn an_unpadded_nhwc_tensor_is_a_matrix() {
    let extent = Tensor4DCoord::new(2, 3, 4, 5);
    assert_eq!(TensorNHWC::packed(extent).inverse(119), Tensor4DCoord::new(1, 2, 3, 4));
    let matrix = TensorNHWC::new([8, 32, 96]).as_matrix(extent);
    assert_eq!(matrix, Ok((RowMajor::new(8), MatrixCoord::new(24, 5))));
    assert!(TensorNHWC::new([8, 33, 99]).as_matrix(extent).is_err());
    assert!(TensorNHWC::new([8, 32, 97]).as_matrix(extent).is_err());
}

#[test]
fn interleaved_operands_keep_their_low_bits() {
    let interleaved = TensorOpMultiplicandColumnMajorInterleaved::<8, 32>::new(32 * 32);
    let general = TensorOpMultiplicand::<8, 32>::new(32);
    for coord in PitchLinearCoord::new(32, 8).coordinates() {
        assert_eq!(interleaved.offset(coord), general.offset(coord));
    }
    assert_eq!(interleaved.offset(PitchLinearCoord::new(19, 8)), 275);
    assert_eq!(interleaved.capacity(PitchLinearCoord::new(32, 5)), 256);
}

#[test]
fn pitch_linear_coordinates_work_per_component() {
    let pair = PitchLinearCoord::new;
    let (a, b) = (pair(12, 20), pair(3, 6));
    assert_eq!(
        [a + b, a - b, a * b, a / b],
        [pair(15, 26), pair(9, 14), pair(36, 120), pair(4, 3)]
    );
    let mut moved = a;
    moved += -b;
    moved *= b;
    moved -= b;
    moved /= b;
    assert_eq!(moved, pair(8, 13));
    assert_eq!(PitchLinearShape::<{ 1 << 20 }, { 1 << 20 }>::COUNT, 1 << 40);
}
