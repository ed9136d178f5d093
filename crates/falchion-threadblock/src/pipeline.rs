//! A ring of shared-memory stages, filled by a producer and emptied by warpgroups.
//!
//! Each stage has two barriers. *Full* ends a phase when the stage's bytes have landed. *Empty* ends
//! one when every consumer in the cluster has released the stage, since a multicast copy overwrites
//! it in every block at once.

use falchion_arch::mbarrier::{self, Mbarrier};
use falchion_arch::shared::SharedPtr;
use falchion_arch::{thread, warpgroup};

/// The barriers of a ring. Give it constants, and its fields fold away.
#[doc(alias = "PipelineTmaAsync")]
#[derive(Clone, Copy, Debug)]
pub struct Pipeline {
    barriers: SharedPtr<u64>,
    stages: u32,
    cluster_blocks: u32,
    first_rank: u32,
    /// Whether each thread releases a stage for itself. Otherwise one does for its warpgroup.
    is_released_by_all: bool,
}

/// A thread that fills the stages.
#[derive(Debug)]
pub struct Producer(Pipeline, Cursor);

/// A thread of a warpgroup that reads the stages.
#[derive(Debug)]
pub struct Consumer(Pipeline, Cursor);

/// A stage that the producer may fill.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct EmptyStage {
    /// The stage's place in the ring.
    pub index: u32,
    /// The barrier on which copies into it count their bytes.
    pub barrier: Mbarrier,
}

/// A stage that a consumer may read until it releases it.
#[derive(Debug)]
#[must_use = "a stage that is not released stalls the producer"]
pub struct FullStage(u32);

/// The next stage, and the parity of the trips round the ring so far.
#[derive(Clone, Copy, Debug)]
struct Cursor {
    index: u32,
    parity: u32,
}

impl Pipeline {
    /// The shared memory that the barriers of `stages` stages take.
    pub const fn shared_bytes(stages: u32) -> u32 {
        2 * stages * size_of::<u64>() as u32
    }

    /// The ring whose barriers are at the same place in each of a cluster's blocks.
    #[inline(always)]
    pub const fn new(barriers: SharedPtr<u64>, stages: u32, cluster_blocks: u32) -> Self {
        Self { barriers, stages, cluster_blocks, first_rank: 0, is_released_by_all: false }
    }

    /// The ring in which each thread releases a stage for itself, if the `threads_read` the stage into their registers. The
    /// end of one warp's product says nothing of another warp's loads.
    #[inline(always)]
    #[must_use]
    pub(crate) const fn released_by_threads(self, threads_read: bool) -> Self {
        Self { is_released_by_all: threads_read, ..self }
    }

    /// The ring in a cluster that is several times as large, where each run of `cluster_blocks` blocks has a
    /// ring of its own. `first_rank` is where the calling block's run starts.
    #[inline(always)]
    #[must_use]
    pub(crate) const fn starting_at(self, first_rank: u32) -> Self {
        Self { first_rank, ..self }
    }

    /// Prepares the ring for `consumers` warpgroups in each block, and for so many `arrivals` of its
    /// producers at each stage. One thread of each block calls this, and then the cluster synchronises.
    #[inline(always)]
    #[track_caller]
    pub fn init(self, arrivals: u32, consumers: u32) {
        for stage in 0..self.stages {
            self.full(stage).init(arrivals);
            let releasers = if self.is_released_by_all { warpgroup::THREADS } else { 1 };
            self.empty(stage).init(consumers * releasers * self.cluster_blocks);
        }
        mbarrier::fence_init();
    }

    /// The producer's end of the ring.
    #[inline(always)]
    pub fn producer(self) -> Producer {
        // Stages start empty: on its first trip the producer waits for the phase before the first.
        Producer(self, Cursor { index: 0, parity: 1 })
    }

    /// A consumer's end of the ring.
    #[inline(always)]
    pub fn consumer(self) -> Consumer {
        Consumer(self, Cursor { index: 0, parity: 0 })
    }

    #[inline(always)]
    fn full(self, stage: u32) -> Mbarrier {
        Mbarrier::at(self.barriers.offset(stage))
    }

