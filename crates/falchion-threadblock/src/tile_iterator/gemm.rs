//! Walking the operands of a product along K.

use core::marker::PhantomData;

use falchion_arch::wgmma::{AnyMajor, KMajor, Major, MnMajor};
use falchion_core::{Array, Element, GemmCoord, Length};
use falchion_layout::{ColumnMajor, ColumnMajorInterleaved, RowMajor, RowMajorInterleaved};

use super::sealed::Sealed;
use super::space::offset;
use super::{
    A_IS_COLUMN_MAJOR, Advance, AlongH, AlongW, AnyOrder, B_IS_ROW_MAJOR, Global, Params,
    TileLoadIterator,
};
use crate::thread_map::{ThreadMap, TileCoord};

/// A or B, in [`RowMajor`] or [`ColumnMajor`] order, or with K in interleaved groups: A as
/// [`ColumnMajorInterleaved`] and B as [`RowMajorInterleaved`]. Mainloops also take [`AnyOrder`].
/// The trait is sealed.
pub trait GemmOperand: Sealed {
    /// The axis along which elements are neighbours.
    type Major: Major;
    /// The direction of K: [`AlongW`] if it is contiguous, and [`AlongH`] if it is strided.
    type Along: Advance;
    /// The operand in the order that it has while no load-time constant [turns](Major::is_turned) it.
    type Straight: GemmOperand;
    /// The operand in the order that it has when one does. A fixed order names itself.
    type Turned: GemmOperand;

    /// The elements along K in a group, if the operand is interleaved.
    const INTERLEAVE: Option<u32>;

    /// The strided and the contiguous component of `coord`.
    fn project(coord: GemmCoord) -> [u32; 2];
}

/// The M×K operand, stored in `Order`.
#[derive(Clone, Copy, Debug)]
pub struct OperandA<Order>(PhantomData<Order>);

/// The K×N operand, stored in `Order`.
#[derive(Clone, Copy, Debug)]
pub struct OperandB<Order>(PhantomData<Order>);

macro_rules! operands {
    ($(
        $(const $group:ident)? [$operand:ty]: [$strided:ident, $contiguous:ident],
        $major:ty, $along:ty, $interleave:expr, $straight:ty, $turned:ty;
    )*) => {$(
        impl<$(const $group: u32)?> Sealed for $operand {}

        impl<$(const $group: u32)?> GemmOperand for $operand {
            type Major = $major;
            type Along = $along;
            type Straight = $straight;
            type Turned = $turned;

            const INTERLEAVE: Option<u32> = $interleave;

            #[inline(always)]
            fn project(coord: GemmCoord) -> [u32; 2] {
                [coord.$strided, coord.$contiguous]
            }
        }
    )*};
}

operands! {
    [OperandA<RowMajor>]: [m, k], KMajor, AlongW, None, Self, Self;
    [OperandA<ColumnMajor>]: [k, m], MnMajor, AlongH, None, Self, Self;
    [OperandB<RowMajor>]: [k, n], MnMajor, AlongH, None, Self, Self;
    [OperandB<ColumnMajor>]: [n, k], KMajor, AlongW, None, Self, Self;
    [OperandA<AnyOrder>]: [m, k], AnyMajor<A_IS_COLUMN_MAJOR>, AlongW, None,
        OperandA<RowMajor>, OperandA<ColumnMajor>;
    [OperandB<AnyOrder>]: [n, k], AnyMajor<B_IS_ROW_MAJOR>, AlongW, None,
        OperandB<ColumnMajor>, OperandB<RowMajor>;
    const GROUP [OperandA<ColumnMajorInterleaved<GROUP>>]: [m, k], KMajor, AlongW, Some(GROUP), Self, Self;
    const GROUP [OperandB<RowMajorInterleaved<GROUP>>]: [n, k], KMajor, AlongW, Some(GROUP), Self, Self;
}

/// Loads one thread's share of an operand in global memory, one tile along K at a time.
///
/// Whatever lies past the M, N or K edge reads as zero and so adds nothing to the product. The last,
/// partial tile along K, the *residue*, therefore needs no call of its own, and a mainloop may fetch
/// past it.
#[doc(alias("PredicatedTileIterator", "GemmGlobalIteratorAb"))]
#[derive(Debug)]
pub struct GemmGlobalIterator<Map, T: Element, Operand: GemmOperand>(
    TileLoadIterator<Map, Global<T>, Operand::Along>,
);

