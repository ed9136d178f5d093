//! Running a product or a layer of experts on the emulator, which reaches only memory of its own.

use bytemuck::Pod;
use candle_core::{CpuStorage, Error, Layout, Result, Storage, Tensor, WithDType};
use falchion::numbers::{Element, Stored};
use falchion::routing::ExpertId;
use falchion::{Buffer, Stream};

use crate::product::{Inputs, Product};
use crate::routed::{Memory, Routed};
use crate::stack::span;

/// The result of `product`, whose A and B have these `storages` and `layouts`.
pub fn run<A: Stored + WithDType, B: Stored + WithDType, T: Element + Stored + WithDType>(
    product: &Product,
    storages: [&CpuStorage; 2],
    layouts: [&Layout; 2],
) -> Result<CpuStorage> {
    let stream = product.falchion.handle.device().new_stream().map_err(Error::wrap)?;
    let (a, b) = (
        upload::<A>(storages[0], layouts[0], &stream)?,
        upload::<B>(storages[1], layouts[1], &stream)?,
    );
    let [bias, residual] = product.addends().map(|it| it.map(|it| upload_tensor(it, &stream)));
    let addends = [bias.transpose()?, residual.transpose()?];

    let compute = || -> std::result::Result<Vec<T>, falchion::Error> {
        let mut d = Buffer::zeros(&stream, product.shape(layouts).elem_count())?;
        let inputs = Inputs {
            factors: (a.as_slice(), b.as_slice()),
            addends: addends.each_ref().map(|it| it.as_ref().map(Buffer::as_slice)),
        };
        product.queue(layouts, inputs, d.as_mut_slice(), &stream)?;
        Ok(d.to_vec(&stream)?)
    };
    compute().map(T::to_cpu_storage_owned).map_err(Error::wrap)
}

/// The result of `call`.
pub fn run_layer<T: Element + Stored + WithDType, Id: ExpertId + WithDType>(
    call: &Routed,
) -> Result<CpuStorage> {
    let (stream, (values, bytes)) = (
        &call.layer.falchion.handle.device().new_stream().map_err(Error::wrap)?,
        call.parameters(),
    );
    let (x, ids) = (upload_tensor::<T>(&call.x, stream)?, upload_tensor::<Id>(&call.ids, stream)?);
    let weights = upload_tensor(&call.weights, stream)?;
    let values =
        Result::<Vec<_>>::from_iter(values.into_iter().map(|it| upload_tensor(it, stream)))?;
    let bytes = Result::<Vec<_>>::from_iter(bytes.into_iter().map(|it| upload_tensor(it, stream)))?;
    let memory = Memory {
        x: x.as_slice(),
        ids: ids.as_slice(),
        weights: weights.as_slice(),
        values: values.iter().map(Buffer::as_slice).collect(),
        bytes: bytes.iter().map(Buffer::as_slice).collect(),
    };
    let mut y = Buffer::zeros(stream, call.x.elem_count()).map_err(Error::wrap)?;
    call.queue(memory, y.as_mut_slice(), stream).map_err(Error::wrap)?;
    y.to_vec(stream).map(T::to_cpu_storage_owned).map_err(Error::wrap)
}

fn upload<T: Pod + WithDType>(
    storage: &CpuStorage,
    layout: &Layout,
    stream: &Stream,
) -> Result<Buffer<T>> {
    Buffer::from_slice(stream, &storage.as_slice::<T>()?[span(layout)]).map_err(Error::wrap)
}

fn upload_tensor<T: Pod + WithDType>(tensor: &Tensor, stream: &Stream) -> Result<Buffer<T>> {
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cpu(storage) = &*storage else { unreachable!("all tensors are on one device") };
    upload(storage, layout, stream)
}
