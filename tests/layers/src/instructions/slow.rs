//! A kernel that is still running long after its launch returns, so that a missing order shows.

use falchion_arch::{Arch, Resources, kernel};

use super::Transfer;

fn slow_copy(Transfer { input, output }: &Transfer) {
    // A xorshift generator never reaches 0, which the compiler does not know.
    let mut state = input.len() | 1;
    for _ in 0..input.len() << 13 {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
    }
    if state != 0 {
        (0..input.len()).for_each(|index| output.set(index, input.get(index)));
    }
}

kernel! {
    /// Idles for some 50,000 instructions a word, and only then copies the input.
    pub static SLOW_COPY: Kernel<Transfer> {
        body: slow_copy, resources: Resources::new(Arch::Sm75, 1),
    }
}
