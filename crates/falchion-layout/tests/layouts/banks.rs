//! Counts the bank conflicts of the accesses that each swizzled layout is made for.

use falchion_layout::AccessWidth::{self, Bits32, Bits64, Bits128};
use falchion_layout::{
    Coordinate, DynamicLayout, LayoutFamily, PitchLinearCoord, Swizzle, bank_conflicts,
};

/// The accesses that are served together: `across` of them `step` elements apart, in each of
/// `down` consecutive rows.
#[derive(Clone, Copy, Debug)]
struct Patch {
    across: u32,
    step: u32,
    down: u32,
    width: AccessWidth,
}

struct Tile {
    layout: DynamicLayout,
    extent: PitchLinearCoord,
    element_bits: u32,
    row_major: bool,
}

impl Tile {
    fn new(name: &str, parameters: &[u32], element_bits: u32, extent: PitchLinearCoord) -> Self {
        let row_major = name.starts_with("RowMajor");
        let mut sides = extent.components();
        sides.rotate_left(row_major.into());
        let layout =
            DynamicLayout::new(LayoutFamily::find(name).unwrap(), parameters, &sides, None);
        Self { layout: layout.unwrap(), extent, element_bits, row_major }
    }

    /// The most conflicts of `patch`, over all the aligned places where it fits.
    fn worst_conflicts(&self, patch: Patch) -> u64 {
        let length = patch.width.bytes() * 8 / self.element_bits;
        let block = PitchLinearCoord::new(patch.across * patch.step, patch.down);
        let origins = (self.extent / block).coordinates().flat_map(|place| {
            let phases = (0..patch.step).step_by(length as usize);
            phases.map(move |phase| place * block + PitchLinearCoord::new(phase, 0))
        });
        let conflicts = origins.map(|origin| {
            let lanes = PitchLinearCoord::new(patch.across, patch.down).coordinates();
            let starts = lanes.map(|lane| origin + lane * PitchLinearCoord::new(patch.step, 1));
            let addresses: Vec<_> = starts.map(|start| self.address(start, length)).collect();
            assert_eq!(addresses.len() as u32 * patch.width.bytes(), 128);
            bank_conflicts(&addresses, patch.width)
        });
        conflicts.max().unwrap()
    }

    /// The byte address of `length` elements, which must be aligned neighbours in memory.
    fn address(&self, start: PitchLinearCoord, length: u32) -> u64 {
        let offset = |element| {
            let mut coord = [start.contiguous + element, start.strided];
            coord.rotate_left(self.row_major.into());
            self.layout.offset(&coord).unwrap()
        };
        assert_eq!(offset(0) % u64::from(length), 0);
        assert_eq!(offset(length - 1), offset(0) + u64::from(length) - 1);
        offset(0) * u64::from(self.element_bits) / 8
    }
}

/// Shows that the write and the read are conflict free in the layout `name` and its two matrix
/// views, and that the read does conflict without a swizzle.
fn assert_conflict_free(name: &str, parameters: &[u32], write: Patch, read: Patch) {
    let bits = parameters[0];
    let extent = PitchLinearCoord::new(2 * 1024 / bits, 64);
    for view in ["", "ColumnMajor", "RowMajor"] {
        let tile = Tile::new(&format!("{view}{name}"), parameters, bits, extent);
        assert_eq!(tile.worst_conflicts(write), 0, "{view}{name}{parameters:?} {write:?}");
        assert_eq!(tile.worst_conflicts(read), 0, "{view}{name}{parameters:?} {read:?}");
    }
    let unswizzled = Tile::new("PitchLinear", &[], bits, extent);
    assert_eq!(unswizzled.worst_conflicts(read), u64::from(read.down) - 1);
}

const ELEMENT_BITS: [u32; 8] = [1, 2, 4, 8, 16, 32, 64, 128];

/// `across` neighbouring 128-bit vectors from each of as many rows as make eight vectors.
fn vectors(element_bits: u32, across: u32) -> Patch {
    Patch { across, step: 128 / element_bits, down: 8 / across, width: Bits128 }
}

