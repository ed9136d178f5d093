//! What crosses the launch for a mainloop.

use crate::Collective;
use crate::load::StageLoad;

/// The values of a [`Collective`]'s parts. They must lie in the kernel's parameters, and be used there by
/// reference.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Parts<A, B, Step, Tiles> {
    /// The load of A.
    pub a: A,
    /// The load of B.
    pub b: B,
    /// The MMA step.
    pub step: Step,
    /// The tile domain.
    pub tiles: Tiles,
}

/// The [`Parts`] of the collective `C`.
pub type PartsOf<C> = Parts<
    <C as Collective>::LoadA,
    <C as Collective>::LoadB,
    <C as Collective>::Step,
    <C as Collective>::Tiles,
>;

/// A stage's A, as the MMA step of `C` sees it.
pub type ViewA<C> = <<C as Collective>::LoadA as StageLoad>::View;
/// A stage's B, as the MMA step of `C` sees it.
pub type ViewB<C> = <<C as Collective>::LoadB as StageLoad>::View;

impl<A: StageLoad, B: StageLoad, Step, Tiles> Parts<A, B, Step, Tiles> {
    /// Starts fetching the loads' tensor maps, so that their first copies need not wait for them.
    #[inline(always)]
    pub fn prefetch_maps(&self) {
        self.a.prefetch_maps();
        self.b.prefetch_maps();
    }
}
