//! Green contexts, which have some of the device's SMs.

use std::ffi::c_void;
use std::time::Duration;
use std::{ptr, thread};

use anyhow::Result;
use cudarc::driver::{CudaContext, sys};
use falchion::{DeviceMatrix, Handle, Split, Stream, bf16};
use falchion_test_faults::Case;
use falchion_test_faults::families::splits;

use crate::common::{device, families, with_operands_on};
use crate::take_the_gpu;

const SMS: u32 = 16;

type Opaque = *mut c_void;

/// Calls a function of the driver that `cudarc` lacks for CUDA 12.0.
macro_rules! call {
    ($name:ident($($argument:expr => $type:ty),*)) => {{
        let driver = libloading::Library::new("libcuda.so.1")?;
        let function = driver.get::<unsafe extern "C" fn($($type),*) -> sys::CUresult>(stringify!($name))?;
        function($($argument),*).result()?
    }};
}

/// Does `work` with a green context's `CUcontext` and a stream of its own, and then destroys them.
fn with_green_context(work: impl FnOnce(sys::CUcontext, Opaque) -> Result<()>) -> Result<()> {
    let primary = CudaContext::new(0)?;
    // Each is a `CUdevResource`, and the type of SMs is 1.
    let [mut all, mut part] = [[0u64; 18]; 2];
    let [all, part]: [Opaque; 2] = [all.as_mut_ptr().cast(), part.as_mut_ptr().cast()];
    let [mut description, mut green, mut context, mut stream] = [ptr::null_mut(); 4];
    let (gpu, mut parts) = (primary.cu_device(), 1);
    // SAFETY: these are the functions' types, and each call writes only locals.
    unsafe {
        call!(cuDeviceGetDevResource(gpu => i32, all => Opaque, 1 => u32));
        call!(cuDevSmResourceSplitByCount(
            part => Opaque, &mut parts => &mut u32, all => Opaque, ptr::null_mut() => Opaque, 0 => u32, SMS => u32
        ));
        call!(cuDevResourceGenerateDesc(&mut description => &mut Opaque, part => Opaque, 1 => u32));
        call!(cuGreenCtxCreate(&mut green => &mut Opaque, description => Opaque, gpu => i32, 1 => u32));
        call!(cuCtxFromGreenCtx(&mut context => &mut Opaque, green => Opaque));
        call!(cuGreenCtxStreamCreate(&mut stream => &mut Opaque, green => Opaque, 1 => u32, 0 => i32));
    }
    work(context.cast(), stream)?;
    primary.synchronize()?;
    // SAFETY: nothing uses them any more.
    unsafe {
        sys::cuStreamDestroy_v2(stream.cast()).result()?;
        call!(cuGreenCtxDestroy(green => Opaque));
    }
    Ok(())
}

#[test]
fn the_default_stream_is_that_of_the_current_context() -> Result<()> {
    unsafe extern "C" fn idle(_: Opaque) {
        thread::sleep(Duration::from_millis(300));
    }
    let (_turn, device) = (take_the_gpu(), device());
    let (handle, own) = (Handle::new(&device)?, device.new_stream()?);
    let mut x = DeviceMatrix::<bf16>::zeros(&own, 64, 64)?;
    let mut y = DeviceMatrix::<f32>::zeros(&own, 64, 64)?;
    for (handle_value, value) in [(0, 2.0), (1, 3.0)] {
        let address = x.view_mut().device_ptr_mut(&own)? as u64;
        with_green_context(|context, _| {
            let (default, bits) = (handle_value as sys::CUstream, bf16::from_f32(value).to_bits());
            let mut multiply = |stream: &Stream| {
                handle.gemm(x.view(), x.view().t(), y.view_mut()).run(stream)?;
                anyhow::Ok(stream.synchronize()?)
            };
            // SAFETY: the context outlives the stream, and nothing else uses x while it is written.
            unsafe {
                sys::cuCtxPushCurrent_v2(context).result()?;
                let stream = Stream::from_raw(&device, default.cast())?;
                assert_eq!(stream.multiprocessors(), SMS);
                // Compiling would take longer than the idling.
                multiply(&stream)?;
                sys::cuLaunchHostFunc(default, Some(idle), ptr::null_mut()).result()?;
                sys::cuMemsetD16Async(address, bits, 64 * 64, default).result()?;
                sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()).result()?;
                multiply(&stream)
            }
        })?;
        // The matrix remembers a stream whose context is gone.
        assert_eq!(y.to_vec(&own)?, [64.0 * value * value; 64 * 64]);
    }
    Ok(())
}

#[test]
fn a_green_contexts_own_stream_runs_every_family_and_split() -> Result<()> {
    let (_turn, device) = (take_the_gpu(), device());
    with_green_context(|_, stream| {
        // SAFETY: the stream and its context are destroyed later.
        let stream = unsafe { Stream::from_raw(&device, stream) }?;
        assert_eq!(stream.multiprocessors(), SMS);
        for kernel in families(|_| true) {
            for split in splits(kernel.description(), 8).into_iter().chain([Split::None]) {
                let case = Case::on(kernel, [520, 600, 1040]).scaled(2.0, -1.0).split(split);
                with_operands_on(&stream, case, |operands| operands.run().map(drop));
            }
        }
        Ok(())
    })
}
