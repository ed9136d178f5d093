//! A stable counting sort of a router's choices by their experts.
//!
//! Each block takes a run of the choices. It first *ranks* each among those of its expert in the run. Once all blocks
//! have done so, it *places* them behind the earlier experts' rows, and those of the earlier runs. Choices of no expert
//! count as those of one more.

use falchion_arch::shared::{self, SharedPtr};
use falchion_arch::short::THREADS;
use falchion_arch::short_kernel;
use falchion_arch::{global, thread};

use crate::choices::Choices;
use crate::scan::{SCAN_WORDS, scan};

/// The counters that a block has room for.
pub const COUNTERS: u32 = 4096 + 1;

/// The counts of other blocks that a thread has in flight.
const DEPTH: u32 = 16;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Params {
    pub choices: Choices,
    /// The number of the choices, and of those in each block's run.
    pub len: u32,
    pub run: u32,
    pub experts: u32,
    /// Whether this launch ranks, and whether it places. A single block does both at once.
    pub passes: [bool; 2],
    /// For each block, the choices that each expert has in its run.
    pub counts: *mut u32,
    /// The rows of each expert.
    pub sizes: *mut u32,
    /// Each choice's rank, and in the end its row.
    pub places: *mut u32,
    /// Each row's token and weight.
    pub tokens: *mut u32,
    pub weights: *mut f32,
}

impl Params {
    /// Where the block's run starts and ends.
    #[inline(always)]
    fn own_run(&self) -> (u32, u32) {
        let start = thread::block_idx_x() * self.run;
        (start, (start + self.run).min(self.len))
    }

    /// Calls `visit` with each expert that is the calling thread's.
    #[inline(always)]
    fn for_own_experts(&self, mut visit: impl FnMut(u32)) {
        let mut expert = thread::thread_idx_x();
        while expert <= self.experts {
            visit(expert);
            expert += THREADS;
        }
    }

    #[inline(always)]
    fn count(&self, block: u32, expert: u32) -> *mut u32 {
        self.counts.wrapping_add((block * (self.experts + 1) + expert) as usize)
    }

    /// # Safety
    /// As for [`sort`].
    #[inline(always)]
    unsafe fn rank(&self, round: SharedPtr<u32>, counters: SharedPtr<u32>) {
        let (me, (mut first, end)) = (thread::thread_idx_x(), self.own_run());
        self.for_own_experts(|expert| counters.offset(expert).store(0));
        while first < end {
            let (number, is_inside) = (first + me, first + me < end);
            let expert = match is_inside {
                // SAFETY: it is one of the choices.
                true => unsafe { self.choices.expert(number, self.experts) },
                false => u32::MAX,
            };
            round.offset(me).store(expert);
            thread::sync_threads();

            let (mut earlier, mut all) = (0, 0);
            for quad in 0..(end - first).min(THREADS).div_ceil(4) {
                for (other, &its) in (4 * quad..).zip(&round.cast::<[u32; 4]>().offset(quad).load())
                {
                    all += u32::from(its == expert);
                    earlier += u32::from((its == expert) & (other < me));
                }
            }
            let counter = counters.offset(expert.min(self.experts));
            let before = counter.load();
            thread::sync_threads();
            if is_inside & (earlier + 1 == all) {
                counter.store(before + all);
            }
            // SAFETY: each choice is one thread's.
            unsafe {
                global::store_if(
                    self.places.wrapping_add(number as usize),
                    before + earlier,
                    is_inside,
                )
            };
            first += THREADS;
        }
        thread::sync_threads();
        // SAFETY: each block has its own counts.
        self.for_own_experts(|expert| unsafe {
            global::store(
                self.count(thread::block_idx_x(), expert),
                counters.offset(expert).load(),
            );
        });
    }

    /// The choices of this `expert` in the runs before the block's own, and in all.
    ///
    /// # Safety
    /// All blocks must have ranked their runs.
    #[inline(always)]
    unsafe fn counted(&self, expert: u32) -> (u32, u32) {
        let (mut first, mut earlier, mut all) = (0, 0, 0);
        while first < thread::grid_dim_x() {
            for block in (0..DEPTH).map(|step| first + step) {
                let is_inside = (block < thread::grid_dim_x()) & (expert <= self.experts);
                // SAFETY: it is one of the counts.
                let count = unsafe { global::load_or_zero(self.count(block, expert), is_inside) };
                (earlier, all) =
                    (earlier + if block < thread::block_idx_x() { count } else { 0 }, all + count);
            }
            first += DEPTH;
        }
        (earlier, all)
    }

    /// # Safety
    /// As for [`sort`], and all blocks must have ranked their runs.
    #[inline(always)]
    unsafe fn place(&self, scratch: SharedPtr<u32>, starts: SharedPtr<u32>) {
        let (me, (first, end)) = (thread::thread_idx_x(), self.own_run());
        let (mut first_expert, mut rows) = (0, 0);
        while first_expert <= self.experts {
            let expert = first_expert + me;
            // SAFETY: the conditions are the same.
            let (earlier, all) = unsafe { self.counted(expert) };
            let prefix = scan(rows, all, |a, b| a + b, scratch);
            if expert <= self.experts {
                starts.offset(expert).store(prefix.before + earlier);
            }
            let is_mine = (thread::block_idx_x() == 0) & (expert < self.experts);
            // SAFETY: each size is one thread's.
            unsafe { global::store_if(self.sizes.wrapping_add(expert as usize), all, is_mine) };
            (first_expert, rows) = (first_expert + THREADS, prefix.total);
        }
        thread::sync_threads();

        let mut number = first + me;
        while number < end {
            // SAFETY: each choice is one thread's, and no two have the same row.
            unsafe {
                let (expert, at) =
                    (self.choices.expert(number, self.experts), self.choices.top_k.divmod(number));
                let place = self.places.add(number as usize);
                let row = starts.offset(expert).load() + global::load(place);
                let or_none = |value: u32| if expert < self.experts { value } else { u32::MAX };
                global::store(place, or_none(row));
                global::store(self.tokens.add(row as usize), or_none(at.0));
                global::store(self.weights.add(row as usize), self.choices.weight(at));
            }
            number += THREADS;
        }
    }
}

/// # Safety
/// The choices must be readable and stay as they are, and the other arrays must be the launch's own.
#[inline(always)]
unsafe fn sort(params: &Params) {
    let round = shared::base::<u32>();
    let (scratch, counters) = (round.offset(THREADS), round.offset(THREADS + SCAN_WORDS));
    // SAFETY: the conditions are the same. In a single block each thread reads the counts and ranks that it wrote.
    unsafe {
        if params.passes[0] {
            params.rank(round, counters);
        }
        if params.passes[1] {
            params.place(scratch, counters);
        }
    }
}

short_kernel!(pub(crate) static SORT [SORT_CHOICES, SORT_CHOICES_DEPENDENT]: Params = sort, shared: 4 * (THREADS + SCAN_WORDS + COUNTERS));
