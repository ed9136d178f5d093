//! The meaning of a TMA copy.

use std::ops::Range;
use std::panic::Location;
use std::ptr;

use falchion_core::{ConvertFrom, tf32};
use falchion_emulator::queue::Queue;
use falchion_emulator::{FaultKind, Im2colMap, Report, TensorMap as Map, global, mbarrier, shared};
use falchion_runtime::Im2colBuilder;

use super::{Column, TensorMap, coordinates};
use crate::shared::swizzled;

/// The part of a box's line that lies inside the tensor.
struct Line {
    /// Where it starts in the box, before the swizzle.
    offset: u32,
    global: *mut u8,
    length: usize,
}

impl Line {
    /// The part inside the tensor of line `number` of a box. The box has `line_bytes` from byte `first` on, and the tensor's
    /// line has `length` bytes from `start`.
    fn clipped(
        number: u32,
        [first, line_bytes]: [i64; 2],
        start: u64,
        length: i64,
    ) -> Option<Self> {
        let (from, to) = (first.max(0), (first + line_bytes).min(length));
        (from < to).then(|| Self {
            offset: number * line_bytes as u32 + (from - first) as u32,
            global: (start + from as u64) as *mut u8,
            length: (to - from) as usize,
        })
    }

    /// Its pieces of up to 16 bytes: where each lies in a box at `address` in shared memory, and in the tensor.
    fn pieces(
        &self,
        swizzle_bytes: u32,
        address: u32,
    ) -> impl Iterator<Item = (Range<usize>, *mut u8)> {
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
    let Map { swizzle_bytes, rounds_to_tf32, .. } = Map::decode(&map.0);
    fill(plan(map, at, address), [swizzle_bytes, rounds_to_tf32], address)
}

/// The column of pixels at `at`, as it will lie in shared memory at `address`.
#[track_caller]
pub(super) fn fetch_column(map: &TensorMap, at: Column, address: u32) -> Vec<u8> {
    let map = Im2colMap::decode(&map.0);
    let ([lower, upper], axes) = (map.corners.map(|it| it.map(i64::from)), map.axes as usize);
    let (extent, refuse) =
        (map.extent.map(i64::from), |cause: String| Report::new(FaultKind::InvalidUse, cause));
    if at.axes != map.axes {
        refuse(format!("a copy gives {} spatial axes to a map of {axes}", at.axes)).raise();
    }
    let (mut position, mut offsets) = ([0, 0, 0, at.image.into()], [0; 4]);
    for axis in 0..axes {
        (position[axis], offsets[axis]) = (at.position[axis].into(), at.offsets[axis].into());
        let (corners, bits) = (lower[axis]..extent[axis] + upper[axis], Im2colBuilder::bits(axes));
        if !corners.contains(&position[axis]) {
            refuse(format!(
                "a column starts at {} on axis {axis}, outside {corners:?}",
                position[axis]
            ))
            .help("start it between the map's corners")
            .raise();
        }
        if offsets[axis] >> bits != 0 {
            refuse(format!(
                "the offset {} on axis {axis} has more than {bits} bits",
                offsets[axis]
            ))
            .raise();
        }
    }
    let first = first_byte(at.channel.cast_signed().into(), map.element_bytes, address);
    let (line_bytes, mut lines) = (map.column[0] * map.element_bytes, Vec::new());
    for number in 0..map.column[1] {
        let pixel = [0, 1, 2, 3].map(|axis| position[axis] + offsets[axis]);
        if (0..4).all(|axis| (0..extent[axis]).contains(&pixel[axis])) {
            let offset: u64 = (0..4).map(|axis| pixel[axis] as u64 * map.pitches[axis]).sum();
            let length = i64::from(map.channels) * i64::from(map.element_bytes);
            lines.extend(Line::clipped(
                number,
                [first, line_bytes.into()],
                map.address + offset,
                length,
            ));
        }
        let wraps = |axis: usize| {
            position[axis] += i64::from(map.strides[axis]);
            let wraps = position[axis] >= extent[axis] + upper[axis];
            position[axis] = if wraps { lower[axis] } else { position[axis] };
            wraps
        };
        let ends_image = (0..3).all(wraps);
        position[3] += i64::from(ends_image);
    }
    let zeros = vec![0; (map.column[1] * line_bytes) as usize];
    fill((zeros, lines), [map.swizzle_bytes, map.rounds_to_tf32], address)
}

/// Reads the `lines` into a box of zeros.
#[track_caller]
fn fill(
    (mut bytes, lines): (Vec<u8>, Vec<Line>),
    [swizzle_bytes, rounds_to_tf32]: [u32; 2],
    address: u32,
) -> Vec<u8> {
    for line in lines {
        global::read(line.global.addr(), line.length, 16);
        for (piece, from) in line.pieces(swizzle_bytes, address) {
            // SAFETY: the line was just found to be inside a live buffer.
            unsafe {
                ptr::copy_nonoverlapping(from, bytes[piece.clone()].as_mut_ptr(), piece.len())
            };
        }
    }
    if rounds_to_tf32 != 0 {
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
        for (piece, to) in line.pieces(Map::decode(&map.0).swizzle_bytes, address) {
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
    // The hardware takes coordinates as signed.
    let [x, y, z] = coordinates(at).map(|coordinate| i64::from(coordinate as i32));
    let (first, [width, height]) = (first_byte(x, map.element_bytes, address), map.box_extent);
    let (line_bytes, lines) = (width * map.element_bytes, height * map.box_planes as u32);
    let part = |line: u32| {
        let [y, z] = [y + i64::from(line % height), z + i64::from(line / height)];
        ((0..map.extent[1] as i64).contains(&y) && (0..map.planes as i64).contains(&z))
            .then_some(())?;
        let start = map.address + z as u64 * map.plane_pitch + y as u64 * map.pitch;
        let length = map.extent[0] as i64 * i64::from(map.element_bytes);
        Line::clipped(line, [first, line_bytes.into()], start, length)
    };
    (vec![0; (lines * line_bytes) as usize], (0..lines).filter_map(part).collect())
}

/// The byte of a line at which a box starts, if it starts at element `x` and lies at `address` in shared memory.
#[track_caller]
fn first_byte(x: i64, element_bytes: u32, address: u32) -> i64 {
    shared::require_alignment(address, 128);
    let first = x * i64::from(element_bytes);
    if first % 16 != 0 {
        let cause = format!("a box starts at element {x} of a line, which is not on 16 bytes");
        let cure = format!("make the first coordinate a multiple of {}", 16 / element_bytes);
        Report::new(FaultKind::Misaligned, cause).help(cure).raise();
    }
    first
}
