//! The shape of a tile of A or B.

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

#[inline(always)]
const fn in_memory_order(is_k_major: bool, mn: u32, k: u32) -> PitchLinearCoord {
    if is_k_major { PitchLinearCoord::new(k, mn) } else { PitchLinearCoord::new(mn, k) }
}
