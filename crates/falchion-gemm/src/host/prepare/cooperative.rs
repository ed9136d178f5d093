//! The parameters of the kernel for Turing and Ampere.

use std::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::{Arch, Kernel};
use falchion_core::ConvertFrom;
use falchion_epilogue::{LinearCombination, Scaled};
use falchion_runtime::Device;
use falchion_threadblock::mainloop::{Mainloop, Operands, WarpConfig};

use super::{Prepare, RawProblem};
use crate::algorithm::{Algorithm, SumOf};
use crate::cooperative::Cooperative;
use crate::{Description, Error, Kind};

impl<C, Loop, T> Prepare for Cooperative<C, Loop, LinearCombination<T, SumOf<C>>>
where
    C: WarpConfig,
    Loop: Mainloop,
    T: Scaled<Scalar: ConvertFrom<SumOf<C>>> + ConvertFrom<SumOf<C>> + Pod,
{
    const DESCRIPTION: Description = Description::of::<C, LinearCombination<T, SumOf<C>>>(
        if matches!(Loop::ARCH, Arch::Sm75) { Kind::DoubleBuffered } else { Kind::Multistage },
        Self::RESOURCES,
    );

    unsafe fn prepare(
        problem: &RawProblem,
        _: &Kernel<Self>,
        _: &Device,
    ) -> Result<(Self, u32), Error> {
        let lines = problem.lines(&Self::DESCRIPTION);
        // Even a copy of no bytes needs an aligned address.
        let starts = lines.map(|(lines, _)| lines.start::<u8>().cast_const());
        let lds = lines.map(|(lines, ld)| (ld * lines.unit_elements()) as u64);
        let (starts, lds) =
            if problem.size.k > 0 { (starts, lds) } else { ([std::ptr::null(); 2], [0; 2]) };
        // SAFETY: a plan leaves the inputs in whole, aligned vectors, and the caller vouches for the rest.
        let (operands, (c, d)) =
            unsafe { (Operands::new(starts, lds, problem.size), problem.c_and_d()) };
        let (scheduler, output) = (problem.scheduler(C::TILE.mn())?, problem.output());
        Ok((Self { operands, c, d, scheduler, output, config: PhantomData }, scheduler.patches()))
    }
}
