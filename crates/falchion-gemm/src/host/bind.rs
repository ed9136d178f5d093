//! The host's half of a mainloop's parts: making their values for one launch.

use falchion_arch::wgmma::{Input, KMajor};
use falchion_core::Element;
use falchion_runtime::Device;
use falchion_threadblock::load::{CpAsync, GlobalMatrix, RowMap, SameRows, StageLoad, Tma};
use falchion_threadblock::mma::{InPlace, Promoted, StageMma};
use falchion_threadblock::scheduler::{AllTiles, TileDomain};
use falchion_threadblock::tma_mainloop::Parts;
use falchion_warp::{OperandTile, WarpgroupMma};

use super::Error;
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
}

// SAFETY: it is `#[repr(C)]`, and holds only maps of the operand.
unsafe impl<T: OperandTile<Element: Input>, const SHARERS: u32> Bind for Tma<T, SHARERS> {
    type Element = T::Element;
    type Arguments = ();

    fn bind(operand: &BoundOperand<'_, T::Element>, _: &()) -> Result<Self, Error> {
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

    const GATHERS: bool = !R::IS_IDENTITY;

    fn bind(
        operand: &BoundOperand<'_, T::Element>,
        arguments: &R::Arguments,
    ) -> Result<Self, Error> {
        Ok(Self::new(operand.matrix, R::new(arguments), operand.extent))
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

    fn new(arguments: &Self::Arguments) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Arguments> Part for T {
    type Arguments = T;

    fn new(arguments: &T) -> T {
        *arguments
    }
}

macro_rules! parts_without_arguments {
    ($($part:ident),*) => {$(
        impl Part for $part {
            type Arguments = ();

            fn new(_: &()) -> Self {
                Self
            }
        }
    )*};
}

parts_without_arguments!(SameRows, InPlace, Promoted, AllTiles);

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

/// A product `M` with [`Parts`] that suit it, as the pair `(M, Parts)`.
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
