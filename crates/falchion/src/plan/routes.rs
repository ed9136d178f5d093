//! Which kernel runs each range of m, and how much workspace that takes.

use std::{iter, ptr};

use falchion_gemm::internal::VECTOR_BYTES;
use falchion_gemm::{Error, GemmKernel, Plan, Problem, Split};
use falchion_layout::Matrix;
use falchion_runtime::{Device, RawKernel};

use super::shape::Shape;
use crate::Handle;
use crate::invariant::range_ends;

/// No GPU runs more blocks than this on one SM.
const MOST_RESIDENT_BLOCKS: usize = 32;

/// All that decides the order in which a product's terms are added.
#[derive(Clone, Copy, Debug)]
pub(super) struct Choice {
    pub kernel: &'static GemmKernel,
    split: Split,
    is_transposed: bool,
}

/// The way to run every m after the previous route's, up to `last`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Route {
    pub last: usize,
    pub choice: Choice,
    /// The most workspace that any m of the route needs.
    pub workspace_bytes: usize,
    /// Whether D is empty for every m of the route.
    pub is_empty: bool,
}

/// For each range of m, what `pick` takes from the handle's ranking at its end.
pub(super) fn fastest(
    handle: &Handle,
    shape: &Shape,
    pick: impl Fn(usize, &[Choice]) -> Result<Choice, Error>,
) -> Result<Vec<Route>, Error> {
    let mut ranges: Vec<(usize, Choice)> = Vec::new();
    for last in range_ends(shape.max_m) {
        let ranking = handle.rank(&shape.problem(last))?.into_iter();
        let choice = pick(last, &Vec::from_iter(ranking.map(|it| Choice::new(shape, it))))?;
        ranges.pop_if(|(_, previous)| *previous == choice);
        ranges.push((last, choice));
    }
    let firsts = iter::once(0).chain(ranges.iter().map(|(last, _)| last + 1));
    let route =
        |(first, &(last, choice))| Route::new(shape, [first, last], choice, handle.device());
    firsts.zip(&ranges).map(route).collect()
}

/// One route for all m, which gives a row the same bits whatever the other rows are.
pub(super) fn invariant(handle: &Handle, shape: &Shape) -> Result<Route, Error> {
    let is_transposed = shape.matrices[2].order == Matrix::ColumnMajor;
    let problem = |m| shape.problem(m).transposed(is_transposed);
    let (kernel, split) = handle.for_all_rows(shape.max_m, shape.split, problem)?;
    Route::new(shape, [0, shape.max_m], Choice { kernel, split, is_transposed }, handle.device())
}

impl Choice {
    fn new(shape: &Shape, (kernel, plan): (&'static GemmKernel, Plan)) -> Self {
        // A split that was asked for may cut nothing at this m, and still cut at others.
        Self {
            kernel,
            split: shape.split.unwrap_or(plan.split()),
            is_transposed: plan.is_transposed(),
        }
    }

    /// Leaves the kernel nothing to decide about `problem`.
    pub fn impose<'a>(&self, problem: Problem<'a>) -> Problem<'a> {
        problem.split(self.split).transposed(self.is_transposed)
    }

    pub fn plan(&self, shape: &Shape, m: usize, device: &Device) -> Result<Plan, Error> {
        self.kernel.plan(&self.impose(shape.problem(m)), device)
    }

    /// The rows of D that one cluster takes.
    fn patch_rows(&self) -> usize {
        let description = self.kernel.description();
        let patch = description.tile.mn() * description.cluster;
        (if self.is_transposed { patch.column } else { patch.row }) as usize
    }
}

impl PartialEq for Choice {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.kernel, other.kernel)
            && (self.split, self.is_transposed) == (other.split, other.is_transposed)
    }
}

impl Route {
    /// Loads the kernels that the route's copies need. It plans only those m that can need the most workspace:
    ///
    /// - Partial sums depend on m through its number of patches alone. With slices they grow with it,
    ///   and with stream-K they repeat, in a period of at most the clusters that run at once.
    /// - A copy grows with m. Whether one is needed depends on m modulo 16, and on whether m is 1.
    fn new(
        shape: &Shape,
        [first, last]: [usize; 2],
        choice: Choice,
        device: &Device,
    ) -> Result<Self, Error> {
        let period = match choice.split {
            Split::Stream => MOST_RESIDENT_BLOCKS * device.multiprocessors() as usize,
            _ => 1,
        };
        let rows = choice.patch_rows();
        let patch_ends = (first.div_ceil(rows)..=last.div_ceil(rows)).rev().take(period + 1);
        let suspects = patch_ends
            .map(|patches| last.min(patches * rows))
            .flat_map(|end| end.saturating_sub(VECTOR_BYTES - 1)..=end)
            .chain([1]);

        let mut route = Self { last, choice, workspace_bytes: 0, is_empty: true };
        for m in suspects.filter(|m| (first..=last).contains(m)) {
            let plan = choice.plan(shape, m, device)?;
            route.workspace_bytes = route.workspace_bytes.max(plan.workspace_bytes());
            plan.load_repacking(device)?;
            route.is_empty &= plan.is_empty();
        }
        Ok(route)
    }

    /// Every form of the kernel that a run on this route can need.
    pub fn modules(&self, shape: &Shape, device: &Device) -> Result<Vec<RawKernel>, Error> {
        let (problem, Choice { kernel, split, .. }) =
            (shape.problem(self.last).checked_raw()?, self.choice);
        // Only stream-K cuts at some m and not at others.
        let splits = match split {
            Split::Stream => vec![split, Split::None],
            _ => vec![self.choice.plan(shape, self.last, device)?.split()],
        };
        Ok(splits.into_iter().flat_map(|it| kernel.modules_like(&problem, it)).collect())
    }
}

#[cfg(all(test, feature = "f32", feature = "bf16"))]
mod tests {
    use falchion_arch::Arch;
    use falchion_core::bf16;
    use falchion_layout::Matrix::{ColumnMajor, RowMajor};

    use super::*;

    #[test]
    fn the_workspace_is_that_of_the_worst_m() {
        let device = Device::emulator();
        for case in 0..3 * 8 * 4 * 5 {
            let arch = [Arch::Sm75, Arch::Sm80, Arch::Sm90a][case % 3];
            let [a, b, d] = [1, 2, 4].map(|bit| [RowMajor, ColumnMajor][(case / 3 / bit) % 2]);
            let (n, k) = [(1, 512), (8, 35), (264, 4096), (1000, 2051)][case / 24 % 4];
            let handle = Handle::new(&device).unwrap().up_to(arch);
            let builder = handle.plan::<bf16, bf16, bf16>(1100, n, k).orders(a, b, d);
            let builder = match case / 96 {
                0 => builder,
                1 => builder.split(Split::Stream).misaligned(true, false),
                2 => builder.batch_invariant(),
                3 => builder.batched(3),
                _ => builder.orders(a, b, RowMajor).grouped(5).split(Split::Serial(2)),
            };
            let plan = builder.without_workspace().build().unwrap();
            let mut first = 0;
            for route in &plan.routes {
                let needs =
                    |m| route.choice.plan(&plan.shape, m, &device).unwrap().workspace_bytes();
                let most = (first..=route.last).map(needs).max();
                assert_eq!(most, Some(route.workspace_bytes), "case {case}: {route:?}");
                first = route.last + 1;
            }
            assert_eq!(first, 1101);
        }
    }
}
