//! Describing a plan, and making it.

use std::marker::PhantomData;
use std::sync::Mutex;

use falchion_core::{Stored, e4m3};
use falchion_epilogue::Activation;
use falchion_gemm::internal::VECTOR_BYTES;
use falchion_gemm::packed::WeightLayout;
use falchion_gemm::{Error, Math, Split};
use falchion_layout::Matrix;
use falchion_runtime::{Buffer, Stream};

use super::members::Count;
use super::shape::{Shape, Storage};
use super::trials::Trials;
use super::{Route, ShapePlan, routes};
use crate::Handle;
use crate::warm_up::MAX_WARM_ROWS;

/// A [`ShapePlan`] in the making, from [`Handle::plan`].
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing is planned until `build`"]
pub struct ShapePlanBuilder<'a, A, B, D> {
    handle: &'a Handle,
    shape: Shape,
    kernel: Option<&'a str>,
    /// How many kernels are timed for each range of m.
    candidates: usize,
    is_batch_invariant: bool,
    has_workspace: bool,
    types: PhantomData<(A, B, D)>,
}

impl Handle {
    /// Starts a plan for an A of up to `max_m` rows times a B of `k` by `n`.
    ///
    /// The defaults are those of a linear layer, y = x·Wᵀ: A and D are row-major and B is column-major,
    /// all are packed, and A and B start at multiples of 16 bytes.
    pub fn plan<A: Stored, B: Stored, D: Stored>(
        &self,
        max_m: usize,
        n: usize,
        k: usize,
    ) -> ShapePlanBuilder<'_, A, B, D> {
        let packed = |element, order, alignment| Storage {
            element,
            order,
            ld: None,
            stride: None,
            alignment,
        };
        let shape = Shape {
            max_m,
            n,
            k,
            matrices: [
                packed(A::ELEMENT, Matrix::RowMajor, VECTOR_BYTES),
                packed(B::ELEMENT, Matrix::ColumnMajor, VECTOR_BYTES),
                packed(D::ELEMENT, Matrix::RowMajor, size_of::<D>()),
            ],
            count: Count::One,
            weight: None,
            has_scales: [false; 2],
            conjugates: [false; 2],
            activation: None,
            gate: None,
            is_stacked: false,
            math: Math::Standard,
            split: None,
            multiprocessors: None,
        };
        ShapePlanBuilder {
            handle: self,
            shape,
            kernel: None,
            candidates: 1,
            is_batch_invariant: false,
            has_workspace: true,
            types: PhantomData,
        }
    }

    /// As [`plan`](Self::plan), for the products of [`linear`](Self::linear) with weights of this `layout`.
    pub fn plan_linear<A: Stored, D: Stored>(
        &self,
        max_m: usize,
        layout: WeightLayout,
    ) -> ShapePlanBuilder<'_, A, u8, D> {
        let [n, k] = layout.shape();
        let mut builder = self.plan(max_m, n, k);
        builder.shape.weight = Some(layout);
        builder
    }
}

impl<A: Stored, B: Stored> ShapePlanBuilder<'_, A, B, e4m3> {
    /// Plans for runs that give [`d_scales`](crate::PlannedGemm::d_scales).
    pub fn d_scales(mut self) -> Self {
        self.shape.has_scales[1] = true;
        self
    }
}

impl<'a, A: Stored, B: Stored, D: Stored> ShapePlanBuilder<'a, A, B, D> {
    /// Sets the orders of A, B and D. C may always have either.
    pub fn orders(mut self, a: Matrix, b: Matrix, d: Matrix) -> Self {
        for (matrix, order) in self.shape.matrices.iter_mut().zip([a, b, d]) {
            matrix.order = order;
        }
        self
    }

    /// Sets the leading dimension of A. Without it A is packed, so if it is column-major that is m.
    pub fn lda(mut self, ld: usize) -> Self {
        self.shape.matrices[0].ld = Some(ld);
        self
    }

    /// Sets the leading dimension of B. Without it B is packed.
    pub fn ldb(mut self, ld: usize) -> Self {
        self.shape.matrices[1].ld = Some(ld);
        self
    }

    /// Sets the leading dimension of D. Without it D is packed, so if it is column-major that is m.
    pub fn ldd(mut self, ld: usize) -> Self {
        self.shape.matrices[2].ld = Some(ld);
        self
    }

