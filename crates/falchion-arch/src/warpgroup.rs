//! Four consecutive warps, starting at a multiple of four, and their register budget. Needs sm_90a.

/// The threads in a warpgroup.
pub const THREADS: u32 = 128;

/// Gives registers back to the block, keeping `COUNT` for each thread of the warpgroup.
#[inline(always)]
#[track_caller]
#[doc(alias = "setmaxnreg.dec")]
pub fn release_registers<const COUNT: u32>() {
    const { check(COUNT) };
    collective!(
        ptx = asm!("setmaxnreg.dec.sync.aligned.u32 {};", const COUNT),
        emulated = emulator::collective::execute("setmaxnreg.dec", 128, (), |_| ()),
    )
}

/// Raises each thread of the warpgroup to `COUNT` registers, waiting until others have released
/// enough. If they never do, the kernel hangs.
#[inline(always)]
#[track_caller]
#[doc(alias = "setmaxnreg.inc")]
pub fn claim_registers<const COUNT: u32>() {
    const { check(COUNT) };
    collective!(
        ptx = asm!("setmaxnreg.inc.sync.aligned.u32 {};", const COUNT),
        emulated = emulator::collective::execute("setmaxnreg.inc", 128, (), |_| ()),
    )
}

const fn check(count: u32) {
    let is_valid = count >= 24 && count <= 256 && count.is_multiple_of(8);
    assert!(is_valid, "a thread's register count is a multiple of 8 from 24 to 256");
}
