//! Running a product in place, on the caller's stream.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::process;
use std::sync::{Mutex, PoisonError};

use falchion::{Device, Handle, Stream};
use pyo3::prelude::*;

use crate::error::{exception, require};
use crate::library::Library;
use crate::product::{Addresses, Product};

/// Queues `product` on the library's current stream of this GPU. `result` is its D.
///
/// # Safety
/// The addresses must be those of the product's arrays, on this GPU. D may overlap only a C that
/// is D itself.
pub unsafe fn run<'py>(
    product: &Product,
    addresses: Addresses,
    ordinal: u32,
    library: &Library<'py>,
    result: &Bound<'py, PyAny>,
) -> PyResult<()> {
    let (handle, stream) = current(ordinal, library)?;
    let launches = product.plan(handle, addresses, &stream).map_err(exception)?;
    let workspace = match launches.workspace_bytes {
        0 => None,
        bytes => library.workspace(result, bytes)?,
    };
    let lent = workspace.as_ref().map(|workspace| workspace.address);
    // A launch can block, while the driver compiles the kernel or the stream's queue is full.
    let queued = library.py().detach(|| {
        // SAFETY: the caller vouches for the arrays. The library uses and reuses their memory, and that
        // of the workspace, in the order of its current stream.
        unsafe { launches.run(&stream, lent) }
    });
    queued.map_err(exception)
}

/// The handle of this GPU, and the library's current stream there.
pub fn current(ordinal: u32, library: &Library<'_>) -> PyResult<(&'static Handle, Stream)> {
    let stream = library.stream(ordinal)?;
    let handle = handle(ordinal)?;
    // SAFETY: the library keeps this thread's current stream alive.
    let stream = unsafe { Stream::from_raw(handle.device(), stream as *mut c_void) };
    Ok((handle, stream.map_err(exception)?))
}

/// The GPU's handle. It is never dropped, since captured graphs go on using its kernels.
pub fn handle(ordinal: u32) -> PyResult<&'static Handle> {
    // Each handle, with the process that made it. Only a thread that holds the GIL takes this lock, so
    // no other thread can fork while it is held.
    static HANDLES: Mutex<BTreeMap<u32, (u32, &'static Handle)>> = Mutex::new(BTreeMap::new());

    let mut handles = HANDLES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(&(maker, handle)) = handles.get(&ordinal) {
        // The driver refuses a forked child too, but a lock inside the handle could hang it first.
        require!(
            maker == process::id(),
            PyRuntimeError,
            "CUDA cannot be used after a fork: start this process with multiprocessing's 'spawn'"
        );
        return Ok(handle);
    }
    let handle = Handle::new(&Device::cuda(ordinal).map_err(exception)?).map_err(exception)?;
    Ok(handles.entry(ordinal).or_insert((process::id(), Box::leak(Box::new(handle)))).1)
}
