//! Running a product in place, on candle's stream.

use candle_core::cuda::CudaDType;
use candle_core::cuda::cudarc::driver::{CudaSlice, DeviceRepr};
use candle_core::{CudaStorage, Error, Layout, Result, Storage, Tensor};
use falchion::numbers::{Element, Stored};

use crate::product::{Inputs, Product};
use crate::stack::span;

/// Queues `product`, whose A and B have these `storages` and `layouts`, and returns the memory of its result.
pub fn run<
    A: Stored + CudaDType + DeviceRepr,
    B: Stored + CudaDType + DeviceRepr,
    T: Element + Stored + CudaDType + DeviceRepr,
>(
    product: &Product,
    storages: [&CudaStorage; 2],
    layouts: [&Layout; 2],
) -> Result<CudaStorage> {
    let device = &storages[0].device;
    let (a, b) = (storages[0].as_cuda_slice::<A>()?, storages[1].as_cuda_slice::<B>()?);
    let guards = product.addends().map(|tensor| tensor.map(Tensor::storage_and_layout));
    let [bias, residual] = guards.each_ref().map(|guard| {
        guard.as_ref().map(|(storage, layout)| slice::<T>(storage).map(|it| (it, *layout)))
    });
    let addends = [bias.transpose()?, residual.transpose()?];
    // SAFETY: the product writes every element, and the memory is dropped if it fails.
    let mut d = unsafe { device.alloc::<T>(product.shape(layouts).elem_count()) }?;

    let (stream, target) = (device.cuda_stream(), &mut d);
    let queued = product.falchion.handle.device().enqueue(&stream, |queue| {
        let lend = |(memory, layout)| queue.slice::<T, T>(memory)?.range(span(layout));
        let [bias, residual] = addends.map(|addend| addend.map(lend).transpose());
        let factors = (
            queue.slice::<A, A>(a)?.range(span(layouts[0]))?,
            queue.slice::<B, B>(b)?.range(span(layouts[1]))?,
        );
        let inputs = Inputs { factors, addends: [bias?, residual?] };
        product.queue(layouts, inputs, queue.slice_mut(target)?, queue.stream())
    });
    queued.map_err(Error::wrap)?;
    Ok(CudaStorage::wrap_cuda_slice(d, device.clone()))
}

fn slice<T: CudaDType>(storage: &Storage) -> Result<&CudaSlice<T>> {
    let Storage::Cuda(storage) = storage else { unreachable!("all tensors are on one device") };
    storage.as_cuda_slice()
}
