//! One kernel, as one kind of GEMM.

use std::ptr;

use falchion_gemm::{Error, Features, GemmKernel, Operand};
use falchion_layout::Matrix::{ColumnMajor, RowMajor};
use falchion_runtime::{Device, SliceMut, Stream};

use super::{Configuration, GemmArguments, GemmKind, OperationDescription, SplitKMode};
use crate::Launched;

/// A kernel as one kind of GEMM. It never changes: what a run needs is in an [`InitializedOperation`].
///
/// A and B have the layouts of its description, and C and D are row-major.
#[derive(Clone, Debug)]
pub struct Operation {
    kernel: &'static GemmKernel,
    description: OperationDescription,
    pub(super) split_k_mode: SplitKMode,
}

/// An operation with its configuration and its device memory. CUTLASS calls this the host workspace.
#[derive(Debug)]
pub struct InitializedOperation<'a> {
    operation: &'a Operation,
    configuration: Configuration,
    workspace: Option<SliceMut<'a, u8>>,
}

impl Operation {
    /// An operation for each kind of GEMM that `kernel` can do, and each pair of layouts that it takes.
    ///
    /// Hopper's kernels take no arrays of pointers.
    pub fn all_of(kernel: &'static GemmKernel) -> impl Iterator<Item = Self> {
        let description = kernel.description();
        let kinds =
            [GemmKind::Plain, GemmKind::Batched, GemmKind::Array].into_iter().filter(|&kind| {
                kind != GemmKind::Array || description.supports.contains(Features::POINTER_ARRAYS)
            });
        let layouts = [RowMajor, ColumnMajor]
            .into_iter()
            .flat_map(|a| [[a, ColumnMajor], [a, RowMajor]])
            .filter(|&layouts| description.layouts.is_none_or(|taken| taken == layouts));
        kinds.flat_map(move |kind| {
            layouts.clone().map(move |layouts| Self {
                kernel,
                description: OperationDescription::new(description, kind, layouts),
                split_k_mode: SplitKMode::default(),
            })
        })
    }

    /// The same operation, but adding up slices of K in this way.
    #[must_use]
    pub fn with_split_k_mode(&self, split_k_mode: SplitKMode) -> Self {
        Self { split_k_mode, ..self.clone() }
    }

    /// What the operation computes, and where it can run.
    pub fn description(&self) -> &OperationDescription {
        &self.description
    }

    /// The kernel that the operation launches.
    pub fn kernel(&self) -> &'static GemmKernel {
        self.kernel
    }

    /// Says why the operation cannot run this problem on `device`, if it cannot. It follows no pointer.
    pub fn can_implement(
        &self,
        configuration: impl Into<Configuration>,
        arguments: &GemmArguments<'_>,
        device: &Device,
    ) -> Result<(), Error> {
        self.workspace_bytes(&configuration.into(), arguments, device).map(drop)
    }

    /// The host memory that [`initialize`](Self::initialize) takes, which is the value that it returns.
    pub fn host_workspace_bytes(&self) -> usize {
        size_of::<InitializedOperation<'_>>()
    }

    /// The device memory that any run with this configuration can need, for partial sums and for copies
    /// of inputs whose extents or strides are not multiples of 16 bytes.
    pub fn device_workspace_bytes(
        &self,
        configuration: impl Into<Configuration>,
        device: &Device,
    ) -> Result<usize, Error> {
        let d =
            ptr::without_provenance_mut(self.description.alignments.into_iter().fold(8, Ord::max));
        // The strides of C may be anything if the runs bring none.
        let (c, alpha, beta) = (ptr::null(), 1.into(), 0.into());
        let arguments = GemmArguments { a: d, b: d, c, d, alpha, beta };
        self.workspace_bytes(&configuration.into(), &arguments, device)
    }

    /// Checks the configuration and the workspace, and has the driver compile the kernel.
    ///
    /// The workspace needs [`device_workspace_bytes`](Self::device_workspace_bytes), aligned to 16, and
    /// may hold anything. If that is 0, it may be `None`.
    pub fn initialize<'a>(
        &'a self,
        configuration: impl Into<Configuration>,
        workspace: Option<SliceMut<'a, u8>>,
        stream: &Stream,
    ) -> Result<InitializedOperation<'a>, Error> {
        let configuration = configuration.into();
        let needs = self.device_workspace_bytes(configuration, stream.device())?;
        let has = workspace.as_ref().map_or(0, SliceMut::len);
        if has < needs {
            return Err(Error::too_short(Operand::Workspace, has, needs));
        }
        self.kernel.load(stream.device())?;
        Ok(InitializedOperation { operation: self, configuration, workspace })
    }

    fn workspace_bytes(
        &self,
        configuration: &Configuration,
        arguments: &GemmArguments<'_>,
        device: &Device,
    ) -> Result<usize, Error> {
        self.kernel.check(device)?;
        // SAFETY: it is only planned.
        let problem = unsafe { self.problem(configuration, arguments) }?;
        Ok(self.kernel.plan(&problem, device)?.workspace_bytes())
    }
}

impl InitializedOperation<'_> {
    /// Makes the checks of [`Operation::can_implement`], and queues the GEMM on `stream`. It neither
    /// allocates nor waits.
    ///
    /// # Safety
    /// Until the work has finished, every matrix must be memory of the stream's device, of the types
    /// and extents that were described and configured. Nothing else may write the inputs meanwhile, or
    /// use D. D may overlap nothing but a C that is the very same matrix, and an overlap with A or B is
    /// not detected. The same holds for arrays of pointers, whose entries must also have the
    /// [alignments](OperationDescription::alignments).
    pub unsafe fn run(
        &mut self,
        arguments: &GemmArguments<'_>,
        stream: &Stream,
    ) -> Result<Launched, Error> {
        // SAFETY: the caller vouches for the matrices.
        let mut problem = unsafe { self.operation.problem(&self.configuration, arguments) }?;
        if let Some(workspace) = &mut self.workspace {
            problem = problem.workspace(workspace.reborrow());
        }
        Launched::run(self.operation.kernel, problem, stream)
    }
}
