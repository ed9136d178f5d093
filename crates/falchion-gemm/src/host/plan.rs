//! What it takes for one kernel to run one problem.

use falchion_core::ElementType;
use falchion_runtime::Device;
use falchion_threadblock::scheduler::Schedule;

use super::checks::RawProblem;
use super::copies::Copies;
use super::cost::{self, Candidate, Machine, Model, Standing};
use super::split::partial_bytes;
use super::{Description, Error, Features, Math, Operand, Split};

/// How a kernel runs a problem.
///
/// An input that the kernel cannot read where it lies is first *repacked*: copied to the workspace
/// in the kernel's order and alignment, conjugated if need be, and *widened* if the kernel takes a
/// type that holds all its values.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// Whether the kernel computes Dᵀ, as it must if D is column-major. The other fields then describe the
    /// transposed problem.
    pub(super) is_transposed: bool,
    pub(super) copies: Copies,
    pub(super) split: Split,
    /// The workspace for the counts of arrivals, and that for the slots.
    pub(super) partial_bytes: [usize; 2],
    /// The order of the tiles, or `None` for a kernel without tiles.
    pub(super) schedule: Option<Tiling>,
    cycles: f64,
    standing: Standing,
    is_empty: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling(pub Schedule);

// SAFETY: the host never follows a schedule's pointer.
unsafe impl Send for Tiling {}
// SAFETY: as above.
unsafe impl Sync for Tiling {}

impl Plan {
    /// The plan that is expected to be fastest.
    pub(super) fn new(
        kernel: &'static Description,
        model: &dyn Model,
        problem: &RawProblem,
        device: &Device,
    ) -> Result<Self, Error> {
        if problem.is_transposed == Some(true) {
            return Self::turned(kernel, model, &problem.transposed(), true, device);
        }
        let plain = Self::turned(kernel, model, problem, false, device);
        if problem.is_transposed.is_some()
            || problem.groups.is_some()
            || problem.d.t().ld().is_none()
        {
            return plain;
        }
        match (plain, Self::turned(kernel, model, &problem.transposed(), true, device)) {
            (Ok(plain), Ok(transposed)) if transposed.copies.bytes() < plain.copies.bytes() => {
                Ok(transposed)
            }
            (Ok(plan), _) | (_, Ok(plan)) => Ok(plan),
            (Err(error), _) if problem.d.ld().is_some() => Err(error),
            (_, Err(error)) => Err(error),
        }
    }

    /// Whether A or B is copied first.
    pub fn repacks(&self, operand: Operand) -> bool {
        let input = [Operand::A, Operand::B].iter().position(|&input| input == operand);
        input.is_some_and(|input| {
            self.copies.inputs[input ^ usize::from(self.is_transposed)].is_some()
        })
    }

    /// Whether the kernel computes Dᵀ. See [`Problem::transposed`](super::Problem::transposed).
    pub fn is_transposed(&self) -> bool {
        self.is_transposed
    }

    /// Whether the kernel takes a wider type than that of A or B.
    pub fn is_widened(&self) -> bool {
        self.copies.is_widened
    }

    /// Whether D has no elements, so that nothing is launched.
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// How K is cut.
    pub fn split(&self) -> Split {
        self.split
    }

    /// The device memory that copies and partial sums take while the problem runs.
    #[doc(alias = "get_workspace_size")]
    pub fn workspace_bytes(&self) -> usize {
        self.partial_bytes.into_iter().fold(self.copies.bytes(), usize::saturating_add)
    }

    /// A guess at the plan's time, to compare with that of another plan for the same architecture.
    pub fn cost(&self) -> f64 {
        self.cycles
    }

    /// How the plan ranks among other kernels' plans before their costs count.
    #[doc(hidden)]
    pub fn standing(&self) -> Standing {
        self.standing
    }

    fn turned(
        kernel: &'static Description,
        model: &dyn Model,
        problem: &RawProblem,
        is_transposed: bool,
        device: &Device,
    ) -> Result<Self, Error> {
        let is_tf32 = problem.inputs.iter().all(|input| input.element == ElementType::Tf32);
        let math =
            if is_tf32 && problem.math == Math::Standard { Math::Tf32 } else { problem.math };
        let has_types =
            math == kernel.math && problem.d.element == kernel.output && problem.d.ld().is_some();
        let copies = has_types.then(|| Copies::new(kernel, problem)).flatten();
        let copies = copies.ok_or(Error::Unsuited { kernel, reason: None })?;
        let has_room = problem.multiprocessors.is_none_or(|limit| limit >= kernel.patch_blocks());
        let refusal = kernel.supports.refusal(problem.features(kernel, is_transposed));
        if let reason @ Some(_) =
            refusal.or((!has_room).then_some("needs more multiprocessors for one cluster"))
        {
            return Err(Error::Unsuited { kernel, reason });
        }

        let untiled = Self {
            is_transposed,
            copies,
            split: Split::None,
            partial_bytes: [0; 2],
            schedule: None,
            cycles: cost::untiled(problem),
            standing: model.standing(problem.size, copies.is_widened),
            is_empty: problem.is_empty(),
        };
        if kernel.layouts.is_none() || problem.is_empty() {
            return Ok(untiled);
        }
        untiled.tiled(kernel, model, problem, device)
    }

    /// This plan with a schedule: for the split that was asked for, or else for the best.
    fn tiled(
        self,
        kernel: &'static Description,
        model: &dyn Model,
        problem: &RawProblem,
        device: &Device,
    ) -> Result<Self, Error> {
        let machine = Machine::new(kernel, model, device, problem.multiprocessors);
        let with = |split: Split| -> Result<Self, Error> {
            let split = split.exact(kernel, problem);
            let schedule = &split.schedule(kernel, problem, machine.workers())?;
            let split = if schedule.pieces().is_some() { split } else { Split::None };
            Ok(Self {
                split,
                partial_bytes: partial_bytes(kernel, split, schedule),
                schedule: Some(Tiling(*schedule)),
                cycles: machine.cycles(Candidate {
                    problem,
                    copies: &self.copies,
                    split,
                    schedule,
                }),
                ..self
            })
        };
        let first = with(problem.split.unwrap_or(Split::None))?;
        let can_split = kernel.supports.contains(Features::SPLIT_K);
        let (None, None, true, Some(Tiling(whole))) =
            (problem.split, problem.groups, can_split, first.schedule)
        else {
            return Ok(first);
        };
        let splits = machine.splits(whole.items(), problem.size.k.div_ceil(kernel.tile.k));
        let others = splits.filter_map(|split| with(split).ok());
        Ok(others.fold(first, |best, plan| if plan.cycles < best.cycles { plan } else { best }))
    }
}
