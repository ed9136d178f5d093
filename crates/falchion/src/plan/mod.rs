//! Choosing kernels once for a shape of weights, and running them for any number of rows.

mod builder;
mod call;
mod members;
mod routes;
mod shape;
mod trials;

use std::marker::PhantomData;
use std::sync::Mutex;

use falchion_core::Stored;
use falchion_gemm::packed::WeightView;
use falchion_gemm::{Error, Operand, Problem};
use falchion_runtime::{Buffer, Device, MatrixView, MatrixViewMut};

pub use self::builder::ShapePlanBuilder;
pub use self::call::PlannedGemm;
use self::members::Members;
use self::routes::Route;
use self::shape::Shape;

/// All that can be settled ahead for the products with one n and k, and any m up to a maximum.
///
/// [`Handle::plan`](crate::Handle::plan) makes one. Running it searches for no kernel, compiles none,
/// allocates nothing and does not wait, so a CUDA graph can capture it.
///
/// Threads and streams may share it. Runs that use its own workspace take turns on the device, and
/// those that bring [theirs](PlannedGemm::workspace) or need none can overlap.
///
/// ```
/// use falchion::{Device, DeviceMatrix, Handle};
///
/// let device = Device::emulator();
/// let (handle, stream) = (Handle::new(&device)?, device.new_stream()?);
/// let plan = handle.plan::<f32, f32, f32>(256, 4, 8).build()?;
///
/// let w = DeviceMatrix::from_slice(&stream, 4, 8, &[0.5f32; 32])?;
/// for m in [1, 30] {
///     let x = DeviceMatrix::from_slice(&stream, m, 8, &vec![3.0f32; m * 8])?;
///     let mut y = DeviceMatrix::zeros(&stream, m, 4)?;
///     plan.gemm(x.view(), w.view().t(), y.view_mut()).run(&stream)?;
///     assert_eq!(y.to_vec(&stream)?, vec![12.0; m * 4]);
/// }
/// # Ok::<(), falchion::Error>(())
/// ```
#[derive(Debug)]
pub struct ShapePlan<A, B, D> {
    device: Device,
    shape: Shape,
    /// In the order of their rows, which cover every m.
    routes: Vec<Route>,
    workspace_bytes: usize,
    /// The lock is held while a run is queued, and the buffer orders the streams that use it.
    workspace: Option<Mutex<Buffer<u8>>>,
    types: PhantomData<(A, B, D)>,
}

impl<A: Stored, B: Stored, D: Stored> ShapePlan<A, B, D> {
    /// D = A·B, where m is the number of A's rows. All else must be as planned.
    pub fn gemm<'a>(
        &'a self,
        a: MatrixView<'a, A>,
        b: MatrixView<'a, B>,
        d: MatrixViewMut<'a, D>,
    ) -> PlannedGemm<'a, D> {
        let check_b = |extent| self.shape.matrices[1].check(Operand::B, b, extent);
        let checked = self.shape.check(a, check_b, d.view());
        self.call(checked.map(|()| a.rows()), Problem::new(a, b, d))
    }

    /// D = A·Wᵀ, for a `weight` W with the layout that [`Handle::plan_linear`](crate::Handle::plan_linear) was given.
    pub fn linear<'a>(
        &'a self,
        a: MatrixView<'a, A>,
        weight: impl Into<WeightView<'a>>,
        d: MatrixViewMut<'a, D>,
    ) -> PlannedGemm<'a, D> {
        let weight = weight.into();
        let check_b = |_| match self.shape.weight == Some(weight.layout()) {
            true => Ok(()),
            false => Err(Error::InvalidOption(
                "the plan was made for a weight of another shape or format",
            )),
        };
        let checked = self.shape.check(a, check_b, d.view());
        self.call(checked.map(|()| a.rows()), Problem::with_weight(a, weight, d))
    }

    /// The run of `problem`, which has `m` rows unless it is not the plan's.
    fn call<'a>(&'a self, m: Result<usize, Error>, problem: Problem<'a>) -> PlannedGemm<'a, D> {
        let route = |m| &self.routes[self.routes.partition_point(|it| it.last < m)];
        PlannedGemm {
            device: &self.device,
            planned: m.map(|m| (route(m), self.shape.members(m))),
            members: Members::ONE,
            problem: self.shape.with_options(problem),
            workspace_bytes: self.workspace_bytes,
            own: self.workspace.as_ref(),
            lent: None,
            output: PhantomData,
        }
    }

    /// The largest m that the plan takes.
    pub fn max_m(&self) -> usize {
        self.shape.max_m
    }

    /// The device memory that repacking and partial sums take, for the m that needs the most.
    pub fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }
}
