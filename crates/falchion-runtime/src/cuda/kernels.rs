//! Kernels that the driver has compiled, each on its first use.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys::{self, CUjit_option};

use super::context::{Context, call};
use crate::backend::Properties;
use crate::error::{Error, Result};
use crate::launch::RawKernel;

#[derive(Clone, Copy)]
pub(super) struct Loaded {
    module: sys::CUmodule,
    pub function: sys::CUfunction,
    pub resident_clusters: u32,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Loaded {}

/// By the address of the PTX and the entry's name.
#[derive(Default)]
pub(super) struct Kernels(Mutex<HashMap<(usize, &'static str), Loaded>>);

impl Kernels {
    pub fn get(
        &self,
        context: &Context,
        device: &Properties,
        kernel: &RawKernel,
    ) -> Result<Loaded> {
        let ptx = kernel.ptx.unwrap_or_default();
        let key = (ptx.as_ptr().addr(), kernel.name);
        let mut kernels = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&loaded) = kernels.get(&key) {
            return Ok(loaded);
        }
        let _entered = context.enter()?;
        let module = compile(ptx)?;
        let loaded = prepare(module, device, kernel).inspect_err(|_| {
            // SAFETY: nothing else has seen the module.
            unsafe { sys::cuModuleUnload(module) };
        })?;
        kernels.insert(key, loaded);
        Ok(loaded)
    }

    pub fn unload(&mut self, context: &Context) {
        for (_, loaded) in self.0.get_mut().unwrap_or_else(PoisonError::into_inner).drain() {
            // SAFETY: the module is ours, and the driver lets its running kernels finish.
            _ = unsafe { call!(context, cuModuleUnload(loaded.module)) };
        }
    }
}

pub(super) fn configuration(
    kernel: &RawKernel,
    grid: [u32; 3],
    stream: sys::CUstream,
) -> sys::CUlaunchConfig {
    sys::CUlaunchConfig {
        gridDimX: grid[0],
        gridDimY: grid[1],
        gridDimZ: grid[2],
        blockDimX: kernel.block[0],
        blockDimY: kernel.block[1],
        blockDimZ: kernel.block[2],
        sharedMemBytes: kernel.shared_bytes,
        hStream: stream,
        attrs: ptr::null_mut(),
        numAttrs: 0,
    }
}

/// A driver before that of CUDA 12.3 cannot capture such a launch in a graph.
pub(super) fn can_start_early(context: &Context, device: &Properties) -> bool {
    device.capability >= 90 && context.version >= 12030
}

/// The attribute of a dependent launch.
pub(super) fn early_start() -> sys::CUlaunchAttribute {
    sys::CUlaunchAttribute {
        id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
        pad: [0; 4],
        value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
    }
}

fn compile(ptx: &str) -> Result<sys::CUmodule> {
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

fn prepare(module: sys::CUmodule, device: &Properties, kernel: &RawKernel) -> Result<Loaded> {
    let (name, mut function) = (CString::new(kernel.name).unwrap_or_default(), ptr::null_mut());
    let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    // SAFETY: the module is loaded, and the name ends in a NUL.
    unsafe {
        call!(cuModuleGetFunction(&mut function, module, name.as_ptr()))?;
        call!(cuFuncSetAttribute(function, limit, kernel.shared_bytes as i32))?;
    }
    let mut count = 0;
    let resident_clusters = if kernel.cluster == [1; 3] {
        let (threads, shared) =
            (kernel.block.iter().product::<u32>() as i32, kernel.shared_bytes as usize);
        // SAFETY: the call writes one local.
        unsafe {
            call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut count, function, threads, shared
            ))
        }?;
        count as u32 * device.multiprocessors
    } else {
        let config = configuration(kernel, kernel.cluster, ptr::null_mut());
        // SAFETY: the call writes one local. The function itself states its cluster size.
        unsafe { call!(cuOccupancyMaxActiveClusters(&mut count, function, &config)) }?;
        count as u32
    };
    Ok(Loaded { module, function, resident_clusters })
}
