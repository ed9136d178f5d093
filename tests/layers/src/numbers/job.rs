//! Values of any type as 64-bit codes, and the loop over them.

use falchion_arch::thread;
use falchion_core::typenum::{U1, U4};
use falchion_core::{Array, Real};

/// The length of the arrays that the kernels work on.
pub const LANES: usize = 4;

/// The memory of one launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Job<const OPERANDS: usize> {
    /// The operands of each item.
    pub input: *const [u64; OPERANDS],
    /// Gets each item's result, computed alone and computed in an array.
    pub output: *mut [u64; 2],
    /// The number of items, a multiple of [`LANES`].
    pub len: usize,
}

/// The value whose bits are the low ones of `code`.
#[inline(always)]
pub fn from_code<T: Real>(code: u64) -> T {
    Array::<T, U1>::from_word_fn(|word| (code >> (32 * word)) as u32).get(0)
}

/// The bits of `value`.
#[inline(always)]
pub fn to_code<T: Real>(value: T) -> u64 {
    let array = Array::<T, U1>::splat(value);
    (0..Array::<T, U1>::WORDS).map(|word| u64::from(array.word(word)) << (32 * word)).sum()
}

impl<const OPERANDS: usize> Job<OPERANDS> {
    /// Computes this thread's share of the items, in both ways.
    ///
    /// # Safety
    /// The input and the output hold `len` items.
    #[inline(always)]
    pub(crate) unsafe fn compute<S: Real, T: Real>(
        &self,
        scalar: impl Fn([S; OPERANDS]) -> T,
        array: impl Fn(&[Array<S, U4>; OPERANDS]) -> Array<T, U4>,
    ) {
        // SAFETY: both loops stay below `len`.
        let read =
            |item: usize, operand: usize| from_code(unsafe { (*self.input.add(item))[operand] });
        // SAFETY: as above, and each result belongs to one thread.
        let write = |item: usize, way: usize, result| unsafe {
            (*self.output.add(item))[way] = to_code::<T>(result);
        };
        let threads = (thread::grid_dim_x() * thread::block_dim_x()) as usize;
        let share = (self.len / LANES).div_ceil(threads.max(1));
        let first = thread::index_1d() as usize * share;
        let groups = first..(first + share).min(self.len / LANES);

        for item in LANES * groups.start..LANES * groups.end {
            write(item, 0, scalar(core::array::from_fn(|operand| read(item, operand))));
        }
        for group in groups {
            let gather = |operand| Array::from_fn(|lane| read(LANES * group + lane, operand));
            let results = array(&core::array::from_fn(gather));
            (0..LANES).for_each(|lane| write(LANES * group + lane, 1, results.get(lane)));
        }
    }
}
