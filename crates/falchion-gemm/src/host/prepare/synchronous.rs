//! The parameters of the synchronous kernel.

use std::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::Arch;
use falchion_epilogue::StandardEpilogue;
use falchion_runtime::Device;
use falchion_threadblock::mainloop::{ImplicitOperands, Mainloop, WarpConfig};

use super::{Combiner, FromJob, Job, Prepare};
use crate::algorithm::{Algorithm, SumOf};
use crate::host::bind::Takes;
use crate::host::cost::{self, Model};
use crate::synchronous::{Matrices, Multiplicands, Synchronous};
use crate::{Arguments, Description, Error, Features, Kind, Plain};

/// Groups may have far fewer tiles than their bound. This many waves of blocks still even out their work.
const MOST_WAVES_OF_GROUPS: u32 = 8;

/// The [`Multiplicands`] of a synchronous kernel, as the host makes them.
pub trait BindMultiplicands {
    /// The second parameter of the kernel's handle.
    type Handle;

    /// Whether the kernel finds its operands itself.
    const IS_IMPLICIT: bool;

    /// # Safety
    /// The job must be for a kernel with that handle.
    unsafe fn bind(job: &Job) -> Self;
}

impl BindMultiplicands for Matrices {
    type Handle = Plain;

    const IS_IMPLICIT: bool = false;

    unsafe fn bind(_: &Job) -> Self {
        Self
    }
}

impl<From: ImplicitOperands + Arguments> BindMultiplicands for From {
    type Handle = (From,);

    const IS_IMPLICIT: bool = <From as Takes>::HAS_ARGUMENTS;

    unsafe fn bind(job: &Job) -> Self {
        // SAFETY: such a handle runs with these arguments, which differ at most in their lifetimes.
        unsafe { *job.arguments() }
    }
}

impl<C, Loop, Op, From> Prepare for Synchronous<C, Loop, Op, From>
where
    From: Multiplicands<Loop> + BindMultiplicands,
    C: WarpConfig,
    Loop: Mainloop,
    Op: FromJob<Sum = SumOf<C>, Output: Pod>,
{
    type Parts = From::Handle;

    const DESCRIPTION: Description = {
        let kind =
            if matches!(Loop::ARCH, Arch::Sm75) { Kind::DoubleBuffered } else { Kind::Multistage };
        // Partitions of K are added only in the epilogue, which a piece of a split K does not reach.
        let splits =
            Features::SPLIT_K.and(Features::SPLIT_IN_WORKSPACE).and(Features::LONG_INTEGER_SUMS);
        let supports = Features::TILED
            .and(Features::LOOPING)
            .and(Features::ALL_ARRAYS)
            .and(Features::GROUP_SHAPES);
        let supports = supports.without(splits.when(C::PARTITIONS > 1));
        Description {
            is_rolled: Loop::IS_ROLLED,
            ..Description::of::<C, Op>(kind, Self::BLOCK, supports)
        }
        .with_packed(Loop::PACKED)
        .implicit(From::IS_IMPLICIT)
        .with_reductions::<Op>(StandardEpilogue::<C::Mma>::CELL)
    };
    const MODEL: &dyn Model = &cost::Synchronous;

    unsafe fn prepare(job: &Job, _: &Device) -> Result<(Self, u32), Error> {
        let (inputs, schedule) = (job.inputs(), job.schedule());
        // SAFETY: the caller vouches for the job.
        let (outputs, from, partials) = unsafe { (job.outputs(), From::bind(job), job.partials()) };
        let blocks = match job.problem.groups {
            Some(_) => schedule.items().min(MOST_WAVES_OF_GROUPS * job.resident_clusters),
            None => schedule.items(),
        };
        Ok((Self { inputs, outputs, schedule, partials, from, config: PhantomData }, blocks))
    }

    fn combine_now(&mut self) {
        self.partials.combiner = Combiner::Now;
    }
}
