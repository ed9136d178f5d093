//! Products whose A is 2:4 sparse, on operands that the host has laid out.

use bytemuck::{Pod, cast};
use falchion_arch::mma::{F16F32M16N8K16, S8M16N8K32, SparseMma};
use falchion_arch::shared::{self, SwizzleMode};
use falchion_arch::sibling::OrSibling;
use falchion_arch::wgmma::{self, Descriptor, Input, Registers, SparseFragment};
use falchion_arch::{Arch, Resources, kernel, thread, warp, warpgroup};
use falchion_core::{e4m3, f16};

use super::words::share_out;
use super::{Transfer, Words};

/// The columns of a warpgroup's product.
pub const COLUMNS: usize = 16;

/// The bytes of a column of B, which two `wgmma` take in turn.
pub const LINE_BYTES: usize = 128;

const B_WORDS: u32 = (COLUMNS * LINE_BYTES / 4) as u32;

/// The four words from number `first` on.
#[inline(always)]
fn four(input: &Words, first: u32) -> [u32; 4] {
    core::array::from_fn(|index| input.get(first + index as u32))
}

/// Each lane reads its values of A, their metadata, B and C, and writes the result.
#[inline(always)]
fn of_warp<I: SparseMma<RegistersC: Pod>>(Transfer { input, output }: &Transfer) {
    let (me, first) = (thread::thread_idx_x(), 13 * thread::thread_idx_x());
    let (b, c) = (four(input, first + 5), cast(four(input, first + 9)));
    let d = I::multiply_sparse(four(input, first), input.get(first + 4), b, c);
    output.set_record::<4>(me, cast(d));
}

/// The input is B as shared memory holds it, and then each thread's values and metadata for two products. The first
/// replaces the accumulators, and the second adds to them.
#[inline(always)]
fn of_warpgroup<T: Input>(Transfer { input, output }: &Transfer)
where
    [T::Sum; COLUMNS / 2]: Registers<Sum = T::Sum>,
{
    share_out(B_WORDS, |word| shared::base().offset(word).store(input.get(word)));
    shared::fence_for_async();
    thread::sync_threads();

    let me = thread::thread_idx_x();
    let fragment = |at| SparseFragment::<T>::new(four(input, at), input.get(at + 4));
    let (first, second) = (fragment(B_WORDS + 10 * me), fragment(B_WORDS + 10 * me + 5));
    let b = Descriptor::new(shared::base(), SwizzleMode::Bytes128, 16, 8 * LINE_BYTES as u32);
    let mut d: [T::Sum; COLUMNS / 2] = core::array::from_fn(|_| cast(input.get(me)));
    wgmma::settle(&mut d);
    wgmma::fence();
    // SAFETY: `d` is used for nothing else until it is settled.
    unsafe {
        wgmma::multiply_sparse::<false, _, _>(&mut d, first, b);
        wgmma::multiply_sparse::<true, _, _>(&mut d, second, b.byte_offset(LINE_BYTES as u32 / 2));
    }
    wgmma::commit();
    wgmma::wait::<0>();
    wgmma::settle(&mut d);
    output.set_record::<{ COLUMNS / 2 }>(me, core::array::from_fn(|index| cast(d[index])));
}

const WARP: Resources = Resources::new(Arch::Sm80, warp::THREADS);
const WARPGROUP: Resources =
    Resources::new(Arch::Sm90a, warpgroup::THREADS).with_shared_bytes(4 * B_WORDS);

kernel! {
    /// `mma.sp` on `f16` or its sibling.
    pub static SPARSE_MMA_F16: Kernel<Transfer> {
        body: of_warp::<OrSibling<F16F32M16N8K16>>, resources: WARP,
    }
    /// `mma.sp` on `i8` or its sibling.
    pub static SPARSE_MMA_S8: Kernel<Transfer> {
        body: of_warp::<OrSibling<S8M16N8K32>>, resources: WARP,
    }
    /// `wgmma.sp` on `f16` or its sibling.
    pub static SPARSE_WGMMA_F16: Kernel<Transfer> { body: of_warpgroup::<f16>, resources: WARPGROUP }
    /// `wgmma.sp` on `e4m3` or its sibling.
    pub static SPARSE_WGMMA_E4M3: Kernel<Transfer> { body: of_warpgroup::<e4m3>, resources: WARPGROUP }
    /// `wgmma.sp` on `i8` or its sibling.
    pub static SPARSE_WGMMA_S8: Kernel<Transfer> { body: of_warpgroup::<i8>, resources: WARPGROUP }
}
