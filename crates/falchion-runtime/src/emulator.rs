//! The emulator as a device: host memory, and launches that finish before they return.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use falchion_emulator::mutation::Mutation;
use falchion_emulator::{BankCounter, Launch, TensorMap};

use crate::backend::{Arguments, Backend, Lifetime, Properties, RawStream};
use crate::error::{Error, Result};
use crate::im2col::Im2colBuilder;
use crate::launch::RawKernel;
use crate::tensor_map::TensorMapBuilder;

/// How an emulated GPU behaves.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct EmulatorOptions {
    seed: u64,
    sms: u32,
    capability: u32,
    shared_bytes: u32,
    cache_bytes: u32,
    count_bank_conflicts: bool,
    find_global_races: bool,
    is_interrupted: Option<fn() -> bool>,
    mutation: Option<&'static Mutation>,
}

impl Default for EmulatorOptions {
    fn default() -> Self {
        Self {
            seed: 0,
            sms: 24,
            capability: 90,
            shared_bytes: 232_448,
            cache_bytes: 50 << 20,
            count_bank_conflicts: false,
            find_global_races: true,
            is_interrupted: None,
            mutation: None,
        }
    }
}

impl EmulatorOptions {
    /// Chooses the order in which threads run. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets how many blocks a persistent kernel is told that it can have, clamped to 1..=1024. The
    /// default is 24.
    #[doc(alias("SM", "sm_count"))]
    pub fn multiprocessors(self, sms: u32) -> Self {
        Self { sms: sms.clamp(1, 1024), ..self }
    }

    /// Sets the compute capability, which decides the kernels that it accepts. The default is 90.
    pub fn capability(self, capability: u32) -> Self {
        Self { capability, ..self }
    }

    /// Sets the most shared memory that one block can have. The default is Hopper's 232,448 bytes.
    pub fn shared_bytes_per_block(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Sets the size of L2 that it reports, which only the choice of kernels uses. The default is an
    /// H100's 50 MiB.
    pub fn cache_bytes(self, cache_bytes: u32) -> Self {
        Self { cache_bytes, ..self }
    }

    /// Counts bank conflicts, for [`Device::take_bank_conflicts`](crate::Device::take_bank_conflicts).
    /// This slows launches down, and is off by default.
    pub fn count_bank_conflicts(self, count_bank_conflicts: bool) -> Self {
        Self { count_bank_conflicts, ..self }
    }

    /// Looks for races in global memory. That is on by default, and takes up to ten times the memory that a launch
    /// touches.
    pub fn find_global_races(self, find_global_races: bool) -> Self {
        Self { find_global_races, ..self }
    }

    /// Has the launching thread call `is_interrupted` at the start of each launch and every 20 ms. Once
    /// that returns true the launch stops with [`FaultKind::Interrupted`](crate::FaultKind::Interrupted),
    /// and leaves its output partly written.
    pub fn interrupt(self, is_interrupted: fn() -> bool) -> Self {
        Self { is_interrupted: Some(is_interrupted), ..self }
    }

    #[doc(hidden)]
    pub fn mutation(self, mutation: &'static Mutation) -> Self {
        Self { mutation: Some(mutation), ..self }
    }
}

pub(crate) struct Emulator {
    properties: Properties,
    seed: u64,
    bank_counter: Option<BankCounter>,
    find_global_races: bool,
    is_interrupted: Option<fn() -> bool>,
    mutation: Option<&'static Mutation>,
    /// By address.
    allocations: Mutex<BTreeMap<usize, Layout>>,
}

impl Emulator {
    pub fn new(options: EmulatorOptions) -> Self {
        let EmulatorOptions {
            seed,
            sms,
            capability,
            shared_bytes,
            cache_bytes,
            count_bank_conflicts,
            find_global_races,
            is_interrupted,
            mutation,
        } = options;
        let bank_counter = count_bank_conflicts.then(BankCounter::default);
        let name = "emulator".to_owned();
        let properties = Properties {
            name,
            ordinal: None,
            capability,
            sms,
            shared_bytes,
            cache_bytes,
            has_pools: true,
        };
        Self {
            properties,
            seed,
            bank_counter,
            find_global_races,
            is_interrupted,
            mutation,
            allocations: Mutex::default(),
        }
    }