#[test]
fn multiplicands_are_written_by_lines_and_read_by_ldmatrix() {
    for bits in ELEMENT_BITS {
        for segment in [1, 2, 4, 8] {
            let parameters = [bits, segment * 128 / bits];
            let (write, read) = (vectors(bits, segment), vectors(bits, 1));
            assert_conflict_free("TensorOpMultiplicandCrosswise", &parameters, write, read);
            if bits != 32 {
                assert_conflict_free("TensorOpMultiplicandCongruous", &parameters, write, read);
            }
            let extent = PitchLinearCoord::new(3 * parameters[1], 32);
            let tile = Tile::new("TensorOpMultiplicand", &parameters, bits, extent);
            assert_eq!([write, read].map(|patch| tile.worst_conflicts(patch)), [0, 0]);
        }
    }
}

#[test]
fn congruous_32_bit_elements_are_read_in_patches() {
    let read = Patch { across: 8, step: 1, down: 4, width: Bits32 };
    assert_conflict_free("TensorOpMultiplicandCongruous", &[32, 32], vectors(32, 8), read);
}

#[test]
fn volta_congruous_operands_are_read_four_rows_by_two_vectors() {
    for bits in ELEMENT_BITS {
        let (write, read_a) = (vectors(bits, 8), vectors(bits, 2));
        let read_b = Patch { step: 4 * read_a.step, ..read_a };
        assert_conflict_free("VoltaTensorOpMultiplicandCongruous", &[bits], write, read_a);
        assert_conflict_free("VoltaTensorOpMultiplicandBCongruous", &[bits], write, read_b);
    }
}

#[test]
fn volta_crosswise_operands_are_written_in_halves_and_read_down_16_rows() {
    for bits in ELEMENT_BITS.into_iter().filter(|&bits| bits <= 64) {
        let write = Patch { across: 4, step: 128 / bits, down: 4, width: Bits64 };
        let read = Patch { across: 1, step: 64 / bits, down: 16, width: Bits64 };
        assert_conflict_free("VoltaTensorOpMultiplicandCrosswise", &[bits, 32], write, read);
    }
}

#[test]
fn interleaved_bytes_are_written_by_lines_and_read_by_ldmatrix() {
    let (write, read, extent) = (vectors(8, 2), vectors(8, 1), PitchLinearCoord::new(32, 64));
    for order in ["ColumnMajor", "RowMajor"] {
        let tile =
            Tile::new(&format!("TensorOpMultiplicand{order}Interleaved"), &[8, 32], 8, extent);
        assert_eq!([write, read].map(|patch| tile.worst_conflicts(patch)), [0, 0]);
    }
    assert_eq!(Tile::new("PitchLinear", &[], 8, extent).worst_conflicts(read), 1);
}

#[test]
fn tma_swizzles_are_read_by_ldmatrix() {
    for bits in 1..=3 {
        let row_bytes = 16 << bits;
        for column in (0..row_bytes).step_by(16) {
            let plain: [u64; 8] = std::array::from_fn(|row| row as u64 * row_bytes + column);
            let swizzled = plain.map(|address| Swizzle::new(bits, 4, 3).apply(address));
            assert_eq!(bank_conflicts(&plain, Bits128), (1 << bits) - 1);
            assert_eq!(bank_conflicts(&swizzled, Bits128), 0);
        }
    }
}

#[test]
fn the_counter_knows_broadcasts_and_phases() {
    let warp = |stride: u64| -> [u64; 32] { std::array::from_fn(|lane| lane as u64 * stride) };
    let by_stride = [0, 1, 4, 8, 128, 132].map(|stride| bank_conflicts(&warp(stride), Bits32));
    assert_eq!(by_stride, [0, 0, 0, 1, 31, 0]);
    assert_eq!(bank_conflicts(&warp(8), Bits64), 0);
    assert_eq!(bank_conflicts(&warp(128), Bits64), 2 * 15);
    assert_eq!(bank_conflicts(&warp(128), Bits128), 4 * 7);
    assert_eq!(bank_conflicts(&[], Bits128), 0);
}
