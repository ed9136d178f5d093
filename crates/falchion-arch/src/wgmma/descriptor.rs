//! Where an operand lies in shared memory.

use core::marker::PhantomData;

use super::Input;
use crate::constant::{self, Constant};
use crate::shared::{SharedPtr, SwizzleMode};

mod sealed {
    pub trait Sealed {
        /// The id of the load-time constant that makes it MN-major.
        const CONSTANT: u32 = crate::constant::NONE;
    }
}

/// The direction along which an operand's elements are neighbours. The trait is sealed.
pub trait Major: Copy + sealed::Sealed + 'static {
    /// The order that a load-time constant can turn it into. A fixed order names itself.
    type Turned: Major;

    /// Whether that is K, unless it [is turned](Self::is_turned).
    const IS_K: bool;
    /// Whether a load-time constant can turn it.
    const CAN_TURN: bool = Self::CONSTANT != constant::NONE;

    /// Whether the running kernel has [`Turned`](Self::Turned) in its place.
    #[inline(always)]
    fn is_turned() -> bool {
        false
    }
}

/// K is contiguous: A is row-major, or B column-major.
#[derive(Clone, Copy, Debug)]
pub enum KMajor {}

/// M or N is contiguous: A is column-major, or B row-major. Only for `f16` and `bf16`.
#[derive(Clone, Copy, Debug)]
pub enum MnMajor {}

/// K is contiguous, unless the load-time constant `IsMn` is true. Only for `f16` and `bf16`.
#[derive(Clone, Copy, Debug)]
pub struct AnyMajor<IsMn>(PhantomData<IsMn>);

impl sealed::Sealed for KMajor {}
impl sealed::Sealed for MnMajor {}

impl<IsMn: Constant<Value = bool>> sealed::Sealed for AnyMajor<IsMn> {
    const CONSTANT: u32 = {
        assert!(
            matches!(IsMn::VALUES, [false, true]),
            "an order's constant must be `[false, true]`"
        );
        constant::id::<IsMn>()
    };
}

impl Major for KMajor {
    type Turned = Self;

    const IS_K: bool = true;
}

impl Major for MnMajor {
    type Turned = Self;

    const IS_K: bool = false;
}

impl<IsMn: Constant<Value = bool> + 'static> Major for AnyMajor<IsMn> {
    type Turned = MnMajor;

    const IS_K: bool = true;

    #[inline(always)]
    fn is_turned() -> bool {
        constant::value::<IsMn>()
    }
}

/// The id of the constant that turns `M`, or [`constant::NONE`].
#[cfg(all(target_arch = "nvptx64", target_feature = "sm_90a"))]
pub(super) const fn turning_constant<M: Major>() -> u32 {
    M::CONSTANT
}

/// The operand of one product. It is made of lines as long as the swizzle, in groups of eight.
#[derive(Clone, Copy, Debug)]
pub struct Descriptor<T, M> {
    /// Kept in halves, so that moving the start takes one 32-bit addition.
    low: u32,
    high: u32,
    operand: PhantomData<fn() -> (T, M)>,
}

impl<T: Input, M: Major> Descriptor<T, M> {
    /// The operand at `start`, in a tile that is aligned to eight lines. The distances are in bytes:
    ///
    /// | | `leading` is between | `stride` is between |
    /// |---|---|---|
    /// | K-major, swizzled | unused | groups along M or N |
    /// | MN-major, swizzled | groups along M or N | groups along K |
    /// | not swizzled | groups along K | groups along M or N |
    #[inline(always)]
    pub const fn new(start: SharedPtr<T>, swizzle: SwizzleMode, leading: u32, stride: u32) -> Self {
        let mode = match swizzle {
            SwizzleMode::None => 0,
            SwizzleMode::Bytes128 => 1,
            SwizzleMode::Bytes64 => 2,
            SwizzleMode::Bytes32 => 3,
        };
        Self {
            low: field(start.address()) | field(leading) << 16,
            high: field(stride) | mode << 30,
            operand: PhantomData,
        }
    }

    /// The operand that starts `bytes` further on, a multiple of 16.
    #[inline(always)]
    pub const fn byte_offset(self, bytes: u32) -> Self {
        Self { low: self.low + bytes / 16, ..self }
    }

    /// Where the operand starts.
    #[inline(always)]
    pub fn start(self) -> SharedPtr<T> {
        // In a cluster, the upper bits of an address name its block.
        let base = crate::shared::base::<T>();
        base.byte_offset(((self.low & 0x3fff) - field(base.address())) * 16)
    }

    #[inline(always)]
    pub(super) const fn bits(self) -> [u32; 2] {
        [self.low, self.high]
    }
}

/// Addresses and distances are stored in 14 bits, in units of 16 bytes.
#[inline(always)]
const fn field(bytes: u32) -> u32 {
    (bytes & 0x3ffff) / 16
}
