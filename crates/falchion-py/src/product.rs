//! Choosing the kernels for a product, and queueing them.

use falchion::gemm::{GemmKernel, Problem};
use falchion::numbers::with_element;
use falchion::runtime::{Slice, SliceMut};
use falchion::{Activation, Error, Handle, Split, Stream};

use crate::indices::{A, B, C, D};
use crate::layout::{Bias, Layout};

/// D = activation(A·B + bias), apart from its memory.
#[derive(Clone)]
pub struct Product {
    pub layout: Layout,
    pub activation: Option<Activation>,
}

/// Where A, B, the bias and D start in the device's memory. Without a bias, its address is not used.
pub type Addresses = [usize; 4];

/// A product with a kernel for every launch, so that none is refused after another has written.
pub struct Launches<'a> {
    product: &'a Product,
    addresses: Addresses,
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
        let (mut choices, mut workspace_bytes) = (Vec::new(), 0);
        for launch in 0..self.layout.launches() {
            // SAFETY: it is only planned.
            let problem = unsafe { self.problem(launch, addresses) }.fitted_to(stream);
            let (kernel, plan) = handle.choose(&problem)?;
            workspace_bytes = plan.workspace_bytes().max(workspace_bytes);
            choices.push((kernel, plan.split()));
        }
        Ok(Launches { product: self, addresses, choices, workspace_bytes })
    }

    /// # Safety
    /// If it runs, as for [`Launches::run`].
    unsafe fn problem<'a>(&self, launch: usize, addresses: Addresses) -> Problem<'a> {
        let layout = &self.layout;
        let matrix = |operand: usize| layout.matrix(operand, launch, addresses[operand]);
        let (inputs, c) =
            ([A, B].map(matrix), (layout.bias == Some(Bias::Matrix)).then(|| matrix(C)));
        // SAFETY: the caller vouches for the arrays, and these matrices are parts of them.
        let mut problem = unsafe { Problem::from_raw(inputs, c, matrix(D), layout.batches()) };
        if layout.bias == Some(Bias::Vector) {
            let (bias, n) = (addresses[C], layout.columns());
            // SAFETY: the caller vouches for the bias, which has an element of D's type for each column.
            problem = unsafe {
                with_element!(layout.dtypes[C].element, T => {
                    problem.bias(Slice::from_raw(bias as *const T, n))
                })
            };
        }
        match self.activation {
            Some(activation) => problem.activation(activation),
            None => problem,
        }
    }
}

impl Launches<'_> {
    /// Queues them all, with the `workspace` at this address. Without one, each allocates what it needs.
    ///
    /// # Safety
    /// The arrays and the workspace must be memory of the stream's device, which other work uses only
    /// in the stream's order. The workspace may overlap nothing, and D only a bias that is D itself.
    pub unsafe fn run(&self, stream: &Stream, workspace: Option<usize>) -> Result<(), Error> {
        for (launch, &(kernel, split)) in self.choices.iter().enumerate() {
            // SAFETY: the caller vouches for the arrays.
            let problem = unsafe { self.product.problem(launch, self.addresses) };
            let mut problem = problem.fitted_to(stream).split(split);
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
