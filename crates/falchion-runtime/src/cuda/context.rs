//! Whose context and stream is this? Every driver call runs in the context that this module answers.
//!
//! | Context | Memory and kernels | Its streams |
//! |---|---|---|
//! | Primary | Falchion holds it, and creates its own streams there | |
//! | Green | The primary context's | Run on some of the SMs |
//! | Any other | Its own, and the memory of pools, which all contexts of a device share | |
//!
//! An ordinary stream knows its context. The handles of the legacy and the per-thread stream do not, so
//! they are bound to a context once, when they are adopted.

use std::ffi::CStr;
use std::{ptr, thread};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::driver::{Driver, SmResource, call, check};
use crate::backend::{ForeignContext, Properties, RawStream};
use crate::error::{Error, Result};
use crate::late_error;

/// A `CUcontext` that is alive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Context(usize);

impl Context {
    /// Runs `work` with this context current, and then restores the thread's own.
    ///
    /// The thread's capture mode is relaxed meanwhile. In the other modes the driver refuses to allocate,
    /// free or wait on any stream while some graph is being captured, and that refusal ruins the capture.
    /// Falchion needs no such guard, since it asks each stream whether it is the one being captured.
    pub fn run<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the call reads and writes one local.
        let mut exchange_mode = || unsafe { call!(cuThreadExchangeStreamCaptureMode(&mut mode)) };
        // SAFETY: the context is alive.
        unsafe { call!(cuCtxPushCurrent_v2(self.0 as sys::CUcontext)) }?;
        let result = exchange_mode().and_then(|()| first_error(work(), exchange_mode()));
        // SAFETY: this undoes the push.
        first_error(result, unsafe { call!(cuCtxPopCurrent_v2(&mut ptr::null_mut())) })
    }

    /// A number that no other context of the process ever has, although its handle may be reused.
    fn id(self) -> Result<u64> {
        let mut id = 0;
        // SAFETY: the context is alive, and the call writes one local.
        unsafe { call!(cuCtxGetId(self.0 as sys::CUcontext, &mut id)) }.map(|()| id)
    }

    fn device(self) -> Result<sys::CUdevice> {
        let mut device = 0;
        // SAFETY: the call writes one local.
        unsafe { call!(self, cuCtxGetDevice(&mut device)) }.map(|()| device)
    }
}

/// The result of some work, unless it succeeded and the `cleanup` after it did not.
pub(super) fn first_error<T>(work: Result<T>, cleanup: Result<()>) -> Result<T> {
    work.and_then(|value| cleanup.map(|()| value))
}

/// The device of the calling thread's current context, or 0.
pub(crate) fn current_ordinal() -> Result<u32> {
    Driver::load()?;
    let mut context = ptr::null_mut();
    // SAFETY: the call writes one local.
    unsafe { call!(cuCtxGetCurrent(&mut context)) }?;
    if context.is_null() { Ok(0) } else { Ok(Context(context as usize).device()? as u32) }
}

/// A hold on a device's primary context.
pub(super) struct Primary {
    pub driver: Driver,
    pub context: Context,
    id: u64,
    device: sys::CUdevice,
}

impl Primary {
    pub fn retain(ordinal: u32) -> Result<Self> {
        let driver = Driver::load()?;
        let (mut count, mut device, mut handle) = (0, 0, ptr::null_mut());
        // SAFETY: the call writes one local.
        unsafe { call!(cuDeviceGetCount(&mut count)) }?;
        if ordinal >= count as u32 {
            return Err(Error::NoDevice(format!(
                "GPU {ordinal} was asked for, but there are {count}"
            )));
        }
        // SAFETY: each call writes one local.
        unsafe {
            call!(cuDeviceGet(&mut device, ordinal as i32))?;
            call!(cuDevicePrimaryCtxRetain(&mut handle, device))?;
        }
        let mut primary = Self { driver, context: Context(handle as usize), id: 0, device };
        primary.id = primary.context.id()?;
        Ok(primary)
    }

    pub fn attribute(&self, attribute: Attribute) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the call writes one local.
        unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, self.device)) }?;
        Ok(value as u32)
    }

    pub fn properties(&self, ordinal: u32) -> Result<Properties> {
        let mut name = [0u8; 256];
        // SAFETY: the call writes at most the length that it is given.
        unsafe { call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.device)) }?;
        let attribute = |attribute| self.attribute(attribute);
        Ok(Properties {
            name: CStr::from_bytes_until_nul(&name)
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            ordinal: Some(ordinal),
            capability: 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            sms: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: attribute(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?,
            cache_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            has_pools: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
        })
    }

    /// The context that calls on `stream` run in.
    pub fn of(&self, stream: RawStream) -> Context {
        stream.context.map_or(self.context, |foreign| Context(foreign.handle))
    }

    /// The context that holds the kernels for `stream`, and its id.
    pub fn kernel_home(&self, stream: RawStream) -> (Context, u64) {
        stream.address_space().map_or((self.context, self.id), |id| (self.of(stream), id))
    }

    /// Binds another library's stream to its context. That of a default stream is `context`, or if that is
    /// 0 the thread's current one. Where that is of another device, or there is none, it is the primary.
    ///
    /// # Safety
    /// `handle` must be a live stream, and `context` 0 or its context.
    pub unsafe fn adopt(&self, handle: usize, context: usize) -> Result<RawStream> {
        let mut found = context as sys::CUcontext;
        let is_default = handle <= RawStream::PER_THREAD;
        // SAFETY: the caller vouches for the stream, and each call writes one local.
        unsafe {
            match (context, is_default) {
                (0, true) => call!(cuCtxGetCurrent(&mut found)),
                (0, false) => call!(self.context, cuStreamGetCtx(handle as _, &mut found)),
                _ => Ok(()),
            }
        }?;
        // SAFETY: it is the stream's context, or the thread's.
        let context = match unsafe { self.describe(found) } {
            Err(Error::WrongDevice(_)) if context == 0 && is_default => None,
            described => described?,
        };
        let thread = (handle == RawStream::PER_THREAD).then(|| thread::current().id());
        Ok(RawStream { handle, context, thread })
    }

    /// Says what kind of context this is. It is `None` for the primary context and for a null handle.
    ///
    /// # Safety
    /// The handle must be null or alive.
    pub unsafe fn describe(&self, handle: sys::CUcontext) -> Result<Option<ForeignContext>> {
        let context = Context(handle as usize);
        if handle.is_null() || context == self.context {
            return Ok(None);
        }
        if context.device()? != self.device {
            return Err(Error::WrongDevice("stream"));
        }
        let sms = self.green_sms(context)?;
        let address_space = if sms.is_some() { None } else { Some(context.id()?) };
        Ok(Some(ForeignContext { handle: context.0, sms, address_space }))
    }

    /// The SMs of `context`, if it is green.
    fn green_sms(&self, context: Context) -> Result<Option<u32>> {
        let Some(calls) = &self.driver.green else { return Ok(None) };
        let (mut green, mut sms) = (ptr::null_mut(), SmResource::EMPTY);
        // SAFETY: the null stream is the current context's, and each call writes one local.
        context.run(|| unsafe {
            check("cuStreamGetGreenCtx", (calls.of_stream)(ptr::null_mut(), &mut green))?;
            if green.is_null() {
                return Ok(None);
            }
            let status = (calls.resource)(green, &mut sms, SmResource::TYPE);
            check("cuGreenCtxGetDevResource", status).map(|()| Some(sms.count))
        })
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        // SAFETY: this undoes the one retain in `Primary::retain`.
        late_error::print(unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) });
    }
}
