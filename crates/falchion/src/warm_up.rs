//! Compiling kernels before their first use.

use falchion_gemm::{Error, Problem};

use crate::Handle;

/// The most rows that a shape can be warmed up for, since the kernel is chosen for each number of them.
pub const MAX_WARM_ROWS: usize = 65_536;

impl Handle {
    /// Has the driver compile every kernel that the handle picks for these `problems`.
    ///
    /// Nothing runs, and the problems' memory is not touched. For all the products with one weight,
    /// [`ShapePlanBuilder::warm_up`](crate::ShapePlanBuilder::warm_up) makes the problems.
    pub fn warm_up<'a>(
        &self,
        problems: impl IntoIterator<Item = Problem<'a>>,
    ) -> Result<(), Error> {
        for problem in problems {
            let (kernel, plan) = self.rank(&problem)?[0];
            if !plan.is_empty() {
                plan.load_repacking(self.device())?;
                kernel.load(self.device())?;
            }
        }
        Ok(())
    }
}
