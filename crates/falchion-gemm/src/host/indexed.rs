//! Gathering the rows of A and scattering those of D, through the workspace.

use falchion_core::{ElementType, c64};
use falchion_routing::{CopyRows, Direction, Rows};
use falchion_runtime::{Slice, Stream};

use super::checks::{RawProblem, Shapes};
use super::copies::padded;
use super::problem::Batches;
use super::scalar::RawScalar;
use super::{Description, Error, Features, Operand, OutputKind, Problem, RawMatrix};

/// The indices of the rows of A, and those of the rows of C and D.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Indices<'a> {
    pub gather: Option<Slice<'a, u32>>,
    pub scatter: Option<Slice<'a, u32>>,
}

/// The workspace that stands in for A, for its block scales and for D, if those have indices. The last part says
/// which index of a scatter writes each row of D.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct StandIns([Option<usize>; 4]);

impl<'a> Problem<'a> {
    /// Makes row i of the product that of row `indices[i]` of A, so that m is the number of indices. An index past the last
    /// row stands for zeros.
    ///
    /// The block scales of A are gathered with it. Groups, row scales and C count the product's rows. There are no batches.
    /// Some kernels gather as they load, and for the others the rows are first copied to the workspace.
    #[doc(alias("GatherA", "index_select"))]
    pub fn gather(self, indices: Slice<'a, u32>) -> Self {
        Self { indices: Indices { gather: Some(indices), ..self.indices }, ..self }
    }

    /// Makes row i of the product row `indices[i]` of C and D, which may have any number of rows. An index past the last
    /// row writes nothing, and rows that no index names stay as they are.
    ///
    /// If several indices name one row, the last of them writes it. There are no batches. The result passes through the
    /// workspace.
    #[doc(alias("ScatterD", "index_copy"))]
    pub fn scatter(self, indices: Slice<'a, u32>) -> Self {
        Self { indices: Indices { scatter: Some(indices), ..self.indices }, ..self }
    }

    /// Checks the indices for a kernel that takes these `shapes`.
    pub(super) fn check_indices(&self, shapes: Shapes) -> Result<(), Error> {
        let Indices { gather, scatter } = self.indices;
        let (a, is_any) = (self.inputs[0], self.indices.is_any());
        let has_one_d = self.is_single() || matches!(self.batches, Batches::Groups { .. });
        let is_direct =
            [Some(a), self.c, Some(self.d)].iter().flatten().all(|it| !it.is_indirect());
        let rules = [
            (
                !is_any || has_one_d && is_direct,
                "a product with indices has no batches, and only groups of rows",
            ),
            (
                !is_any || !shapes.gathers[0],
                "a kernel that picks the rows of A itself takes no indices",
            ),
            (
                scatter.is_none() || self.has_d && !self.sides.has_scales()[1],
                "a scatter needs a D without scales",
            ),
            (
                gather.is_none() || self.sides.scales_of_a().is_none_or(|it| it.batch_stride == 0),
                "all groups share the block scales of a gathered A",
            ),
        ];
        if let Some((_, rule)) = rules.into_iter().find(|(holds, _)| !holds) {
            return Err(Error::InvalidOption(rule));
        }
        match gather.is_none() || a.has_aligned_elements() {
            true => Ok(()),
            false => Err(Error::Misaligned { operand: Operand::A, bytes: a.least_alignment() }),
        }
    }

    /// The stand-in for the block scales of A, in a product of `m` rows.
    fn scales_stand_in(&self, m: u32) -> Option<RawMatrix> {
        let blocks =
            self.sides.scales_of_a().filter(|_| self.indices.gather.is_some())?.extent.column;
        Some(RawMatrix::stand_in(ElementType::F32, [m as usize, blocks as usize]))
    }

    /// Replaces those of A, C and D that have indices by stand-ins with `m` rows, at no real address.
    pub(super) fn stand_ins(&self, m: u32, [a, c, d]: [&mut RawMatrix; 3]) -> StandIns {
        let replace = |matrix: &mut RawMatrix| {
            let stand_in = RawMatrix::stand_in(matrix.element, [m as usize, matrix.extent[1]]);
            *matrix = RawMatrix { is_conjugated: matrix.is_conjugated, ..stand_in };
            *matrix
        };
        let of_a = self.indices.gather.map(|_| replace(a));
        let of_d = self.indices.scatter.map(|_| [replace(c), replace(d)][1]);
        let bytes = |it: RawMatrix| {
            padded(it.extent[0].saturating_mul(it.strides[0] * it.element.unit_bytes()))
        };
        let [of_a, of_scales, of_d] = [of_a, self.scales_stand_in(m), of_d].map(|it| it.map(bytes));
        let owners = of_d.map(|_| padded(self.d.extent[0].saturating_mul(size_of::<u32>())));
        StandIns([of_a, of_scales, of_d, owners])
    }

