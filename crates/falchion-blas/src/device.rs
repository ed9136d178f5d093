//! The device that `FALCHION_DEVICE` names.

use std::env;

use falchion::{Device, Error, Handle, runtime};

/// A handle for the device that `FALCHION_DEVICE` names: `emulator`, `cuda:N`, or by default `cuda`, the thread's current GPU.
pub fn open_handle() -> Result<Handle, Error> {
    let name = env::var_os("FALCHION_DEVICE").unwrap_or_default();
    let device = match (
        name.to_str(),
        name.to_str().and_then(|it| it.strip_prefix("cuda:")?.parse().ok()),
    ) {
        (Some("" | "cuda"), _) => Device::current_cuda(),
        (Some("emulator"), _) => Ok(Device::emulator()),
        (_, Some(ordinal)) => Device::cuda(ordinal),
        _ => Err(runtime::Error::NoDevice(format!(
            "FALCHION_DEVICE is {name:?}, but must be cuda, cuda:N or emulator"
        ))),
    };
    // A foreign program may exit or unload the library at any time, so no thread is left compiling.
    Ok(Handle::new(&device?)?.compiling_ahead(false))
}
