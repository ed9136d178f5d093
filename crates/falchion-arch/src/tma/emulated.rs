//! The meaning of a TMA copy.

use std::panic::Location;
use std::ptr;

use falchion_core::{ConvertFrom, tf32};
use falchion_emulator::queue::Queue;
use falchion_emulator::{FaultKind, Report, TensorMap as Map, global, shared};

use super::{TensorMap, coordinates};
use crate::shared::swizzled;

/// Up to 16 bytes of a box that lie inside the tensor.
struct Piece {
    /// Where they are in the box as shared memory holds it.
    offset: usize,
    global: *mut u8,
    length: usize,
}

/// The box at `at`, as it will lie in shared memory at `address`.
#[track_caller]
pub(super) fn fetch<const RANK: usize>(map: &TensorMap, at: [u32; RANK], address: u32) -> Vec<u8> {
    let (mut bytes, pieces) = plan(map, at, address);
    for Piece { offset, global, length } in pieces {
        // SAFETY: `plan` found the piece inside a live buffer.
        unsafe { ptr::copy_nonoverlapping(global, bytes[offset..][..length].as_mut_ptr(), length) };
    }
    if Map::decode(&map.0).rounds_to_tf32 != 0 {
        for element in bytes.as_chunks_mut().0 {
            *element = tf32::convert_from(f32::from_ne_bytes(*element)).to_bits().to_ne_bytes();
        }
    }
    bytes
}

#[track_caller]
pub(super) fn store<const RANK: usize>(map: &TensorMap, at: [u32; RANK], address: u32) {
    if at.iter().any(|coordinate| coordinate.cast_signed() < 0) {
        Report::new(FaultKind::InvalidUse, "a stored box starts at a negative coordinate")
            .help("start it inside the tensor: only a load may start before the edge")
            .raise();
    }
    let (mut bytes, pieces) = plan(map, at, address);
    Queue::TmaStores.read(address, &mut bytes, Location::caller());
    for Piece { offset, global, .. } in pieces {
        // The hardware writes all 16 bytes, even where the tensor's line ends sooner.
        global::require_valid(global.addr(), 16, 16);
        // SAFETY: those bytes are inside a live buffer.
        unsafe { ptr::copy_nonoverlapping(bytes[offset..][..16].as_ptr(), global, 16) };
    }
}

/// A box of zeros, and the pieces of it that the tensor covers.
#[track_caller]
fn plan<const RANK: usize>(
    map: &TensorMap,
    at: [u32; RANK],
    address: u32,
) -> (Vec<u8>, Vec<Piece>) {
    let map = Map::decode(&map.0);
    if RANK as u32 != map.rank {
        let message = format!("a copy gives {RANK} coordinates to a map of rank {}", map.rank);
        let cure = "a map with planes takes 3 coordinates, and any other 2";
        Report::new(FaultKind::InvalidUse, message).help(cure).raise();
    }
    shared::require_alignment(address, 128);
    // The hardware takes coordinates as signed.
    let [x, y, z] = coordinates(at).map(|coordinate| i64::from(coordinate as i32));
    let element = i64::from(map.element_bytes);
    if x * element % 16 != 0 {
        let cause = format!("a box starts at element {x} of a line, which is not on 16 bytes");
        let cure = format!("make the first coordinate a multiple of {}", 16 / element);
        Report::new(FaultKind::Misaligned, cause).help(cure).raise();
    }
    let (line_bytes, lines) = (map.box_extent[0] * map.element_bytes, map.box_extent[1]);
    let mut pieces = Vec::new();
    let is_inside = |&line: &u32| {
        (0..map.extent[1] as i64).contains(&(y + i64::from(line)))
            && (0..map.planes as i64).contains(&z)
    };
    for line in (0..lines).filter(is_inside) {
        let plane_start = map.address + z as u64 * map.plane_pitch;
        let line_start = plane_start + (y + i64::from(line)) as u64 * map.pitch;
        for byte in (0..line_bytes).step_by(16) {
            let start = x * element + i64::from(byte);
            let length = (map.extent[0] as i64 * element - start).min(16);
            if start >= 0 && length > 0 {
                let (global, length) = ((line_start + start as u64) as usize, length as usize);
                global::require_valid(global, length, 16);
                let offset =
                    swizzled(address + line * line_bytes + byte, map.swizzle_bytes) - address;
                pieces.push(Piece { offset: offset as usize, global: global as *mut u8, length });
            }
        }
    }
    (vec![0; (lines * line_bytes) as usize], pieces)
}
