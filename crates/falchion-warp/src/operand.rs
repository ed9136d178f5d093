//! The shape of a tile of A or B.

use core::marker::PhantomData;

use falchion_arch::wgmma::Major;
use falchion_core::Element;
use falchion_layout::PitchLinearCoord;

/// The shape of an operand's tile. A is M by K and B is N by K, so `mn` names either's other axis.
pub trait OperandTile {
    /// The elements.
    type Element: Element;
    /// Which axis is contiguous.
    type Major: Major;

    /// The extent along M or N.
    const MN: u32;
    /// The extent along K.
    const K: u32;

    /// The extent in the order of memory.
    const EXTENT: PitchLinearCoord = in_memory_order(Self::Major::IS_K, Self::MN, Self::K);

    /// A coordinate in the order of memory.
    #[inline(always)]
    fn pitch_linear(mn: u32, k: u32) -> PitchLinearCoord {
        in_memory_order(Self::Major::IS_K, mn, k)
    }
}

/// The tile `O` in the order that it has when a load-time constant [turns](Major::is_turned) it.
#[derive(Debug)]
pub struct TurnedTile<O>(PhantomData<O>);

impl<O: OperandTile> OperandTile for TurnedTile<O> {
    type Element = O::Element;
    type Major = <O::Major as Major>::Turned;

    const MN: u32 = O::MN;
    const K: u32 = O::K;
}

#[inline(always)]
const fn in_memory_order(is_k_major: bool, mn: u32, k: u32) -> PitchLinearCoord {
    if is_k_major { PitchLinearCoord::new(k, mn) } else { PitchLinearCoord::new(mn, k) }
}
