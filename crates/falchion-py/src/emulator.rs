//! Running a product on the emulator, which reaches only memory of its own.

use std::slice;

use falchion::runtime::EmulatorOptions;
use falchion::{Buffer, Device, Error, Handle};

use crate::indices::{B, D, OPERANDS};
use crate::product::{Addresses, Product};
use crate::signals;
use crate::staging::Staged;
use crate::weights::Weights;

/// Computes `product`. It writes D only if all went well, and no signal handler has raised anything.
///
/// # Safety
/// The addresses must be those of the product's arrays, in the host's memory, and D must be writable.
pub unsafe fn run(product: &Product, on_host: Addresses) -> Result<(), Error> {
    let device = device();
    let (handle, stream) = (Handle::new(&device)?, device.new_stream()?);

    let (mut product, mut addresses) = (product.clone(), Addresses::default());
    let (mut operands, mut inputs, mut packed) = (product.layout.operands, Vec::new(), None);
    if let Weights::Packed(layout) = product.options.weights {
        // SAFETY: the caller vouches for the weight's bytes.
        let bytes = unsafe { slice::from_raw_parts(on_host[B] as *const u8, layout.bytes()) };
        addresses[B] = packed
            .insert(Buffer::from_slice(&stream, bytes)?)
            .as_slice()
            .device_ptr(&stream)?
            .addr();
        operands[B] = None;
    }
    for operand in (0..OPERANDS).filter(|&operand| operand != D && operands[operand].is_some()) {
        let mut input = Staged::new(&mut product.layout, operand, on_host[operand], &stream)?;
        // SAFETY: the caller vouches for the array.
        unsafe { input.upload(&stream) }?;
        addresses[operand] = input.address;
        inputs.push(input);
    }
    let d = Staged::new(&mut product.layout, D, on_host[D], &stream)?;
    addresses[D] = d.address;

    let launches = product.plan(&handle, addresses, &stream)?;
    let workspace = stream.scratch(launches.workspace_bytes)?;
    // SAFETY: each is an allocation of its own on the emulator, which only this call knows.
    unsafe { launches.run(&stream, Some(workspace.device_ptr().addr())) }?;
    drop((inputs, packed));

    if signals::is_interrupted() {
        return Ok(());
    }
    // SAFETY: the caller vouches for D.
    unsafe { d.download(&stream) }
}

/// An emulator for one call. A fork could leave the locks of a shared one held for good.
pub fn device() -> Device {
    // Only the library's kernels run, so the search for races is not worth its memory.
    let options = EmulatorOptions::default().find_global_races(false);
    Device::emulator_with(options.interrupt(signals::is_interrupted))
}
