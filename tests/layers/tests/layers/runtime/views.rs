//! Views of a buffer whose elements are their own indices.

use falchion_runtime::{Buffer, MatrixView, MatrixViewMut, Stream};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{assert_refused, stream};

const LEN: usize = 60;

fn indices(stream: &Stream) -> Buffer<u32> {
    Buffer::from_slice(stream, &(0..LEN as u32).collect::<Vec<_>>()).unwrap()
}

fn row_after_row(rows: usize, columns: usize, index: impl Fn(usize, usize) -> usize) -> Vec<u32> {
    (0..rows * columns).map(|place| index(place / columns, place % columns) as u32).collect()
}

fn small_or_huge() -> impl Strategy<Value = usize> {
    prop_oneof![5 => 0..12usize, 1 => Just(usize::MAX), 1 => Just(1 << 32), 1 => Just(1 << 63)]
}

proptest! {
    #![proptest_config(Config {
        cases: 200, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn a_view_exists_exactly_if_its_last_element_does(
        rows in small_or_huge(), columns in small_or_huge(), ld in small_or_huge(),
    ) {
        let stream = stream();
        let buffer = indices(&stream);
        let is_empty = rows == 0 || columns == 0;
        let end = || (rows - 1).checked_mul(ld)?.checked_add(columns);
        let is_valid = ld >= columns && (is_empty || end().is_some_and(|end| end <= LEN));

        let by_rows = MatrixView::row_major(buffer.as_slice(), rows, columns, ld);
        let by_columns = MatrixView::column_major(buffer.as_slice(), columns, rows, ld);
        for view in [by_rows, by_columns.map(MatrixView::t)] {
            prop_assert_eq!(view.is_ok(), is_valid);
            if let Ok(view) = view {
                prop_assert_eq!(view.to_vec(&stream)?, row_after_row(rows, columns, |y, x| y * ld + x));
            }
        }
    }

    #[test]
    fn a_window_and_its_transpose_hold_the_chosen_elements(
        [top, height, left, width] in [0..5usize, 0..5usize, 0..6usize, 0..6usize],
    ) {
        let stream = stream();
        let buffer = indices(&stream);
        let view = MatrixView::row_major(buffer.as_slice(), 6, 7, 10)?;
        let (rows, columns) = (top..top + height, left..left + width);
        let window = view.window(rows.clone(), columns.clone());
        prop_assert_eq!(window.is_ok(), rows.end <= 6 && columns.end <= 7);
        if let Ok(window) = window {
            let index = |y, x| (top + y) * 10 + left + x;
            prop_assert_eq!(window.to_vec(&stream)?, row_after_row(height, width, index));
            let transposed = row_after_row(width, height, |x, y| index(y, x));
            prop_assert_eq!(&window.t().to_vec(&stream)?, &transposed);
            prop_assert_eq!(&view.t().window(columns, rows)?.to_vec(&stream)?, &transposed);
        }
    }
}

#[test]
fn a_mutable_window_points_at_its_first_element() {
    let stream = stream();
    let mut buffer = indices(&stream);
    let start = buffer.as_mut_slice().device_ptr_mut(&stream).unwrap();
    let view = MatrixViewMut::column_major(buffer.as_mut_slice(), 5, 6, 10).unwrap();
    let mut window = view.t().window(2..4, 1..4).unwrap();
    assert_eq!(window.reborrow().device_ptr_mut(&stream).unwrap(), start.wrapping_add(21));
    assert_eq!(window.view().to_vec(&stream).unwrap(), [21, 22, 23, 31, 32, 33]);
}

#[test]
fn a_refusal_gives_both_numbers() {
    let buffer = indices(&stream());
    let view = |rows, ld| MatrixView::row_major(buffer.as_slice(), rows, 8, ld);
    assert_refused(view(2, 7), "a leading dimension of at least 8, not 7");
    assert_refused(
        view(8, 8),
        "needs 64 elements at a leading dimension of 8, but its slice has 60",
    );
    assert_refused(view(2, 8).unwrap().window(0..3, 0..1), "outside a 2×8 matrix");
}
