//! Choosing how a convolution runs.

use falchion_gemm::internal::cost::Demand;
use falchion_gemm::{Error, GemmKernel, Math, Plan, Problem, Split};
use falchion_runtime::{Device, SliceMut, Stream};

use super::kernel::{ConvKernel, Way};
use super::options::Epilogue;
use super::shape::{Pass, Shape};

/// The kernels that a [`Conv`](crate::Conv) chooses from. `falchion::Handle` is one.
pub trait Library {
    /// The device that they run on.
    fn device(&self) -> &Device;
    /// Those for convolutions.
    fn conv_kernels(&self) -> impl Iterator<Item = &'static dyn ConvKernel>;
    /// The one for a plain product.
    fn choose_gemm(&self, problem: &Problem<'_>) -> Result<(&'static GemmKernel, Plan), Error>;
    /// The earlier choice for this `shape`, or else that of `choose`.
    #[doc(hidden)]
    fn remembered(
        &self,
        shape: Shape,
        choose: impl FnOnce() -> Result<ConvPlan, Error>,
    ) -> Result<ConvPlan, Error>;
}

/// How a convolution runs. It serves every one with the same types, shapes, strides, alignment and kinds of options.
#[derive(Clone, Copy, Debug)]
pub struct ConvPlan {
    pub(super) shape: Shape,
    pub(super) capability: u32,
    route: Route,
    way: Way,
}

