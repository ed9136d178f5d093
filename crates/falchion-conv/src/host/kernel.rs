//! What the catalogue's kernels for convolutions have in common.

use std::fmt;

use falchion_arch::Arch;
use falchion_core::ElementType;
use falchion_gemm::internal::cost::Demand;
use falchion_gemm::{Description, Error, Split};
use falchion_runtime::{Device, SliceMut, Stream};

use super::options::Epilogue;
use super::shape::Shape;

/// One way in which a kernel can run a shape.
#[derive(Clone, Copy, Debug)]
pub struct Way {
    pub(super) split: Split,
    pub(super) workspace_bytes: usize,
    /// The expected nanoseconds.
    pub(super) cost: f64,
    pub(super) demand: Option<Demand>,
}

/// A kernel of the catalogue for convolutions. Only this crate makes them.
pub trait ConvKernel: Sync {
    /// The kernel's name.
    fn name(&self) -> &'static str;

    /// The types of its two inputs, and of its result.
    fn types(&self) -> [ElementType; 3];

    /// What it was built from, if it is an implicit GEMM.
    fn description(&self) -> Option<&'static Description>;

    /// The oldest architecture that it is for.
    fn arch(&self) -> Arch;

    /// Says why it cannot run on `device`, if it cannot.
    fn check(&self, device: &Device) -> Result<(), Error>;

    /// The ways in which it can run `shape`, of which there is at least one.
    #[doc(hidden)]
    fn ways(
        &self,
        shape: &Shape,
        epilogue: &Epilogue<'_>,
        device: &Device,
    ) -> Result<Vec<Way>, Error>;

    /// Has the driver compile all that runs `shape`.
    #[doc(hidden)]
    fn load(&self, shape: &Shape, epilogue: &Epilogue<'_>, device: &Device) -> Result<(), Error>;

    /// # Safety
    /// All the memory of the `shape` and the `epilogue`, which have been checked, must be claimed for `stream`. So must the
    /// `workspace`, which is aligned to 16 and has the bytes of the way with the shape's split.
    #[doc(hidden)]
    unsafe fn run(
        &self,
        shape: &Shape,
        epilogue: &Epilogue<'_>,
        workspace: SliceMut<'_, u8>,
        stream: &Stream,
    ) -> Result<(), Error>;
}

impl fmt::Debug for dyn ConvKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One compiled kernel, of which load-time constants make several.
pub trait Entry: Sync {
    /// The variants to which `name` gives a name. They are never freed, so call this once.
    fn variants(
        &self,
        name: &dyn Fn(&Description) -> Option<String>,
    ) -> Vec<&'static dyn ConvKernel>;
}
