//! A problem as plain data.

use std::fmt;

use falchion::gemm::{GemmKernel, Kind};
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::numbers::{ElementType, c64};
use falchion::{Activation, Arch, Math, Split};

use crate::fill::Fill;
use crate::place::Storage;

/// A problem, its data, and what runs it.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// What runs the case.
    pub runner: Runner,
    /// The types of A, B and D.
    pub types: [ElementType; 3],
    /// m, n and k. K counts stored units, and n the columns of B.
    pub size: [usize; 3],
    /// How A, B, C and D lie in memory.
    pub storage: [Storage; 4],
    /// The values in A, B and C. A matrix that must not be read is poisoned instead.
    pub fills: [Fill; 3],
    /// Whether the last rounding is the only error allowed.
    pub is_exact: bool,
    /// α and β, which must be values of the type that D is computed in.
    pub scalars: [c64; 2],
    /// Whether α and β lie in device memory.
    pub has_device_scalars: bool,
    /// Where C is.
    pub source: Source,
    /// Whether A is conjugated, and B.
    pub conjugate: [bool; 2],
    /// The arithmetic.
    pub math: Math,
    /// The batches or groups.
    pub batches: Batches,
    /// What follows the sum.
    pub layer: Option<Layer>,
    /// How K must be cut.
    pub split: Option<Split>,
    /// The limit on SMs.
    pub multiprocessors: Option<u32>,
    /// Whether the case brings a workspace, just as large as its plan says.
    pub lends_workspace: bool,
    /// Whether the reference runs on the host even for a GPU.
    pub is_checked_on_host: bool,
    /// The seed of the data.
    pub seed: u64,
}

/// What runs a case.
#[derive(Clone, Copy)]
pub enum Runner {
    /// This kernel.
    Kernel(&'static GemmKernel),
    /// The kernel that a handle picks, up to this architecture.
    Choice(Arch),
}

/// Where C is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// None is given, so it is what D holds.
    InPlace,
    /// D is given as C too.
    Aliased,
    /// C has memory of its own.
    Apart,
}

/// The products of a case.
#[derive(Clone, Copy, Debug)]
pub enum Batches {
    /// This many batches, a stride apart.
    Strided(usize),
    /// This many batches, found through arrays of pointers.
    Pointers(usize),
    /// Groups of these many rows.
    Groups(&'static [u32]),
}

/// The options of a layer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layer {
    /// The row scales, the column scales and the bias.
    pub vectors: [Option<Entries>; 3],
    /// The elements from an aligned address to the start of each.
    pub offset: usize,
    /// The activation.
    pub activation: Activation,
    /// Whether the layer pairs columns as gate and value.
    pub is_gated: bool,
    /// The range that results are clamped to.
    pub clamp: Option<[f32; 2]>,
}

/// What a vector of a layer has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entries {
    /// One scale for everything.
    Single,
    /// An entry for each row or column.
    Shared,
    /// An entry for each row or column of each batch or group.
    PerBatch,
}

impl Case {
    /// D = A·B on small integers in the orders of a linear layer, by the library's choice of kernel.
    pub fn new(types: [ElementType; 3], size: [usize; 3]) -> Self {
        Self {
            runner: Runner::Choice(Arch::Sm90a),
            types,
            size,
            storage: [RowMajor, ColumnMajor, RowMajor, RowMajor].map(Storage::padded),
            fills: [Fill::Integers; 3],
            is_exact: true,
            scalars: [c64::ONE, c64::ZERO],
            has_device_scalars: false,
            source: Source::InPlace,
            conjugate: [false; 2],
            math: Math::Standard,
            batches: Batches::Strided(1),
            layer: None,
            split: None,
            multiprocessors: None,
            lends_workspace: true,
            is_checked_on_host: false,
            seed: 0,
        }
    }

    /// D = A·B on small integers by `kernel`, in its own types and orders. m and n shrink to what it
    /// takes.
    pub fn on(kernel: &'static GemmKernel, [m, n, k]: [usize; 3]) -> Self {
        let it = kernel.description();
        let [m, n] = match it.kind {
            Kind::MatrixVector if m < n => [1, n],
            Kind::MatrixVector => [m, 1],
            Kind::Tiny if m * n > 256 => [m.min(17), n.min(15)],
            _ if it.is_paired => [m, n.next_multiple_of(2)],
            _ => [m, n],
        };
        // Kernels for `tf32` get `f32`, which they must round.
        let [a, b] = it.inputs.map(ElementType::unrounded);
        let [a_order, b_order] = it.layouts.unwrap_or([RowMajor, ColumnMajor]);
        Self {
            runner: Runner::Kernel(kernel),
            storage: [a_order, b_order, RowMajor, RowMajor].map(Storage::padded),
            math: it.math,
            layer: it.is_paired.then(|| Layer { is_gated: true, ..Layer::default() }),
            ..Self::new([a, b, it.output], [m, n, k])
        }
    }

    /// Gives the case these real α and β, and a C of its own.
    pub fn scaled(self, alpha: f64, beta: f64) -> Self {
        Self { scalars: [alpha, beta].map(c64::from), source: Source::Apart, ..self }
    }

    /// Fills the matrices with any values, which must come out within the reference's bounds.
    pub fn on_reals(self) -> Self {
        Self { fills: [Fill::Reals; 3], is_exact: false, ..self }
    }

    /// Puts these values in A and B.
    pub fn filled(self, a: Fill, b: Fill) -> Self {
        Self { fills: [a, b, self.fills[2]], ..self }
    }

    /// Leaves no gaps in any matrix.
    pub fn packed(self) -> Self {
        Self { storage: self.storage.map(|it| Storage::packed(it.order)), ..self }
    }

    /// Changes how A, B, C or D lies, counted from 0.
    pub fn stored(mut self, operand: usize, change: impl FnOnce(&mut Storage)) -> Self {
        change(&mut self.storage[operand]);
        self
    }

    /// Makes the case this many strided batches.
    pub fn batched(self, count: usize) -> Self {
        Self { batches: Batches::Strided(count), ..self }
    }

    /// Makes the case groups of these sizes.
    pub fn grouped(self, sizes: &'static [u32]) -> Self {
        Self { batches: Batches::Groups(sizes), ..self }
    }

    /// Cuts K in this way.
    pub fn split(self, split: Split) -> Self {
        Self { split: Some(split), ..self }
    }

    /// Whether D has no elements.
    pub fn is_empty(&self) -> bool {
        self.size[..2].contains(&0) || self.batches.count() == 0
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kernel(kernel) => f.write_str(kernel.description().name),
            Self::Choice(arch) => write!(f, "the choice up to {arch}"),
        }
    }
}

impl Batches {
    /// The number of batches or groups.
    pub fn count(self) -> usize {
        match self {
            Self::Strided(count) | Self::Pointers(count) => count,
            Self::Groups(sizes) => sizes.len(),
        }
    }
}

impl Layer {
    /// A bias and an activation.
    pub fn biased(activation: Activation) -> Self {
        Self { vectors: [None, None, Some(Entries::Shared)], activation, ..Self::default() }
    }
}