#[derive(Clone, Copy, Debug)]
enum Route {
    /// There is nothing to write.
    Empty,
    /// It is a plain product.
    Product(&'static GemmKernel),
    /// The kernel takes the shape as it is, or [folded](Shape::folded).
    Kernel { kernel: &'static dyn ConvKernel, is_folded: bool },
}

impl ConvPlan {
    /// All the ways to run `shape` on the kernels of `library`, or on the one with this `name`, from the best on. There is at
    /// least one.
    pub(super) fn rank(
        library: &impl Library,
        name: Option<&str>,
        shape: &Shape,
        epilogue: &Epilogue<'_>,
    ) -> Result<Vec<Self>, Error> {
        let (device, nothing) = (
            library.device(),
            Way { split: Split::None, workspace_bytes: 0, cost: 0.0, demand: None },
        );
        let plan = |route, way| Self {
            shape: shape.anywhere(),
            capability: device.capability(),
            route,
            way,
        };
        let kernels = Vec::from_iter(
            library.conv_kernels().filter(|it| name.is_none_or(|name| it.name() == name)),
        );
        if let (Some(name), []) = (name, &kernels[..]) {
            return Err(Error::Unsupported(format!(
                "named {name:?} for convolutions on this device"
            )));
        }
        if shape.result().is_empty() {
            return Ok(vec![plan(Route::Empty, nothing)]);
        }
        let (mut plans, mut refusal) = (Vec::new(), None);
        // SAFETY: it is only planned.
        if let Some(problem) = unsafe { shape.as_product(epilogue) }.filter(|_| name.is_none())
            && let Ok((kernel, its)) = problem.and_then(|it| library.choose_gemm(&it))
        {
            plans.push(plan(
                Route::Product(kernel),
                Way { split: its.split(), workspace_bytes: its.workspace_bytes(), ..nothing },
            ));
        }
        for (shape, is_folded) in [(Some(*shape), false), (shape.folded(), true)] {
            for (shape, &kernel) in
                shape.iter().flat_map(|shape| kernels.iter().map(move |it| (shape, it)))
            {
                match kernel.ways(shape, epilogue, device) {
                    Ok(ways) => plans.extend(
                        ways.into_iter().map(|way| plan(Route::Kernel { kernel, is_folded }, way)),
                    ),
                    Err(Error::Unsuited { .. } | Error::Unsupported(_)) if name.is_none() => {}
                    Err(error) => refusal = refusal.or(Some(error)),
                }
            }
        }
        plans.sort_by(|first, second| first.way.cost.total_cmp(&second.way.cost));
        if plans.is_empty() {
            Err(refusal.unwrap_or_else(|| lacks(shape, device)))
        } else {
            Ok(plans)
        }
    }

    /// The kernel's name, or `None` if the result is empty and nothing runs.
    pub fn kernel(&self) -> Option<&'static str> {
        match self.route {
            Route::Empty => None,
            Route::Product(kernel) => Some(kernel.description().name),
            Route::Kernel { kernel, .. } => Some(kernel.name()),
        }
    }

    /// How the sums are cut.
    pub fn split(&self) -> Split {
        self.way.split
    }

    /// The device memory that copies and partial sums take while the convolution runs.
    pub fn workspace_bytes(&self) -> usize {
        self.way.workspace_bytes
    }

    /// Whether the kernel takes each row of taps as one long pixel.
    #[doc(hidden)]
    pub fn is_folded(&self) -> bool {
        matches!(self.route, Route::Kernel { is_folded: true, .. })
    }

    /// The expected nanoseconds, which are 0 for a plain product, and for an implicit GEMM all that those depend on.
    #[doc(hidden)]
    pub fn cost(&self) -> (f64, Option<Demand>) {
        (self.way.cost, self.way.demand)
    }

    /// `shape` as the plan's kernel takes it.
    fn taken(&self, shape: &Shape) -> Shape {
        let shape = Shape { split: Some(self.way.split), ..*shape };
        shape.folded().filter(|_| self.is_folded()).unwrap_or(shape)
    }

    /// Has the driver compile all that runs `shape`, which is the plan's.
    pub(super) fn load(
        &self,
        shape: &Shape,
        epilogue: &Epilogue<'_>,
        device: &Device,
    ) -> Result<(), Error> {
        match self.route {
            Route::Empty => Ok(()),
            Route::Kernel { kernel, .. } => kernel.load(&self.taken(shape), epilogue, device),
            Route::Product(kernel) => {
                // SAFETY: it is only planned.
                let problem = unsafe { self.taken(shape).as_product(epilogue) }
                    .expect("the plan's shape is a product")?;
                let plan = kernel.plan(&problem, device)?;
                device.load([kernel.module_for(&problem.checked_raw()?, &plan)])?;
                plan.load_repacking(device)
            }
        }
    }

    /// # Safety
    /// As for [`ConvKernel::run`], for the plan's shape and workspace.
    pub(super) unsafe fn run(
        &self,
        shape: &Shape,
        epilogue: &Epilogue<'_>,
        workspace: SliceMut<'_, u8>,
        stream: &Stream,
    ) -> Result<(), Error> {
        // SAFETY: the conditions are the same.
        unsafe {
            match self.route {
                Route::Empty => Ok(()),
                Route::Kernel { kernel, .. } => {
                    kernel.run(&self.taken(shape), epilogue, workspace, stream)
                }
                Route::Product(kernel) => {
                    let problem = self
                        .taken(shape)
                        .as_product(epilogue)
                        .expect("the plan's shape is a product")?;
                    kernel.run(problem.workspace(workspace), stream).map(drop)
                }
            }
        }
    }
}

fn lacks(shape: &Shape, device: &Device) -> Error {
    let ([a, b], d) = (shape.inputs(), shape.result().element);
    let pass = match shape.pass {
        Pass::Forward => "this convolution",
        Pass::DataGradient => "the data gradient of this convolution",
        Pass::WeightGradient => "the weight gradient of this convolution",
    };
    let math = if shape.math == Math::Standard {
        String::new()
    } else {
        format!(" with {:?}", shape.math)
    };
    let options =
        if shape.epilogue[1] { " (with a bias, scales, an activation or a clamp)" } else { "" };
    let split = shape.split.map(|split| format!(", split by {split:?},")).unwrap_or_default();
    Error::Unsupported(format!(
        "for {pass} in {a} × {b} → {d}{math}{options}{split} on sm_{} in this build",
        device.capability()
    ))
}
