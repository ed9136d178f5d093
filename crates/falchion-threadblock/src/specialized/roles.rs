//! A block with one thread that loads and warpgroups that compute.

use falchion_arch::{Arch, Resources, thread, warp, warpgroup};

use super::Arena;

const WARPS_PER_GROUP: u32 = warpgroup::THREADS / warp::THREADS;

/// A kernel's parameters, and what each of its roles does. Make every method `#[inline(always)]`.
///
/// Declare the kernel with [`run`](Self::run) as its body and with [`RESOURCES`](Self::RESOURCES).
pub trait Roles {
    /// The parts that lie in shared memory. Each thread has its own copy of this.
    type Shared;

    /// The warpgroups that compute, from 1 to 3.
    const CONSUMERS: u32;
    /// The sum of the parts' sizes.
    const SHARED_BYTES: u32;
    /// What a block takes.
    const RESOURCES: Resources = {
        assert!(matches!(Self::CONSUMERS, 1..=3), "a block has 1 to 3 consumers");
        Resources::new(Arch::Sm90a, (1 + Self::CONSUMERS) * warpgroup::THREADS)
            .with_shared_bytes(Self::SHARED_BYTES)
    };

    /// Makes the parts. Every thread calls this.
    fn share(arena: &mut Arena) -> Self::Shared;

    /// Loads tiles. One thread calls this.
    fn produce(&self, shared: Self::Shared);

    /// Computes. All threads of warpgroup number `consumer`, counted from 0, call this.
    fn consume(&self, shared: Self::Shared, consumer: u32);

    /// Gives each thread its role, and the consumers the registers that the producer does not need.
    #[inline(always)]
    fn run(&self) {
        let shared = Self::share(&mut Arena::new(Self::SHARED_BYTES, Self::CONSUMERS));
        // No thread may use a barrier before it is ready.
        thread::sync_threads();

        // A multiprocessor has 512 registers for each 128 threads. Beside a single consumer every
        // thread already has the most it can.
        let warp = warp::index();
        if warp < WARPS_PER_GROUP {
            match Self::CONSUMERS {
                2 => warpgroup::release_registers::<40>(),
                3 => warpgroup::release_registers::<32>(),
                _ => {}
            }
            if warp == 0 && warp::elect_one() {
                self.produce(shared);
            }
        } else {
            match Self::CONSUMERS {
                2 => warpgroup::claim_registers::<232>(),
                3 => warpgroup::claim_registers::<160>(),
                _ => {}
            }
            self.consume(shared, warp / WARPS_PER_GROUP - 1);
        }
    }
}

/// The calling consumer warp's number, counted from the first consumer's first.
#[inline(always)]
#[track_caller]
pub(super) fn consumer_warp() -> u32 {
    warp::index() - WARPS_PER_GROUP
}

/// The calling warpgroup's number, counted from the first consumer.
#[inline(always)]
#[track_caller]
pub(super) fn consumer() -> u32 {
    consumer_warp() / WARPS_PER_GROUP
}
