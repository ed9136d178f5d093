//! The skeleton of a Hopper kernel: a producer that loads, and warpgroups that compute.

use falchion_arch::{Arch, Resources, cluster, dependent, thread, warp, warpgroup};

use super::Arena;

pub(super) const WARPS_PER_GROUP: u32 = warpgroup::THREADS / warp::THREADS;

/// The registers that each consumer thread gives up to a [busy producer](Roles::HAS_BUSY_PRODUCER).
pub const REGISTERS_FOR_COPIES: u32 = 8;

/// A kernel's parameters, and what each of its roles does. Make every method `#[inline(always)]`.
///
/// Declare the kernel with [`run`](Self::run) as its body and with [`RESOURCES`](Self::RESOURCES).
#[doc(alias = "warp specialization")]
pub trait Roles {
    /// The parts that lie in shared memory. Each thread has its own copy of this.
    type Shared;

    /// The warpgroups that compute, from 1 to 3.
    const CONSUMERS: u32;
    /// The sum of the parts' sizes.
    const SHARED_BYTES: u32;

    /// The threads that [`produce`](Self::produce): 1, 32 or 128.
    const PRODUCER_THREADS: u32 = 1;
    /// Whether the producer keeps 56 registers, which costs each consumer [some](REGISTERS_FOR_COPIES).
    const HAS_BUSY_PRODUCER: bool = Self::PRODUCER_THREADS == warpgroup::THREADS;
    /// Whether the block starts with a producer warpgroup, which gives its spare registers to the consumers.
    /// Otherwise it starts with the consumers, and has only the producer warps that it needs.
    const TRADES_REGISTERS: bool = true;
    /// The spare warps of the producer warpgroup that [`assist`](Self::assist), of which there are at most 3.
    const HELPERS: u32 = Self::CONSUMERS;
    /// The blocks of a cluster. They all meet before any role starts, so that each can use the others' barriers.
    const CLUSTER_BLOCKS: u32 = 1;
    /// The blocks that must fit on an SM together.
    const RESIDENT_BLOCKS: u32 = 1;
    /// Whether all threads wait for the stream's previous kernel before they take their roles.
    const IS_DEPENDENT: bool = false;

    /// What a block takes.
    const RESOURCES: Resources = {
        assert!(matches!(Self::CONSUMERS, 1..=3), "a block has 1 to 3 consumers");
        assert!(matches!(Self::PRODUCER_THREADS, 1 | 32 | 128), "1, 32 or 128 threads produce");
        let producers = match Self::TRADES_REGISTERS {
            true => warpgroup::THREADS,
            false => Self::PRODUCER_THREADS.next_multiple_of(warp::THREADS),
        };
        Resources::new(Arch::Sm90a, producers + Self::CONSUMERS * warpgroup::THREADS)
            .with_cluster([Self::CLUSTER_BLOCKS, 1, 1])
            .with_shared_bytes(Self::SHARED_BYTES)
            .with_resident_blocks(Self::RESIDENT_BLOCKS)
    };

    /// Makes the parts. Every thread calls this.
    fn share(arena: &mut Arena) -> Self::Shared;

    /// Prefetches while the barriers are being prepared. Every thread calls this. The previous kernel may still
    /// be writing global memory.
    #[inline(always)]
    fn prologue(&self, _shared: &Self::Shared) {}

    /// Loads tiles. The [producer threads](Self::PRODUCER_THREADS) call this.
    fn produce(&self, shared: Self::Shared);

    /// Helps consumer number `consumer`. Each of the [helpers](Self::HELPERS) calls this with its own number, if
    /// the producer leaves them idle.
    #[inline(always)]
    fn assist(&self, _shared: Self::Shared, _consumer: u32) {}

    /// Computes. All threads of warpgroup number `consumer`, counted from 0, call this.
    fn consume(&self, shared: Self::Shared, consumer: u32);

    /// Gives each thread its role, and the consumers the registers that the producer does not need.
    #[inline(always)]
    fn run(&self) {
        let (first_consumer, first_producer) = match Self::TRADES_REGISTERS {
            true => (WARPS_PER_GROUP, 0),
            false => (0, Self::CONSUMERS * WARPS_PER_GROUP),
        };
        let shared =
            Self::share(&mut Arena::new(Self::SHARED_BYTES, Self::CONSUMERS, first_consumer));
        self.prologue(&shared);
        // No thread may use a barrier before it is ready.
        match Self::CLUSTER_BLOCKS {
            1 => thread::sync_threads(),
            _ => cluster::meet(),
        }
        if Self::IS_DEPENDENT {
            dependent::wait_for_previous();
        }

        // Whatever is computed before the registers change hands may be spilled.
        let warp = warp::index();
        if if Self::TRADES_REGISTERS { warp >= first_consumer } else { warp < first_producer } {
            claim_registers::<Self>();
            // Read again, the number need not stay in a register that the producer gives up.
            let consumer = (warp::index() - first_consumer) / WARPS_PER_GROUP;
            return self.consume(shared, if Self::CONSUMERS == 1 { 0 } else { consumer });
        }
        release_registers::<Self>();
        let has_helpers = Self::TRADES_REGISTERS && Self::PRODUCER_THREADS < warpgroup::THREADS;
        if !has_helpers || warp == 0 {
            if Self::PRODUCER_THREADS > 1 || warp::elect_one() {
                self.produce(shared);
            }
        } else if warp <= Self::HELPERS {
            self.assist(shared, warp::index() - 1);
        }
    }
}

// An SM has 512 registers for each 128 threads, which the next two functions share out. Where a block
// with a single consumer has the SM to itself, every thread already has the most that it can.

#[inline(always)]
fn release_registers<R: Roles + ?Sized>() {
    match const { (R::TRADES_REGISTERS, R::CONSUMERS, R::HAS_BUSY_PRODUCER) } {
        (true, 1, _) if R::RESIDENT_BLOCKS == 2 => warpgroup::release_registers::<56>(),
        (true, 2, false) => warpgroup::release_registers::<40>(),
        (true, 3, false) => warpgroup::release_registers::<32>(),
        (true, 2 | 3, true) => warpgroup::release_registers::<56>(),
        _ => {}
    }
}

#[inline(always)]
fn claim_registers<R: Roles + ?Sized>() {
    match const { (R::TRADES_REGISTERS, R::CONSUMERS, R::HAS_BUSY_PRODUCER) } {
        (true, 1, _) if R::RESIDENT_BLOCKS == 2 => warpgroup::claim_registers::<200>(),
        (true, 2, false) => warpgroup::claim_registers::<232>(),
        (true, 3, false) => warpgroup::claim_registers::<160>(),
        (true, 2, true) => warpgroup::claim_registers::<{ 232 - REGISTERS_FOR_COPIES }>(),
        (true, 3, true) => warpgroup::claim_registers::<{ 160 - REGISTERS_FOR_COPIES }>(),
        _ => {}
    }
}
