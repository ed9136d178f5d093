//! The host's handle to a GEMM kernel.

use std::marker::PhantomData;
use std::{fmt, mem, ptr};

use falchion_arch::Kernel;
use falchion_epilogue::fusion::Fusion;
use falchion_epilogue::internal::Fused;
use falchion_runtime::{Device, RawKernel, SliceMut, Stream};

use super::bind::Composed;
use super::checks::{RawProblem, Shapes};
use super::cost::Model;
use super::launch::Launch;
use super::plan::Tiling;
use super::prepare::{Job, Prepare};
use super::{Description, Error, Operand, OutputKind, Plan, Problem, Split, extras};
use crate::split_k::Combiner;
use crate::{Arguments, Plain};

/// A kernel, whatever its types. [`gemm_kernel!`](crate::gemm_kernel) declares one.
///
/// `F` is the [`Fusion`] that each of its runs takes, if it was declared with one. `P` names the parts of its
/// mainloop, if they take [`Arguments`].
#[doc(alias("GemmUniversal", "GemmUniversalAdapter"))]
pub struct GemmKernel<F = Plain, P = Plain> {
    description: &'static Description,
    kernel: &'static dyn Launch,
    model: &'static dyn Model,
    /// Covariant, so that a static for `F<'static>` runs with shorter borrows.
    types: PhantomData<fn() -> (F, P)>,
}

impl<F, P> GemmKernel<F, P> {
    /// # Safety
    /// `F` must be the fusion of the output operation of `K`, and `description` must describe `K`.
    #[doc(hidden)]
    pub const unsafe fn new<K: Prepare<Parts = P>>(
        kernel: &'static Kernel<K>,
        description: &'static Description,
    ) -> Self {
        Self { description, kernel, model: K::MODEL, types: PhantomData }
    }

    /// What the kernel was built from.
    pub const fn description(&self) -> &'static Description {
        self.description
    }

    /// Says why the kernel cannot run on `device`, if it cannot.
    pub fn check(&self, device: &Device) -> Result<(), Error> {
        Ok(self.kernel.check(device)?)
    }

    /// Has the driver compile the kernel for `device` now, in all its forms, instead of on their first uses.
    pub fn load(&self, device: &Device) -> Result<(), Error> {
        let forms = self.description.every_form().map(|known| self.kernel.module(known));
        let finisher = self.description.reductions.is_any().then(|| self.kernel.finisher());
        Ok(device.load(forms.chain(finisher))?)
    }

    /// The form that runs `problem` by `plan`.
    #[doc(hidden)]
    pub fn module_for(&self, problem: &RawProblem, plan: &Plan) -> RawKernel {
        self.kernel.module(self.description.form_for(&plan.oriented(*problem), plan.split))
    }

    /// The forms that run, with this `split`, the problems with the shape and the activation of `problem`.
    #[doc(hidden)]
    pub fn modules_like(
        &self,
        problem: &RawProblem,
        split: Split,
    ) -> impl Iterator<Item = RawKernel> + use<'_, F, P> {
        self.description.forms_like(problem, split).map(|known| self.kernel.module(known))
    }

    /// How the kernel would run `problem`, or why it cannot. Orders and alignments are never the reason.
    #[doc(alias = "can_implement")]
    pub fn plan(&self, problem: &Problem<'_>, device: &Device) -> Result<Plan, Error> {
        Plan::new(self.description, self.model, &self.checked(problem)?, device)
    }

    /// All the plans among which [`plan`](Self::plan) chooses.
    #[doc(hidden)]
    pub fn candidates(&self, problem: &Problem<'_>, device: &Device) -> Result<Vec<Plan>, Error> {
        Plan::candidates(self.description, self.model, &self.checked(problem)?, device)
    }

    /// The variants of this entry to which `name` gives a name. They are never freed, so call this once.
    #[doc(hidden)]
    pub fn variants(&self, name: impl Fn(&Description) -> Option<String>) -> Vec<Self> {
        let variant = |unnamed: Description| {
            let description =
                Box::leak(Box::new(Description { name: name(&unnamed)?.leak(), ..unnamed }));
            Some(Self { description, kernel: Box::leak(self.kernel.specialize(&unnamed)), ..*self })
        };
        self.description.variants().into_iter().filter_map(variant).collect()
    }

    fn checked(&self, problem: &Problem<'_>) -> Result<RawProblem, Error> {
        problem.raw(self.shapes())
    }

    fn shapes(&self) -> Shapes {
        let Description { output_kind, output, is_paired, needs_pairs, gathers, .. } =
            *self.description;
        let is_fusion = output_kind == OutputKind::Fusion;
        Shapes {
            pairs_columns: is_paired && is_fusion,
            needs_pairs: needs_pairs && is_fusion,
            gathers,
            output: Some(output),
        }
    }
}

