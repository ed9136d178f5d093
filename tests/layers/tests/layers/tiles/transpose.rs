//! The transpose on the device under test, with canaries around both matrices and between their rows.

use bytemuck::Pod;
use falchion_arch::runtime::{Buffer, MatrixView, MatrixViewMut};
use falchion_test_layers::tiles::transpose;
use falchion_test_layers::tiles::transpose::{TRANSPOSE_32_BY_VECTOR, Transpose};
use falchion_test_support::device;
use proptest::prelude::*;

use super::seeded;

const CANARY: u16 = u16::MAX;
const MARGIN: usize = 64;

/// `padding` follows each row and `shift` precedes the first, in the source and the destination.
fn check<T: Pod + PartialEq + From<u16>>(
    [rows, columns]: [usize; 2],
    padding: [usize; 2],
    shift: [usize; 2],
) -> &'static str {
    let (ld, start) =
        ([columns + padding[0], rows + padding[1]], shift.map(|shift| MARGIN + shift));
    let mut data = vec![T::from(CANARY - 1); start[0] + rows * ld[0] + MARGIN];
    let canaries = vec![T::from(CANARY); start[1] + columns * ld[1] + MARGIN];
    let mut expected = canaries.clone();
    for index in 0..rows * columns {
        let (row, column, value) = (index / columns, index % columns, (index % 65_521) as u16);
        // Filling every half of the element shows one that is moved in part.
        let value: T =
            bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&[value; 2])[..size_of::<T>()]);
        data[start[0] + row * ld[0] + column] = value;
        expected[start[1] + column * ld[1] + row] = value;
    }

    let stream = device().new_stream().unwrap();
    let source = Buffer::from_slice(&stream, &data).unwrap();
    let mut destination = Buffer::from_slice(&stream, &canaries).unwrap();
    let from = source.as_slice().range(start[0]..data.len()).unwrap();
    let to = destination.as_mut_slice().range(start[1]..canaries.len()).unwrap();
    let from = MatrixView::row_major(from, rows, columns, ld[0]).unwrap();
    let to = MatrixViewMut::row_major(to, columns, rows, ld[1]).unwrap();
    let kernel = transpose(&stream, from, to).unwrap();
    assert!(destination.to_vec(&stream).unwrap() == expected, "{kernel}: {rows}×{columns}, {ld:?}");
    kernel
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn any_matrix(extent in [0..150usize, 0..150], padding in [0..9usize, 0..9], shift in [0..9usize, 0..9]) {
        check::<u32>(extent, padding, shift);
        check::<u16>(extent, padding, shift);
    }

    #[test]
    fn aligned_matrices_move_by_vector(extent in [1..20usize, 1..20], padding in [0..3usize, 0..3]) {
        let times = |vector: usize, pair: [usize; 2]| pair.map(|count| count * vector);
        let kernel = check::<u32>(times(4, extent), times(4, padding), [4, 0]);
        prop_assert_eq!(kernel, "TRANSPOSE_32_BY_VECTOR");
        let kernel = check::<u16>(times(8, extent), times(8, padding), [0, 8]);
        prop_assert_eq!(kernel, "TRANSPOSE_16_BY_VECTOR");
    }
}

#[test]
fn sizes_around_the_edge_of_a_tile() {
    for rows in [0, 1, 63, 64, 65] {
        for columns in [0, 1, 63, 64, 65] {
            check::<u32>([rows, columns], [0, 0], [0, 0]);
            check::<u16>([rows, columns], [0, 0], [0, 0]);
        }
    }
}

#[test]
fn one_unaligned_number_takes_the_element_wide_kernel() {
    for (extent, padding, shift) in [
        ([7, 8], [0, 1], [0, 0]),
        ([8, 7], [1, 0], [0, 0]),
        ([8, 8], [2, 0], [0, 0]),
        ([8, 8], [0, 2], [0, 0]),
        ([8, 8], [0, 0], [1, 0]),
        ([8, 8], [0, 0], [0, 1]),
    ] {
        assert_eq!(check::<u32>(extent, padding, shift), "TRANSPOSE_32_BY_ELEMENT");
    }
}

#[test]
fn a_block_can_walk_several_tiles() {
    let (rows, columns) = (68, 420);
    let stream = device().new_stream().unwrap();
    let source = Buffer::from_slice(&stream, &Vec::from_iter(0..rows * columns)).unwrap();
    let mut destination = Buffer::<u32>::zeros(&stream, source.len()).unwrap();
    let job = Transpose {
        source: source.as_slice().device_ptr(&stream).unwrap().cast(),
        source_ld: columns.into(),
        destination: destination.as_mut_slice().device_ptr_mut(&stream).unwrap().cast(),
        destination_ld: rows.into(),
        rows,
        columns,
        tiles_per_block: 4,
    };
    // SAFETY: the buffers hold the matrices, in whole vectors.
    unsafe { TRANSPOSE_32_BY_VECTOR.launch(&stream, [2, 2, 1], &job) }.unwrap();
    let expected = (0..rows * columns).map(|index| index % rows * columns + index / rows);
    assert!(destination.to_vec(&stream).unwrap().into_iter().eq(expected));
}

#[test]
fn unsuitable_views_are_refused() {
    let stream = device().new_stream().unwrap();
    let [source, mut destination] = [(); 2].map(|()| Buffer::<f32>::zeros(&stream, 6).unwrap());
    let source = MatrixView::row_major(source.as_slice(), 2, 3, 3).unwrap();
    let mut refusal = |source| {
        let destination = MatrixViewMut::row_major(destination.as_mut_slice(), 2, 3, 3).unwrap();
        transpose(&stream, source, destination).unwrap_err().to_string()
    };
    assert!(refusal(source).ends_with("needs a 3×2 destination, not 2×3"));
    assert!(refusal(source.t()).ends_with("needs both to be row-major"));
}
