//! The parts of Hopper's mainloop, for one launch.

use falchion_core::{Element, GemmCoord};
use falchion_routing::Grouping;
use falchion_runtime::Device;
use falchion_threadblock::Collective;
use falchion_threadblock::load::{GlobalMatrix, IndexedRows};
use falchion_threadblock::mma::{Exponents, SplitF32};
use falchion_threadblock::scheduler::TileDomain;
use falchion_threadblock::tma_mainloop::{Parts, PartsOf};

use super::{Job, RawMatrix};
use crate::host::bind::{Bind, BoundOperand, BoundSides, Composed, Part, Takes};
use crate::host::matrix::Batching;
use crate::{Description, Error, Features, Math};

/// The product and the parts of `C`, as one type.
pub type ComposedOf<C> = (<C as falchion_threadblock::GemmConfig>::Mma, PartsOf<C>);

/// A collective whose parts the host can make.
pub trait Bindable: Collective<LoadA: Bind, LoadB: Bind, Step: Part, Tiles: Part> {
    /// The second parameter of its kernels' handles.
    type Handle;

    /// Whether its kernels' runs take arguments.
    const HAS_ARGUMENTS: bool;
}

impl<C> Bindable for C
where
    C: Collective<LoadA: Bind, LoadB: Bind, Step: Part, Tiles: Part>,
    ComposedOf<C>: Composed<Arguments: Takes>,
{
    type Handle = <<ComposedOf<C> as Composed>::Arguments as Takes>::Handle<ComposedOf<C>>;

    const HAS_ARGUMENTS: bool = <ComposedOf<C> as Composed>::Arguments::HAS_ARGUMENTS;
}

impl Description {
    /// The description of a kernel whose mainloop is that of `C`, from the one of its tile.
    pub(super) const fn with_parts<C: Bindable>(self) -> Self {
        // Arguments and domains speak of the rows and columns of D itself.
        let is_oriented = C::HAS_ARGUMENTS || !C::Tiles::IS_EVERYTHING;
        let (first, second) = (
            (C::LoadA::PACKED, C::LoadA::READS_HALVES),
            (C::LoadB::PACKED, C::LoadB::READS_HALVES),
        );
        let ((of_a, _), (packed, reads_halves)) =
            if C::IS_SWAPPED { (second, first) } else { (first, second) };
        assert!(of_a.is_none(), "a packed weight is the B of a swapped kernel");
        let mut supports = self.supports.without(Features::ORIENTED.when(is_oriented));
        supports = supports.without(Features::SCATTER.when(!C::Tiles::IS_EVERYTHING));
        assert!(
            !(C::LoadB::READS_INDICES || C::LoadA::READS_INDICES && C::IS_SWAPPED),
            "`IndexedRows` is for the A of a kernel that is not swapped"
        );
        if C::LoadA::READS_INDICES {
            supports = supports
                .without(Features::STORED_ROWS.and(Features::TRANSPOSED))
                .and(Features::INDEXED_ROWS);
        }
        // A group's last k-tile has its zeros first, where a step or a domain that reads K would not expect them.
        let cuts_k = C::LoadA::STOPS_ALONG_K && C::LoadB::STOPS_ALONG_K && !is_oriented;
        if let Some(is_swapped) = C::Step::BLOCK_SCALES {
            assert!(
                is_swapped == C::IS_SWAPPED,
                "`BlockScaled` takes `true` in a swapped kernel, and only there"
            );
            supports = supports
                .without(Features::UNSCALED.and(Features::TRANSPOSED))
                .and(Features::BLOCK_SCALES);
        }
        let description = Self {
            supports,
            groups: self.groups.without(Features::GROUPS_ALONG_K.when(!cuts_k)),
            math: if let Some(math) = C::Step::MATH { math } else { self.math },
            gathers: [C::LoadA::GATHERS, C::LoadB::GATHERS],
            alignment: crate::Alignment::Starts,
            reads_halves,
            ..self
        }
        .with_suited_groups();
        if matches!(description.math, Math::SplitF32) {
            assert!(
                !C::IS_SWAPPED && !is_oriented,
                "`SplitF32` is for a kernel that is not swapped, and has no arguments"
            );
            return description.splitting_f32();
        }
        if C::IS_SWAPPED { description.swapped() } else { description }.with_packed(packed)
    }
}

