//! Allocating, freeing and waiting beside a capture, with memory pools and without.

use std::thread;

use anyhow::Result;
use cudarc::driver::{CudaContext, sys};
use falchion::{Buffer, Device, Split, Stream};
use falchion_test_faults::{Case, Fill};

use crate::common::{families, with_operands_on};
use crate::graphs::{capture, on_foreign_stream};
use crate::take_the_gpu;

/// The bytes of the default pool that are in use, once all work has finished.
fn bytes_in_use(context: &CudaContext) -> Result<u64> {
    let (mut pool, mut bytes) = (std::ptr::null_mut(), 0u64);
    let used = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT;
    context.synchronize()?;
    // SAFETY: each call writes one local, and this attribute is a `u64`.
    unsafe {
        sys::cuDeviceGetDefaultMemPool(&mut pool, context.cu_device()).result()?;
        sys::cuMemPoolGetAttribute(pool, used, (&raw mut bytes).cast()).result()?;
    }
    Ok(bytes)
}

#[test]
fn memory_comes_and_goes_beside_a_capture_in_global_mode() -> Result<()> {
    on_foreign_stream(|foreign, captured| {
        let (other, mut word) = (captured.device().new_stream()?, foreign.alloc_zeros::<u32>(1)?);
        other.synchronize()?;
        let before = bytes_in_use(foreign.context())?;
        let buffers = [Buffer::<u8>::zeros(&other, 1 << 20)?, Buffer::zeros(captured, 1 << 20)?];
        let address = cudarc::driver::DevicePtrMut::device_ptr_mut(&mut word, foreign).0;
        let busy = || -> Result<()> {
            drop(other.scratch(1 << 20)?);
            assert_eq!(Buffer::from_slice(&other, &[7u8])?.to_vec(&other)?, [7]);
            drop(Device::cuda(0)?);
            Ok(other.synchronize()?)
        };
        let (graph, ()) = capture(foreign, || {
            // SAFETY: the word outlives the graph.
            unsafe { captured.write_zeros(address as *mut u8, 4) }?;
            drop(buffers);
            busy()?;
            thread::scope(|threads| threads.spawn(busy).join().unwrap())
        })?;
        graph.launch()?;
        captured.synchronize()?;
        assert_eq!(bytes_in_use(foreign.context())?, before);
        Ok(())
    })
}

#[test]
fn a_device_without_pools_runs_and_captures() -> Result<()> {
    let (_turn, device) = (take_the_gpu(), Device::cuda_without_pools(0)?);
    let foreign = CudaContext::new(0)?.new_stream()?;
    // SAFETY: `foreign` is dropped later, and each graph before its operands.
    let stream = unsafe { Stream::from_raw(&device, foreign.cu_stream().cast()) }?;
    let before = bytes_in_use(foreign.context())?;
    for kernel in families(|_| true) {
        // An A of odd rows is repacked, in scratch memory.
        let case = Case::on(kernel, [33, 72, 1027]).packed().split(Split::None);
        with_operands_on(&stream, Case { lends_workspace: false, ..case }, |operands| {
            let launch = operands.run()?;
            let (graph, ()) = capture(&foreign, || launch.queue(operands))?;
            operands.a.fill(Fill::Integers, 1)?;
            graph.launch()?;
            assert_eq!(bytes_in_use(foreign.context())?, before);
            launch.verify(operands)
        });
    }
    Ok(stream.synchronize()?)
}
