//! What a `falchionHandle_t` points to.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

use falchion::{Buffer, Handle, Math, Stream};
use falchion_blas::BadArgument;

use crate::status::{Failure, NOT_INITIALIZED, Status, guarded};

/// The values of `falchionMath_t`.
const MATHS: [(c_int, Math); 4] =
    [(0, Math::Standard), (2, Math::Standard), (3, Math::Tf32), (256, Math::SplitF32)];

pub struct Context {
    pub handle: Handle,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    /// The caller's `CUstream`.
    stream: usize,
    pub has_device_scalars: bool,
    /// The place of its math mode in [`MATHS`].
    math: usize,
    /// The memory from `falchionMalloc`, by its address.
    pub buffers: HashMap<usize, Buffer<u8>>,
}

impl Context {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn math(&self) -> Math {
        MATHS[self.state().math].1
    }

    /// The caller's stream. It is wrapped anew for each call, since the caller may destroy it, and a default one is the thread's.
    pub fn stream(&self) -> Result<Stream, Failure> {
        let (device, raw) = (self.handle.device(), self.state().stream);
        if device.is_emulator() {
            return Ok(device.new_stream()?);
        }
        // SAFETY: the header asks that the stream be alive during each call.
        Ok(unsafe { Stream::from_raw(device, raw as _) }?)
    }
}

/// Runs the `body` of the function with this `name` on the context of a `handle`.
pub fn with_context(
    name: &str,
    handle: Option<&Context>,
    body: impl FnOnce(&Context) -> Result<(), Failure>,
) -> Status {
    guarded(name, || body(handle.ok_or(Failure(NOT_INITIALIZED, "the handle is null".to_owned()))?))
}

/// Writes a result, unless the `pointer` with this `name` is null.
///
/// # Safety
/// It must otherwise be writable.
pub unsafe fn give<T>(name: &str, pointer: *mut T, value: T) -> Result<(), Failure> {
    // SAFETY: the conditions are the same.
    (!pointer.is_null()).then(|| unsafe { pointer.write(value) }).ok_or_else(|| Failure::null(name))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn falchionCreate(handle: *mut Option<Box<Context>>) -> Status {
    // SAFETY: the header asks for a pointer to a handle.
    guarded("falchionCreate", || unsafe {
        give("handle", handle, None)?;
        give(
            "handle",
            handle,
            Some(Box::new(Context {
                handle: falchion_blas::open_handle()?,
                state: Mutex::default(),
            })),
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn falchionDestroy(handle: Option<Box<Context>>) -> Status {
    guarded("falchionDestroy", || {
        let context = handle.ok_or(Failure(NOT_INITIALIZED, "the handle is null".to_owned()))?;
        let has_buffers = !context.state().buffers.is_empty();
        if has_buffers { Ok(context.stream()?.synchronize()?) } else { Ok(()) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn falchionSetStream(handle: Option<&Context>, stream: *mut c_void) -> Status {
    with_context("falchionSetStream", handle, |context| {
        if context.handle.device().is_emulator() && !stream.is_null() {
            return Err(Failure::invalid("the emulator has only the null stream".to_owned()));
        }
        context.state().stream = stream as usize;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn falchionGetStream(handle: Option<&Context>, stream: *mut usize) -> Status {
    // SAFETY: the header asks for a pointer to a stream.
    with_context("falchionGetStream", handle, |context| unsafe {
        give("stream", stream, context.state().stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn falchionSetPointerMode(handle: Option<&Context>, mode: c_int) -> Status {
    with_context("falchionSetPointerMode", handle, |context| {
        matches!(mode, 0 | 1)
            .then_some(())
            .ok_or_else(|| BadArgument::new("mode", mode, "host or device"))?;
        context.state().has_device_scalars = mode == 1;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn falchionGetPointerMode(handle: Option<&Context>, mode: *mut c_int) -> Status {
    // SAFETY: the header asks for a pointer to a mode.
    with_context("falchionGetPointerMode", handle, |context| unsafe {
        give("mode", mode, context.state().has_device_scalars.into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn falchionSetMathMode(handle: Option<&Context>, mode: c_int) -> Status {
    with_context("falchionSetMathMode", handle, |context| {
        let place = MATHS.iter().position(|&(number, _)| number == mode);
        context.state().math =
            place.ok_or_else(|| BadArgument::new("mode", mode, "a falchionMath_t"))?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn falchionGetMathMode(handle: Option<&Context>, mode: *mut c_int) -> Status {
    // SAFETY: the header asks for a pointer to a mode.
    with_context("falchionGetMathMode", handle, |context| unsafe {
        give("mode", mode, MATHS[context.state().math].0)
    })
}
