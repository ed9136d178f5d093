//! One tensor-core instruction, as data.

use core::marker::PhantomData;

use falchion_arch::wgmma::{Input, Registers};
use falchion_core::{GemmCoord, MatrixCoord};
use falchion_layout::{Layout, layout};

pub(crate) mod sealed {
    pub trait Sealed {}
}

/// A matrix product that one instruction computes. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an instruction",
    note = "`Wgmma<T, N>` takes `f16` or `bf16`, and N a multiple of 8 up to 256"
)]
pub trait MmaAtom: sealed::Sealed + 'static {
    /// The elements of A and B.
    type Input: Input;
    /// One thread's share of the accumulator.
    type Registers: Registers;

    /// The extent of the product.
    const SHAPE: GemmCoord;
    /// The threads that execute it together.
    const THREADS: u32;
    /// (thread, value) to the column-major index of that element of the accumulator.
    const ACCUMULATOR: Layout;

    /// Where a thread's first value lies. Every other lies at [`value_offset`](Self::value_offset)
    /// from it, which is the same for all threads and so known when compiling.
    #[inline(always)]
    fn thread_offset(thread: u32) -> MatrixCoord {
        coordinate::<Self>(const { &Self::ACCUMULATOR.mode(0) }.at32(thread))
    }

    /// Where a value lies, from its thread's first.
    #[inline(always)]
    fn value_offset(value: u32) -> MatrixCoord {
        coordinate::<Self>(const { &Self::ACCUMULATOR.mode(1) }.at32(value))
    }
}

#[inline(always)]
fn coordinate<A: MmaAtom + ?Sized>(index: u32) -> MatrixCoord {
    MatrixCoord::new(index % A::SHAPE.m, index / A::SHAPE.m)
}

/// Hopper's 64×N×16 product of a warpgroup, with f32 accumulation.
///
/// ```
/// use falchion_core::{MatrixCoord, bf16};
/// use falchion_warp::{MmaAtom, Wgmma};
///
/// type Atom = Wgmma<bf16, 256>;
/// assert_eq!(Atom::ACCUMULATOR.to_string(), "((4,8,4),(2,2,32)):((128,1,16),(64,8,512))");
/// assert_eq!(Atom::thread_offset(37) + Atom::value_offset(6), MatrixCoord::new(25, 10));
/// ```
#[derive(Debug)]
pub struct Wgmma<T, const N: usize>(PhantomData<T>);

macro_rules! wgmma_atoms {
    ($($n:literal)*) => {$(
        impl<T: Input> sealed::Sealed for Wgmma<T, $n> {}

        impl<T: Input> MmaAtom for Wgmma<T, $n> {
            type Input = T;
            type Registers = [f32; $n / 2];

            const SHAPE: GemmCoord = GemmCoord::new(64, $n, 16);
            const THREADS: u32 = 128;
            // Threads: (column pair, row, warp). Values: (column, row + 8, block of 8 columns).
            const ACCUMULATOR: Layout =
                layout!(((4, 8, 4), (2, 2, {$n / 8})) : ((128, 1, 16), (64, 8, 512)));
        }
    )*};
}

wgmma_atoms! {
    8 16 24 32 40 48 56 64 72 80 88 96 104 112 120 128
    136 144 152 160 168 176 184 192 200 208 216 224 232 240 248 256
}
