//! The host's half of a mainloop's parts: making their values for one launch.

use falchion_arch::wgmma::{Input, KMajor};
use falchion_core::Element;
use falchion_packed::{GlobalWeight, Packing, Room};
use falchion_runtime::Device;
use falchion_threadblock::load::{
    CpAsync, GlobalMatrix, IndexedRows, Packed, RowMap, SameRows, StageLoad, Tma,
};
use falchion_threadblock::mainloop::ImplicitOperands;
use falchion_threadblock::mma::{
    BlockScaled, Dequantized, InPlace, Promoted, Rescaled, ScaleMatrix, Sparse, SplitF32, StageMma,
    Unpromoted,
};
use falchion_threadblock::scheduler::{AllTiles, TileDomain};
use falchion_threadblock::tma_mainloop::Parts;
use falchion_threadblock::{GemmConfig, TileA};
use falchion_warp::{OperandTile, WarpgroupMma};

use super::{Error, Math};
use crate::{Arguments, Plain};

/// A load that the host can make from an operand of a [`Problem`](super::Problem).
///
/// A load that wraps [`Tma`] or [`CpAsync`] binds that one.
///
/// # Safety
/// The value must be laid out alike on host and device. It may hold no memory but that of `operand` and
/// `arguments`, and nothing made from those may outlive the launch.
pub unsafe trait Bind: StageLoad {
    /// The elements of the operand.
    type Element: Element;
    /// What each run takes for this load: some [`Arguments`], or `()`.
    type Arguments;

    /// Whether the load picks rows of the stored matrix, which may then have any number of them.
    const GATHERS: bool = false;
    /// Whether the load picks those rows by the problem's [indices](super::Problem::gather).
    #[doc(hidden)]
    const READS_INDICES: bool = false;
    /// Whether the load takes a [stacked](GlobalMatrix::stacked) matrix. Otherwise it is given a copy.
    const READS_HALVES: bool = false;
    /// Whether the load stops at the [end of a group](falchion_threadblock::load::Origin::k_end) along K, as [`Tma`] does.
    const STOPS_ALONG_K: bool = false;
    /// The packed weights that the load takes, if it takes no matrix.
    const PACKED: Option<Room> = None;

    /// The load for one launch.
    fn bind(
        operand: &BoundOperand<'_, Self::Element>,
        arguments: &Self::Arguments,
    ) -> Result<Self, Error>;
}

/// A or B of a problem that has been checked, and repacked if need be.
#[derive(Debug)]
#[non_exhaustive]
pub struct BoundOperand<'a, T> {
    /// The device that the launch is for.
    pub device: &'a Device,
    /// The operand in the order of its memory. It is empty if the product does not read it.
    pub matrix: GlobalMatrix<T>,
    /// Whether the rows of `matrix` run along K.
    pub is_k_major: bool,
    /// The product's M for A, or its N for B.
    pub extent: u32,
    /// Whether tiles may start at any row, as those of groups do.
    pub has_groups: bool,
    /// Whether K comes in groups, which it does only for a load that [stops](Bind::STOPS_ALONG_K) at their ends.
    pub has_groups_along_k: bool,
    pub(super) sides: BoundSides,
}

/// What a problem has beside dense matrices, for the parts that take it.
#[derive(Clone, Copy, Debug)]
pub struct BoundSides {
    /// B, or an empty weight if it is a matrix.
    pub(super) weight: GlobalWeight,
    /// The block scales of A and of B.
    pub(super) scales: Option<[ScaleMatrix; 2]>,
    /// The indices of the rows of A.
    pub(super) indices: IndexedRows,
    /// The scales of split operands.
    pub(super) split: SplitF32,
}

// SAFETY: it is `#[repr(C)]`, and holds only maps of the operand.
unsafe impl<T: OperandTile<Element: Input>, const SHARERS: u32> Bind for Tma<T, SHARERS> {
    type Element = T::Element;
    type Arguments = ();

    const READS_HALVES: bool = true;
    const STOPS_ALONG_K: bool = true;

    fn bind(operand: &BoundOperand<'_, T::Element>, _: &()) -> Result<Self, Error> {
        if operand.has_groups_along_k {
            return Ok(Self::grouped_k(operand.device, &operand.matrix)?);
        }
        let encode = if operand.has_groups { Self::new } else { Self::trimmed };
        Ok(encode(operand.device, &operand.matrix, operand.is_k_major)?)
    }
}

// SAFETY: it is `#[repr(C)]`, and holds only the operand and a part that may cross a launch.
unsafe impl<T, R> Bind for CpAsync<T, R>
where
    T: OperandTile<Element: Input, Major = KMajor>,
    R: RowMap + Part,
{
    type Element = T::Element;
    type Arguments = R::Arguments;

    const GATHERS: bool = !R::IS_IDENTITY && !R::READS_INDICES;
    const READS_INDICES: bool = R::READS_INDICES;

    fn bind(
        operand: &BoundOperand<'_, T::Element>,
        arguments: &R::Arguments,
    ) -> Result<Self, Error> {
        Ok(Self::new(operand.matrix, R::new(arguments, &operand.sides), operand.extent))
    }
}

// SAFETY: it is `#[repr(C)]`, and holds only the operand.
unsafe impl<C: GemmConfig, P: Packing> Bind for Packed<TileA<C>, P> {
    type Element = <TileA<C> as OperandTile>::Element;
    type Arguments = ();

