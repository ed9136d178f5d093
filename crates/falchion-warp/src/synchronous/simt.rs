//! A warp's product from its threads' own multiply-adds.

use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable, bytes_of_mut};
use falchion_arch::shared::SharedPtr;
use falchion_arch::wgmma::Major;
use falchion_arch::{Arch, warp};
use falchion_core::{Element, GemmCoord, MatrixCoord};
use falchion_layout::{Layout, layout};
use falchion_thread::{ThreadAtom, add_outer_product};

use super::conjugate::transformed;
use super::layout::Reads;
use super::rules::validate_operands;
use super::{Multiplicand, WarpMma};
use crate::sealed::Sealed;
use crate::{Accumulator, OperandTile, TiledMma};

/// The lanes' grid.
const LANES: MatrixCoord = MatrixCoord::new(4, 8);
/// The most operands of an atom that one access loads.
const MAX_RUN: usize = 4;

/// `ROWS` by `COLUMNS` of the atom `A` in each thread, with the lanes in 4 rows of 8.
///
/// A thread's rows, and its columns, come in runs that one access loads, and the lanes take turns
/// with these. An atom that sums along K needs K contiguous, and one with two columns needs N.
///
/// ```
/// use falchion_core::MatrixCoord;
/// use falchion_thread::Fma;
/// use falchion_warp::{Simt, TiledMma};
///
/// type Mma = Simt<Fma<f32>, 16, 8>;
/// assert_eq!(Mma::EXTENT, MatrixCoord::new(64, 64));
/// assert_eq!([3, 4, 8].map(|value| Mma::value_offset(value).column), [3, 32, 0]);
/// ```
#[doc(alias = "MmaSimt")]
#[derive(Debug)]
pub struct Simt<A, const ROWS: usize, const COLUMNS: usize>(PhantomData<A>);

impl<A: ThreadAtom, const ROWS: usize, const COLUMNS: usize> Simt<A, ROWS, COLUMNS> {
    /// The atoms in a run, along any axis.
    const ATOMS: u32 = {
        let atoms = run_length::<A::A>();
        assert!(
            atoms == run_length::<A::B>()
                && ROWS.is_multiple_of(atoms)
                && COLUMNS.is_multiple_of(atoms),
            "a thread's rows and columns must be whole runs: of 4 atoms, or of 16 bytes if that is less"
        );
        atoms as u32
    };
}

impl<A: ThreadAtom, const ROWS: usize, const COLUMNS: usize> Sealed for Simt<A, ROWS, COLUMNS> {}

impl<A: ThreadAtom, const ROWS: usize, const COLUMNS: usize> TiledMma for Simt<A, ROWS, COLUMNS> {
    type ElementA = A::ElementA;
    type ElementB = A::ElementB;
    type Sum = A::Sum;
    type Registers = [[A::Sums; COLUMNS]; ROWS];

    const ARCH: Arch = Arch::Sm75;
    const INSTRUCTION: GemmCoord = A::SHAPE;
    const THREADS: u32 = warp::THREADS;
    const EXTENT: MatrixCoord =
        MatrixCoord::new(LANES.row * ROWS as u32, LANES.column * COLUMNS as u32 * A::SHAPE.n);
    // Lanes: (down, across, down). Neighbours then share one of their addresses for either operand,
    // which halves the time of a 16-byte load. Values: (column, run across, row, run down).
    const ACCUMULATOR: Layout = {
        let (column, rows) = (Self::EXTENT.row, Self::ATOMS);
        let (runs_across, runs_down) = (COLUMNS as u32 / rows, ROWS as u32 / rows);
        let run = Self::RUN * column;
        layout!(
            ((2, 8, 2), ({Self::RUN}, runs_across, rows, runs_down)) :
            ((rows, run, {2 * rows}), (column, {LANES.column * run}, 1, {LANES.row * rows}))
        )
    };
    const RUN: u32 = Self::ATOMS * A::SHAPE.n;
}

