//! Loading the driver, and turning its status codes into errors.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use cudarc::driver::sys::{self, CUresult};

use crate::error::{Error, Result};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// CUDA 12.0, which came with driver 525, is the first to take PTX 8.0.
const OLDEST_DRIVER: i32 = 12_000;

/// What to do about the errors that come from the machine, and not from the program.
const CURES: [(CUresult, &str); 6] = {
    use CUresult::*;
    [
        (CUDA_ERROR_OUT_OF_MEMORY, "free some of the GPU's memory"),
        (CUDA_ERROR_STUB_LIBRARY, "take the CUDA toolkit's `stubs` off the library path"),
        (CUDA_ERROR_NO_DEVICE, "see that `nvidia-smi` lists one, and check CUDA_VISIBLE_DEVICES"),
        (CUDA_ERROR_JIT_COMPILER_NOT_FOUND, "install the driver's libnvidia-ptxjitcompiler"),
        (CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "install a newer NVIDIA driver"),
        (CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "restart the machine, or install the driver again"),
    ]
};

/// Calls a driver function, and names it in the error. With a first argument, that is the
/// [`Context`](super::context::Context) to call it in.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::check(stringify!($function), sys::$function($($argument),*))
    };
    ($context:expr, $($call:tt)*) => {
        $context.run(|| call!($($call)*))
    };
}
pub(super) use call;

pub(super) fn check(call: &'static str, result: CUresult) -> Result<()> {
    if result == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut text: *const c_char = ptr::null();
    // SAFETY: the driver stores a static string in `text` if it knows the code.
    let text = match unsafe { sys::cuGetErrorString(result, &mut text) } {
        // SAFETY: as above.
        CUresult::CUDA_SUCCESS => unsafe { CStr::from_ptr(text) },
        _ => c"unknown error",
    };
    let reason = match CURES.iter().find(|(cause, _)| *cause == result) {
        Some((_, cure)) => format!("{}; {cure}", text.to_string_lossy()),
        None => text.to_string_lossy().into_owned(),
    };
    Err(Error::Driver { call, code: result as u32, reason })
}

/// Whether the driver failed with this `status`.
pub(super) fn is(error: &Error, status: CUresult) -> bool {
    matches!(error, Error::Driver { code, .. } if *code == status as u32)
}

/// The initialised driver, with the functions that `cudarc` lacks for some versions of CUDA.
pub(super) struct Driver {
    /// The version of CUDA that it supports, such as 12030.
    pub version: i32,
    /// `cuEventElapsedTime`.
    pub elapsed_time: unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> CUresult,
    /// `cuStreamGetCaptureInfo_v2`.
    pub capture_info: CaptureInfo,
    /// `None` before CUDA 12.4, which has no green contexts.
    pub green: Option<GreenContexts>,
    _library: libloading::Library,
}

type CaptureInfo = unsafe extern "C" fn(
    sys::CUstream,
    *mut sys::CUstreamCaptureStatus,
    *mut u64,
    *mut sys::CUgraph,
    *mut *const sys::CUgraphNode,
    *mut usize,
) -> CUresult;

pub(super) struct GreenContexts {
    /// `cuStreamGetGreenCtx`.
    pub of_stream: unsafe extern "C" fn(sys::CUstream, *mut *mut c_void) -> CUresult,
    /// `cuGreenCtxGetDevResource`.
    pub resource: unsafe extern "C" fn(*mut c_void, *mut SmResource, u32) -> CUresult,
}

/// A `CUdevResource` of SMs.
#[repr(C, align(8))]
pub(super) struct SmResource {
    header: [u32; 24],
    pub count: u32,
    rest: [u32; 11],
}

impl SmResource {
    /// `CU_DEV_RESOURCE_TYPE_SM`.
    pub const TYPE: u32 = 1;
    pub const EMPTY: Self = Self { header: [0; 24], count: 0, rest: [0; 11] };
}

impl Driver {
    pub fn load() -> Result<Self> {
        // SAFETY: the driver's library has no initialisers with preconditions.
        let library = unsafe { libloading::Library::new(LIBRARY) }.map_err(|_| {
            Error::NoDevice(format!(
                "{LIBRARY} was not found; install an NVIDIA driver, 525 or newer"
            ))
        })?;
        let mut version = 0;
        // SAFETY: the library is present, and the second call writes one local.
        unsafe {
            call!(cuInit(0)).map_err(|error| Error::NoDevice(error.to_string()))?;
            call!(cuDriverGetVersion(&mut version))?;
        }
        if version < OLDEST_DRIVER {
            let cuda = format!("{}.{}", version / 1000, version % 1000 / 10);
            return Err(Error::NoDevice(format!(
                "the driver is for CUDA {cuda}; install 525 or newer"
            )));
        }
        // SAFETY: each field has the type of the function that it is named for.
        unsafe {
            let green = match version {
                ..12_040 => None,
                _ => Some(GreenContexts {
                    of_stream: function(&library, "cuStreamGetGreenCtx")?,
                    resource: function(&library, "cuGreenCtxGetDevResource")?,
                }),
            };
            Ok(Self {
                version,
                elapsed_time: function(&library, "cuEventElapsedTime")?,
                capture_info: function(&library, "cuStreamGetCaptureInfo_v2")?,
                green,
                _library: library,
            })
        }
    }
}

/// # Safety
/// `F` must be the function's type, and the result must not outlive the library.
unsafe fn function<F: Copy>(library: &libloading::Library, name: &str) -> Result<F> {
    // SAFETY: the caller vouches for the type.
    let found = unsafe { library.get::<F>(name.as_bytes()) };
    found.map(|function| *function).map_err(|error| Error::NoDevice(error.to_string()))
}
