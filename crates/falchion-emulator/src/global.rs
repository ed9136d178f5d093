//! Global memory, which is the host's own, checked against the launch's buffers.

use crate::fault::{FaultKind, fail};
use crate::machine;

/// Faults unless `length` bytes at `address` lie in one buffer and start at a multiple of `alignment`.
#[track_caller]
pub fn require_valid(address: usize, length: usize, alignment: usize) {
    let buffer = machine::with(|machine| {
        let buffers = &machine.launch.buffers;
        let after = buffers.partition_point(|buffer| buffer.start <= address);
        after.checked_sub(1).map(|index| buffers[index].clone())
    });
    let Some(buffer) = buffer else {
        fail(FaultKind::OutOfBounds, format!("global address {address:#x} is in no buffer"));
    };
    let (offset, size) = (address - buffer.start, buffer.len());
    if offset.saturating_add(length) > size {
        let message =
            format!("{length} bytes at {offset} are outside a global buffer of {size} bytes");
        fail(FaultKind::OutOfBounds, message);
    }
    if !address.is_multiple_of(alignment) {
        let message =
            format!("byte {offset} of a global buffer is not aligned to {alignment} bytes");
        fail(FaultKind::Misaligned, message);
    }
}
