//! A kernel, with the orders of the matrices that it is run on.

use std::fmt;

use anyhow::Result;
use falchion::gemm::GemmKernel;
use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use falchion_core::ElementType;
use falchion_profiler::{Contestant, Problem};

use super::point::Point;

#[derive(Clone, Copy)]
pub struct Operation {
    pub kernel: &'static GemmKernel,
    /// A, B and C.
    pub tensors: [Tensor; 3],
}

/// A matrix's type and order. It prints like `f16:column`.
#[derive(Clone, Copy, PartialEq)]
pub struct Tensor {
    pub element: ElementType,
    pub order: Matrix,
}

impl Operation {
    /// The forms in which a kernel reads its inputs where they lie, and writes a C of this order.
    pub fn all_of(kernel: &'static GemmKernel, order_c: Matrix) -> impl Iterator<Item = Self> {
        let description = kernel.description();
        let any =
            [RowMajor, ColumnMajor].into_iter().flat_map(|a| [[a, RowMajor], [a, ColumnMajor]]);
        let native = any.filter(|orders| description.layouts.is_none_or(|own| own == *orders));
        native.map(move |orders| {
            let [a, b] =
                [0, 1].map(|at| Tensor { element: description.inputs[at], order: orders[at] });
            let c = Tensor { element: description.output, order: order_c };
            // Kernels write rows, so a column-major C is Cᵀ = Bᵀ·Aᵀ.
            let tensors = if order_c == RowMajor { [a, b, c] } else { [b.t(), a.t(), c] };
            Self { kernel, tensors }
        })
    }

    /// Whether the two compute the same, and so can take turns on the same matrices.
    pub fn rivals(&self, other: &Self) -> bool {
        let math = |operation: &Self| operation.kernel.description().math;
        self.tensors == other.tensors && math(self) == math(other)
    }

    /// What the operation computes at `point`, unless its C does not suit α or β.
    pub fn problem(&self, point: &Point) -> Result<Problem> {
        let [a, b, c] = self.tensors.map(|tensor| tensor.element);
        let mut problem = Problem::new(a, point.size);
        (problem.inputs, problem.output, problem.math) =
            ([a, b], c, self.kernel.description().math);
        (problem.orders, problem.batches) = (self.tensors.map(|it| it.order), point.batches);
        problem.alpha = point.alpha.for_result(c, "--alpha")?;
        problem.beta = point.beta.for_result(c, "--beta")?;
        Ok(problem)
    }

    pub fn contestant(&self, point: &Point) -> Contestant {
        Contestant::default().kernel(self.kernel).split(point.split_mode.with(point.slices))
    }

    /// The class of the kernel's instructions, as CUTLASS names it.
    pub fn class(&self) -> &'static str {
        if self.kernel.description().instruction.m == 1 { "simt" } else { "tensorop" }
    }
}

impl Tensor {
    fn t(self) -> Self {
        Self { order: self.order.transposed(), ..self }
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.element, if self.order == RowMajor { "row" } else { "column" })
    }
}
