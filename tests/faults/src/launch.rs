//! Running a case.

use anyhow::{Context, Result, bail, ensure};
use falchion::gemm::{GemmKernel, Plan, Problem};
use falchion::{Error, Handle};

use crate::case::Runner;
use crate::fill::{CANARY, POISON};
use crate::memory::Memory;
use crate::operands::Operands;

/// The bytes on each side of the workspace. They leave it aligned to 16 and no more, as it may be.
const GUARD: usize = 272;

/// A kernel and a workspace for some operands. Queueing it does nothing else, and does not wait.
pub struct Launch<'a> {
    /// The kernel.
    pub kernel: &'static GemmKernel,
    /// How the kernel runs the problem.
    pub plan: Plan,
    workspace: Option<Memory<'a>>,
}

impl<'a> Operands<'a> {
    /// Picks the kernel, and makes the workspace.
    pub fn prepare(&self) -> Result<Launch<'a>> {
        let (kernel, plan) = self.choose(&self.problem())?;
        let workspace = self.case.lends_workspace.then(|| {
            let mut bytes = vec![CANARY; plan.workspace_bytes() + 2 * GUARD];
            bytes[GUARD..][..plan.workspace_bytes()].fill(POISON);
            Memory::holding(self.stream, &bytes)
        });
        Ok(Launch { kernel, plan, workspace: workspace.transpose()? })
    }

    /// Runs the problem once, and verifies it.
    pub fn run(&self) -> Result<Launch<'a>> {
        let launch = self.prepare()?;
        launch.queue(self)?;
        launch.verify(self)?;
        Ok(launch)
    }

    /// Checks that once it is spoiled, the problem is refused for this `reason` and writes nothing.
    pub fn require_refusal(
        &self,
        spoil: impl FnOnce(Problem<'_>) -> Problem<'_>,
        reason: &str,
    ) -> Result<()> {
        let problem = spoil(self.problem());
        let outcome = match self.case.runner {
            Runner::Kernel(kernel) => kernel.run(problem, self.stream),
            Runner::Choice(_) => self.choose(&problem).map(|(_, plan)| plan),
        };
        let Err(error) = outcome else {
            bail!("it must be refused with \"{reason}\", but was not")
        };
        ensure!(error.to_string().contains(reason), "\"{error}\" does not say \"{reason}\"");
        self.d.require_intact(0)
    }

    fn choose(&self, problem: &Problem<'_>) -> Result<(&'static GemmKernel, Plan), Error> {
        let device = self.stream.device();
        match self.case.runner {
            Runner::Kernel(kernel) => Ok((kernel, kernel.plan(problem, device)?)),
            Runner::Choice(arch) => Handle::new(device)?.up_to(arch).choose(problem),
        }
    }
}

impl Launch<'_> {
    /// Queues the problem of the `operands` that it was prepared for.
    pub fn queue(&self, operands: &Operands<'_>) -> Result<()> {
        let mut problem = operands.problem();
        if let Some(memory) = &self.workspace {
            problem = problem.workspace(memory.slice_mut().range(GUARD..memory.bytes() - GUARD)?);
        }
        self.kernel.run(problem, operands.stream)?;
        Ok(())
    }

    /// Waits for the launch, and checks D and the memory around D and the workspace.
    pub fn verify(&self, operands: &Operands<'_>) -> Result<()> {
        let kernel = self.kernel.description();
        let culprit = || format!("{} with the split {:?}", kernel.name, self.plan.split());
        operands.verify(kernel).with_context(culprit)?;
        if let Some(memory) = &self.workspace {
            for start in [0, memory.bytes() - GUARD] {
                let is_intact = memory.read(start..start + GUARD)? == [CANARY; GUARD];
                ensure!(is_intact, "{} wrote outside its workspace", culprit());
            }
        }
        Ok(())
    }
}