impl<Map: ThreadMap, T: Element, Operand: GemmOperand> GemmGlobalIterator<Map, T, Operand> {
    /// The iterator of `thread`, at the tile that starts at `origin` in `problem`.
    ///
    /// For one slice of a split K, `origin.k` is the slice's start and `problem.k` its end.
    ///
    /// # Safety
    /// - `matrix` must be the operand of `problem` in global memory, with the leading dimension `ld`,
    ///   and not be written while the iterator is used.
    /// - It must be aligned to a vector. `ld` and the contiguous component of `origin` must be whole
    ///   vectors. So must that of `problem`, unless each line is padded to a whole one, with zeros if
    ///   it runs along K.
    #[inline(always)]
    pub unsafe fn new(
        matrix: *const T,
        ld: u64,
        problem: GemmCoord,
        origin: GemmCoord,
        thread: u32,
    ) -> Self {
        const { assert!(!Operand::Major::CAN_TURN, "a tile iterator needs a fixed order") };
        let ([height, width], [h, w]) = (Operand::project(problem), Operand::project(origin));
        let (extent, origin) = (TileCoord::new(1, height, width), TileCoord::new(0, h, w));
        let (matrix, params) = match Operand::INTERLEAVE {
            None => (matrix, Params::pitch_linear(ld)),
            Some(group) => Self::interleaved(matrix, ld as i64, group, origin.w, thread),
        };
        // SAFETY: the caller's promise is the same one, made of a matrix.
        Self(unsafe { TileLoadIterator::new(matrix, params, extent, origin, thread) })
    }

    /// A thread stays in one group of each tile, which is a plain matrix with rows of `group`
    /// elements. This returns where the matrix would start if all groups continued that one's rows.
    #[inline(always)]
    fn interleaved(
        matrix: *const T,
        ld: i64,
        group: u32,
        first_k: u32,
        thread: u32,
    ) -> (*const T, Params<Map, Operand::Along>) {
        const {
            if let Some(group) = Operand::INTERLEAVE {
                let (map, rule) =
                    (Map::PARTITION, "each thread must stay in one interleaved group");
                assert!(map.iterations().w == 1 && group.is_multiple_of(map.vector()), "{}", rule);
                assert!(map.tile().w.is_multiple_of(group), "a tile's K must be whole groups");
            }
        }
        let gaps = |k: u32| i64::from(k / group) * (ld - i64::from(group));
        let mut params = Params::pitch_linear(group.into());
        params.inc_advance += gaps(Map::PARTITION.tile().w);
        let start = gaps(first_k + Map::PARTITION.start(thread).w);
        (offset::<Global<T>>(matrix.cast_mut(), start).cast_const(), params)
    }

    /// Loads the current tile.
    #[inline(always)]
    pub fn load<N: Length>(&self) -> Array<T, N> {
        let mut fragment = Array::ZERO;
        self.0.load(&mut fragment);
        fragment
    }

    /// Loads the current tile and moves to the next.
    #[inline(always)]
    pub fn load_and_advance<N: Length>(&mut self) -> Array<T, N> {
        let mut fragment = Array::ZERO;
        self.0.load_and_advance(&mut fragment);
        fragment
    }

    /// Moves to the next tile.
    #[inline(always)]
    pub fn advance(&mut self) {
        self.0.advance();
    }

    /// Bit `i` is set if access `i` of the current tile is inside the matrix. There can be 64.
    #[inline(always)]
    pub fn predicates(&self) -> u64 {
        self.0.predicates()
    }

    /// Calls `visit` with the number and address of each access in the current tile, and whether it
    /// is inside the matrix, for copies that do not pass through registers.
    #[inline(always)]
    pub fn for_each_access(&self, mut visit: impl FnMut(u32, *const T, bool)) {
        self.0.0.visit(
            #[inline(always)]
            |access, address, is_inside| visit(access, address, is_inside),
        );
    }
}
