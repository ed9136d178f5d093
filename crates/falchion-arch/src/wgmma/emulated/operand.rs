//! Reading an operand from shared memory.

use falchion_core::{ConvertFrom, Element, ElementType};
use falchion_emulator::Site;

use super::{M, QUEUE, THREADS};
use crate::shared::swizzled;
use crate::sibling::SIBLING_INPUTS;
use crate::wgmma::{Form, Input, Major};
use crate::{constant, sparsity};

/// The bytes of one product along K.
const DEPTH_BYTES: usize = 32;

/// The bytes along the major direction that always stay together.
const PIECE_BYTES: usize = 16;

/// A descriptor, with what its type says.
#[derive(Clone, Copy)]
pub struct Operand {
    pub descriptor: [u32; 2],
    pub element: ElementType,
    is_k_major: bool,
    /// Writes a piece's elements, the given distance apart.
    widen: fn([u8; PIECE_BYTES], &mut [f32], usize),
}

impl Operand {
    /// A and B of the form `F`, with the types that the running kernel was loaded with.
    pub fn both<F: Form>(a: [u32; 2], b: [u32; 2]) -> [Self; 2] {
        let siblings =
            if F::SIBLINGS == constant::NONE { [false; 2] } else { SIBLING_INPUTS.get() };
        [
            Self::of_either::<F::A, F::MajorA>(a, siblings[0]),
            Self::of_either::<F::B, F::MajorB>(b, siblings[usize::from(F::B::BITS == 8)]),
        ]
    }

    fn of_either<T: Input, Order: Major>(descriptor: [u32; 2], is_sibling: bool) -> Self {
        match is_sibling {
            true => Self::of::<T::Sibling, Order>(descriptor),
            false => Self::of::<T, Order>(descriptor),
        }
    }

    fn of<T: Input, Order: Major>(descriptor: [u32; 2]) -> Self {
        let widen = |piece, values: &mut [f32], distance| {
            let words: [u32; 4] = bytemuck::cast(piece);
            for (index, &element) in bytemuck::cast_slice::<_, T>(&words).iter().enumerate() {
                values[index * distance] = f32::convert_from(element);
            }
        };
        Self { descriptor, element: T::TYPE, is_k_major: Order::IS_K && !Order::is_turned(), widen }
    }

    /// An operand A of this type that lies in the registers of a warpgroup's `threads`, as K rows of 64 elements.
    pub fn gather(self, threads: impl Iterator<Item = [u32; 4]>) -> Vec<f32> {
        let len = PIECE_BYTES * 8 / self.element.bits() as usize;
        let (mut values, mut own) = (vec![0.0; THREADS * len], [0.0; PIECE_BYTES]);
        for (thread, words) in threads.enumerate() {
            (self.widen)(bytemuck::cast(words), &mut own, 1);
            for (index, &value) in own[..len].iter().enumerate() {
                let (row, k) = sparsity::place(thread % 32, index, len);
                values[k * M + thread / 32 * 16 + row] = value;
            }
        }
        values
    }

    /// Reads the depth of so many dense `products` as K rows of `mn` elements, by the PTX manual's canonical
    /// layouts. An `f32` holds an element of every type exactly.
    pub fn read(self, mn: usize, products: usize, site: Site) -> Vec<f32> {
        let [low, high] = self.descriptor;
        let [start, leading, stride] = [low, low >> 16, high].map(|field| (field & 0x3fff) * 16);
        let span = [16, 128, 64, 32][high as usize >> 30];
        let size = self.element.bits() / 8;
        let offset = |i: u32, k: u32| match (self.is_k_major, span) {
            (true, 16) => i % 8 * 16 + i / 8 * stride + k * size / 16 * leading,
            (true, _) => i % 8 * span + i / 8 * stride + k * size,
            (false, 16) => i / 8 * stride + k % 8 * 16 + k / 8 * leading,
            (false, _) => i * 2 % span + i * 2 / span * leading + k % 8 * span + k / 8 * stride,
        };
        let [depth, run] = [products * DEPTH_BYTES, PIECE_BYTES].map(|bytes| bytes / size as usize);
        let (step_i, step_k, neighbour) = if self.is_k_major { (1, run, mn) } else { (run, 1, 1) };
        let mut values = vec![0.0; depth * mn];
        for i in (0..mn).step_by(step_i) {
            for k in (0..depth).step_by(step_k) {
                let mut piece = [0; PIECE_BYTES];
                QUEUE.read(swizzled(start + offset(i as u32, k as u32), span), &mut piece, site);
                (self.widen)(piece, &mut values[k * mn + i..], neighbour);
            }
        }
        values
    }
}