    /// Plans for runs that are [`batched`](super::PlannedGemm::batched), with this `count`.
    pub fn batched(mut self, count: usize) -> Self {
        self.shape.count = Count::Batches(count);
        self
    }

    /// Plans instead for runs that are [`grouped`](super::PlannedGemm::grouped), with this `count` of sizes. m then
    /// counts the rows of all groups.
    pub fn grouped(mut self, count: usize) -> Self {
        self.shape.count = Count::Groups(count);
        self
    }

    /// Sets the stored units from one batch of A to the next, or 0 if they share it. Without it each follows the last.
    pub fn stride_a(mut self, stride: usize) -> Self {
        self.shape.matrices[0].stride = Some(stride);
        self
    }

    /// As [`stride_a`](Self::stride_a), for the B of batches or groups.
    pub fn stride_b(mut self, stride: usize) -> Self {
        self.shape.matrices[1].stride = Some(stride);
        self
    }

    /// As [`stride_a`](Self::stride_a), for D, which batches cannot share.
    pub fn stride_d(mut self, stride: usize) -> Self {
        self.shape.matrices[2].stride = Some(stride);
        self
    }

    /// Says whether A, and whether B, may start at any element. The workspace then has room to repack it.
    pub fn misaligned(mut self, a: bool, b: bool) -> Self {
        for (input, is_misaligned) in self.shape.matrices.iter_mut().zip([a, b]) {
            input.alignment = if is_misaligned { input.element.unit_bytes() } else { VECTOR_BYTES };
        }
        self
    }

    /// Says whether to conjugate A, and whether B. Real elements stay as they are.
    pub fn conjugate(mut self, a: bool, b: bool) -> Self {
        self.shape.conjugates = [a, b];
        self
    }

    /// Chooses kernels whose runs can take a [bias](super::PlannedGemm::bias), scales and a clamp, and
    /// gives them this `activation`.
    pub fn layer(mut self, activation: Activation) -> Self {
        self.shape.activation = Some(activation);
        self
    }

    /// As [`layer`](Self::layer), for a [gated](crate::Gemm::gated) product, whose D has n/2 columns.
    pub fn gated(mut self, activation: Activation) -> Self {
        (self.shape.gate, self.shape.is_stacked) = (Some(activation), false);
        self
    }

    /// As [`gated`](Self::gated), for a [stacked](crate::Gemm::gated_stacked) gate.
    pub fn gated_stacked(mut self, activation: Activation) -> Self {
        (self.shape.gate, self.shape.is_stacked) = (Some(activation), true);
        self
    }

    /// Plans for runs that give [`block_scales`](crate::PlannedGemm::block_scales).
    pub fn block_scales(mut self) -> Self {
        self.shape.has_scales[0] = true;
        self
    }

    /// Chooses other arithmetic than the standard one, such as [`Math::Tf32`].
    pub fn math(mut self, math: Math) -> Self {
        self.shape.math = math;
        self
    }

    /// Cuts K in this way for every m, instead of the ones that are expected to be fastest.
    pub fn split(mut self, split: Split) -> Self {
        self.shape.split = Some(split);
        self
    }

    /// Uses the catalogue's kernel of this name for every m.
    pub fn kernel(self, name: &'a str) -> Self {
        Self { kernel: Some(name), ..self }
    }

    /// Times this many of the kernels that are expected to be fastest for each range of m, and takes the
    /// one that is. They run on scratch matrices of zeros, which L2 does not hold.
    ///
    /// Two such plans may then give different bits. The emulator times nothing, and keeps the expected one.
    pub fn timed(self, candidates: usize) -> Self {
        Self { candidates, ..self }
    }

    /// Occupies at most this many SMs with the product, to leave the others to other work.
    pub fn multiprocessors(mut self, limit: u32) -> Self {
        self.shape.multiprocessors = Some(limit);
        self
    }

    /// Makes the bits of a row of D depend neither on m nor on the row's place.
    ///
    /// Every m then gets the same tiled kernel and the same slices of K, which is slower for some.
    /// Another plan, even one that differs only in its largest m, may give other bits.
    pub fn batch_invariant(self) -> Self {
        Self { is_batch_invariant: true, ..self }
    }

