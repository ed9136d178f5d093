//! What the 32 threads of a warp do together. All of them must make each call, except [`lane_id`].

/// The threads in a warp.
pub const THREADS: u32 = 32;

special_registers! {
    /// The thread's index in its warp.
    lane_id = "%laneid", lane;
}

/// The warp's index in a one-dimensional block.
///
/// It passes through a shuffle, which tells ptxas that it is the same in every lane, so that
/// addresses computed from it stay in the uniform registers that `wgmma` and TMA copies read.
#[inline(always)]
#[track_caller]
pub fn index() -> u32 {
    shuffle(crate::thread::thread_idx_x() / THREADS, 0)
}

/// Waits for every thread of the warp, and sees what they have written.
#[inline(always)]
#[track_caller]
#[doc(alias = "__syncwarp")]
pub fn sync() {
    collective!(ptx = asm!("bar.warp.sync -1;"), emulated = emulator::barrier::sync_warp())
}

/// The `value` of the thread in lane `source`, taken modulo 32.
#[inline(always)]
#[track_caller]
#[doc(alias = "__shfl_sync")]
pub fn shuffle(value: u32, source: u32) -> u32 {
    collective!(
        ptx = {
            let received;
            asm!("shfl.sync.idx.b32 {}, {}, {}, 31, -1;", out(reg32) received, in(reg32) value, in(reg32) source);
            received
        },
        emulated = emulator::collective::execute("shfl", 32, (value, source), |lanes| {
            let values: [u32; 32] = core::array::from_fn(|lane| lanes[lane].0);
            lanes.iter_mut().for_each(|(value, source)| *value = values[*source as usize % 32]);
        })
        .0,
    )
}

/// True in exactly one lane, always the same one. Needs sm_90.
///
/// Unlike a test of the lane, this tells ptxas that one thread runs the branch, which it needs to
/// know to issue TMA copies without a loop around each.
#[inline(always)]
#[track_caller]
#[doc(alias = "elect.sync")]
pub fn elect_one() -> bool {
    collective!(
        ptx = {
            let elected: u32;
            asm!("{{ .reg .pred p; elect.sync _|p, -1; selp.u32 {}, 1, 0, p; }}", out(reg32) elected);
            elected != 0
        },
        emulated = emulator::collective::execute("elect", 32, false, |lanes| *lanes[0] = true),
    )
}
