//! A packed weight in a device's memory.

use falchion_runtime::{Buffer, Slice, Stream};

use super::{Error, PackedWeight, WeightLayout};

/// A [`PackedWeight`] in device memory of its own.
#[derive(Debug)]
pub struct DeviceWeight {
    layout: WeightLayout,
    bytes: Buffer<u8>,
}

/// A [`PackedWeight`] in borrowed device memory.
#[derive(Clone, Copy, Debug)]
pub struct WeightView<'a> {
    layout: WeightLayout,
    bytes: Slice<'a, u8>,
}

impl PackedWeight {
    /// Copies the weight to the device of `stream`.
    pub fn upload(&self, stream: &Stream) -> falchion_runtime::Result<DeviceWeight> {
        Ok(DeviceWeight {
            layout: self.layout(),
            bytes: Buffer::from_slice(stream, self.as_bytes())?,
        })
    }
}

impl DeviceWeight {
    /// The weight, for a product.
    pub fn view(&self) -> WeightView<'_> {
        WeightView { layout: self.layout, bytes: self.bytes.as_slice() }
    }
}

impl<'a> WeightView<'a> {
    /// The weight with this `layout`, whose [`as_bytes`](PackedWeight::as_bytes) were copied to the start of `bytes`.
    ///
    /// Further batches or groups with the same layout may follow it.
    pub fn new(layout: WeightLayout, bytes: Slice<'a, u8>) -> Result<Self, Error> {
        layout.check_length(bytes.len().min(layout.bytes()))?;
        Ok(Self { layout, bytes })
    }

    /// The weight's format and shape.
    pub fn layout(&self) -> WeightLayout {
        self.layout
    }

    /// The memory from the weight's start on.
    pub fn bytes(&self) -> Slice<'a, u8> {
        self.bytes
    }
}

impl<'a> From<&'a DeviceWeight> for WeightView<'a> {
    fn from(weight: &'a DeviceWeight) -> Self {
        weight.view()
    }
}
