//! Thread maps and tile iterators: their arithmetic, their accesses on the emulator, and whole
//! kernels on the device under test.

mod params;
mod ring;
mod staging;
mod thread_maps;
mod transpose;
mod walk;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Runs `body` as each of `threads` emulated threads, with `memory` as the global memory.
fn emulate<T>(threads: u32, memory: &[T], body: impl Fn(u32) + Sync) {
    let range = memory.as_ptr_range();
    let launch = falchion_emulator::Launch::new([1, 1, 1], [threads, 1, 1]).shared_bytes(32 << 10);
    // SAFETY: the memory is borrowed, and no body issues a TMA copy.
    unsafe { launch.buffers(std::iter::once(range.start.addr()..range.end.addr())) }
        .run(&|| body(falchion_arch::thread::thread_idx_x()))
        .unwrap_or_else(|fault| panic!("{fault}"));
}

/// Declares thread maps by their partitions.
macro_rules! declare_maps {
    ($($name:ident = $partition:expr;)*) => {$(
        struct $name;

        impl falchion_threadblock::thread_map::ThreadMap for $name {
            const PARTITION: falchion_threadblock::thread_map::Partition = $partition;
        }
    )*};
}
use declare_maps;