impl Job<'_> {
    /// # Safety
    /// As for [`Prepare::prepare`](super::Prepare::prepare), for a kernel with the collective `C`.
    pub(super) unsafe fn parts<C: Bindable>(&self, device: &Device) -> Result<PartsOf<C>, Error> {
        let [a, b] = if C::IS_SWAPPED { [1, 0] } else { [0, 1] };
        // SAFETY: the plan left the operands as the kernel reads them. Each part takes either `()` or the
        // arguments that such a kernel's handle runs with, which differ at most in their lifetimes.
        unsafe {
            let sides = BoundSides {
                weight: self.weight(),
                scales: self.sides.scale_matrices(self.problem.size),
                split: self.split_f32(),
                indices: IndexedRows::new(
                    self.indices,
                    if self.indices.is_null() { 0 } else { self.problem.size.m },
                ),
            };
            Ok(Parts {
                a: Bind::bind(&self.operand(a, sides, device), &*self.arguments.cast())?,
                b: Bind::bind(&self.operand(b, sides, device), &*self.arguments.cast())?,
                step: Part::new(&*self.arguments.cast(), &sides),
                tiles: Part::new(&*self.arguments.cast(), &sides),
            })
        }
    }

    /// The MMA step for the job's split operands.
    ///
    /// # Safety
    /// The job must be valid, and if it has none, no kernel may use the step on a K above 0.
    unsafe fn split_f32(&self) -> SplitF32 {
        let (GemmCoord { m, n, .. }, inputs) = (self.problem.size, self.problem.inputs);
        let exponents = [(0, m), (1, n)].map(|(index, lines)| Exponents {
            start: self.split.map_or(std::ptr::null(), |it| it.exponents[index]),
            lines,
            batch_stride: if inputs[index].batching.is_shared() { 0 } else { lines },
        });
        // SAFETY: the copies before the launch write those.
        unsafe { SplitF32::new(self.split.map_or(std::ptr::null(), |it| it.are_whole), exponents) }
    }

    /// A, if `index` is 0, or B.
    ///
    /// # Safety
    /// The job must be valid, for a kernel that reads that operand as `T`.
    unsafe fn operand<'a, T: Element>(
        &self,
        index: usize,
        sides: BoundSides,
        device: &'a Device,
    ) -> BoundOperand<'a, T> {
        let (size, lines) = (self.problem.size, self.problem.lines(self.kernel)[index]);
        BoundOperand {
            device,
            matrix: match size.k {
                0 => GlobalMatrix::EMPTY,
                _ if index == 1 && self.problem.weight.is_some() => GlobalMatrix::EMPTY,
                // SAFETY: an input that is read has aligned rows, and the caller vouches for them.
                _ => unsafe { lines.global(self.problem.batches) }.stacked(lines.is_stacked),
            },
            is_k_major: self.kernel.is_k_major().is_some_and(|both| both[index]),
            extent: [size.m, size.n][index],
            has_groups: index == 0 && self.problem.is_grouped_by(Grouping::Rows),
            has_groups_along_k: self.problem.is_grouped_by(Grouping::Terms),
            sides,
        }
    }
}

impl RawMatrix {
    /// The matrix's `batches`, as TMA and `cp.async` address them.
    ///
    /// # Safety
    /// Unless it is empty, it must have aligned rows of `T` and strided batches, in memory that is valid in
    /// the launch.
    pub(super) unsafe fn global<T>(&self, batches: u32) -> GlobalMatrix<T> {
        let (Some(ld), Batching::Stride(stride)) = (self.ld(), self.batching) else {
            return GlobalMatrix::EMPTY;
        };
        let extent = self.extent.map(|side| side as u32);
        // SAFETY: the conditions are the same.
        unsafe { GlobalMatrix::new(self.start(), extent, ld, batches, stride) }
    }
}
