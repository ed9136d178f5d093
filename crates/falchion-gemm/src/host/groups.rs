//! Groups, whose sizes stay in device memory.

use falchion_routing::{GroupTable, Grouping};
use falchion_runtime::{Buffer, Slice, Stream};

use super::checks::RawProblem;
use super::copies::padded;
use super::cost::band_rows;
use super::problem::Batches;
use super::{Description, Error, Problem};
use crate::GroupShape;

/// How long each of some consecutive groups is. A `Slice<u32>` or a `&Buffer<u32>` of their sizes converts to this.
#[derive(Clone, Copy, Debug)]
pub struct GroupSizes<'a> {
    words: Slice<'a, u32>,
    is_cumulative: bool,
    has_rest: bool,
}

impl<'a> GroupSizes<'a> {
    /// The groups that stop at these `ends`, as the `offs` of `torch._grouped_mm` give them. A group whose end is below an
    /// earlier one, or negative, is empty.
    #[doc(alias = "offsets")]
    pub fn ends(ends: Slice<'a, i32>) -> Self {
        Self { words: ends.cast(), is_cumulative: true, has_rest: false }
    }

    /// Has the rows after the last group written too, as those of a product with a k of 0.
    #[must_use]
    pub fn with_rest(self) -> Self {
        Self { has_rest: true, ..self }
    }

    /// The number of groups.
    pub fn count(&self) -> usize {
        self.words.len()
    }
}

impl<'a> From<Slice<'a, u32>> for GroupSizes<'a> {
    fn from(words: Slice<'a, u32>) -> Self {
        Self { words, is_cumulative: false, has_rest: false }
    }
}

impl<'a> From<&'a Buffer<u32>> for GroupSizes<'a> {
    fn from(sizes: &'a Buffer<u32>) -> Self {
        sizes.as_slice().into()
    }
}

/// What a checked problem knows of its groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RawGroups {
    /// The address of their sizes, ends or shapes.
    pub address: u64,
    pub grouping: Grouping,
    pub is_cumulative: bool,
    pub has_rest: bool,
}

impl<'a> Problem<'a> {
    /// Cuts the rows of A, C and D into consecutive groups, each with a B of its own, as the experts
    /// of a mixture-of-experts layer have. The view of B is the first group's, and the others follow
    /// `b_stride` apart.
    ///
    /// The device reads `sizes` when the product runs. A group may be empty, and groups are cut off at the
    /// last row. Rows after the last group stay as they are. D must be row-major.
    #[doc(alias("GemmGrouped", "grouped_mm"))]
    pub fn grouped(self, sizes: impl Into<GroupSizes<'a>>, b_stride: usize) -> Self {
        self.with_batches(Batches::Groups { sizes: sizes.into(), b_stride })
    }

    /// Cuts K into consecutive groups, each with a C and a D of its own, as the gradient of experts' weights has. The views
    /// are the first group's, and the others follow `stride` apart.
    ///
    /// The sizes are as for [`grouped`](Self::grouped). An empty group's product is zeros. D must be row-major. The
    /// kernels read a column-major A and a row-major B, and the inputs have 16 bits or more.
    #[doc(alias("wgrad", "k_grouped"))]
    pub fn grouped_k(self, sizes: impl Into<GroupSizes<'a>>, stride: usize) -> Self {
        self.with_batches(Batches::GroupsAlongK { sizes: sizes.into(), stride })
    }

    /// Gives each batch of a [raw](Self::from_raw) problem its own m, n and k and its own leading dimensions, which the
    /// device reads when the product runs.
    ///
    /// The problem's matrices give the types and the orders, and bounds at which the shapes are cut off. The launch has
    /// blocks for those bounds, so keep them close. Their leading dimensions are above 1, and C and D are row-major. K is never
    /// split, and no input is repacked.
    ///
    /// # Safety
    /// All that `from_raw` asks must hold with these shapes. If the lines of a matrix of the problem start at
    /// multiples of 16 bytes, as far as the host knows, those of its groups must start and end at such multiples.
    #[doc(alias("GemmGrouped", "vbatched"))]
    pub unsafe fn with_shapes(self, shapes: Slice<'a, GroupShape>) -> Self {
        let conflict = match self.batches {
            Batches::Count(count) if count == shapes.len() => None,
            Batches::Shapes(earlier) if earlier.len() == shapes.len() => None,
            _ => Some("a problem with shapes is a raw one, with a batch for each"),
        };
        Self { batches: Batches::Shapes(shapes), conflict: self.conflict.or(conflict), ..self }
    }