    /// Gives the plan no workspace of its own, so that many plans can share one that their runs
    /// [bring](super::PlannedGemm::workspace).
    pub fn without_workspace(self) -> Self {
        Self { has_workspace: false, ..self }
    }

    /// Chooses the kernels, has the driver compile them, and allocates the workspace.
    ///
    /// It waits for that on a stream of its own.
    pub fn build(self) -> Result<ShapePlan<A, B, D>, Error> {
        let (Self { handle, shape, .. }, device) = (self, self.handle.device());
        shape.validate()?;
        let stream = device.new_stream()?;
        let routes = match self.kernel {
            Some(name) => {
                let handle = handle.only(name)?;
                // The kernel's own refusal says more than that no kernel was found.
                for kernel in handle.all_kernels() {
                    kernel.plan(&shape.problem(shape.max_m), device)?;
                }
                self.routes(&handle, &stream)?
            }
            None => self.routes(handle, &stream)?,
        };
        let workspace_bytes = routes.iter().map(|route| route.workspace_bytes).fold(0, usize::max);

        let workspace = self.has_workspace.then(|| Buffer::zeros(&stream, workspace_bytes));
        let workspace = workspace.transpose()?.map(Mutex::new);
        let mut modules = Vec::new();
        for route in routes.iter().filter(|route| !route.is_empty) {
            modules.extend(route.modules(&shape, device)?);
        }
        device.load(modules)?;
        // The first run may be in a capture, which cannot wait for the allocation.
        stream.synchronize()?;
        let device = device.clone();
        Ok(ShapePlan { device, shape, routes, workspace_bytes, workspace, types: PhantomData })
    }

    /// Makes no plan, but has the driver compile every kernel that [`Handle::gemm`] picks for this shape with any m,
    /// so that no such call waits for it. The largest m may be at most [`MAX_WARM_ROWS`].
    ///
    /// ```
    /// # use falchion::{Activation, Device, Handle, bf16};
    /// # let handle = Handle::new(&Device::emulator())?;
    /// handle.plan::<bf16, bf16, bf16>(512, 3072, 768).warm_up()?;
    /// // Calls with a bias have kernels of their own.
    /// handle.plan::<bf16, bf16, bf16>(512, 3072, 768).layer(Activation::Identity).warm_up()?;
    /// # Ok::<(), falchion::Error>(())
    /// ```
    pub fn warm_up(self) -> Result<(), Error> {
        let Self { handle, shape, .. } = self;
        shape.validate()?;
        if shape.max_m > MAX_WARM_ROWS {
            return Err(Error::InvalidOption("a shape can be warmed up for at most 65,536 rows"));
        }
        let problems = (1..=shape.max_m).map(|m| match self.is_batch_invariant {
            true => shape.problem(m).batch_invariant(),
            false => shape.problem(m),
        });
        match self.kernel {
            Some(name) => handle.only(name)?.warm_up(problems),
            None => handle.warm_up(problems),
        }
    }

    fn routes(&self, handle: &Handle, stream: &Stream) -> Result<Vec<Route>, Error> {
        let Self { shape, candidates, .. } = self;
        let has_groups = matches!(shape.count, Count::Groups(_));
        match (self.is_batch_invariant, candidates) {
            (_, 0) => Err(Error::InvalidOption("at least one candidate must be timed")),
            (true, _) if has_groups => {
                Err(Error::InvalidOption("a batch-invariant product has no groups"))
            }
            (_, 2..) if has_groups => {
                Err(Error::InvalidOption("a plan with groups cannot be timed"))
            }
            (true, 1) => Ok(vec![routes::invariant(handle, shape)?]),
            (true, _) => Err(Error::InvalidOption("a batch-invariant plan cannot be timed")),
            (_, 2..) if shape.has_scales.contains(&true) => {
                Err(Error::InvalidOption("a plan with block scales cannot be timed"))
            }
            _ if *candidates == 1 || handle.device().is_emulator() => {
                routes::fastest(handle, shape, |_, ranking| Ok(ranking[0]))
            }
            _ => {
                let trials = Trials::new(shape, stream)?;
                routes::fastest(handle, shape, |m, ranking| {
                    trials.fastest(m, &ranking[..ranking.len().min(*candidates)])
                })
            }
        }
    }
}
