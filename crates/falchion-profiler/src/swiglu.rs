//! The element-wise kernel that follows cuBLASLt in a SwiGLU.

use falchion::arch::{global, thread};
use falchion::numbers::Array;
use falchion::numbers::functions::silu;
use falchion::numbers::typenum::{U4, U8};
use falchion::{Arch, bf16, kernel};

/// The threads of a block.
pub const THREADS: u32 = 256;
/// The vectors that each thread has in flight.
pub const VECTORS: u32 = 4;

/// Pairs of a gate and an up value, and the place for silu(gate)·up.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Gate {
    /// Four pairs in each vector.
    pub pairs: *const Array<bf16, U8>,
    /// The gated results.
    pub results: *mut Array<bf16, U4>,
    /// The number of vectors in `pairs`, and in `results`.
    pub len: u32,
}

unsafe fn gate(params: &Gate) {
    let first = thread::block_idx_x() * VECTORS * THREADS + thread::thread_idx_x();
    let place = |vector: usize| first as usize + vector * THREADS as usize;
    let is_inside = |vector| place(vector) < params.len as usize;
    let mut pairs = [Array::ZERO; VECTORS as usize];
    for (vector, pairs) in pairs.iter_mut().enumerate() {
        let address = params.pairs.wrapping_add(place(vector));
        // SAFETY: the launch vouches for `len` vectors.
        *pairs = unsafe { global::load_or_zero(address, is_inside(vector)) };
    }
    for (vector, pairs) in pairs.iter().enumerate() {
        let pairs = pairs.convert::<f32>();
        let results = Array::from_fn(|pair| silu(pairs[2 * pair]) * pairs[2 * pair + 1]);
        let address = params.results.wrapping_add(place(vector));
        // SAFETY: as above.
        unsafe { global::store_if(address, results.convert(), is_inside(vector)) };
    }
}

kernel! {
    /// The gate's kernel, which takes a block for each [`THREADS`]·[`VECTORS`] vectors.
    pub static GATE: Kernel<Gate> {
        body: gate, resources: falchion::arch::Resources::new(Arch::Sm80, THREADS)
    }
}
