//! Choosing a kernel from the catalogue.

use std::cmp::Reverse;
use std::sync::Arc;

use falchion_arch::Arch;
use falchion_gemm::internal::{RawProblem, Standing};
use falchion_gemm::{Description, Error, Features, GemmKernel, Math, Plan, Problem};
use falchion_runtime::Device;

use crate::recent::Recent;

/// A taller tile gains nothing on so few rows, and would be one more kernel to compile.
const FEW_ROWS: u32 = 16;
const TALLEST_FOR_FEW_ROWS: u32 = 64;

/// Runs GEMMs on one device, each with a kernel from the catalogue. Threads may share it.
#[derive(Clone, Debug)]
pub struct Handle {
    device: Device,
    /// The kernels that the device has the instructions and the shared memory for.
    kernels: Arc<[&'static GemmKernel]>,
    newest: Option<Arch>,
    compiles_ahead: bool,
    pub(crate) recent: Arc<Recent>,
}

impl Handle {
    /// A handle for `device`, or an error if no kernel of the catalogue can run on it.
    pub fn new(device: &Device) -> Result<Self, Error> {
        let runs = |kernel: &&GemmKernel| kernel.check(device).is_ok();
        let kernels: Arc<[_]> = falchion_kernels::all().filter(runs).collect();
        if kernels.is_empty() {
            let oldest = falchion_kernels::all().min_by_key(|kernel| arch(kernel));
            oldest.map_or(Ok(()), |kernel| kernel.check(device))?;
            return Err(Error::Unsupported("at all: turn on the feature of a type".to_owned()));
        }
        Ok(Self {
            device: device.clone(),
            kernels,
            newest: None,
            compiles_ahead: true,
            recent: Arc::default(),
        })
    }

    /// The same handle, but using no kernel of a newer architecture than `arch`.
    #[must_use]
    pub fn up_to(self, arch: Arch) -> Self {
        Self { newest: Some(arch), recent: Arc::default(), ..self }
    }

    /// The same handle, which compiles ahead or does not. A new one does: once it has seen one shape of B with three
    /// numbers of rows, other threads compile the kernels for the other numbers, so that those calls need not wait.
    #[must_use]
    pub fn compiling_ahead(self, compiles_ahead: bool) -> Self {
        Self { compiles_ahead, ..self }
    }

    /// The device that the handle runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The kernels that the handle chooses from for plain matrices and standard sums.
    pub fn kernels(&self) -> impl Iterator<Item = &'static GemmKernel> {
        self.all_kernels().filter(|kernel| kernel.description().is_plain())
    }

