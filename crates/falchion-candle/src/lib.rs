#![doc = include_str!("../README.md")]

#[cfg(feature = "cuda")]
mod cuda;
mod emulator;
mod linear;
mod moe;
mod product;
mod routed;
mod stack;

use candle_core::{Device, DeviceLocation, Error, Result, Tensor, bail};
use falchion::Handle;
use falchion::runtime::EmulatorOptions;
pub use falchion::{Activation, packed};
pub use linear::Linear;
pub use moe::Moe;
use product::Product;

/// Falchion's kernels for the tensors of one device. A clone is cheap, and shares them.
#[derive(Clone, Debug)]
pub struct Falchion {
    handle: Handle,
    location: DeviceLocation,
}

impl Falchion {
    /// The kernels for one of candle's NVIDIA GPUs. Any other device is refused.
    pub fn new(device: &Device) -> Result<Self> {
        let location = device.location();
        let DeviceLocation::Cuda { gpu_id } = location else {
            bail!(
                "Falchion needs an NVIDIA GPU, not {location:?}: for the CPU, ask for `Falchion::emulator`"
            )
        };
        if !cfg!(feature = "cuda") {
            bail!("`falchion-candle` was built without its feature `cuda`");
        }
        Self::on(&falchion::Device::cuda(gpu_id as u32).map_err(Error::wrap)?, location)
    }

    /// The same kernels on an emulator of the GPU, for tensors on the CPU.
    pub fn emulator() -> Result<Self> {
        // Only the library's kernels run, so the search for races is not worth its memory.
        let options = EmulatorOptions::default().find_global_races(false);
        Self::on(&falchion::Device::emulator_with(options), DeviceLocation::Cpu)
    }

    fn on(device: &falchion::Device, location: DeviceLocation) -> Result<Self> {
        Ok(Self { handle: Handle::new(device).map_err(Error::wrap)?, location })
    }

    fn check_location(&self, input: &Tensor) -> Result<()> {
        let (has, needs) = (input.device().location(), self.location);
        if has != needs {
            bail!("the input is on {has:?}, but this `Falchion` is for {needs:?}");
        }
        Ok(())
    }

    /// `a · b`, with the shapes of [`Tensor::broadcast_matmul`], and with gradients.
    ///
    /// An input is read in place if its rows or its columns are contiguous, and its batches are evenly spaced.
    pub fn matmul(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        Product::plain(self).apply(a, b)
    }
}
