//! Device memory, for programs without CUDA's runtime and for the emulator.

use std::slice;

use falchion::Buffer;
use falchion::runtime::{Slice, SliceMut};

use crate::context::{Context, give, with_context};
use crate::status::{Failure, Status};

#[unsafe(no_mangle)]
unsafe extern "C" fn falchionMalloc(
    handle: Option<&Context>,
    pointer: *mut usize,
    bytes: usize,
) -> Status {
    with_context("falchionMalloc", handle, |context| {
        // SAFETY: the header asks for a pointer to a pointer.
        let give = |address| unsafe { give("pointer", pointer, address) };
        give(0)?;
        let stream = context.handle.device().new_stream()?;
        let buffer = Buffer::<u8>::zeros(&stream, bytes.max(1))?;
        stream.synchronize()?;
        let address = buffer.as_slice().address() as usize;
        context.state().buffers.insert(address, buffer);
        give(address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn falchionFree(handle: Option<&Context>, pointer: usize) -> Status {
    with_context("falchionFree", handle, |context| {
        context.stream()?.synchronize()?;
        match context.state().buffers.remove(&pointer) {
            None if pointer != 0 => Err(Failure::invalid(
                "the pointer is not one that falchionMalloc gave this handle".to_owned(),
            )),
            _ => Ok(()),
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn falchionUpload(
    handle: Option<&Context>,
    device: *mut u8,
    host: *const u8,
    bytes: usize,
) -> Status {
    with_context("falchionUpload", handle, |context| {
        if has_bytes(context, [device, host.cast_mut()], bytes)? {
            // SAFETY: the header asks for so many bytes on each side.
            unsafe {
                SliceMut::from_raw(device, bytes)
                    .copy_from(&context.stream()?, slice::from_raw_parts(host, bytes))
            }?;
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn falchionDownload(
    handle: Option<&Context>,
    host: *mut u8,
    device: *const u8,
    bytes: usize,
) -> Status {
    with_context("falchionDownload", handle, |context| {
        if has_bytes(context, [device.cast_mut(), host], bytes)? {
            // SAFETY: the header asks for so many bytes on each side.
            unsafe {
                host.copy_from(
                    Slice::from_raw(device, bytes).to_vec(&context.stream()?)?.as_ptr(),
                    bytes,
                )
            };
        }
        Ok(())
    })
}

/// Whether a copy has anything to do. It must not pass the end of memory from `falchionMalloc` that it starts in.
fn has_bytes(
    context: &Context,
    [device, host]: [*mut u8; 2],
    bytes: usize,
) -> Result<bool, Failure> {
    let room = |(start, buffer): (&usize, &Buffer<u8>)| {
        buffer.len().checked_sub(device.addr().checked_sub(*start)?).filter(|&it| it > 0)
    };
    match context.state().buffers.iter().find_map(room) {
        _ if bytes == 0 => Ok(false),
        _ if device.is_null() || host.is_null() => {
            Err(Failure::null(if host.is_null() { "host" } else { "device" }))
        }
        Some(room) if room < bytes => {
            Err(Failure::invalid(format!("bytes is {bytes}, but the device's memory has {room}")))
        }
        _ => Ok(true),
    }
}
