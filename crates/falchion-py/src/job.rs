//! Running a call whose results are new arrays: on their GPU, or through copies on the emulator.

use std::{ptr, slice};

use falchion::gemm::{GemmKernel, Plan, Problem};
use falchion::numbers::Stored;
use falchion::runtime::{Slice, SliceMut};
use falchion::{Buffer, Error, Handle, Math, Stream};
use pyo3::prelude::*;

use crate::array::{Array, Place};
use crate::error::exception;
use crate::library::Library;
use crate::options::Options;
use crate::{emulator, gpu, signals};

/// The memory of an array: its address and its bytes.
pub type Span = (usize, usize);

/// A device, and where the arrays of a job lie there.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub handle: &'a Handle,
    pub stream: &'a Stream,
    pub inputs: &'a [Option<Span>],
    pub results: &'a [Span],
}

/// What a call computes, apart from its memory.
pub trait Job: Sync {
    /// The workspace that the job takes, or why it cannot run.
    fn workspace_bytes(&self, _site: Site<'_>) -> Result<usize, Error> {
        Ok(0)
    }

    /// Queues the job. Without a `workspace`, it allocates any that it needs.
    ///
    /// # Safety
    /// The arrays must be memory of the stream's device, which other work uses only in the stream's order.
    unsafe fn run(&self, site: Site<'_>, workspace: Option<SliceMut<'_, u8>>) -> Result<(), Error>;
}

/// A job that is a single problem.
pub trait OneProduct: Sync {
    /// The options that choose its arithmetic.
    fn options(&self) -> &Options;

    /// # Safety
    /// If it runs, as for [`Job::run`].
    unsafe fn problem<'a>(&self, site: Site<'_>) -> Result<Problem<'a>, Error>;

    fn choose(&self, site: Site<'_>) -> Result<(Math, (&'static GemmKernel, Plan)), Error> {
        self.options().with_best_math(site.handle, |math| {
            // SAFETY: it is only planned.
            let problem = unsafe { self.problem(site) }?;
            Ok((math, site.handle.choose(&problem.math(math).fitted_to(site.stream))?))
        })
    }
}

impl<T: OneProduct> Job for T {
    fn workspace_bytes(&self, site: Site<'_>) -> Result<usize, Error> {
        Ok(self.choose(site)?.1.1.workspace_bytes())
    }

    unsafe fn run(&self, site: Site<'_>, workspace: Option<SliceMut<'_, u8>>) -> Result<(), Error> {
        let (math, (kernel, plan)) = self.choose(site)?;
        // SAFETY: the conditions are the same.
        let problem =
            unsafe { self.problem(site) }?.math(math).fitted_to(site.stream).split(plan.split());
        kernel.run(workspace.into_iter().fold(problem, Problem::workspace), site.stream).map(drop)
    }
}

/// Runs `job`.
///
/// # Safety
/// The arrays must be the job's, and all in one place. The `results` must be new.
pub unsafe fn run<'py>(
    job: &impl Job,
    library: &Library<'py>,
    inputs: &[Option<&Array<'py>>],
    results: &[&Array<'py>],
) -> PyResult<()> {
    let (span, first) = (|array: &Array| (array.address, array.bytes), results[0]);
    let inputs = &Vec::from_iter(inputs.iter().map(|input| input.map(span)));
    let results = &Vec::from_iter(results.iter().copied().map(span));
    let outcome = match first.place {
        // SAFETY: the caller vouches for the arrays.
        Place::Host => library.py().detach(|| unsafe { emulate(job, inputs, results) }),
        Place::Gpu(ordinal) => {
            let (handle, stream) = gpu::current(ordinal, library)?;
            let site = Site { handle, stream: &stream, inputs, results };
            let workspace = match job.workspace_bytes(site).map_err(exception)? {
                0 => None,
                bytes => library.workspace(&first.object, bytes)?,
            };
            let lent = workspace.as_ref().map(span);
            // SAFETY: the caller vouches for the arrays. The library uses and reuses their memory, and that of the
            // workspace, in the order of its current stream.
            library.py().detach(|| unsafe { job.run(site, lent.map(|it| elements_mut(it))) })
        }
    };
    signals::raised().map_or(outcome.map_err(exception), Err)
}

/// # Safety
/// The spans must be the host's memory, and the `results` must be writable.
unsafe fn emulate(job: &impl Job, inputs: &[Option<Span>], results: &[Span]) -> Result<(), Error> {
    let device = emulator::device();
    let (handle, stream, mut buffers) = (&Handle::new(&device)?, &device.new_stream()?, Vec::new());
    let mut stage = |(address, bytes): Span, is_read: bool| {
        let mut buffer = match is_read {
            // SAFETY: the caller vouches for the input.
            true => Buffer::from_slice(stream, unsafe {
                slice::from_raw_parts(address as *const u8, bytes)
            })?,
            false => Buffer::zeros(stream, bytes)?,
        };
        let staged = (buffer.as_mut_slice().device_ptr_mut(stream)?.addr(), bytes);
        buffers.push(buffer);
        Ok::<_, Error>(staged)
    };
    let targets =
        &results.iter().map(|&result| stage(result, false)).collect::<Result<Vec<_>, _>>()?;
    let inputs = inputs.iter().map(|input| input.map(|it| stage(it, true)).transpose());
    let inputs = &inputs.collect::<Result<Vec<_>, _>>()?;
    // SAFETY: each is an allocation of its own on the emulator.
    unsafe { job.run(Site { handle, stream, inputs, results: targets }, None) }?;
    for (buffer, &(address, bytes)) in buffers.iter().zip(results) {
        // SAFETY: the caller vouches for the result.
        unsafe {
            ptr::copy_nonoverlapping(buffer.to_vec(stream)?.as_ptr(), address as *mut u8, bytes)
        };
    }
    Ok(())
}

/// # Safety
/// If any work uses the result, the span must be as [`Slice::from_raw`] asks.
pub unsafe fn elements<'a, T: bytemuck::Pod>((address, bytes): Span) -> Slice<'a, T> {
    // SAFETY: the conditions are the same.
    unsafe { Slice::from_raw(address as *const T, bytes / size_of::<T>()) }
}

/// # Safety
/// If any work uses the result, the span must be as [`SliceMut::from_raw`] asks.
pub unsafe fn elements_mut<'a, T: Stored>((address, bytes): Span) -> SliceMut<'a, T> {
    // SAFETY: the conditions are the same.
    unsafe { SliceMut::from_raw(address as *mut T, bytes / size_of::<T>()) }
}
