//! The shapes of the operands, and that of their product.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use falchion::gemm::{MAX_BATCHES, MAX_EXTENT};
use falchion_core::ElementType;

use super::operand::Operand;

/// The most that an operand or the result may take, which is more than a GPU has.
const MAX_BYTES: u128 = 256 << 30;

/// The shape of a matrix, or of a batch of them. It prints as `2×3` or `5×2×3`.
#[derive(Clone, Copy)]
pub struct Shape {
    /// The length of the first axis, if there are three.
    pub batches: Option<usize>,
    /// The rows and columns of each matrix.
    pub extent: [usize; 2],
}

impl Shape {
    pub const SCALAR: Self = Self { batches: None, extent: [1, 1] };

    /// The shape of A·B + C, or why they do not fit. A single matrix serves every batch, as in NumPy.
    pub fn of_result(a: &Operand, b: &Operand, c: Option<&Operand>) -> Result<Self> {
        let both = || format!("cannot multiply {:?} by {:?}", a.array().shape, b.array().shape);
        let (of_a, of_b) = (a.shape().with_context(both)?, b.shape().with_context(both)?);
        let ([m, k], [b_rows, n]) = (of_a.extent, of_b.extent);
        ensure!(k == b_rows, "{a} is {of_a}, so {b} needs {k} rows, but it is {of_b}");
        let batches = broadcast(of_a.batches, of_b.batches)
            .with_context(|| format!("{a} is {of_a} and {b} is {of_b}"))?;
        let product = Self { batches, extent: [m, n] };
        let result = c.map_or(Ok(product), |c| product.plus(c))?;

        ensure!(
            m.max(n).max(k) <= MAX_EXTENT,
            "m×n×k is {m}×{n}×{k}, but none may be more than {MAX_EXTENT}"
        );
        let count = result.matrices();
        ensure!(count <= MAX_BATCHES, "{count} batches are too many: the limit is {MAX_BATCHES}");
        Ok(result)
    }

    fn plus(self, c: &Operand) -> Result<Self> {
        let both = || format!("cannot add {:?} to {:?}", c.array().shape, self.axes());
        let of_c = c.shape().with_context(both)?;
        ensure!(of_c.extent == self.extent, "{c} is {of_c}, but A·B is {self}");
        let batches = broadcast(self.batches, of_c.batches)
            .with_context(|| format!("{c} is {of_c} and A·B is {self}"))?;
        Ok(Self { batches, ..self })
    }

    /// Refuses too many bytes of `element`, given axes that [`of_result`](Self::of_result) accepts.
    pub fn check_size(self, element: ElementType) -> Result<()> {
        let bits = self.lines() as u128 * self.extent[1] as u128 * u128::from(element.bits());
        let [needs, most] = [bits / 8, MAX_BYTES].map(|bytes| bytes.div_ceil(1 << 30));
        ensure!(needs <= most, "{self} {element} takes {needs} GiB, and the limit is {most} GiB");
        Ok(())
    }

    /// The shape with its last two axes swapped, if `condition` holds.
    pub fn transposed_if(self, condition: bool) -> Self {
        let [rows, columns] = self.extent;
        if condition { Self { extent: [columns, rows], ..self } } else { self }
    }

    pub fn matrices(self) -> usize {
        self.batches.unwrap_or(1)
    }

    /// The rows of all its matrices.
    pub fn lines(self) -> usize {
        self.matrices() * self.extent[0]
    }

    pub fn elements(self) -> usize {
        self.axes().into_iter().product()
    }

    /// The length of each axis.
    pub fn axes(self) -> Vec<usize> {
        self.batches.into_iter().chain(self.extent).collect()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.axes().iter().map(usize::to_string)).join("×"))
    }
}

fn broadcast(first: Option<usize>, second: Option<usize>) -> Result<Option<usize>> {
    match (first, second) {
        (None, only) | (only, None) | (Some(1), only) | (only, Some(1)) => Ok(only),
        _ if first == second => Ok(first),
        _ => bail!("the numbers of batches must be equal, or one must be 1"),
    }
}