    /// Puts the stand-ins of `raw` into the `workspace`, and queues the gathers that fill them. Only the rows before the
    /// number at `end` count, unless that is null.
    ///
    /// # Safety
    /// `raw` must be this problem, checked and claimed for `stream`. `workspace` must be its stand-ins'
    /// [`bytes`](StandIns::bytes), aligned to 16.
    pub(super) unsafe fn gather_rows(
        &mut self,
        (raw, kernel): (&mut RawProblem, &Description),
        (mut workspace, end): (*mut u8, *const u32),
        stream: &Stream,
    ) -> Result<(), Error> {
        let [of_a, of_scales, of_d, _] = raw.stand_ins.0.map(|bytes| {
            let start = workspace;
            workspace = workspace.wrapping_add(bytes?);
            Some(start as u64)
        });
        // SAFETY: the caller vouches for the sources, and each stand-in has its own part of the workspace.
        let gather = |indices: Slice<'_, u32>, source: RawMatrix, result: RawMatrix| unsafe {
            copy(Direction::Gather, indices, [source, result], end).run(stream)
        };
        if let Some((indices, address)) = self.indices.gather.zip(of_a).filter(|_| raw.size.k > 0) {
            raw.inputs[0].address = address;
            gather(indices, self.inputs[0], raw.inputs[0])?;
            if let Some((stand_in, address)) = self.scales_stand_in(raw.size.m).zip(of_scales) {
                let stand_in = RawMatrix { address, ..stand_in };
                gather(indices, self.sides.replace_scales_of_a(stand_in), stand_in)?;
            }
        }
        if let Some((indices, address)) = self.indices.scatter.zip(of_d) {
            (raw.c.address, raw.d.address) = (address, address);
            if raw.scalars[1] != RawScalar::Host(c64::ZERO)
                || kernel.output_kind == OutputKind::Fusion
            {
                gather(indices, self.c.unwrap_or(self.d), raw.c)?;
            }
        }
        Ok(())
    }

    /// Queues the scatter of the result of `raw`, if the problem has one.
    ///
    /// # Safety
    /// As for [`gather_rows`](Self::gather_rows), which must have placed the result.
    pub(super) unsafe fn scatter_rows(
        &self,
        raw: &RawProblem,
        end: *const u32,
        stream: &Stream,
    ) -> Result<(), Error> {
        let Some((indices, bytes)) = self.indices.scatter.zip(raw.stand_ins.0[2]) else {
            return Ok(());
        };
        let owners = (raw.d.address as usize + bytes) as *mut u32;
        // SAFETY: the caller vouches for both matrices, and the owners' part of the workspace follows the result's.
        Ok(unsafe {
            copy(Direction::Scatter { owners }, indices, [raw.d, self.d], end).run(stream)
        }?)
    }
}

impl RawProblem {
    /// The problem as `kernel` takes it: with the gathered A itself, if the kernel can read that through the indices.
    pub(super) fn for_kernel(mut self, kernel: &Description) -> Self {
        let suits = |a: &RawMatrix| {
            kernel.supports.contains(Features::INDEXED_ROWS)
                && a.element == kernel.inputs[0]
                && a.has_aligned_rows()
        };
        if let Some(a) = self.gathered.filter(suits) {
            (self.inputs[0], self.stand_ins.0[0], self.reads_indices) = (a, None, true);
        }
        self
    }
}

impl Indices<'_> {
    pub fn is_any(&self) -> bool {
        self.gather.is_some() || self.scatter.is_some()
    }

    /// Makes `stream` wait for other streams' writes to the indices.
    pub fn claim(&self, stream: &Stream) -> Result<(), Error> {
        for indices in [self.gather, self.scatter].iter().flatten() {
            indices.device_ptr(stream)?;
        }
        Ok(())
    }
}

impl StandIns {
    pub fn is_any(&self) -> bool {
        *self != Self::default()
    }

    /// The bytes that gathering A writes.
    pub fn gathered_bytes(&self) -> usize {
        self.0[0].unwrap_or(0)
    }

    pub fn has_result(&self) -> bool {
        self.0[2].is_some()
    }

    pub fn bytes(&self) -> usize {
        self.0.into_iter().flatten().fold(0, usize::saturating_add)
    }
}

/// The copy from the first of the `matrices` to the second.
fn copy(
    direction: Direction,
    indices: Slice<'_, u32>,
    matrices: [RawMatrix; 2],
    end: *const u32,
) -> CopyRows {
    let [source, result] = matrices.map(|it| Rows {
        address: it.address as usize,
        count: it.extent[0] as u32,
        strides: it.strides,
    });
    let (columns, element_bytes) = (matrices[0].extent[1] as u32, matrices[0].element.unit_bytes());
    CopyRows {
        direction,
        source,
        result,
        columns,
        element_bytes,
        indices: indices.address() as _,
        end,
    }
}
