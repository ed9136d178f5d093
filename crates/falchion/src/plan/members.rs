//! The batches or groups of a plan's products.

use falchion_gemm::{BatchStrides, Error, Operand};

/// How many products one run computes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Count {
    One,
    Batches(usize),
    Groups(usize),
}

/// The products of one run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Members {
    pub count: Count,
    /// The stored units from one to the next in A, B and D. Groups have only a stride of B.
    pub strides: [usize; 3],
}

impl Members {
    pub const ONE: Self = Self { count: Count::One, strides: [0; 3] };

    pub fn batches(count: usize, BatchStrides { a, b, d, .. }: BatchStrides) -> Self {
        Self { count: Count::Batches(count), strides: [a, b, d] }
    }

    pub fn groups(count: usize, b_stride: usize) -> Self {
        Self { count: Count::Groups(count), strides: [0, b_stride, 0] }
    }

    /// Says how a run's products differ from the `planned` ones, if they do.
    pub fn check(self, planned: Self) -> Result<(), Error> {
        let refuse = |rule| Err(Error::InvalidOption(rule));
        let (operand, property, has, needs) = match (self.count, planned.count) {
            (Count::One, Count::One) => return Ok(()),
            (Count::Batches(has), Count::Batches(needs)) => {
                (Operand::D, "number of batches", has, needs)
            }
            (Count::Groups(has), Count::Groups(needs)) => {
                (Operand::B, "number of groups", has, needs)
            }
            (_, Count::One) => return refuse("the plan was made for neither batches nor groups"),
            (_, Count::Batches(_)) => {
                return refuse("the plan was made for runs that are `batched`");
            }
            (_, Count::Groups(_)) => {
                return refuse("the plan was made for runs that are `grouped`");
            }
        };
        if has != needs {
            return Err(Error::mismatch(operand, property, has, needs));
        }
        let strides = self.strides.into_iter().zip(planned.strides);
        let mut strides = [Operand::A, Operand::B, Operand::D].into_iter().zip(strides);
        // The stride of a single product means nothing.
        match strides.find(|(_, (given, planned))| has > 1 && given != planned) {
            Some((operand, (has, needs))) => {
                Err(Error::mismatch(operand, "batch stride", has, needs))
            }
            None => Ok(()),
        }
    }
}
