//! What it takes for one kernel to run one problem.

use falchion_core::ElementType;
use falchion_routing::{CopyRows, GroupTable, Grouping};
use falchion_runtime::Device;
use falchion_threadblock::scheduler::Schedule;

use super::checks::RawProblem;
use super::copies::Copies;
use super::cost::{Demand, Machine, Model, Standing};
use super::groups::Table;
use super::indexed::StandIns;
use super::split::partial_bytes;
use super::triangles::Triangles;
use super::{Description, Error, MAX_EXTENT, Math, Operand, Split};

/// How a kernel runs a problem.
///
/// An input that the kernel cannot read where it lies is first *repacked*: copied to the workspace
/// in the kernel's order and alignment, and *widened* if the kernel takes a
/// type that holds all its values.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// Whether the kernel computes Dᵀ, as it must if D is column-major. The other fields then describe the
    /// transposed problem.
    pub(super) is_transposed: bool,
    pub(super) table: Option<Table>,
    pub(super) stand_ins: StandIns,
    triangles: Triangles,
    /// The workspace for expanded triangles, and for an input that D overwrites.
    rewritten_bytes: usize,
    pub(super) copies: Copies,
    pub(super) split: Split,
    /// The workspace for the counts of arrivals, that for the pieces of K, and that for a fusion's reductions.
    pub(super) partial_bytes: [usize; 3],
    /// The order of the tiles, or `None` for a kernel without tiles.
    pub(super) schedule: Option<Tiling>,
    demand: Demand,
    nanoseconds: f64,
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
        model: &'static dyn Model,
        problem: &RawProblem,
        device: &Device,
    ) -> Result<Self, Error> {
        let problem = &problem.for_kernel(kernel);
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
            self.copies.input_bytes()[input ^ usize::from(self.is_transposed)] > 0
        })
    }

    /// Has the driver compile the kernels that repack the plan's inputs and list its groups now, instead of on their first
    /// use.
    pub fn load_repacking(&self, device: &Device) -> Result<(), Error> {
        self.table.map_or(Ok(()), |_| GroupTable::load(device))?;
        if self.stand_ins.is_any() {
            CopyRows::load(device)?;
        }
        self.triangles.load(device)?;
        self.copies.load(device)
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

    /// The device memory that copies, partial sums and the table of groups take while the problem runs.
    #[doc(alias = "get_workspace_size")]
    pub fn workspace_bytes(&self) -> usize {
        self.parts().into_iter().fold(0, usize::saturating_add)
    }

    /// The bytes of each part of the workspace, in their order.
    pub(super) fn parts(&self) -> [usize; 7] {
        let ([arrivals, pieces, reduced], table) =
            (self.partial_bytes, self.table.map_or(0, |it| it.bytes()));
        [
            table,
            self.stand_ins.bytes(),
            self.rewritten_bytes,
            self.copies.bytes(),
            arrivals,
            pieces,
            reduced,
        ]
    }

    /// A guess at the plan's time in nanoseconds of a Hopper GPU, to compare with that of another plan.
    pub fn cost(&self) -> f64 {
        self.nanoseconds
    }

    /// All that the cost depends on.
    #[doc(hidden)]
    pub fn demand(&self) -> Demand {
        self.demand
    }

    /// How the plan ranks among other kernels' plans before their costs count.
    #[doc(hidden)]
    pub fn standing(&self) -> Standing {
        self.standing
    }

    /// `problem` as the plan's kernel sees it.
    pub(super) fn oriented(&self, problem: RawProblem) -> RawProblem {
        if self.is_transposed { problem.transposed() } else { problem }
    }

    fn turned(
        kernel: &'static Description,
        model: &'static dyn Model,
        problem: &RawProblem,
        is_transposed: bool,
        device: &Device,
    ) -> Result<Self, Error> {
        let is_tf32 = problem.inputs.iter().all(|input| input.element == ElementType::Tf32);
        let math =
            if is_tf32 && problem.math == Math::Standard { Math::Tf32 } else { problem.math };
        // Short sums and split operands are allowed, and never required.
        let has_math = math == kernel.math
            || (math, kernel.math) == (Math::Fp8Sums, Math::Standard) && kernel.inputs[0].is_fp8()
            || (math, kernel.math) == (Math::SplitF32, Math::Standard)
                && problem.inputs.iter().all(|it| it.element == ElementType::F32);
        let has_types = has_math && problem.d.element == kernel.output && problem.d.ld().is_some();
        let copies = has_types.then(|| Copies::new(kernel, problem)).flatten();
        let copies = copies.ok_or(Error::Unsuited { kernel, reason: None })?;
        let refusal = kernel.supports.refusal(problem.features(kernel, is_transposed));
        if let reason @ Some(_) = refusal.or_else(|| misfit(kernel, problem, &copies)) {
            return Err(Error::Unsuited { kernel, reason });
        }

        let machine = Machine::new(kernel, model, device, problem);
        let demand = Demand::new(&machine, problem, &copies);
        let untiled = Self {
            is_transposed,
            table: None,
            stand_ins: problem.stand_ins,
            triangles: problem.triangles,
            rewritten_bytes: problem.rewritten_bytes().into_iter().fold(0, usize::saturating_add),
            copies,
            split: Split::None,
            partial_bytes: [0; 3],
            schedule: None,
            demand,
            nanoseconds: 0.0,
            standing: model.standing(problem.size, copies.is_widened),
            is_empty: problem.is_empty(),
        };
        match kernel.layouts {
            _ if problem.is_empty() => Ok(untiled),
            None => Ok(Self { nanoseconds: machine.nanoseconds(&demand), ..untiled }),
            Some(_) => untiled.tiled(&machine, problem),
        }
    }

    /// This plan with a schedule: for the split that was asked for, or else for the best.
    fn tiled(self, machine: &Machine, problem: &RawProblem) -> Result<Self, Error> {
        let first = self.with_split(problem.split.unwrap_or(Split::None), machine, problem)?;
        let others = first.rivals(machine, problem);
        Ok(others.fold(first, |best, plan| if plan.cost() < best.cost() { plan } else { best }))
    }

    /// All the plans among which [`new`](Self::new) chooses.
    pub(super) fn candidates(
        kernel: &'static Description,
        model: &'static dyn Model,
        problem: &RawProblem,
        device: &Device,
    ) -> Result<Vec<Self>, Error> {
        let best = Self::new(kernel, model, problem, device)?;
        if best.schedule.is_none() || problem.split.is_some() {
            return Ok(vec![best]);
        }
        let problem = &best.oriented(problem.for_kernel(kernel));
        let machine = Machine::new(kernel, model, device, problem);
        let first = best.with_split(Split::None, &machine, problem)?;
        Ok([first].into_iter().chain(first.rivals(&machine, problem)).collect())
    }

    /// The plans that cut K where this one does not, if `problem` leaves that open.
    fn rivals(self, machine: &Machine, problem: &RawProblem) -> impl Iterator<Item = Self> {
        let is_open = problem.split.is_none() && !problem.is_batch_invariant;
        // A workspace for the pieces of groups would be as large as their bound.
        let suits = move |split: &Split| {
            let is_free =
                problem.is_grouped_by(Grouping::Rows) && matches!(split, Split::Cluster(_));
            is_open && (problem.groups.is_none() || is_free)
        };
        let splits = machine.splits(self.demand.items, problem.size.k).filter(suits);
        splits.filter_map(move |split| self.with_split(split, machine, problem).ok())
    }

    fn with_split(
        self,
        split: Split,
        machine: &Machine,
        problem: &RawProblem,
    ) -> Result<Self, Error> {
        let kernel = machine.kernel();
        let split = split.exact(kernel, problem);
        let schedule = &split.schedule(kernel, problem, machine.workers())?;
        let split = if schedule.pieces().is_some() { split } else { Split::None };
        let demand = self.demand.tiled(problem, split, schedule);
        let [arrivals, pieces] = partial_bytes(kernel, split, schedule);
        Ok(Self {
            table: problem.table(kernel, machine.workers()),
            split,
            partial_bytes: [arrivals, pieces, kernel.reductions.slots(problem, split).1],
            schedule: Some(Tiling(*schedule)),
            demand,
            nanoseconds: machine.nanoseconds(&demand),
            ..self
        })
    }
}