impl GemmKernel {
    /// Checks `problem` and queues it on `stream`, without waiting.
    ///
    /// If its [plan](Self::plan) needs a workspace and it brings none, that is allocated and freed in
    /// stream order.
    pub fn run(&self, problem: Problem<'_>, stream: &Stream) -> Result<Plan, Error> {
        let raw = self.checked(&problem)?;
        self.queue(problem, raw, &(), None, stream)
    }

    /// The [`plan`](Self::plan) of each of those `kernels` that write D's type.
    #[doc(hidden)]
    pub fn plans(
        kernels: impl Iterator<Item = &'static Self>,
        problem: &RawProblem,
        device: &Device,
    ) -> impl Iterator<Item = (&'static Self, Result<Plan, Error>)> {
        let kernels = kernels.filter(|kernel| kernel.description.output == problem.d.element);
        kernels.map(|it| (it, Plan::new(it.description, it.model, problem, device)))
    }
}

impl<F: Fusion> GemmKernel<F> {
    /// Checks `problem` and the operands of `fusion`, and queues them on `stream`, without waiting.
    ///
    /// D must be row-major. The fusion takes the place of α, β, a bias and the other fused options.
    pub fn run(&self, problem: Problem<'_>, fusion: F, stream: &Stream) -> Result<Plan, Error> {
        let raw = self.checked_with_fusion(&problem, fusion, stream)?;
        self.queue(problem, raw, &(), Some(&fusion), stream)
    }
}

impl<P: Composed<Arguments: Arguments>> GemmKernel<Plain, P> {
    /// Checks `problem` and the `arguments` of the mainloop's parts, and queues them on `stream`, without waiting.
    ///
    /// D must be row-major.
    pub fn run(
        &self,
        problem: Problem<'_>,
        arguments: P::Arguments,
        stream: &Stream,
    ) -> Result<Plan, Error> {
        let raw = self.checked(&problem)?;
        self.claim_arguments(&problem, &raw, arguments, stream)?;
        self.queue(problem, raw, &arguments, None, stream)
    }
}

impl<F: Fusion, P: Composed<Arguments: Arguments>> GemmKernel<F, P> {
    /// Checks `problem`, the `arguments` of the mainloop's parts and the operands of `fusion`, and queues them on
    /// `stream`, without waiting.
    ///
    /// D must be row-major. The fusion takes the place of α, β, a bias and the other fused options.
    pub fn run(
        &self,
        problem: Problem<'_>,
        arguments: P::Arguments,
        fusion: F,
        stream: &Stream,
    ) -> Result<Plan, Error> {
        let raw = self.checked_with_fusion(&problem, fusion, stream)?;
        self.claim_arguments(&problem, &raw, arguments, stream)?;
        self.queue(problem, raw, &arguments, Some(&fusion), stream)
    }
}

impl<F, P> GemmKernel<F, P> {
    /// Checks `problem` and `fusion`, and claims the fusion's memory for `stream`.
    fn checked_with_fusion(
        &self,
        problem: &Problem<'_>,
        fusion: F,
        stream: &Stream,
    ) -> Result<RawProblem, Error>
    where
        F: Fusion,
    {
        let raw = self.checked(problem)?;
        if problem.c.is_some() && !Fused::<F, ()>::READS_C {
            let reason = Some("takes no C: its fusion does not read `c()`");
            return Err(Error::Unsuited { kernel: self.description, reason });
        }
        if problem.c.is_none() && !raw.has_d && Fused::<F, ()>::READS_C {
            return Err(Error::InvalidOption(
                "the fusion reads `c()`, so a problem without D needs a C",
            ));
        }
        extras::check_fusion(fusion, &raw)?;
        extras::claim_fusion(fusion, stream)?;
        Ok(raw)
    }

    fn claim_arguments(
        &self,
        problem: &Problem<'_>,
        raw: &RawProblem,
        arguments: impl Arguments,
        stream: &Stream,
    ) -> Result<(), Error> {
        // The raw size has no K if α is 0, but the arguments must fit the operands all the same.
        let size = problem.checked_size(self.shapes())?;
        extras::check_and_claim_arguments(arguments, size, raw.batches, stream)
    }

    /// The one way to a launch. `arguments` are those of `P`, or `()`, and `fusion` is there unless `F` is
    /// [`Plain`]. Both have been checked and claimed.
    fn queue<A>(
        &self,
        problem: Problem<'_>,
        raw: RawProblem,
        arguments: &A,
        fusion: Option<&F>,
        stream: &Stream,
    ) -> Result<Plan, Error> {
        let Self { description, kernel, model, .. } = *self;
        let fusion = fusion.map_or(ptr::null(), |fusion| ptr::from_ref(fusion).cast());
        let erased = GemmKernel { description, kernel, model, types: PhantomData };
        erased.queue_erased(problem, raw, [ptr::from_ref(arguments).cast(), fusion], stream)
    }
}

