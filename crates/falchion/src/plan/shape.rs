//! What all the problems of a plan have in common.

use std::ptr;

use falchion_core::{ElementType, Stored};
use falchion_epilogue::Activation;
use falchion_gemm::internal::VECTOR_BYTES;
use falchion_gemm::packed::WeightLayout;
use falchion_gemm::{BatchStrides, Error, MAX_EXTENT, Math, Operand, Problem, RawMatrix, Split};
use falchion_layout::Matrix;
use falchion_runtime::{MatrixView, Slice};

use super::members::{Count, Members};

/// Allocations are aligned to this at least.
pub(super) const LINE_BYTES: usize = 256;

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub max_m: usize,
    pub n: usize,
    /// In elements, even if several share a byte.
    pub k: usize,
    /// A, B and D.
    pub matrices: [Storage; 3],
    pub count: Count,
    /// The layout of B, if it is a packed weight.
    pub weight: Option<WeightLayout>,
    /// Whether the products have block scales, and whether scales of D.
    pub has_scales: [bool; 2],
    pub conjugates: [bool; 2],
    /// The activation of a fused linear operation, or `None` for a plain or gated product.
    pub activation: Option<Activation>,
    /// The activation of a gate.
    pub gate: Option<Activation>,
    /// Whether all the gate's columns come before all the others.
    pub is_stacked: bool,
    pub math: Math,
    pub split: Option<Split>,
    pub multiprocessors: Option<u32>,
}

/// How a matrix lies in memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Storage {
    pub element: ElementType,
    pub order: Matrix,
    /// The leading dimension, or `None` if the matrix is packed.
    pub ld: Option<usize>,
    /// The stored units from one batch or group to the next, or `None` if each follows the last.
    pub stride: Option<usize>,
    /// The bytes that its address is a multiple of.
    pub alignment: usize,
}

impl Shape {
    /// Checks what a [`Problem`] would not, or would not say as clearly.
    pub fn validate(&self) -> Result<(), Error> {
        if self.max_m.max(self.n).max(self.k) > MAX_EXTENT {
            return Err(Error::TooLarge(self.max_m, self.n, self.k));
        }
        if !self.matrices[..2]
            .iter()
            .all(|input| self.k.is_multiple_of(input.element.unit_elements()))
        {
            return Err(Error::InvalidOption("k must fill whole bytes of A and B"));
        }
        match (self.count, self.matrices.map(|storage| storage.stride.is_some())) {
            (Count::Batches(_), _)
            | (Count::Groups(_), [false, _, false])
            | (_, [false, false, false]) => {}
            _ => return Err(Error::InvalidOption("a stride needs batches, or for B groups")),
        }
        let operands = [Operand::A, Operand::B, Operand::D].into_iter().zip(self.matrices);
        for ((operand, storage), extent) in operands.zip(self.extents(self.max_m)) {
            let (has, needs) = (storage.ld(extent), storage.line(extent));
            if has < needs {
                return Err(Error::mismatch(operand, "leading dimension", has, needs));
            }
        }
        Ok(())
    }

