//! The meaning of a TMA copy.

use std::ops::Range;
use std::panic::Location;
use std::ptr;

use falchion_core::{ConvertFrom, tf32};
use falchion_emulator::queue::Queue;
use falchion_emulator::{FaultKind, Report, TensorMap as Map, global, mbarrier, shared};

use super::{TensorMap, coordinates};
use crate::shared::swizzled;

/// The part of a box's line that lies inside the tensor.
struct Line {
    /// Where it starts in the box, before the swizzle.
    offset: u32,
    global: *mut u8,
    length: usize,
}

impl Line {
    /// Its pieces of up to 16 bytes: where each lies in a box at `address` in shared memory, and in the tensor.
    fn pieces(
        &self,
        map: &TensorMap,
        address: u32,
    ) -> impl Iterator<Item = (Range<usize>, *mut u8)> {
        let swizzle_bytes = Map::decode(&map.0).swizzle_bytes;
        (0..self.length).step_by(16).map(move |byte| {
            let start =
                (swizzled(address + self.offset + byte as u32, swizzle_bytes) - address) as usize;
            (start..start + (self.length - byte).min(16), self.global.wrapping_add(byte))
        })
    }
}

/// The box at `at`, as it will lie in shared memory at `address`.
#[track_caller]
pub(super) fn fetch<const RANK: usize>(map: &TensorMap, at: [u32; RANK], address: u32) -> Vec<u8> {
    let (mut bytes, lines) = plan(map, at, address);
    for line in lines {
        global::read(line.global.addr(), line.length, 16);
        for (piece, from) in line.pieces(map, address) {
            // SAFETY: the line was just found to be inside a live buffer.
            unsafe {
                ptr::copy_nonoverlapping(from, bytes[piece.clone()].as_mut_ptr(), piece.len())
            };
        }
    }
    if Map::decode(&map.0).rounds_to_tf32 != 0 {
        for element in bytes.as_chunks_mut().0 {
            *element = tf32::convert_from(f32::from_ne_bytes(*element)).to_bits().to_ne_bytes();
        }
    }
    bytes
}

/// A run of `bytes` that is on its way to `address` in shared memory.
#[track_caller]
pub(super) fn fetch_bytes(source: *const u8, bytes: u32, address: u32) -> Vec<u8> {
    shared::require_alignment(address, 16);
    if bytes == 0 || !bytes.is_multiple_of(16) {
        Report::new(FaultKind::InvalidUse, format!("a bulk copy moves {bytes} bytes"))
            .help("make its length a positive multiple of 16")
            .raise();
    }
    global::read(source.addr(), bytes as usize, 16);
    // SAFETY: the run was just found to be inside a live buffer.
    unsafe { std::slice::from_raw_parts(source, bytes as usize) }.to_vec()
}

/// Delivers `bytes` to the same `address` and `barrier` in each of these `blocks`.
#[track_caller]
pub(super) fn multicast(bytes: &[u8], address: u32, barrier: u32, blocks: u16) {
    for rank in (0..16).filter(|rank| blocks >> rank & 1 == 1) {
        mbarrier::deliver(shared::in_block(barrier, rank), shared::in_block(address, rank), bytes);
    }
}

#[track_caller]
pub(super) fn store<const RANK: usize>(map: &TensorMap, at: [u32; RANK], address: u32) {
    if at.iter().any(|coordinate| coordinate.cast_signed() < 0) {
        Report::new(FaultKind::InvalidUse, "a stored box starts at a negative coordinate")
            .help("start it inside the tensor: only a load may start before the edge")
            .raise();
    }
    let (mut bytes, lines) = plan(map, at, address);
    Queue::TmaStores.read(address, &mut bytes, Location::caller());
    for mut line in lines {
        // The hardware writes all 16 bytes, even where the tensor's line ends sooner.
        line.length = line.length.next_multiple_of(16);
        global::write_by_tma(line.global.addr(), line.length, 16);
        for (piece, to) in line.pieces(map, address) {
            // SAFETY: the line was just found to be inside a live buffer.
            unsafe { ptr::copy_nonoverlapping(bytes[piece].as_ptr(), to, 16) };
        }
    }
}

/// A box of zeros, and the parts of its lines that the tensor covers.
#[track_caller]
fn plan<const RANK: usize>(map: &TensorMap, at: [u32; RANK], address: u32) -> (Vec<u8>, Vec<Line>) {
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
    let [width, height] = map.box_extent;
    let (line_bytes, lines) = (width * map.element_bytes, height * map.box_planes as u32);
    let start = (x * element).max(0);
    let end = (x * element + i64::from(line_bytes)).min(map.extent[0] as i64 * element);
    let place = |line: u32| [y + i64::from(line % height), z + i64::from(line / height)];
    let is_inside = |&line: &u32| {
        let [y, z] = place(line);
        (0..map.extent[1] as i64).contains(&y) && (0..map.planes as i64).contains(&z) && start < end
    };
    let part = |line: u32| {
        let [y, z] = place(line);
        let line_start = map.address + z as u64 * map.plane_pitch + y as u64 * map.pitch;
        let offset = line * line_bytes + (start - x * element) as u32;
        Line {
            offset,
            global: (line_start + start as u64) as *mut u8,
            length: (end - start) as usize,
        }
    };
    (vec![0; (lines * line_bytes) as usize], (0..lines).filter(is_inside).map(part).collect())
}
