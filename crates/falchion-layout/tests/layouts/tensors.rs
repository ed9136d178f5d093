//! `TensorRef` and `TensorView`.

use falchion_layout::*;
use proptest::prelude::*;

use crate::seeded;

const EXTENT: MatrixCoord = MatrixCoord::new(12, 32);

/// A matrix whose elements are their own coordinates, with `None` in its padding.
fn labelled<L: NamedLayout<Coord = MatrixCoord>>(
    layout: L,
) -> TensorView<Vec<Option<MatrixCoord>>, L> {
    let mut matrix =
        TensorView::new(vec![None; layout.capacity(EXTENT) as usize], layout, EXTENT).unwrap();
    matrix.fill_with(Some);
    matrix
}

/// The origin and the extent of a part of `EXTENT`, which may be empty.
fn window() -> impl Strategy<Value = (MatrixCoord, MatrixCoord)> {
    (0..=EXTENT.row, 0..=EXTENT.column).prop_flat_map(|(row, column)| {
        (0..=EXTENT.row - row, 0..=EXTENT.column - column).prop_map(move |(rows, columns)| {
            (MatrixCoord::new(row, column), MatrixCoord::new(rows, columns))
        })
    })
}

fn check_window<L: NamedLayout<Coord = MatrixCoord>>(
    layout: L,
    origin: MatrixCoord,
    extent: MatrixCoord,
) {
    let mut matrix = labelled(layout);
    let half = origin / MatrixCoord::new(2, 2);
    let outer = matrix.view_mut().subview(half, EXTENT - half).unwrap();
    let mut part = outer.subview(origin - half, extent).unwrap();
    assert!(part.iter().copied().eq(extent.coordinates().map(|coord| Some(origin + coord))));
    assert_eq!(part.get(MatrixCoord::new(extent.row, 0)), None);
    assert_eq!(part.get_mut(MatrixCoord::new(0, extent.column)), None);

    part.fill(None);
    let left = matrix.into_data().into_iter().flatten().count() as u32;
    assert_eq!(left, EXTENT.row * EXTENT.column - extent.row * extent.column);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn nested_subviews_start_anywhere_in_any_layout((origin, extent) in window()) {
        check_window(ColumnMajor::new(15), origin, extent);
        check_window(RowMajorBlockLinear::<5, 3>::packed(EXTENT), origin, extent);
        check_window(RowMajorTensorOpMultiplicandCrosswise::<16, 32>::new(64), origin, extent);
    }

    #[test]
    fn a_transposed_subview_exchanges_coordinates((origin, extent) in window()) {
        let matrix = labelled(RowMajor::new(40));
        let part = matrix.view().subview(origin, extent)?;
        let transposed = part.transposed();
        prop_assert_eq!(transposed.extent(), MatrixCoord::new(extent.column, extent.row));
        for coord in extent.coordinates() {
            prop_assert_eq!(transposed[MatrixCoord::new(coord.column, coord.row)], part[coord]);
        }
        prop_assert!(transposed.transposed().iter().eq(part.iter()));
    }
}

#[test]
fn bad_views_are_refused() {
    let (data, extent) = (&[0u8; 12][..], MatrixCoord::new(3, 4));
    let view = TensorView::new(data, RowMajor::new(4), extent).unwrap();
    let errors = [
        TensorView::new(data, RowMajor::new(3), extent),
        TensorView::new(data, RowMajor::new(5), extent),
        view.subview(MatrixCoord::new(1, 1), MatrixCoord::new(2, 4)),
        view.subview(MatrixCoord::new(u32::MAX, 0), MatrixCoord::new(2, 1)),
    ];
    insta::assert_snapshot!(errors.map(|result| result.unwrap_err().to_string()).join("\n"));
}

#[test]
#[should_panic = "is outside the extent"]
fn indexing_padding_panics() {
    labelled(RowMajor::new(40))[MatrixCoord::new(0, 32)] = None;
}

#[test]
fn a_reference_is_bounded_by_its_slice() {
    let mut tensor = TensorRef::new(vec![0; 24], TensorNCHW::new([2, 4, 12]));
    let mut second_image = tensor.reborrow_mut().shifted(Tensor4DCoord::new(1, 0, 0, 0));
    second_image[Tensor4DCoord::new(0, 1, 0, 2)] = 7;
    assert_eq!(second_image.get(Tensor4DCoord::new(u32::MAX, 0, 0, 0)), None);
    assert_eq!(tensor.data()[22], 7);
}
