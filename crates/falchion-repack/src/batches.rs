//! Where the matrices of a batch lie.

use falchion_arch::global;
use falchion_core::FastDivmod;

use crate::destination::Destination;
use crate::source::Source;

/// How to get from the source and destination that a kernel is given to those of each matrix.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Batches {
    pub count: u32,
    /// Whether the given source starts at an array of pointers, rather than at the first matrix.
    pub is_gathered: bool,
    /// The bytes from one source matrix to the next.
    pub source_stride: usize,
}

impl Batches {
    /// Whether the given source and destination are all that there is.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn is_single(&self) -> bool {
        self.count == 1 && !self.is_gathered
    }

    /// The matrices of `batch`.
    ///
    /// # Safety
    /// `batch` must be below the count, and an array of pointers must be valid.
    #[inline(always)]
    pub unsafe fn select(
        &self,
        batch: u32,
        source: &Source,
        destination: &Destination,
    ) -> (Source, Destination) {
        let batch = batch as usize;
        let start = if self.is_gathered {
            // SAFETY: the array has a pointer for each batch.
            let address = unsafe { global::load(source.start.cast::<usize>().add(batch)) };
            core::ptr::with_exposed_provenance(address)
        } else {
            source.start.wrapping_add(batch * self.source_stride)
        };
        let result_stride = destination.lines.count as usize * destination.pitch;
        let result = destination.start.wrapping_add(batch * result_stride);
        (source.moved_to(start), Destination { start: result, ..*destination })
    }
}

/// The matrices of a launch in which each has the same number of blocks to itself.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Assignment {
    source: Source,
    destination: Destination,
    batches: Batches,
    blocks_per_matrix: FastDivmod,
}

impl Assignment {
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn new(
        source: Source,
        destination: Destination,
        batches: Batches,
        blocks_per_matrix: u32,
    ) -> Self {
        Self { source, destination, batches, blocks_per_matrix: FastDivmod::new(blocks_per_matrix) }
    }

    /// The blocks of all matrices. A number that is too large stays so, and the launch refuses it.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn blocks(&self) -> u32 {
        self.blocks_per_matrix.divisor().saturating_mul(self.batches.count)
    }

    #[cfg(not(target_arch = "nvptx64"))]
    pub fn is_single(&self) -> bool {
        self.batches.is_single()
    }

    /// The matrices of `block`, and its number among their blocks. The kernels for a single matrix
    /// leave `IS_BATCHED` off, and keep the addresses out of their registers.
    ///
    /// # Safety
    /// `block` must be one of the assignment's, and an array of pointers must be valid.
    #[inline(always)]
    pub unsafe fn of_block<const IS_BATCHED: bool>(
        &self,
        block: u32,
    ) -> (Source, Destination, u32) {
        if !IS_BATCHED {
            return (self.source, self.destination, block);
        }
        let (batch, block) = self.blocks_per_matrix.divmod(block);
        // SAFETY: the blocks end with the last batch.
        let (source, destination) =
            unsafe { self.batches.select(batch, &self.source, &self.destination) };
        (source, destination, block)
    }
}
