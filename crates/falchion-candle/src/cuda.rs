//! Running a product or a layer of experts in place, on candle's stream.

use bytemuck::Pod;
use candle_core::cuda::CudaDType;
use candle_core::cuda::cudarc::driver::{CudaSlice, DeviceRepr};
use candle_core::{CudaStorage, Error, Layout, Result, Storage, Tensor};
use falchion::numbers::{Element, Stored};
use falchion::routing::ExpertId;
use falchion::runtime::{Queue, Slice};

use crate::product::{Inputs, Product};
use crate::routed::{Memory, Routed};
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

/// Queues `call`, and returns the memory of its result.
pub fn run_layer<
    T: Element + Stored + CudaDType + DeviceRepr,
    Id: ExpertId + CudaDType + DeviceRepr,
>(
    call: &Routed,
) -> Result<CudaStorage> {
    let (device, (values, bytes)) = (call.x.device().as_cuda_device()?, call.parameters());
    let [x, ids, weights] = [&call.x, &call.ids, &call.weights].map(Tensor::storage_and_layout);
    let [values, bytes] =
        [values, bytes].map(|it| Vec::from_iter(it.into_iter().map(Tensor::storage_and_layout)));
    // SAFETY: the layer writes every element, and the memory is dropped if it fails.
    let mut y = unsafe { device.alloc::<T>(call.x.elem_count()) }?;

    let (stream, target) = (device.cuda_stream(), &mut y);
    let queued = call.layer.falchion.handle.device().enqueue(&stream, |queue| {
        let memory = Memory::<T, Id> {
            x: lend(queue, &x.0, x.1)?,
            ids: lend(queue, &ids.0, ids.1)?,
            weights: lend(queue, &weights.0, weights.1)?,
            values: values
                .iter()
                .map(|it| lend(queue, &it.0, it.1))
                .collect::<std::result::Result<_, _>>()?,
            bytes: bytes
                .iter()
                .map(|it| lend(queue, &it.0, it.1))
                .collect::<std::result::Result<_, _>>()?,
        };
        call.queue(memory, queue.slice_mut(target)?, queue.stream())
    });
    queued.map_err(Error::wrap)?;
    Ok(CudaStorage::wrap_cuda_slice(y, device.clone()))
}

fn lend<'q, 'env, T: Pod + CudaDType + DeviceRepr>(
    queue: &'q Queue<'env>,
    storage: &'env Storage,
    layout: &Layout,
) -> falchion::runtime::Result<Slice<'q, T>> {
    queue.slice::<T, T>(slice(storage).expect("the tensor's type was checked"))?.range(span(layout))
}

fn slice<T: CudaDType>(storage: &Storage) -> Result<&CudaSlice<T>> {
    let Storage::Cuda(storage) = storage else { unreachable!("all tensors are on one device") };
    storage.as_cuda_slice()
}
