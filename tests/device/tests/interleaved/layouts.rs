//! Where the elements lie in memory.

use falchion::layout::{ColumnMajorInterleaved, RowMajorInterleaved};
use falchion::numbers::{MatrixCoord, s4};
use falchion::runtime::{Slice, Stream};

use crate::host::{Host, Narrow};
use crate::stream;

/// The elements in the order of memory.
fn stored<T: Narrow>(stream: &Stream, memory: Slice<'_, u8>) -> Vec<i16> {
    let bytes = memory.to_vec(stream).unwrap().into_iter().map(|byte| byte as i8);
    match T::BITS {
        8 => bytes.map(i16::from).collect(),
        _ => bytes.flat_map(|byte| [byte << 4 >> 4, byte >> 4]).map(i16::from).collect(),
    }
}

fn positions(host: &Host) -> impl Iterator<Item = (MatrixCoord, i16)> {
    let columns = host.columns as u32;
    (0..).map(move |at| MatrixCoord::new(at / columns, at % columns)).zip(host.values.clone())
}

fn follow_the_named_layouts<T: Narrow, const GROUP: u32>() {
    let (stream, group) = (stream(), GROUP as usize);
    let host = Host::random(5, 3 * group, T::RANGE, 1);
    let matrix = host.interleaved::<T>(&stream);
    let memory = stored::<T>(&stream, matrix.as_slice());
    let layout = ColumnMajorInterleaved::<GROUP>::packed(MatrixCoord::new(5, 3 * GROUP));
    assert!(positions(&host).all(|(at, value)| memory[layout.offset(at) as usize] == value));
    assert_eq!(Host::download(&stream, &matrix), host);

    let host = Host::random(2 * group, 3 * group, T::RANGE, 2);
    let memory = stored::<T>(&stream, host.reordered::<T>(&stream).as_slice());
    let layout = RowMajorInterleaved::<GROUP>::packed(MatrixCoord::new(2 * GROUP, 3 * GROUP));
    for (MatrixCoord { row, column }, value) in positions(&host) {
        let (q, j, e) = (column % GROUP / (GROUP / 4), column % (GROUP / 4) / 2, column % 2);
        let moved = MatrixCoord::new(row, column / GROUP * GROUP + 8 * j + 2 * q + e);
        assert_eq!(memory[layout.offset(moved) as usize], value);
    }
}

#[test]
fn matrices_follow_the_named_layouts() {
    follow_the_named_layouts::<i8, 32>();
    follow_the_named_layouts::<s4, 64>();
}
