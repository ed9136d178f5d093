//! A GPU, or the emulator standing in for one.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use falchion_emulator::{BankConflicts, BankCounter};

use crate::backend::Backend;
use crate::emulator::{Emulator, EmulatorOptions};
use crate::error::Result;
use crate::late_error::LateError;
use crate::stream::Stream;

/// Where kernels run. Clones refer to the same device.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<Shared>);

/// What the clones of a device share. It dereferences to the back end.
pub(crate) struct Shared {
    pub late_error: LateError,
    backend: Arc<dyn Backend>,
}

impl Deref for Shared {
    type Target = dyn Backend;

    fn deref(&self) -> &Self::Target {
        &*self.backend
    }
}

impl Device {
    pub(crate) fn new(backend: Arc<dyn Backend>) -> Self {
        Self(Arc::new(Shared { late_error: LateError::default(), backend }))
    }

    /// The GPU with this ordinal, in the primary context that `cust`, `cudarc` and PyTorch also use.
    ///
    /// Without the `cuda` feature, a driver or such a GPU, the error says which is missing.
    pub fn cuda(ordinal: u32) -> Result<Self> {
        cfg_select! {
            feature = "cuda" => Ok(Self::new(Arc::new(crate::cuda::Cuda::open(ordinal, true)?))),
            _ => Err(crate::Error::NoDevice(format!(
                "GPU {ordinal} needs a build with Falchion's `cuda` feature"
            ))),
        }
    }

    /// The GPU of the calling thread's current context, which `cudaSetDevice` chooses, or without one the first.
    pub fn current_cuda() -> Result<Self> {
        cfg_select! {
            feature = "cuda" => Self::cuda(crate::cuda::current_ordinal()?),
            _ => Self::cuda(0),
        }
    }

    /// The same GPU, used as one without memory pools is, so that tests reach that code on any card.
    #[cfg(feature = "cuda")]
    #[doc(hidden)]
    pub fn cuda_without_pools(ordinal: u32) -> Result<Self> {
        Ok(Self::new(Arc::new(crate::cuda::Cuda::open(ordinal, false)?)))
    }

    /// A new emulated Hopper GPU, which runs each launch on the CPU before the call returns.
    pub fn emulator() -> Self {
        Self::emulator_with(EmulatorOptions::default())
    }

    /// A new emulated GPU with these options.
    pub fn emulator_with(options: EmulatorOptions) -> Self {
        Self::new(Arc::new(Emulator::new(options)))
    }

    /// Creates a stream, which does not synchronise with CUDA's default stream.
    pub fn new_stream(&self) -> Result<Stream> {
        Ok(Stream::owning(self, self.0.create_stream()?))
    }

    /// The product name, or `emulator`.
    pub fn name(&self) -> &str {
        &self.0.properties().name
    }

    /// Whether this is the emulator.
    pub fn is_emulator(&self) -> bool {
        self.0.properties().ordinal.is_none()
    }

    /// The compute capability as ten times the major plus the minor number: 90 for Hopper.
    pub fn capability(&self) -> u32 {
        self.0.properties().capability
    }

    /// The number of SMs.
    #[doc(alias("SM", "sm_count"))]
    pub fn multiprocessors(&self) -> u32 {
        self.0.properties().sms
    }

    /// The most shared memory that one block can have.
    pub fn shared_bytes_per_block(&self) -> u32 {
        self.0.properties().shared_bytes
    }

    /// The size of the device's L2 cache.
    pub fn cache_bytes(&self) -> u32 {
        self.0.properties().cache_bytes
    }

    /// The bank conflicts of the launches since the last call, for each place in their source.
    ///
    /// It is `None` unless this is an emulator with [`EmulatorOptions::count_bank_conflicts`].
    pub fn take_bank_conflicts(&self) -> Option<Vec<BankConflicts>> {
        self.0.bank_counter().map(BankCounter::take)
    }
}

/// Two values are equal if they share their memory.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        let ordinal = self.0.properties().ordinal;
        Arc::ptr_eq(&self.0, &other.0)
            || ordinal.is_some() && ordinal == other.0.properties().ordinal
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}
