//! Addresses that are wrong in themselves.

use std::ops::Range;

use super::counted;
use crate::fault::FaultKind;
use crate::report::Report;

/// An address further than this from every buffer is not taken for a slip at one's edge.
const NEAR: usize = 1 << 30;

#[cold]
pub(crate) fn misaligned(offset: i64, memory: &str, alignment: usize) -> Report {
    let cause = format!("byte {offset} of {memory} is not aligned to {alignment} bytes");
    Report::new(FaultKind::Misaligned, cause).help(format!(
        "make the tile's start, its row pitch and the offset in the row multiples of {alignment} bytes"
    ))
}

#[cold]
pub(crate) fn outside_shared(offset: i64, length: usize, size: usize) -> Report {
    outside(offset, length, &format!("the block's {size} bytes of shared memory"))
        .help("check the index, or ask for more with `Resources::with_shared_bytes`")
}

#[cold]
pub(crate) fn outside_global(address: usize, length: usize, buffers: &[Range<usize>]) -> Report {
    let distance =
        |buffer: &&Range<usize>| address.abs_diff(address.clamp(buffer.start, buffer.end));
    match buffers.iter().min_by_key(distance).filter(|buffer| distance(buffer) < NEAR) {
        Some(buffer) => {
            let offset = address.wrapping_sub(buffer.start) as i64;
            outside(offset, length, &format!("a global buffer of {} bytes", buffer.len()))
                .help("compare the index with the extent first: a tile may reach over the edge")
        }
        None => {
            Report::new(FaultKind::OutOfBounds, format!("address {address:#x} is in no buffer"))
                .help("pass a pointer into a live `Buffer` of this device, not into host memory")
        }
    }
}

#[cold]
pub(crate) fn no_such_block(rank: usize) -> Report {
    Report::new(FaultKind::OutOfBounds, format!("the cluster has no block {rank}"))
        .help("ranks count from 0, and `Resources::with_cluster` says how many there are")
}

#[cold]
pub(crate) fn already_exited(rank: usize) -> Report {
    let cause = "a block exits before another block is done with its shared memory";
    Report::new(FaultKind::Race, format!("{cause}: rank {rank} is gone"))
        .help("end the kernel with `cluster::sync`")
}

fn outside(offset: i64, length: usize, memory: &str) -> Report {
    let edge = if offset < 0 { "starts before" } else { "goes past the end of" };
    let cause =
        format!("an access of {} at byte {offset} {edge} {memory}", counted(length, "byte"));
    Report::new(FaultKind::OutOfBounds, cause)
}