    /// Those, and [all](falchion_kernels::all) the others.
    pub(crate) fn all_kernels(&self) -> impl Iterator<Item = &'static GemmKernel> {
        self.kernels.iter().copied().filter(|kernel| self.allows(kernel))
    }

    /// The kernel that the handle picks for `problem`, and how that kernel would run it.
    ///
    /// Tiny products get the kernel made for them, and so do vectors unless a compact one is expected to
    /// be faster. Other problems get the one that is expected to be fastest, though Turing's only if there
    /// is no newer one. Of two that are as fast, it takes the one without fused options.
    ///
    /// The handle remembers its choices, so asking again about a like problem costs little.
    ///
    /// ```
    /// # use falchion::{Buffer, Device, DeviceMatrix, Handle, Split, gemm::Problem};
    /// # let device = Device::emulator();
    /// # let (handle, stream) = (Handle::new(&device)?, device.new_stream()?);
    /// let a = DeviceMatrix::from_slice(&stream, 16, 256, &[0.5f32; 16 * 256])?;
    /// let mut d = DeviceMatrix::<f32>::zeros(&stream, 16, 16)?;
    /// let problem = Problem::new(a.view(), a.view().t(), d.view_mut()).split(Split::Serial(2));
    ///
    /// let (kernel, plan) = handle.choose(&problem)?;
    /// let mut workspace = Buffer::zeros(&stream, plan.workspace_bytes())?;
    /// kernel.run(problem.workspace(workspace.as_mut_slice()), &stream)?;
    /// assert_eq!(d.to_vec(&stream)?, [64.0; 16 * 16]);
    /// # Ok::<(), falchion::Error>(())
    /// ```
    pub fn choose(&self, problem: &Problem<'_>) -> Result<(&'static GemmKernel, Plan), Error> {
        let raw = problem.checked_raw()?;
        self.recent.get_or(raw.signature(), || {
            let choice = self.rank(problem)?[0];
            if self.compiles_ahead && !raw.is_batch_invariant() && self.recent.starts_to_vary(&raw)
            {
                self.compile_ahead(raw);
            }
            Ok(choice)
        })
    }

    /// Each kernel that can run `problem` with its plan, in the order in which it would
    /// [choose](Self::choose) them. There is at least one, and for a batch-invariant problem no other.
    pub fn rank(&self, problem: &Problem<'_>) -> Result<Vec<(&'static GemmKernel, Plan)>, Error> {
        if let Some(only) = self.invariant_choice(problem)? {
            return Ok(vec![only]);
        }
        match self.ranking(&problem.checked_raw()?) {
            (plans, refusal) if plans.is_empty() => {
                Err(refusal.unwrap_or_else(|| self.lacks(problem)))
            }
            (plans, _) => Ok(plans),
        }
    }

    /// The [ranked](Self::rank) plans, and why some kernel that suits `problem` has none.
    pub(crate) fn ranking(
        &self,
        problem: &RawProblem,
    ) -> (Vec<(&'static GemmKernel, Plan)>, Option<Error>) {
        let mut refusal = None;
        let plans = GemmKernel::plans(self.all_kernels(), problem, &self.device);
        let mut plans = Vec::from_iter(plans.filter_map(|(kernel, plan)| match plan {
            Err(Error::Unsuited { .. }) => None,
            plan => Some((kernel, plan.map_err(|error| refusal = Some(error)).ok()?)),
        }));
        plans.sort_by_cached_key(|(kernel, plan)| preference(kernel.description(), plan));
        (plans, refusal)
    }

    /// The same handle, with only the catalogue's kernel of this name.
    pub(crate) fn only(&self, name: &str) -> Result<Self, Error> {
        let kernel = self.find(name)?;
        kernel.check(&self.device)?;
        Ok(self.with_kernels([kernel].into()))
    }

    /// The same handle, with only those kernels that cut D into tiles.
    pub(crate) fn tiled(&self) -> Self {
        let kernels = self.all_kernels().filter(|kernel| kernel.description().layouts.is_some());
        self.with_kernels(kernels.collect())
    }

    fn with_kernels(&self, kernels: Arc<[&'static GemmKernel]>) -> Self {
        Self { kernels, compiles_ahead: false, recent: Arc::default(), ..self.clone() }
    }

    fn lacks(&self, problem: &Problem<'_>) -> Error {
        let capability =
            self.newest.map_or(u32::MAX, Arch::capability).min(self.device.capability());
        Error::Unsupported(format!("for {} on sm_{capability} in this build", problem.types()))
    }

    pub(crate) fn find(&self, name: &str) -> Result<&'static GemmKernel, Error> {
        match (falchion_kernels::find(name), self.newest) {
            (None, _) if falchion_kernels::descriptions().any(|kernel| kernel.name == name) => {
                Err(Error::Unsupported(format!(
                    "named {name:?} for plain matrices: that one takes interleaved ones"
                )))
            }
            (None, _) => Err(Error::Unsupported(format!("named {name:?}"))),
            (Some(kernel), Some(newest)) if !self.allows(kernel) => {
                Err(Error::Unsupported(format!("named {name:?} up to {newest}")))
            }
            (Some(kernel), _) => Ok(kernel),
        }
    }

    fn allows(&self, kernel: &GemmKernel) -> bool {
        self.allows_arch(arch(kernel))
    }

    pub(crate) fn allows_arch(&self, arch: Arch) -> bool {
        self.newest.is_none_or(|newest| arch <= newest)
    }
}

/// The key that ranks a kernel's plan. The least is the best.
fn preference(kernel: &Description, plan: &Plan) -> impl Ord + use<> {
    // Ampere's kernels compete with Hopper's. They do not for `tf32`, whose ties they round in another way, nor for
    // 4-bit integers, which Hopper's tensor cores lack.
    let is_from_4_bits = plan.is_widened() && kernel.inputs[0].integer_range().is_some();
    let newest = if kernel.math == Math::Tf32 || is_from_4_bits { Arch::Sm90a } else { Arch::Sm80 };
    let architecture = kernel.resources.arch.min(newest);
    let architecture = (plan.standing() == Standing::General).then_some(architecture);
    let price = (plan.cost() as u64, plan.workspace_bytes());
    let has_options = kernel.supports.contains(Features::FUSED_LINEAR);
    let is_too_tall = plan.demand().size.m <= FEW_ROWS && kernel.tile.m > TALLEST_FOR_FEW_ROWS;
    (plan.standing(), Reverse(architecture), plan.is_widened(), is_too_tall, price, has_options)
}

fn arch(kernel: &GemmKernel) -> Arch {
    kernel.description().resources.arch
}