impl<A: ThreadAtom, const ROWS: usize, const COLUMNS: usize> WarpMma for Simt<A, ROWS, COLUMNS> {
    type Fragments = ([[A::A; ROWS]; MAX_RUN], [[A::B; COLUMNS]; MAX_RUN]);

    const DEPTH: u32 = Self::ATOMS * A::SHAPE.k;
    const FRAGMENT_REGISTERS: u32 =
        (size_of::<Self::Fragments>() / 4 / MAX_RUN) as u32 * Self::ATOMS;
    const READS: Reads = Reads::Runs(Self::ATOMS);

    #[inline(always)]
    fn load<TileA: OperandTile, TileB: OperandTile>(
        a: Multiplicand<Self, TileA>,
        b: Multiplicand<Self, TileB>,
        k: u32,
    ) -> Self::Fragments {
        const { validate_operands::<Self, TileA, TileB>() };
        let first = Self::thread_offset(warp::lane_id());
        let (a, b) = (a.offset(first.row, 0), b.offset(first.column, 0));
        (load_steps(a, LANES.row, k), load_steps(b, LANES.column, k))
    }

    #[inline(always)]
    fn multiply_add((a, b): &Self::Fragments, Accumulator(accumulators): &mut Accumulator<Self>) {
        for step in 0..Self::ATOMS as usize {
            let (a, b) = (
                transformed::<A::ElementA, _>(a[step], 0),
                transformed::<A::ElementB, _>(b[step], 1),
            );
            add_outer_product::<A, ROWS, COLUMNS>(&a, &b, accumulators);
        }
    }
}

/// Loads a thread's `COUNT` operands for each instruction along K. Its runs are `lanes` runs apart.
#[inline(always)]
#[track_caller]
fn load_steps<M: WarpMma, O: OperandTile, Operand: Pod, const COUNT: usize>(
    tile: Multiplicand<M, O>,
    lanes: u32,
    k: u32,
) -> [[Operand; COUNT]; MAX_RUN] {
    if const { O::Major::CAN_TURN }
        && let Some(turned) = tile.turned()
    {
        return load_steps_in_order(turned, lanes, k);
    }
    load_steps_in_order(tile, lanes, k)
}

#[inline(always)]
#[track_caller]
fn load_steps_in_order<M: WarpMma, O: OperandTile, Operand: Pod, const COUNT: usize>(
    tile: Multiplicand<M, O>,
    lanes: u32,
    k: u32,
) -> [[Operand; COUNT]; MAX_RUN] {
    let length = run_length::<Operand>();
    let width = size_of::<Operand>() as u32 * 8 / O::Element::BITS / M::INSTRUCTION.k;
    let mut steps: [[Operand; COUNT]; MAX_RUN] = Zeroable::zeroed();
    // A square of `length` lines by `length` instructions takes as many accesses in either order.
    for first in 0..COUNT / length {
        let (first, mn) = (first * length, (first * length) as u32 * lanes * width);
        for access in 0..length {
            let run: [Operand; MAX_RUN] = load_run(match O::Major::IS_K {
                true => tile.address(mn + access as u32, k),
                false => tile.address(mn, k + access as u32),
            });
            for (index, &operand) in run[..length].iter().enumerate() {
                let (step, line) = if O::Major::IS_K { (index, access) } else { (access, index) };
                steps[step][first + line] = operand;
            }
        }
    }
    steps
}

#[inline(always)]
#[track_caller]
fn load_run<Operand: Pod>(address: SharedPtr<Operand>) -> [Operand; MAX_RUN] {
    let mut run: [Operand; MAX_RUN] = Zeroable::zeroed();
    match const { run_length::<Operand>() * size_of::<Operand>() } {
        8 => bytes_of_mut(&mut run)[..8].copy_from_slice(&address.cast::<[u8; 8]>().load()),
        _ => bytes_of_mut(&mut run)[..16].copy_from_slice(&address.cast::<[u8; 16]>().load()),
    }
    run
}

#[inline(always)]
const fn run_length<Operand>() -> usize {
    let in_vector = 16 / size_of::<Operand>();
    if in_vector < MAX_RUN { in_vector } else { MAX_RUN }
}