    fn allocations(&self) -> MutexGuard<'_, BTreeMap<usize, Layout>> {
        self.allocations.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Backend for Emulator {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn bank_counter(&self) -> Option<&BankCounter> {
        self.bank_counter.as_ref()
    }

    fn create_stream(&self) -> Result<RawStream> {
        Ok(RawStream::primary(0))
    }

    unsafe fn adopt_stream(&self, _: usize, _: usize) -> Result<RawStream> {
        Err(Error::WrongDevice("stream"))
    }

    unsafe fn allocate(&self, _: RawStream, bytes: usize, lifetime: Lifetime) -> Result<u64> {
        let exhausted = || Error::OutOfMemory(bytes as u128);
        let layout = Layout::from_size_align(bytes, 256).map_err(|_| exhausted())?;
        // SAFETY: the size is not 0.
        let pointer =
            ptr::NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(exhausted)?;
        if lifetime == Lifetime::Scratch {
            // SAFETY: these bytes were just allocated. They are NaN in every float type.
            unsafe { pointer.write_bytes(0xFF, bytes) };
        }
        let address = pointer.as_ptr().expose_provenance();
        self.allocations().insert(address, layout);
        Ok(address as u64)
    }

    unsafe fn free(&self, _: RawStream, address: u64) -> Result<()> {
        if let Some(layout) = self.allocations().remove(&(address as usize)) {
            // SAFETY: `allocate` returned this address for this layout.
            unsafe { alloc::dealloc(address as *mut u8, layout) };
        }
        Ok(())
    }

    unsafe fn write_zeros(&self, _: RawStream, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { ptr::write_bytes(address as *mut u8, 0, bytes) };
        Ok(())
    }

    unsafe fn upload(&self, _: RawStream, bytes: &[u8], address: u64) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) };
        Ok(())
    }

    unsafe fn download(&self, _: RawStream, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { ptr::copy_nonoverlapping(address as *const u8, bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn encode_tensor_map(&self, map: &TensorMapBuilder) -> Result<[u64; 16]> {
        let emulated = TensorMap {
            address: map.address,
            extent: map.extent,
            pitch: map.pitch,
            rank: map.rank,
            planes: map.planes,
            plane_pitch: map.plane_pitch,
            box_planes: map.box_planes.into(),
            box_extent: map.box_extent,
            element_bytes: map.element_bytes,
            swizzle_bytes: map.swizzle_bytes,
            rounds_to_tf32: map.rounds_to_tf32.into(),
        };
        Ok(emulated.encode())
    }

    fn encode_im2col_map(&self, map: &Im2colBuilder) -> Result<[u64; 16]> {
        let [w, h, d] = map.axes.map(|axis| axis.extent as u32);
        let emulated = falchion_emulator::Im2colMap {
            address: map.address,
            pitches: map.pitches(),
            extent: [w, h, d, map.images as u32],
            channels: map.channels as u32,
            axes: map.rank as u32,
            corners: map.corners(),
            strides: map.axes.map(|axis| axis.stride),
            column: map.column,
            element_bytes: map.element_bytes,
            swizzle_bytes: map.swizzle_bytes,
            rounds_to_tf32: map.rounds_to_tf32.into(),
        };
        Ok(emulated.encode())
    }

    fn resident_clusters(&self, kernel: &RawKernel) -> Result<u32> {
        Ok(self.properties.sms / kernel.cluster.iter().product::<u32>())
    }

    unsafe fn launch(
        &self,
        _: RawStream,
        kernel: &RawKernel,
        grid: [u32; 3],
        arguments: Arguments<'_>,
    ) -> Result<()> {
        let launch = Launch::new(grid, kernel.block)
            .cluster(kernel.cluster)
            .shared_bytes(kernel.shared_bytes)
            .constants(kernel.constants.chosen())
            .dependent(kernel.is_dependent)
            .declared_at(kernel.declaration)
            .find_global_races(self.find_global_races)
            .mutation(self.mutation)
            .seed(self.seed)
            .interrupt(self.is_interrupted)
            .bank_counter(self.bank_counter.clone());
        // SAFETY: these are the allocations, and the caller vouches for those that the kernel uses.
        let launch = unsafe {
            launch.buffers(self.allocations().iter().map(|(&start, it)| start..start + it.size()))
        };
        launch.run(arguments.body).map_err(|fault| Error::Fault { kernel: kernel.name, fault })
    }
}