impl GemmKernel {
    fn queue_erased(
        &self,
        mut problem: Problem<'_>,
        mut raw: RawProblem,
        [arguments, fusion]: [*const (); 2],
        stream: &Stream,
    ) -> Result<Plan, Error> {
        let device = stream.device();
        raw = raw.for_kernel(self.description);
        let plan = Plan::new(self.description, self.model, &raw, device)?;
        self.check(device)?;
        problem.sides.quantize(raw.d, problem.d).map_or(Ok(()), |it| it.check(device))?;
        problem.claim(stream)?;
        if raw.is_empty() {
            return Ok(plan);
        }
        let (needs, mut scratch) = (plan.workspace_bytes(), None);
        let mut workspace = match problem.workspace.as_mut().filter(|_| needs > 0) {
            Some(lent) => checked_workspace(lent, needs, stream)?,
            None => Option::insert(&mut scratch, stream.scratch(needs)?).device_ptr(),
        };

        let [table, stand_ins, rewritten, copies, arrivals, pieces, reductions] =
            plan.parts().map(|bytes| {
                let after = workspace.wrapping_add(bytes);
                mem::replace(&mut workspace, after)
            });
        let end = plan.table.map_or(ptr::null(), |it| it.groups.end(table));
        // SAFETY: the problem and the workspace were just claimed for this stream, and scratch memory is
        // freed after the launches in its order.
        unsafe {
            plan.table.map_or(Ok(()), |it| it.run(&mut raw, table, stream))?;
            problem.gather_rows((&mut raw, self.description), (stand_ins, end), stream)?;
            raw.rewrite_inputs(rewritten, stream)?;
        }
        let mut oriented = plan.oriented(raw);
        let known = self.description.form_for(&oriented, plan.split);
        let (reduced, _) = self.description.reductions.slots(&oriented, plan.split);
        let resident_clusters = resident_clusters(self.kernel.module(known), stream)?;
        // SAFETY: as above.
        unsafe {
            if matches!(plan.split, Split::Serial(_) | Split::Stream) {
                stream.write_zeros(arrivals, plan.partial_bytes[0])?;
            }
            plan.copies.run(&mut oriented, problem.layer.as_mut(), copies, stream)?;
        }
        let job = Job {
            kernel: self.description,
            known,
            problem: oriented,
            is_transposed: plan.is_transposed,
            layer: problem.layer.as_ref(),
            sides: &problem.sides,
            indices: problem.indices.gather.map_or(ptr::null(), |it| it.address() as _),
            split: plan.copies.placed_split(copies),
            fusion,
            arguments,
            schedule: plan.schedule.map(|Tiling(schedule)| match plan.table {
                // SAFETY: the launch above makes this table, for this schedule's patches.
                Some(_) => unsafe { schedule.with_table(table.cast()) },
                None => schedule,
            }),
            combiner: if matches!(plan.split, Split::Parallel(_)) {
                Combiner::Later
            } else {
                Combiner::LastToArrive
            },
            arrivals: arrivals.cast(),
            slots: pieces,
            // SAFETY: the plan has left this part of the workspace to them, and the sizes were just claimed.
            reduced: unsafe { reduced.at(reductions) },
            resident_clusters,
        };
        // SAFETY: the job's memory is that which was claimed, or copies in the workspace.
        unsafe { self.kernel.launch(&job, stream) }?;
        if let Some(quantize) = problem.sides.quantize(oriented.d, problem.d) {
            // SAFETY: as above.
            unsafe { quantize.run(stream) }?;
        }
        // SAFETY: as above.
        unsafe {
            problem.scatter_rows(&raw, end, stream)?;
            raw.mirror(stream)?;
        }
        Ok(plan)
    }
}

/// How many clusters can run at once on the SMs of `stream`.
fn resident_clusters(kernel: RawKernel, stream: &Stream) -> Result<u32, Error> {
    let on_device = kernel.resident_clusters(stream.device())?;
    Ok((on_device * stream.multiprocessors() / stream.device().multiprocessors()).max(1))
}

/// The start of a workspace that was `lent`, if it has the bytes that a call `needs`. It is claimed for `stream`.
pub fn checked_workspace(
    lent: &mut SliceMut<u8>,
    needs: usize,
    stream: &Stream,
) -> Result<*mut u8, Error> {
    let (operand, has, start) = (Operand::Workspace, lent.len(), lent.device_ptr_mut(stream)?);
    if has < needs {
        return Err(Error::TooShort { operand, has, needs: needs as u128 });
    }
    if !start.addr().is_multiple_of(16) {
        return Err(Error::Misaligned { operand, bytes: 16 });
    }
    Ok(start)
}

impl<F, P> fmt::Debug for GemmKernel<F, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.description.fmt(f)
    }
}
