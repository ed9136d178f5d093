//! Products of a warpgroup, with operands that are described at run time.

use falchion_arch::shared::{self, SwizzleMode};
use falchion_arch::wgmma::{self, Descriptor, Input, KMajor, Major, MnMajor, Registers};
use falchion_arch::{Arch, Resources, kernel, thread};
use falchion_core::{bf16, f16};

use crate::Words;

/// The products that a kernel chains, each 16 deep.
pub const STEPS: usize = 4;

/// Where an operand lies in shared memory, in bytes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Operand {
    /// The start of each step's part.
    pub starts: [u32; STEPS],
    /// The descriptor's swizzle.
    pub swizzle: SwizzleMode,
    /// The descriptor's leading distance.
    pub leading: u32,
    /// The descriptor's stride.
    pub stride: u32,
}

/// The parameter of each kernel here. Every accumulator register starts as its own index.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Product {
    /// What shared memory is filled with.
    pub image: Words,
    /// Gets the accumulator's registers, thread after thread.
    pub output: Words,
    /// The left operand.
    pub a: Operand,
    /// The right operand.
    pub b: Operand,
}

impl Operand {
    #[inline(always)]
    fn step<T: Input, M: Major>(&self, step: usize) -> Descriptor<T, M> {
        Descriptor::new(shared::base(), self.swizzle, self.leading, self.stride)
            .byte_offset(self.starts[step])
    }
}

fn product<T: Input, A: Major, B: Major, D: Registers>(params: &Product) {
    params.image.copy_to_shared(shared::base());
    shared::fence_for_async();
    thread::sync_threads();

    let mut d = D::ZERO;
    d.as_mut().iter_mut().enumerate().for_each(|(index, register)| *register = index as f32);
    wgmma::settle(&mut d);
    for group in 0..STEPS / 2 {
        wgmma::fence();
        for step in 2 * group..2 * group + 2 {
            let (a, b) = (params.a.step::<T, A>(step), params.b.step::<T, B>(step));
            // SAFETY: nothing else uses `d` until it is settled.
            unsafe { wgmma::multiply_add(&mut d, a, b) };
        }
        wgmma::commit();
        wgmma::wait::<1>();
    }
    wgmma::wait::<0>();
    wgmma::settle(&mut d);

    let first = thread::thread_idx_x() * d.as_ref().len() as u32;
    for (index, register) in d.as_ref().iter().enumerate() {
        params.output.set(first + index as u32, register.to_bits());
    }
}

/// A kernel, with the instruction that it was made for.
#[cfg(not(target_arch = "nvptx64"))]
#[derive(Debug)]
pub struct Instance {
    /// The kernel.
    pub kernel: &'static falchion_arch::Kernel<Product>,
    /// The operands' type.
    pub element: falchion_core::ElementType,
    /// Whether A, and whether B, is K-major.
    pub is_k_major: [bool; 2],
    /// The accumulator's columns.
    pub n: usize,
}

macro_rules! instances {
    ($($name:ident: $type:ty, $a:ty, $b:ty, $n:literal;)*) => {
        kernel! {$(
            static $name: Kernel<Product> {
                body: product::<$type, $a, $b, [f32; $n / 2]>,
                resources: Resources::new(Arch::Sm90a, 128).with_shared_bytes(40 * 1024),
            }
        )*}

        /// Every type and pair of majors at one width, and some of them at other widths.
        #[cfg(not(target_arch = "nvptx64"))]
        pub static INSTANCES: &[Instance] = &[$(Instance {
            kernel: &$name,
            element: <$type as falchion_core::Element>::TYPE,
            is_k_major: [<$a>::IS_K, <$b>::IS_K],
            n: $n,
        }),*];
    };
}

instances! {
    F16_K_K_24: f16, KMajor, KMajor, 24;
    F16_K_MN_24: f16, KMajor, MnMajor, 24;
    F16_MN_K_24: f16, MnMajor, KMajor, 24;
    F16_MN_MN_24: f16, MnMajor, MnMajor, 24;
    BF16_K_K_24: bf16, KMajor, KMajor, 24;
    BF16_K_MN_24: bf16, KMajor, MnMajor, 24;
    BF16_MN_K_24: bf16, MnMajor, KMajor, 24;
    BF16_MN_MN_24: bf16, MnMajor, MnMajor, 24;
    F16_K_K_8: f16, KMajor, KMajor, 8;
    BF16_MN_MN_8: bf16, MnMajor, MnMajor, 8;
    F16_MN_K_128: f16, MnMajor, KMajor, 128;
    BF16_K_MN_128: bf16, KMajor, MnMajor, 128;
    F16_MN_MN_256: f16, MnMajor, MnMajor, 256;
    BF16_K_K_256: bf16, KMajor, KMajor, 256;
}
