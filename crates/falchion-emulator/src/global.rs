//! Global memory, which is the host's own, checked against the launch's buffers.

use std::ops::Range;

use crate::explain::address::{misaligned, outside_global};
use crate::machine;

/// Faults unless `length` bytes at `address` lie in one buffer and start at a multiple of `alignment`.
#[track_caller]
pub fn require_valid(address: usize, length: usize, alignment: usize) {
    let buffer = machine::with(|machine| {
        let buffers = &machine.launch.buffers;
        let after = buffers.partition_point(|buffer| buffer.start <= address);
        after.checked_sub(1).map(|index| buffers[index].clone())
    });
    let holds = |buffer: &Range<usize>| address.saturating_add(length) <= buffer.end;
    let Some(buffer) = buffer.filter(holds) else {
        machine::with(|machine| outside_global(address, length, &machine.launch.buffers)).raise();
    };
    if !address.is_multiple_of(alignment) {
        misaligned((address - buffer.start) as i64, "a global buffer", alignment).raise();
    }
}
