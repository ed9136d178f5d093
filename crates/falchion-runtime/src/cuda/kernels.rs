//! Kernels that the driver has compiled, each on its first use in a context.
//!
//! A module is never unloaded, and goes with its context. Until then a graph may launch its kernel, and
//! every `Device` of the process shares it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::{LazyLock, Mutex, PoisonError};

use cudarc::driver::sys::{self, CUjit_option};

use super::context::{Context, first_error};
use super::driver::call;
use super::{configuration, newer_forms};
use crate::backend::Properties;
use crate::constants::Constants;
use crate::error::{Error, Result};
use crate::launch::RawKernel;

/// A context that holds kernels, and its id.
type Home = (Context, u64);

struct Loaded {
    function: sys::CUfunction,
    /// How many clusters run at once, by the cluster's shape.
    resident_clusters: HashMap<[u32; 3], u32>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Loaded {}

/// All that the loading of a kernel, and its occupancy in clusters of one shape, depend on.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    context: u64,
    /// The address and length of the PTX text.
    ptx: [usize; 2],
    name: &'static str,
    block: [u32; 3],
    shared_bytes: u32,
    constants: Constants,
}

pub(super) fn function(home: Home, kernel: &RawKernel) -> Result<sys::CUfunction> {
    with(home, kernel, |loaded| Ok(loaded.function))
}

pub(super) fn resident_clusters(
    home: Home,
    device: &Properties,
    kernel: &RawKernel,
) -> Result<u32> {
    with(home, kernel, |loaded| match loaded.resident_clusters.entry(kernel.cluster) {
        Entry::Occupied(known) => Ok(*known.get()),
        Entry::Vacant(unknown) => {
            Ok(*unknown.insert(home.0.run(|| occupancy(loaded.function, device, kernel))?))
        }
    })
}

fn with<T>(
    (context, id): Home,
    kernel: &RawKernel,
    read: impl FnOnce(&mut Loaded) -> Result<T>,
) -> Result<T> {
    static KERNELS: LazyLock<Mutex<HashMap<Key, Loaded>>> = LazyLock::new(Mutex::default);
    let kernels = || KERNELS.lock().unwrap_or_else(PoisonError::into_inner);

    let (ptx, RawKernel { name, block, shared_bytes, constants, .. }) =
        (kernel.ptx.unwrap_or_default(), *kernel);
    let place = [ptx.as_ptr().addr(), ptx.len()];
    let key = Key { context: id, ptx: place, name, block, shared_bytes, constants };
    if let Some(loaded) = kernels().get_mut(&key) {
        return read(loaded);
    }
    // Launches of other kernels go on meanwhile. Two threads may both compile this one, and the first wins.
    let function = context.run(|| {
        let mut driver = 0;
        // SAFETY: the call writes one local.
        unsafe { call!(cuDriverGetVersion(&mut driver)) }?;
        let module = compile(newer_forms::for_driver(constants.specialize(ptx), driver))?;
        // SAFETY: nothing else has seen the module.
        let unload = |error| first_error(Err(error), unsafe { call!(cuModuleUnload(module)) });
        entry(module, kernel).or_else(unload)
    })?;
    read(kernels().entry(key).or_insert(Loaded { function, resident_clusters: HashMap::new() }))
}

fn compile(ptx: String) -> Result<sys::CUmodule> {
    let (ptx, mut module, mut log) =
        (CString::new(ptx).unwrap_or_default(), ptr::null_mut(), [0u8; 4096]);
    let mut options =
        [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast(), (log.len() - 1) as *mut c_void];
    let (image, options, values) = (ptx.as_ptr().cast(), options.as_mut_ptr(), values.as_mut_ptr());
    // SAFETY: the text ends in a NUL, and the two options describe `log`.
    match unsafe { call!(cuModuleLoadDataEx(&mut module, image, 2, options, values)) } {
        Err(Error::Driver { call, code, reason }) => {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            Err(Error::Driver { call, code, reason: format!("{reason} {log}") })
        }
        other => other.map(|()| module),
    }
}

fn entry(module: sys::CUmodule, kernel: &RawKernel) -> Result<sys::CUfunction> {
    let (name, mut function) = (CString::new(kernel.name).unwrap_or_default(), ptr::null_mut());
    let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    // SAFETY: the module is loaded, and the name ends in a NUL.
    unsafe {
        call!(cuModuleGetFunction(&mut function, module, name.as_ptr()))?;
        call!(cuFuncSetAttribute(function, limit, kernel.shared_bytes as i32))?;
    }
    Ok(function)
}

/// The clusters that run at once.
fn occupancy(function: sys::CUfunction, device: &Properties, kernel: &RawKernel) -> Result<u32> {
    let mut count = 0;
    if kernel.cluster == [1; 3] {
        let (threads, shared) =
            (kernel.block.iter().product::<u32>() as i32, kernel.shared_bytes as usize);
        // SAFETY: the call writes one local.
        unsafe {
            call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut count, function, threads, shared
            ))
        }?;
        return Ok(count as u32 * device.sms);
    }
    let mut attributes = configuration::attributes(kernel, false);
    let config = configuration::new(kernel, kernel.cluster, ptr::null_mut(), &mut attributes);
    // SAFETY: the call writes one local.
    unsafe { call!(cuOccupancyMaxActiveClusters(&mut count, function, &config)) }?;
    Ok(count as u32)
}
