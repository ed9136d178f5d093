//! Loading k-tiles with TMA.

use core::marker::PhantomData;

use falchion_arch::mbarrier::Mbarrier;
use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::tma::{self, TensorMap};
use falchion_arch::wgmma::{Input, Major};
use falchion_packed::IS_STACKED;
use falchion_warp::{OperandTile, SharedOperand, SwizzledTile, TurnedTile};

use super::{Origin, StageLoad};
use crate::scheduler::{ITEMS, Items};

/// The `end` of an operand whose boxes past the edge are loaded too, as zeros.
const UNTRIMMED: u32 = u32::MAX;

/// Loads tiles `T` of a dense matrix with TMA. Past the end of K they hold zeros.
///
/// Each of the `SHARERS` blocks that need a tile fetches a run of its lines, and multicasts them to all.
/// The value must lie in the kernel's parameters, and be used there by reference.
#[derive(Debug)]
#[repr(C)]
#[doc(alias = "SM90_TMA_LOAD_MULTICAST")]
pub struct Tma<T, const SHARERS: u32 = 1> {
    map: TensorMap,
    /// The map for a last box that M or N cuts short, if K is contiguous.
    edge: TensorMap,
    /// Where M or N ends, or [`UNTRIMMED`]. It is 0 if nothing may be loaded.
    end: u32,
    /// The planes from one batch to the next, which is 0 if all share one matrix.
    batch_planes: u32,
    /// Whether each plane of the maps is two rows of the tile, one from each half of a stacked gate.
    is_stacked: bool,
    /// Whether plane k of the map is the k-tile that starts at k, as for [groups along K](Self::grouped_k).
    is_windowed: bool,
    tile: PhantomData<T>,
}

impl<T: OperandTile<Element: Input>, const SHARERS: u32> StageLoad for Tma<T, SHARERS> {
    type View = SharedOperand<T>;
    type Cursor = Origin;

    const STAGE_BYTES: u32 = SharedOperand::<T>::LAYOUT.bytes();
    const THREADS: u32 = 1;
    const SHARERS: u32 = SHARERS;

    #[inline(always)]
    fn seek(&self, origin: Origin) -> Origin {
        origin
    }

    #[inline(always)]
    fn expected_bytes(&self, at: &Origin) -> u32 {
        // With M or N contiguous, the last box is loaded whole.
        let unit = if Self::is_k_major() { 1 } else { SharedOperand::<T>::LAYOUT.line_elements() };
        let inside = self.end.saturating_sub(at.mn).min(T::MN);
        ((inside + unit - 1) & !(unit - 1)) * const { Self::STAGE_BYTES / T::MN }
    }

    #[inline(always)]
    #[track_caller]
    fn issue(&self, at: &mut Origin, to: SharedPtr<u8>, full: Mbarrier) {
        if self.end.saturating_sub(at.mn) < T::MN {
            shared::allow_unwritten(to, Self::STAGE_BYTES);
        }
        self.for_each_box(
            at,
            #[inline(always)]
            |line, map, from| {
                let to = to.offset(line * SwizzledTile::LINE_BYTES);
                match SHARERS {
                    1 => tma::load(to, map, from, full),
                    _ => tma::load_multicast(to, map, from, full, at.ranks),
                }
            },
        );
        at.k += T::K;
    }

    #[inline(always)]
    fn prefetch_maps(&self) {
        if self.end > 0 {
            self.map.prefetch();
        }
        let is_cut = self.end != UNTRIMMED && !self.end.is_multiple_of(Boxes::<T, SHARERS>::LINES);
        if Self::is_k_major() && is_cut {
            self.edge.prefetch();
        }
    }

    #[inline(always)]
    fn prefetch(&self, origin: Origin) {
        self.for_each_box(&origin, |_, map, from| tma::prefetch(map, from));
    }
}

impl<T: OperandTile<Element: Input>, const SHARERS: u32> Tma<T, SHARERS> {
    #[inline(always)]
    fn is_k_major() -> bool {
        T::Major::IS_K && !T::Major::is_turned()
    }

    /// Calls `copy` for each box of this block's share, with its first line in the tile, its map and its
    /// coordinates.
    #[inline(always)]
    fn for_each_box(&self, at: &Origin, copy: impl Fn(u32, &TensorMap, [u32; 3])) {
        if const { T::Major::CAN_TURN } && T::Major::is_turned() {
            self.for_each_box_of::<TurnedTile<T>>(at, copy);
        } else {
            self.for_each_box_of::<T>(at, copy);
        }
    }

