//! A kernel with a load-time constant of each kind.

use falchion_arch::{Arch, Resources, constants, kernel, thread};

use super::Transfer;

/// The threads of [`TRANSFORM`].
pub const THREADS: u32 = 32;

/// How [`TRANSFORM`] combines two words.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Combination {
    /// Their wrapping sum.
    Add,
    /// Their exclusive or.
    Xor,
    /// The larger word.
    Max,
    /// The smaller word. [`COMBINATION`] does not declare it.
    Min,
}

constants! {
    /// Whether the result's bits are inverted. The default is not the type's.
    pub const INVERTS: bool = [true, false];
    /// The factor of the first word.
    pub const FACTOR: u32 = [7, 0, 1000, 2];
    /// How the scaled first word is combined with the second.
    pub const COMBINATION: Combination = [Combination::Xor, Combination::Add, Combination::Max];
}

fn transform(Transfer { input, output }: &Transfer) {
    let me = thread::thread_idx_x();
    let (first, second) = (input.get(2 * me).wrapping_mul(FACTOR.get()), input.get(2 * me + 1));
    let result = match COMBINATION.get() {
        Combination::Add => first.wrapping_add(second),
        Combination::Xor => first ^ second,
        Combination::Max => first.max(second),
        Combination::Min => first.min(second),
    };
    output.set(me, if INVERTS.get() { !result } else { result });
}

kernel! {
    /// Each thread reads two words, and writes what the constants make of them.
    pub static TRANSFORM: Kernel<Transfer> {
        body: transform, resources: Resources::new(Arch::Sm75, THREADS),
    }
}