    pub(super) fn groups(&self) -> Option<RawGroups> {
        let of_sizes = |grouping, GroupSizes { words, is_cumulative, has_rest }| {
            let has_rest = has_rest && grouping == Grouping::Rows;
            Some(RawGroups { address: words.address(), grouping, is_cumulative, has_rest })
        };
        match self.batches {
            Batches::Groups { sizes, .. } => of_sizes(Grouping::Rows, sizes),
            Batches::GroupsAlongK { sizes, .. } => of_sizes(Grouping::Terms, sizes),
            Batches::Shapes(shapes) => {
                let (address, grouping) = (shapes.address(), Grouping::Shapes);
                Some(RawGroups { address, grouping, is_cumulative: false, has_rest: false })
            }
            Batches::Count(_) | Batches::Strided(..) => None,
        }
    }

    /// Makes `stream` wait for other streams' writes to the groups' sizes or shapes.
    pub(super) fn claim_groups(&self, stream: &Stream) -> Result<(), Error> {
        match self.batches {
            Batches::Groups { sizes, .. } | Batches::GroupsAlongK { sizes, .. } => {
                _ = sizes.words.device_ptr(stream)?
            }
            Batches::Shapes(shapes) => _ = shapes.device_ptr(stream)?,
            Batches::Count(_) | Batches::Strided(..) => {}
        }
        Ok(())
    }
}

impl RawProblem {
    /// Whether the problem has groups that differ in this way.
    pub(super) fn is_grouped_by(&self, grouping: Grouping) -> bool {
        self.groups.is_some_and(|groups| groups.grouping == grouping)
    }

    /// The number of matrices D. Groups of rows share one.
    pub(super) fn outputs(&self) -> u32 {
        if self.is_grouped_by(Grouping::Rows) { 1 } else { self.batches }
    }

    /// The table of the problem's groups, if it has any, for so many `workers` of `kernel`.
    pub(super) fn table(&self, kernel: &Description, workers: u32) -> Option<Table> {
        let (RawGroups { grouping, is_cumulative, has_rest, .. }, patch) =
            (self.groups?, kernel.patch());
        let groups = GroupTable {
            grouping,
            count: self.batches,
            is_cumulative,
            has_rest,
            rows: self.size.m,
            terms: self.size.k,
            patch_rows: patch.row,
            band_height: band_rows(self.size.m, patch, workers) / patch.row,
            tile_k: kernel.tile.k,
        };
        Some(Table { groups, has_sizes: is_cumulative && kernel.reductions.is_any() })
    }
}

/// The part of the workspace in which a kernel finds its groups.
#[derive(Clone, Copy, Debug)]
pub(super) struct Table {
    pub groups: GroupTable,
    /// Whether the groups' sizes follow. A fusion's reductions read those, and the problem gives only their ends.
    has_sizes: bool,
}

impl Table {
    pub fn bytes(&self) -> usize {
        let sizes = usize::from(self.has_sizes) * self.groups.count as usize * size_of::<u32>();
        padded(self.groups.bytes().saturating_add(sizes))
    }

    /// Queues the making of the table at `start`, and leaves `problem` with the sizes that its kernel reads.
    ///
    /// # Safety
    /// `problem` must be the one that it was made for, with a schedule, and its groups readable on `stream`. `start` must be
    /// [`bytes`](Self::bytes) of its memory, aligned to 16.
    pub unsafe fn run(
        &self,
        problem: &mut RawProblem,
        start: *mut u8,
        stream: &Stream,
    ) -> Result<(), Error> {
        let given = problem.groups.as_mut().expect("a problem with a table has groups");
        let (source, mut sizes) = (given.address as *const u32, std::ptr::null_mut());
        if self.has_sizes {
            sizes = start.wrapping_add(self.groups.bytes()).cast();
            (given.address, given.is_cumulative) = (sizes as u64, false);
        }
        // SAFETY: the caller vouches for the memory, and a schedule has fewer than 2³¹ items.
        Ok(unsafe { self.groups.run(source, start, sizes, stream) }?)
    }
}
