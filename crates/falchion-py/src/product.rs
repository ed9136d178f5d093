//! Choosing the kernels for a product, and queueing them.

use std::array;

use falchion::fusion::Vector;
use falchion::gemm::{GemmKernel, Problem};
use falchion::numbers::with_element;
use falchion::runtime::{Slice, SliceMut};
use falchion::{Error, Handle, Math, MatrixView, Split, Stream};

use crate::array::Axis;
use crate::indices::{B, BIAS, COLUMN_SCALES, D, OPERANDS, ROW_SCALES};
use crate::layout::Layout;
use crate::options::Options;
use crate::weights::{BLOCK, Weights};

/// D = activation(scales·A·B + bias + C), apart from its memory.
#[derive(Clone)]
pub struct Product {
    pub layout: Layout,
    pub options: Options,
}

/// Where each operand starts in the device's memory. The address of one that is absent is not used.
pub type Addresses = [usize; OPERANDS];

/// A product with a kernel for every launch, so that none is refused after another has written.
pub struct Launches<'a> {
    product: &'a Product,
    addresses: Addresses,
    math: Math,
    choices: Vec<(&'static GemmKernel, Split)>,
    /// What the launch that needs the most takes.
    pub workspace_bytes: usize,
}

impl Product {
    /// Chooses the kernels for the SMs that `stream` has.
    pub fn plan(
        &self,
        handle: &Handle,
        addresses: Addresses,
        stream: &Stream,
    ) -> Result<Launches<'_>, Error> {
        self.options.with_best_math(handle, |math| {
            let (mut choices, mut workspace_bytes) = (Vec::new(), 0);
            for launch in 0..self.layout.launches() {
                // SAFETY: it is only planned.
                let problem = unsafe { self.problem(launch, addresses) }?;
                let (kernel, plan) = handle.choose(&problem.math(math).fitted_to(stream))?;
                workspace_bytes = plan.workspace_bytes().max(workspace_bytes);
                choices.push((kernel, plan.split()));
            }
            Ok(Launches { product: self, addresses, math, choices, workspace_bytes })
        })
    }

    /// # Safety
    /// If it runs, as for [`Launches::run`].
    unsafe fn problem<'a>(&self, launch: usize, at: Addresses) -> Result<Problem<'a>, Error> {
        let layout = &self.layout;
        let [Some(a), Some(b), c, Some(d)] = array::from_fn(|it| layout.matrix(it, launch, at[it]))
        else {
            unreachable!("every product has two inputs and a result")
        };
        // SAFETY: the caller vouches for the arrays, and these matrices are parts of them.
        let mut problem = unsafe {
            match self.options.weights {
                Weights::Packed(weight) => {
                    Problem::from_raw_weight(a, (weight, at[B] as *const u8), c, d)
                }
                _ => Problem::from_raw([a, b], c, d, layout.batches(D).len),
            }
        };
        // SAFETY: the caller vouches for the vectors, which are packed and have these types.
        unsafe {
            if let Some((dtype, len)) = layout.operands[BIAS] {
                problem = with_element!(dtype.element, T => {
                    problem.bias(Slice::from_raw(at[BIAS] as *const T, len))
                });
            }
            let [of_rows, of_columns] = [ROW_SCALES, COLUMN_SCALES].map(|operand| {
                let (_, len) = layout.operands[operand]?;
                Some(Slice::from_raw(at[operand] as *const f32, len))
            });
            if let (Weights::InBlocks, Some(of_x), Some(of_weight)) =
                (self.options.weights, of_rows, of_columns)
            {
                let [m, n, k] = layout.size();
                let [n, k] = [n, k].map(|side| side.div_ceil(BLOCK));
                let scales = (
                    MatrixView::row_major(of_x, m, k, k)?,
                    MatrixView::column_major(of_weight, k, n, k)?,
                );
                return Ok(self.options.apply(problem.block_scales(scales.0, scales.1)));
            }
            if let Some(scales) = of_rows {
                problem = problem.row_scales(self.row_scales(scales, launch)?);
            }
            if let Some(scales) = of_columns {
                problem = problem.column_scales(scales);
            }
        }
        Ok(self.options.apply(problem))
    }

    /// The part of `all` the row scales that belongs to this `launch`.
    fn row_scales<'a>(&self, all: Slice<'a, f32>, launch: usize) -> Result<Vector<'a, f32>, Error> {
        if all.len() == 1 {
            return Ok(all.into());
        }
        let (Axis { len, stride }, m) = (self.layout.batches(ROW_SCALES), self.layout.size()[0]);
        let rest = all.range(self.layout.offset(ROW_SCALES, launch)..all.len())?;
        Ok(Vector::batched(MatrixView::row_major(rest, len, m, stride.max(m))?))
    }
}

impl Launches<'_> {
    /// Queues them all, with the `workspace` at this address. Without one, each allocates what it needs.
    ///
    /// # Safety
    /// The arrays and the workspace must be memory of the stream's device, which other work uses only
    /// in the stream's order. The workspace may overlap nothing, and D only a C that is D itself.
    pub unsafe fn run(&self, stream: &Stream, workspace: Option<usize>) -> Result<(), Error> {
        for (launch, &(kernel, split)) in self.choices.iter().enumerate() {
            // SAFETY: the caller vouches for the arrays.
            let problem = unsafe { self.product.problem(launch, self.addresses) }?;
            let mut problem = problem.math(self.math).fitted_to(stream).split(split);
            if let Some(address) = workspace {
                // SAFETY: the caller vouches for it, and the launches use it one after another.
                let lent = unsafe { SliceMut::from_raw(address as *mut u8, self.workspace_bytes) };
                problem = problem.workspace(lent);
            }
            kernel.run(problem, stream)?;
        }
        Ok(())
    }
}
