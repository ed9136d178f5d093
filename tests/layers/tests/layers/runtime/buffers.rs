//! Buffers, slices and owned matrices.

use falchion_runtime::{Buffer, DeviceMatrix};

use super::{assert_refused, stream};
use crate::support::{CANARY, canaries, noises};

#[test]
fn a_buffer_is_aligned_and_returns_its_contents() {
    let stream = stream();
    for len in [0, 1, 1000] {
        let buffer = Buffer::from_slice(&stream, &noises(len)).unwrap();
        assert_eq!((buffer.len(), buffer.is_empty()), (len, len == 0));
        assert_eq!(buffer.as_slice().device_ptr(&stream).unwrap().addr() % 256, 0);
        assert_eq!(buffer.to_vec(&stream).unwrap(), noises(len));
    }
}

#[test]
fn reused_memory_is_zeroed() {
    let stream = stream();
    for _ in 0..4 {
        drop(canaries::<u8>(&stream, 999));
        assert_eq!(Buffer::<u8>::zeros(&stream, 999).unwrap().to_vec(&stream).unwrap(), [0; 999]);
    }
}

#[test]
fn zeros_are_written_to_the_named_bytes_alone() {
    let stream = stream();
    let mut buffer = canaries::<u8>(&stream, 5);
    let start = buffer.as_mut_slice().device_ptr_mut(&stream).unwrap();
    // SAFETY: the buffer has these bytes.
    unsafe {
        stream.write_zeros(start.add(1), 3).unwrap();
        stream.write_zeros(std::ptr::null_mut(), 0).unwrap();
    }
    assert_eq!(buffer.to_vec(&stream).unwrap(), [CANARY, 0, 0, 0, CANARY]);
}

#[test]
fn elements_of_no_size_take_no_memory() {
    let stream = stream();
    let buffer = Buffer::from_slice(&stream, &[(); 3]).unwrap();
    assert_eq!(buffer.to_vec(&stream).unwrap().len(), 3);
    let matrix = DeviceMatrix::from_slice(&stream, 2, 3, &[(); 6]).unwrap();
    assert_eq!(matrix.to_vec(&stream).unwrap().len(), 6);
}

#[test]
fn a_range_reaches_its_own_elements_alone() {
    let stream = stream();
    let mut buffer = Buffer::from_slice(&stream, &[0u16, 1, 2, 3, 4, 5]).unwrap();
    let mut middle = buffer.as_mut_slice().range(1..5).unwrap().range(1..3).unwrap();
    middle.copy_from(&stream, &[20, 30]).unwrap();
    assert_refused(middle.copy_from(&stream, &[7]), "1 elements cannot fill a slice of 2");
    assert_eq!(middle.as_slice().to_vec(&stream).unwrap(), [20, 30]);
    assert_eq!(buffer.to_vec(&stream).unwrap(), [0, 1, 20, 30, 4, 5]);

    assert!(buffer.as_slice().range(6..6).unwrap().is_empty());
    for (start, end) in [(0, 7), (4, 3), (usize::MAX, usize::MAX)] {
        assert_refused(buffer.as_slice().range(start..end), "outside a slice of 6 elements");
    }
}

#[test]
fn a_matrix_pads_its_rows_to_16_bytes() {
    let stream = stream();
    for (rows, columns, pitch) in [(3, 5, 8), (2, 4, 4), (1, 1, 4), (0, 3, 4), (3, 0, 0)] {
        let data = noises(rows * columns);
        let matrix = DeviceMatrix::from_slice(&stream, rows, columns, &data).unwrap();
        assert_eq!((matrix.rows(), matrix.columns()), (rows, columns));
        assert_eq!(matrix.view().row_stride(), pitch);
        assert_eq!(matrix.to_vec(&stream).unwrap(), data);
    }
    let triples = DeviceMatrix::<[u16; 3]>::zeros(&stream, 2, 3).unwrap();
    assert_eq!(triples.view().row_stride(), 8);
    assert_refused(DeviceMatrix::from_slice(&stream, 2, 2, &[1u8; 3]), "do not make a 2×2 matrix");
}
