//! The list of operations.

use std::cmp::Reverse;
use std::slice;

use falchion_core::ElementType;
use falchion_gemm::{GemmKernel, Kind, Math, OutputKind};
use falchion_layout::Matrix;
use falchion_runtime::Device;

use super::{GemmKind, Operation, OperationDescription};

/// An ordered list of operations, each with a name of its own. The default is empty.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    operations: Vec<Operation>,
}

/// What an operation must compute, for [`Manifest::search`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Query {
    kind: GemmKind,
    inputs: [ElementType; 2],
    output: ElementType,
    layouts: [Matrix; 2],
    math: Math,
}

impl Manifest {
    /// The operations of every kernel in this build's catalogue, except those with fused options.
    pub fn from_catalogue() -> Self {
        let mut manifest = Self::default();
        falchion_kernels::catalogue()
            .filter(|kernel| kernel.description().output_kind == OutputKind::LinearCombination)
            .for_each(|kernel| manifest.append_kernel(kernel));
        manifest
    }

    /// Adds an operation at the end, and returns the earlier one of its name, which it removes.
    pub fn append(&mut self, operation: Operation) -> Option<Operation> {
        let name = &operation.description().name;
        let earlier = self.iter().position(|known| known.description().name == *name);
        self.operations.push(operation);
        earlier.map(|index| self.operations.remove(index))
    }

    /// Appends [all operations](Operation::all_of) of a kernel, such as one of your own.
    pub fn append_kernel(&mut self, kernel: &'static GemmKernel) {
        for operation in Operation::all_of(kernel) {
            self.append(operation);
        }
    }

    /// Removes every operation.
    pub fn clear(&mut self) {
        self.operations.clear();
    }

    /// The number of operations.
    pub fn len(&self) -> usize {
        self.operations.len()
    }

    /// Whether the manifest has no operations.
    pub fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    /// The operations, in the order that they were appended in.
    pub fn iter(&self) -> slice::Iter<'_, Operation> {
        self.operations.iter()
    }

    /// The operation of this name.
    pub fn find(&self, name: &str) -> Option<&Operation> {
        self.iter().find(|operation| operation.description().name == name)
    }

    /// The operations that answer `query` and run on `device`: the newest architecture first, then the
    /// widest alignment, then in the list's order. Clustered kernels come last, since they are for small products.
    ///
    /// Operations for vectors and tiny products take only some sizes, as [`Operation::can_implement`] says.
    pub fn search<'a>(
        &'a self,
        query: &Query,
        device: &Device,
    ) -> impl Iterator<Item = &'a Operation> + use<'a> {
        let suits = |operation: &&Operation| {
            query.matches(operation.description()) && operation.kernel().check(device).is_ok()
        };
        let mut found: Vec<_> = self.iter().filter(suits).collect();
        found.sort_by_key(|operation| {
            let description = operation.description();
            let is_clustered = description.kernel.kind == Kind::Clustered;
            (is_clustered, Reverse((description.kernel.resources.arch, description.alignments)))
        });
        found.into_iter()
    }
}

impl<'a> IntoIterator for &'a Manifest {
    type Item = &'a Operation;
    type IntoIter = slice::Iter<'a, Operation>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl Query {
    /// For A and B of these types and layouts, and C and D of type `output`.
    pub fn new(
        kind: GemmKind,
        inputs: [ElementType; 2],
        output: ElementType,
        layouts: [Matrix; 2],
    ) -> Self {
        let math = if inputs == [ElementType::Tf32; 2] { Math::Tf32 } else { Math::Standard };
        Self { kind, inputs, output, layouts, math }
    }

    /// Asks for other arithmetic than the standard one, such as [`Math::Tf32`].
    pub fn math(self, math: Math) -> Self {
        Self { math, ..self }
    }

    fn matches(&self, operation: &OperationDescription) -> bool {
        let is_rounded = self.math == Math::Tf32 && self.inputs == [ElementType::F32; 2];
        let inputs = if is_rounded { [ElementType::Tf32; 2] } else { self.inputs };
        let kernel = operation.kernel;
        (operation.kind, operation.layouts) == (self.kind, self.layouts)
            && (kernel.inputs, kernel.output, kernel.math) == (inputs, self.output, self.math)
    }
}