    /// The problem with `m` rows, and inputs at the least aligned addresses allowed. It must never run.
    pub fn problem(&self, m: usize) -> Problem<'static> {
        // SAFETY: it is only planned.
        unsafe {
            self.problem_in(m, [ptr::without_provenance_mut(LINE_BYTES); 3])
                .with_absent_scales(self.has_scales)
        }
    }

    /// The [problem](Self::problem) with `m` rows, in the memory at `starts`.
    ///
    /// # Safety
    /// If it runs, each must be as [`Problem::from_raw`] says for the [`bytes`](Self::bytes) of A, B or D.
    /// With groups it must never run, since their sizes lie nowhere.
    pub unsafe fn problem_in(&self, m: usize, starts: [*mut u8; 3]) -> Problem<'static> {
        let extents = self.extents(m);
        let [a, b, d] = [0, 1, 2].map(|at| {
            let (storage, start) = (self.matrices[at], starts[at].wrapping_add(self.offset(at)));
            let (element, extent) = (storage.element, extents[at]);
            RawMatrix::new(element, start.cast(), extent, storage.order, storage.ld(extent))
        });
        // SAFETY: the caller vouches for the memory.
        let problem = self.with_options(unsafe {
            match self.weight {
                Some(layout) => Problem::from_raw_weight(a, (layout, starts[1]), None, d),
                None => Problem::from_raw([a, b], None, d, 1),
            }
        });
        let Members { count, strides: [a, b, d] } = self.members(m);
        match count {
            Count::One => problem,
            Count::Batches(count) => problem.batched(count, BatchStrides { a, b, c: d, d }),
            Count::Groups(count) => {
                // SAFETY: the caller vouches that it never runs.
                problem.grouped(unsafe { Slice::from_raw(ptr::dangling(), count) }, b)
            }
        }
    }

    /// The batches or groups of a run with `m` rows.
    pub fn members(&self, m: usize) -> Members {
        let units = self.units(m);
        let strides = [0, 1, 2].map(|at| self.matrices[at].stride.unwrap_or(units[at]));
        match self.count {
            Count::One => Members::ONE,
            Count::Batches(_) => Members { count: self.count, strides },
            Count::Groups(count) => Members::groups(count, strides[1]),
        }
    }

    /// The memory that A, B and D take in that problem, or `usize::MAX` if that is more.
    pub fn bytes(&self, m: usize) -> [usize; 3] {
        let (units, Members { count, strides }) = (self.units(m), self.members(m));
        let others = match count {
            Count::One => 0,
            Count::Batches(count) | Count::Groups(count) => count.saturating_sub(1),
        };
        [0, 1, 2].map(|at| {
            let units = others.saturating_mul(strides[at]).saturating_add(units[at]);
            let bytes = units.saturating_mul(self.matrices[at].element.unit_bytes());
            bytes.saturating_add(self.offset(at))
        })
    }

    pub fn with_options<'a>(&self, problem: Problem<'a>) -> Problem<'a> {
        let mut problem = problem.math(self.math).conjugate(self.conjugates[0], self.conjugates[1]);
        if let Some(activation) = self.activation {
            problem = problem.activation(activation);
        }
        if let Some(activation) = self.gate {
            let gated = if self.is_stacked { Problem::gated_stacked } else { Problem::gated };
            problem = gated(problem, activation);
        }
        if let Some(split) = self.split {
            problem = problem.split(split);
        }
        match self.multiprocessors {
            Some(limit) => problem.multiprocessors(limit),
            None => problem,
        }
    }

    /// Says how the matrices differ from the planned ones, if they do.
    pub fn check<A: Stored, D: Stored>(
        &self,
        a: MatrixView<'_, A>,
        check_b: impl FnOnce([usize; 2]) -> Result<(), Error>,
        d: MatrixView<'_, D>,
    ) -> Result<(), Error> {
        if a.rows() > self.max_m {
            return Err(Error::TooManyRows(a.rows(), self.max_m));
        }
        let extents = self.extents(a.rows());
        self.matrices[0].check(Operand::A, a, extents[0])?;
        check_b(extents[1])?;
        self.matrices[2].check(Operand::D, d, extents[2])
    }

    /// Where matrix number `index` starts in its memory. The place of D decides nothing.
    fn offset(&self, index: usize) -> usize {
        if index < 2 { self.matrices[index].alignment % VECTOR_BYTES } else { 0 }
    }

    /// The stored units of one A, B and D, with the padding of their last lines.
    fn units(&self, m: usize) -> [usize; 3] {
        let extents = self.extents(m);
        let [a, b, d] = [0, 1, 2].map(|at| self.matrices[at].units(extents[at]));
        [a, self.weight.map_or(b, |weight| weight.bytes()), d]
    }

    /// The extents of A, B and D, in stored units.
    fn extents(&self, m: usize) -> [[usize; 2]; 3] {
        let depth = |input: usize| self.k / self.matrices[input].element.unit_elements();
        [[m, depth(0)], [depth(1), self.n], [m, self.n >> u32::from(self.gate.is_some())]]
    }
}

impl Storage {
    fn line(&self, [rows, columns]: [usize; 2]) -> usize {
        if self.order == Matrix::RowMajor { columns } else { rows }
    }

    fn ld(&self, extent: [usize; 2]) -> usize {
        self.ld.unwrap_or(self.line(extent))
    }

    fn units(&self, extent @ [rows, columns]: [usize; 2]) -> usize {
        self.line([columns, rows]).saturating_mul(self.ld(extent))
    }

    pub fn check<T: Stored>(
        &self,
        operand: Operand,
        view: MatrixView<'_, T>,
        extent @ [rows, columns]: [usize; 2],
    ) -> Result<(), Error> {
        let require = |property, has, needs| match has == needs {
            true => Ok(()),
            false => Err(Error::mismatch(operand, property, has, needs)),
        };
        require("number of rows", view.rows(), rows)?;
        require("number of columns", view.columns(), columns)?;
        let ld = self.ld(extent);
        let [down, across] = if self.order == Matrix::RowMajor { [ld, 1] } else { [1, ld] };
        // The stride of an axis of length 1 means nothing.
        if rows > 1 {
            require("row stride", view.row_stride(), down)?;
        }
        if columns > 1 {
            require("column stride", view.column_stride(), across)?;
        }
        if rows == 0 || columns == 0 {
            return Ok(());
        }
        let alignment = 1 << (view.address() | self.alignment as u64).trailing_zeros();
        require("alignment in bytes", alignment, self.alignment)
    }
}