/// Why the tile of `kernel` does not suit `problem`, if it does not.
fn misfit(kernel: &Description, problem: &RawProblem, copies: &Copies) -> Option<&'static str> {
    let has_shapes = problem.is_grouped_by(Grouping::Shapes);
    // A vector passes for either order, but a group's leading dimensions are for the one that was given.
    let has_orders = kernel.is_k_major() == Some(problem.inputs.map(|it| it.strides[1] == 1))
        && problem.d.strides[1] == 1;
    let rules = [
        (
            !has_shapes || has_orders && copies.inputs.iter().all(Option::is_none),
            "cannot read these groups where they lie, and groups of any shapes are not repacked",
        ),
        (
            !has_shapes || problem.exact_terms(kernel).is_none(),
            "sums in i32, which a K this long can overflow, and groups of any shapes are not split",
        ),
        (
            problem.multiprocessors.is_none_or(|limit| limit >= kernel.patch_blocks()),
            "needs more multiprocessors for one cluster",
        ),
        (
            !problem.is_stacked || kernel.is_k_major().is_some_and(|[_, b]| b),
            "reads a row-major B, into which the halves of a stacked gate cannot be interleaved",
        ),
        (
            !problem.is_batch_invariant || kernel.layouts.is_some(),
            "has no tiles, and so is not batch-invariant",
        ),
        (
            kernel.math != Math::SplitF32 || !problem.is_batch_invariant,
            "lets all rows decide how each is multiplied, and so is not batch-invariant",
        ),
        (
            kernel.math != Math::SplitF32 || problem.size.k as usize <= MAX_EXTENT / 2,
            "takes only half the usual limit as K",
        ),
        (
            kernel.packed.zip(problem.weight).is_none_or(|(room, it)| {
                room.holds(it.format().planes(), problem.is_stacked.then_some(problem.size.n / 2))
            }),
            "has no room for this weight's codes and scales",
        ),
        (
            !(problem.is_stacked && problem.has_block_scales)
                || kernel.is_swapped
                || problem.size.n.is_multiple_of(kernel.tile.n),
            "needs each half of a tile of a stacked gate to lie in one block of scales",
        ),
    ];
    rules.into_iter().find(|(holds, _)| !holds).map(|(_, reason)| reason)
}