    #[inline(always)]
    fn empty(self, stage: u32) -> Mbarrier {
        Mbarrier::at(self.barriers.offset(self.stages + stage))
    }
}

impl Producer {
    /// Waits for the next stage to be empty, and arrives with the `bytes` that TMA will bring to it, counting
    /// those that other blocks send.
    #[doc(alias = "producer_acquire")]
    #[inline(always)]
    #[track_caller]
    pub fn acquire(&mut self, bytes: u32) -> EmptyStage {
        let stage = self.wait();
        stage.barrier.arrive_expecting(bytes);
        stage
    }

    /// Waits for the next stage to be empty, and leaves arriving at its barrier to the caller.
    #[inline(always)]
    #[track_caller]
    pub fn wait(&mut self) -> EmptyStage {
        let Self(pipeline, cursor) = self;
        let Cursor { index, parity } = cursor.advance(pipeline.stages);
        pipeline.empty(index).wait(parity);
        EmptyStage { index, barrier: pipeline.full(index) }
    }

    /// Arrives at the barrier of the stage that was waited for `age` waits before the last, which is less
    /// than the number of stages.
    #[inline(always)]
    #[track_caller]
    pub fn arrive_at_earlier(&self, age: u32) {
        let Self(pipeline, next) = self;
        pipeline.full((next.index + pipeline.stages - 1 - age) % pipeline.stages).arrive();
    }

    /// Waits for every stage to be released. Only then may the block exit, since consumers in other
    /// blocks release stages by writing to its shared memory.
    #[doc(alias = "producer_tail")]
    #[inline(always)]
    #[track_caller]
    pub fn finish(self) {
        let Self(pipeline, mut cursor) = self;
        for _ in 0..pipeline.stages {
            let Cursor { index, parity } = cursor.advance(pipeline.stages);
            pipeline.empty(index).wait(parity);
        }
    }
}

impl Consumer {
    /// Waits for the next stage to be full.
    #[doc(alias = "consumer_wait")]
    #[inline(always)]
    #[track_caller]
    pub fn wait(&mut self) -> FullStage {
        let Self(pipeline, cursor) = self;
        let Cursor { index, parity } = cursor.advance(pipeline.stages);
        pipeline.full(index).wait(parity);
        FullStage(index)
    }

    /// Moves past the next `count` stages, which another consumer takes. That one must have seen them
    /// full before this one waits again, or it may mistake an earlier phase for its own.
    #[inline(always)]
    pub fn pass_over(&mut self, count: u32) {
        let Self(pipeline, Cursor { index, parity }) = self;
        *parity ^= (*index + count) / pipeline.stages % 2;
        *index = (*index + count) % pipeline.stages;
    }

    /// Hands a stage back, once the whole warpgroup has finished reading it: after the wait for the
    /// products that use it, or after a barrier.
    #[doc(alias = "consumer_release")]
    #[inline(always)]
    #[track_caller]
    pub fn release(&self, stage: FullStage) {
        let (Pipeline { cluster_blocks, first_rank, is_released_by_all, .. }, empty) =
            (self.0, self.0.empty(stage.0));
        let tell = |rank: u32| match cluster_blocks {
            1 => empty.arrive(),
            _ => empty.arrive_in_block(first_rank + rank),
        };
        // Thread `r` of a warpgroup that releases as one tells block `r`.
        let me = thread::thread_idx_x() % warpgroup::THREADS;
        if is_released_by_all {
            (0..cluster_blocks).for_each(tell);
        } else if me < cluster_blocks {
            tell(me);
        }
    }
}

impl FullStage {
    /// The stage's place in the ring.
    #[inline(always)]
    pub fn index(&self) -> u32 {
        self.0
    }
}

impl Cursor {
    /// Moves to the next stage, and returns the cursor as it was.
    #[inline(always)]
    fn advance(&mut self, stages: u32) -> Self {
        let (here, wraps) = (*self, self.index + 1 == stages);
        self.index = if wraps { 0 } else { self.index + 1 };
        self.parity ^= u32::from(wraps);
        here
    }
}