    const PACKED: Option<Room> = Some(P::ROOM);

    fn bind(operand: &BoundOperand<'_, Self::Element>, _: &()) -> Result<Self, Error> {
        Ok(Self::new(operand.sides.weight))
    }
}

/// A row map, an MMA step or a tile domain that the host can make: one of Falchion's, or any [`Arguments`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a part of a kernel",
    note = "declare it in `parameters!`, and implement `Arguments` for it"
)]
pub trait Part {
    /// What each run takes for this part: itself, or `()`.
    type Arguments;

    /// The arithmetic that a problem must ask for, if this part departs from the standard one.
    const MATH: Option<Math> = None;
    /// If the part reads block scales, whether it does so for a swapped kernel.
    const BLOCK_SCALES: Option<bool> = None;
    /// Whether the part reads the indices of the rows of A.
    const READS_INDICES: bool = false;

    /// The part for one launch.
    fn new(arguments: &Self::Arguments, sides: &BoundSides) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Arguments> Part for T {
    type Arguments = T;

    fn new(arguments: &T, _: &BoundSides) -> T {
        *arguments
    }
}

/// A row gives a part, how it is made from the sides, and any constants.
macro_rules! parts_without_arguments {
    ($($part:ty = |$sides:pat_param| $value:expr $(, $name:ident: $type:ty = $constant:expr)?;)*) => {$(
        impl Part for $part {
            type Arguments = ();

            $(const $name: $type = $constant;)?

            fn new(_: &(), $sides: &BoundSides) -> Self {
                $value
            }
        }
    )*};
}

parts_without_arguments! {
    SameRows = |_| Self;
    IndexedRows = |sides| sides.indices, READS_INDICES: bool = true;
    AllTiles = |_| Self;
    InPlace = |_| Self;
    Promoted = |_| Self;
    Unpromoted = |_| Self, MATH: Option<Math> = Some(Math::Fp8Sums);
    SplitF32 = |sides| sides.split, MATH: Option<Math> = Some(Math::SplitF32);
    Dequantized = |sides| Self(sides.weight);
    Rescaled = |sides| Self(sides.weight);
    Sparse<InPlace> = |sides| Self::new(sides.weight);
    Sparse<Promoted> = |sides| Self::new(sides.weight);
    Sparse<Unpromoted> = |sides| Self::new(sides.weight), MATH: Option<Math> = Some(Math::Fp8Sums);
}

impl<const IS_SWAPPED: bool> Part for BlockScaled<IS_SWAPPED> {
    type Arguments = ();

    const BLOCK_SCALES: Option<bool> = Some(IS_SWAPPED);

    fn new(_: &(), sides: &BoundSides) -> Self {
        let [a, b] = sides.scales.expect("such a kernel takes only problems with block scales");
        Self { a, b }
    }
}

/// The arguments of two parts together.
#[diagnostic::on_unimplemented(
    message = "the parts of one kernel take both `{Self}` and `{Other}`",
    note = "declare one struct with the fields of both, and make it each of the parts"
)]
pub trait Merge<Other> {
    type Merged;
}

impl<T> Merge<T> for () {
    type Merged = T;
}

impl<T: Arguments> Merge<()> for T {
    type Merged = T;
}

impl<T: Arguments> Merge<T> for T {
    type Merged = T;
}

type Merged<First, Second> = <First as Merge<Second>>::Merged;
type OfLoads<A, B> = Merged<<A as Bind>::Arguments, <B as Bind>::Arguments>;
type OfRest<Step, Tiles> = Merged<<Step as Part>::Arguments, <Tiles as Part>::Arguments>;

/// A product `M` with [`Parts`] that suit it, as the pair `(M, Parts)`, or some [`ImplicitOperands`] alone in a tuple.
///
/// A kernel's handle has this type, with the lifetime of each run's arguments. So a part that is implemented
/// only for `'static` arguments, and might keep them, gets no others.
pub trait Composed {
    /// What each run takes: the one type of [`Arguments`] among the parts, or `()`.
    type Arguments;
}

impl<M, A, B, Step, Tiles> Composed for (M, Parts<A, B, Step, Tiles>)
where
    M: WarpgroupMma,
    A: Bind<Element = M::ElementA, Arguments: Merge<B::Arguments>>,
    B: Bind<Element = M::ElementB>,
    Step: StageMma<M, A::View, B::View> + Part<Arguments: Merge<Tiles::Arguments>>,
    Tiles: TileDomain + Part,
    OfLoads<A, B>: Merge<OfRest<Step, Tiles>>,
{
    type Arguments = Merged<OfLoads<A, B>, OfRest<Step, Tiles>>;
}

/// The operands of a synchronous kernel.
impl<From: ImplicitOperands + Arguments> Composed for (From,) {
    type Arguments = From;
}

/// `()` or some [`Arguments`], and the second parameter of the [`GemmKernel`](super::GemmKernel) that takes them.
pub trait Takes {
    /// [`Plain`] if there are no arguments, and otherwise the [`Composed`] type `P`.
    type Handle<P>;

    const HAS_ARGUMENTS: bool;
}

impl Takes for () {
    type Handle<P> = Plain;

    const HAS_ARGUMENTS: bool = false;
}

impl<T: Arguments> Takes for T {
    type Handle<P> = P;

    const HAS_ARGUMENTS: bool = {
        assert!(T::OUTPUTS.is_some(), "declare a kernel's `Arguments` in `parameters!`");
        true
    };
}
