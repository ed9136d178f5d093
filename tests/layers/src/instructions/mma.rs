//! Products of a warp and of a thread, on operands that the host has laid out in registers.

use bytemuck::Pod;
use falchion_arch::mma::*;
use falchion_arch::sibling::OrSibling;
use falchion_arch::{Arch, Resources, dot, kernel, thread};
use falchion_core::Array;

use super::{Transfer, Words};

/// The threads of each kernel here: two warps, which multiply different matrices.
pub const THREADS: u32 = 64;

/// The words that one thread's registers of one operand are padded to.
pub const FRAGMENT_WORDS: usize = 16;

#[inline(always)]
fn fragment<Registers: Pod>(input: &Words, number: u32) -> Registers {
    let mut registers = Registers::zeroed();
    let words: &mut [u32] = bytemuck::cast_slice_mut(core::slice::from_mut(&mut registers));
    for (index, word) in words.iter_mut().enumerate() {
        *word = input.get(number * FRAGMENT_WORDS as u32 + index as u32);
    }
    registers
}

/// Each thread reads the fragments of A, B and C in its record, and writes that of the result.
#[inline(always)]
fn product<I: Mma>(Transfer { input, output }: &Transfer, number: u32) {
    let record = number * THREADS + thread::thread_idx_x();
    let (a, b) = (fragment(input, 3 * record), fragment(input, 3 * record + 1));
    let d = [I::multiply_add(a, b, fragment(input, 3 * record + 2))];
    for (index, &word) in bytemuck::cast_slice(&d).iter().enumerate() {
        output.set(record * FRAGMENT_WORDS as u32 + index as u32, word);
    }
}

/// What an instruction says of itself.
#[cfg(not(target_arch = "nvptx64"))]
#[derive(Debug)]
pub struct Instance {
    /// M, N and K.
    pub shape: falchion_core::GemmCoord,
    /// The oldest architecture that has it.
    pub arch: Arch,
    /// What stands for a product.
    pub operation: Operation,
    /// The elements of A, B and C.
    pub elements: [falchion_core::ElementType; 3],
    /// The size of a thread's registers of A, B and C.
    pub bytes: [usize; 3],
}

#[cfg(not(target_arch = "nvptx64"))]
impl Instance {
    const fn of<I: Mma>() -> Self {
        use falchion_core::Element;

        Self {
            shape: I::SHAPE,
            arch: I::ARCH,
            operation: I::OPERATION,
            elements: [I::ElementA::TYPE, I::ElementB::TYPE, I::ElementC::TYPE],
            bytes: [
                size_of::<I::RegistersA>(),
                size_of::<I::RegistersB>(),
                size_of::<I::RegistersC>(),
            ],
        }
    }
}

macro_rules! architectures {
    ($(#[$attribute:meta])* $table:ident; $($name:ident, $arch:ident: $($instruction:ty)*;)*) => {
        kernel! {$(
            static $name: Kernel<Transfer> {
                body: |transfer| {
                    let mut numbers = 0..;
                    $(product::<$instruction>(transfer, numbers.next().unwrap_or(0));)*
                },
                resources: Resources::new(Arch::$arch, THREADS),
            }
        )*}

        $(#[$attribute])*
        #[cfg(not(target_arch = "nvptx64"))]
        pub static $table: &[(&falchion_arch::Kernel<Transfer>, &[Instance])] =
            &[$((&$name, &[$(Instance::of::<$instruction>()),*])),*];
    };
}

architectures! {
    /// A kernel for each architecture, with the instructions that it runs in turn.
    ARCHITECTURES;
    MMA_SM75, Sm75: F16F32M16N8K8 F16F16M16N8K8 S8M8N8K16 U8M8N8K16 S8U8M8N8K16 U8S8M8N8K16
        S4M8N8K32 U4M8N8K32 XorM8N8K128;
    MMA_SM80, Sm80: F16F32M16N8K16 F16F16M16N8K16 Bf16M16N8K16 Tf32M16N8K8 F64M8N8K4
        S8M16N8K32 U8M16N8K32 S8U8M16N8K32 U8S8M16N8K32
        S4M16N8K64 U4M16N8K64 XorM16N8K256 AndM16N8K256;
    MMA_SM90, Sm90a: F64M16N8K4 F64M16N8K8 F64M16N8K16;
}

architectures! {
    /// The kernels of [`OrSibling`] instructions, each with the instructions of its default variant.
    SIBLINGS;
    SIBLING_MMA_SM75, Sm75: OrSibling<S8M8N8K16> OrSibling<S4M8N8K32>;
    SIBLING_MMA_SM80, Sm80: OrSibling<F16F32M16N8K16> OrSibling<S8M16N8K32> OrSibling<S4M16N8K64>;
}

fn dot_products(Transfer { input, output }: &Transfer) {
    let me = thread::thread_idx_x();
    let (a, b, c) = (input.get(3 * me), input.get(3 * me + 1), input.get(3 * me + 2) as i32);
    let signed = |word: u32| Array::<i8, _>::from_word_fn(|_| word);
    let unsigned = |word: u32| Array::<u8, _>::from_word_fn(|_| word);
    let sums = [
        dot::multiply_add(signed(a), signed(b), c) as u32,
        dot::multiply_add(signed(a), unsigned(b), c) as u32,
        dot::multiply_add(unsigned(a), signed(b), c) as u32,
        dot::multiply_add(unsigned(a), unsigned(b), c) as u32,
    ];
    output.set_record(me, sums);
}

kernel! {
    /// Each thread reads `a`, `b` and `c`, and writes their dot product for each pair of signs.
    pub static DOT_PRODUCTS: Kernel<Transfer> {
        body: dot_products, resources: Resources::new(Arch::Sm75, THREADS),
    }
}
