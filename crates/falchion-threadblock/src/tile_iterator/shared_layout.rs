//! How a tile lies in shared memory.

use falchion_core::Element;
use falchion_layout::{
    PitchLinearCoord, TensorOpMultiplicand, TensorOpMultiplicandCongruous,
    TensorOpMultiplicandCrosswise,
};
use falchion_warp::{Multiplicand, OperandTile, WarpMma};

use crate::thread_map::ThreadMap;

/// A way to lay out the tile of `Map` in shared memory that keeps its vectors whole and aligned.
pub trait SharedLayout<Map: ThreadMap, T: Element> {
    /// The elements that one tile takes, padding included.
    const CAPACITY: u32;
    /// The extent after which the pattern repeats: a step of whole periods adds its own offset to
    /// that of any position, and so is a constant in the address.
    const PERIOD: PitchLinearCoord;

    /// Where `position` is stored, counted in elements.
    fn offset(position: PitchLinearCoord) -> u32;
}

/// Plain rows, each followed by `SKEW` elements of padding that spread a column over the banks.
#[derive(Clone, Copy, Debug)]
pub struct Skewed<const SKEW: u32>;

impl<Map: ThreadMap, T: Element, const SKEW: u32> SharedLayout<Map, T> for Skewed<SKEW> {
    const CAPACITY: u32 = {
        assert!(SKEW.is_multiple_of(Map::PARTITION.vector()), "the skew must be whole vectors");
        Map::PARTITION.tile().h * (Map::PARTITION.tile().w + SKEW)
    };
    const PERIOD: PitchLinearCoord = PitchLinearCoord::new(1, 1);

    #[inline(always)]
    fn offset(position: PitchLinearCoord) -> u32 {
        position.strided * (Map::PARTITION.tile().w + SKEW) + position.contiguous
    }
}

macro_rules! swizzled {
    ($($layout:ident),*) => {$(
        impl<Map: ThreadMap, T: Element, const BITS: u32, const CROSSWISE: u32> SharedLayout<Map, T>
            for $layout<BITS, CROSSWISE>
        {
            const CAPACITY: u32 = {
                assert!(BITS == T::BITS, "a swizzled layout must be for elements of this size");
                let tile = Map::PARTITION.tile().pitch_linear();
                match Self::packed(tile).validate(tile) {
                    Ok(()) => Self::packed(tile).capacity(tile) as u32,
                    Err(error) => panic!("{}", error.rule()),
                }
            };
            // A 128-byte line, by enough rows for the swizzle to go through all its keys.
            const PERIOD: PitchLinearCoord =
                PitchLinearCoord::new(1024 / BITS, if CROSSWISE * BITS >= 512 { 8 } else { 32 });

            #[inline(always)]
            fn offset(position: PitchLinearCoord) -> u32 {
                Self::packed(Map::PARTITION.tile().pitch_linear()).offset(position) as u32
            }
        }
    )*};
}

swizzled!(TensorOpMultiplicand, TensorOpMultiplicandCongruous, TensorOpMultiplicandCrosswise);

/// The layout from which the product `M` loads its operand `O`, so that a
/// [`RegularTileIterator`](super::RegularTileIterator) can fill what a warp then reads.
impl<Map: ThreadMap, M: WarpMma, O: OperandTile> SharedLayout<Map, O::Element>
    for Multiplicand<M, O>
{
    const CAPACITY: u32 = {
        let (tile, vector) = (Map::PARTITION.tile(), Map::PARTITION.vector());
        assert!(
            tile.w == O::EXTENT.contiguous && tile.h == O::EXTENT.strided,
            "the thread map must cover the operand's tile, in the order of memory"
        );
        assert!(vector * O::Element::BITS >= 32, "a multiplicand is written in 4 bytes or more");
        Self::LAYOUT.bytes() * 8 / O::Element::BITS
    };
    const PERIOD: PitchLinearCoord = Self::LAYOUT.period();

    #[inline(always)]
    fn offset(position: PitchLinearCoord) -> u32 {
        let bytes = const { &Self::LAYOUT }.byte_offset(position);
        match O::Element::BITS {
            bits @ 8.. => bytes / (bits / 8),
            bits => bytes * (8 / bits),
        }
    }
}