    #[inline(always)]
    fn for_each_box_of<O: OperandTile<Element: Input>>(
        &self,
        at: &Origin,
        copy: impl Fn(u32, &TensorMap, [u32; 3]),
    ) {
        let (share, lines) = (Boxes::<O, SHARERS>::SHARE, Boxes::<O, SHARERS>::LINES);
        for index in 0..share / lines {
            let line = at.sharer % SHARERS * share + index * lines;
            let from = O::pitch_linear(at.mn, at.k)
                + const { &SharedOperand::<O>::LAYOUT }.line_start(line);
            let mn = if O::Major::IS_K { from.strided } else { from.contiguous };
            let left = self.end.saturating_sub(mn);
            let map = if O::Major::IS_K && left < lines { &self.edge } else { &self.map };
            let first_plane = at.batch * self.batch_planes;
            let [row, plane] = if O::Major::IS_K && IS_STACKED.get() && self.is_stacked {
                [0, first_plane + from.strided / 2]
            } else if !O::Major::IS_K && ITEMS.get() == Items::Any && self.is_windowed {
                let missing = (at.k + O::K).saturating_sub(at.k_end);
                [(from.strided - at.k).wrapping_sub(missing), at.k]
            } else {
                [from.strided, first_plane]
            };
            if left > 0 {
                copy(line, map, [from.contiguous, row, plane]);
            }
        }
    }
}

/// How the tile `T` is cut into the shares of `SHARERS` blocks, and each share into boxes.
struct Boxes<T, const SHARERS: u32>(PhantomData<T>);

impl<T: OperandTile<Element: Input>, const SHARERS: u32> Boxes<T, SHARERS> {
    /// The lines of one block's share.
    const SHARE: u32 = SharedOperand::<T>::LAYOUT.lines() / SHARERS;

    /// The lines of the largest box that crosses neither from one panel nor from one share into the next.
    const LINES: u32 = {
        let lines = gcd(Self::SHARE, T::EXTENT.strided);
        assert!(
            Self::SHARE * SHARERS == SharedOperand::<T>::LAYOUT.lines()
                && lines.is_multiple_of(SwizzledTile::GROUP_LINES),
            "the cluster must divide each operand's tile into multiples of 8 lines"
        );
        if lines > 256 { gcd(lines, 256) } else { lines }
    };
}

const fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl<T, const SHARERS: u32> Clone for Tma<T, SHARERS> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const SHARERS: u32> Copy for Tma<T, SHARERS> {}

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use falchion_arch::runtime::{Device, Result};

    use super::*;
    use crate::load::GlobalMatrix;

    impl<T: OperandTile<Element: Input>, const SHARERS: u32> Tma<T, SHARERS> {
        /// The load of `matrix`, which is the operand in the order of its memory: M or N by K if that
        /// `is_k_major`, and otherwise K by M or N. Past any edge, tiles hold zeros.
        ///
        /// # Panics
        /// If `T` cannot have that order.
        pub fn new(
            device: &Device,
            matrix: &GlobalMatrix<T::Element>,
            is_k_major: bool,
        ) -> Result<Self> {
            assert!(
                is_k_major == T::Major::IS_K || T::Major::CAN_TURN,
                "the tile has another order"
            );
            Ok(Self {
                map: matrix.tensor_map(device, Self::box_lines(is_k_major))?,
                edge: TensorMap::default(),
                end: if matrix.rows == 0 { 0 } else { UNTRIMMED },
                batch_planes: matrix.batch_planes(),
                is_stacked: matrix.is_stacked,
                is_windowed: false,
                tile: PhantomData,
            })
        }

        /// As [`new`](Self::new), but no box past the end of M or N is loaded, so tiles hold anything there.
        ///
        /// TMA takes far longer to fill a line with zeros than to load one. Tiles must start at multiples of
        /// their extent, which the rows of groups do not.
        pub fn trimmed(
            device: &Device,
            matrix: &GlobalMatrix<T::Element>,
            is_k_major: bool,
        ) -> Result<Self> {
            let end = if is_k_major { matrix.rows } else { matrix.columns };
            let edge = match end % Self::box_lines(is_k_major) {
                left_over @ 1.. if is_k_major => matrix.tensor_map(device, left_over)?,
                _ => TensorMap::default(),
            };
            Ok(Self { end, edge, ..Self::new(device, matrix, is_k_major)? })
        }

        /// As [`trimmed`](Self::trimmed), for one matrix of K by M or N, whose K comes in groups.
        ///
        /// A group's last k-tile must not reach into the next group. So the map has a plane for each k, with the k-tile
        /// that starts there. A short k-tile starts above its plane, and gets zeros *before* its terms. Both operands of
        /// a product must therefore be loaded in this way.
        pub fn grouped_k(device: &Device, matrix: &GlobalMatrix<T::Element>) -> Result<Self> {
            let map = matrix.window_map(device, T::K, Self::box_lines(false))?;
            Ok(Self { map, is_windowed: true, ..Self::trimmed(device, matrix, false)? })
        }

        fn box_lines(is_k_major: bool) -> u32 {
            match is_k_major == T::Major::IS_K {
                true => Boxes::<T, SHARERS>::LINES,
                false => Boxes::<TurnedTile<T>, SHARERS>::LINES,
            }
        }
    }
}
