//! Products of a warpgroup, with operands that are described at run time.

use falchion_arch::shared::{self, SwizzleMode};
use falchion_arch::wgmma::{
    self, AnyMajor, Descriptor, Input, KMajor, Major, MnMajor, Multiplies, Registers,
};
use falchion_arch::{Arch, Resources, constants, kernel, thread};
use falchion_core::{bf16, e4m3, e5m2, f16, tf32};

use super::Words;

/// The products that a kernel chains, each 32 bytes deep.
pub const CHAIN_LENGTH: usize = 4;

/// Where an operand lies in shared memory, in bytes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Operand {
    /// The start of each product's part.
    pub starts: [u32; CHAIN_LENGTH],
    /// The descriptor's swizzle.
    pub swizzle: SwizzleMode,
    /// The descriptor's leading distance.
    pub leading: u32,
    /// The descriptor's stride.
    pub stride: u32,
}

/// The parameter of each kernel here.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Product {
    /// What shared memory is filled with.
    pub image: Words,
    /// The accumulator's first values, register after register.
    pub start: Words,
    /// Gets its last values, thread after thread.
    pub output: Words,
    /// The left operand.
    pub a: Operand,
    /// The right operand.
    pub b: Operand,
    /// Which of the kernel's instances to run.
    pub instance: u32,
}

impl Operand {
    #[inline(always)]
    fn descriptors<T: Input, M: Major>(&self) -> [Descriptor<T, M>; CHAIN_LENGTH] {
        let base = Descriptor::new(shared::base(), self.swizzle, self.leading, self.stride);
        core::array::from_fn(|product| base.byte_offset(self.starts[product]))
    }
}

/// Runs a chain of products. `issue` starts one, and is told whether it adds to the accumulators.
#[inline(always)]
fn chain<A: Input, B: Input, MajorA: Major, MajorB: Major, D: Registers>(
    params: &Product,
    adds: bool,
    issue: impl Fn(&mut D, Descriptor<A, MajorA>, Descriptor<B, MajorB>, bool),
) {
    let (a, b) = (params.a.descriptors(), params.b.descriptors());
    let mut d = D::ZERO;
    for (index, register) in d.as_mut().iter_mut().enumerate() {
        *register = bytemuck::cast(params.start.get(thread::thread_idx_x() + 128 * index as u32));
    }
    wgmma::settle(&mut d);
    for group in 0..CHAIN_LENGTH / 2 {
        wgmma::fence();
        for product in 2 * group..2 * group + 2 {
            issue(&mut d, a[product], b[product], adds || product > 0);
        }
        wgmma::commit();
        wgmma::wait::<1>();
    }
    wgmma::wait::<0>();
    wgmma::settle(&mut d);

    let first = thread::thread_idx_x() * d.as_ref().len() as u32;
    for (index, &register) in d.as_ref().iter().enumerate() {
        params.output.set(first + index as u32, bytemuck::cast(register));
    }
}

/// Runs a chain of the instruction for these types.
#[inline(always)]
fn fixed<A: Multiplies<B>, B: Input, MajorA: Major, MajorB: Major, D: Registers<Sum = A::Sum>>(
    params: &Product,
    adds: bool,
) {
    // SAFETY: `chain` uses `d` for nothing else until it is settled.
    chain::<A, B, MajorA, MajorB, D>(
        params,
        adds,
        #[inline(always)]
        |d, a, b, adds| unsafe {
            if adds { wgmma::multiply_add(d, a, b) } else { wgmma::multiply(d, a, b) }
        },
    );
}

/// Runs a chain of the instruction for these types or their siblings.
#[inline(always)]
fn or_sibling<
    A: Multiplies<B>,
    B: Input,
    MajorA: Major,
    MajorB: Major,
    D: Registers<Sum = A::Sum>,
>(
    params: &Product,
    adds: bool,
) {
    // SAFETY: `chain` uses `d` for nothing else until it is settled.
    chain::<A, B, MajorA, MajorB, D>(
        params,
        adds,
        #[inline(always)]
        |d, a, b, adds| unsafe {
            match adds {
                true => wgmma::multiply_or_sibling::<true, _, _, _, _>(d, a, b),
                false => wgmma::multiply_or_sibling::<false, _, _, _, _>(d, a, b),
            }
        },
    );
}

/// A chain of products that a kernel can run.
#[cfg(not(target_arch = "nvptx64"))]
#[derive(Debug, PartialEq)]
pub struct Instance {
    /// The types of A and B.
    pub elements: [falchion_core::ElementType; 2],
    /// Whether A, and whether B, is K-major.
    pub is_k_major: [bool; 2],
    /// The accumulator's columns.
    pub n: usize,
    /// Whether the first product is added to the accumulator, or replaces it.
    pub adds: bool,
}

macro_rules! instances {
    ($(#[$attribute:meta])* $table:ident: $chain:ident; $(
        $name:ident, $body:ident {
            $($a:ty, $b:ty, $major_a:ty, $major_b:ty, $n:literal, $adds:literal;)*
        }
    )*) => {
        $(
            #[inline(always)]
            fn $body(params: &Product) {
                params.image.copy_to_shared(shared::base());
                shared::fence_for_async();
                thread::sync_threads();
                let mut numbers = 0..;
                $(if numbers.next() == Some(params.instance) {
                    $chain::<$a, $b, $major_a, $major_b, [_; $n / 2]>(params, $adds);
                })*
            }
        )*

        kernel! {$(
            static $name: Kernel<Product> {
                body: $body,
                resources: Resources::new(Arch::Sm90a, 128).with_shared_bytes(40 * 1024),
            }
        )*}

        $(#[$attribute])*
        #[cfg(not(target_arch = "nvptx64"))]
        pub static $table: &[(&falchion_arch::Kernel<Product>, &[Instance])] = &[$((&$name, &[$(
            Instance {
                elements: [<$a as falchion_core::Element>::TYPE, <$b as falchion_core::Element>::TYPE],
                is_k_major: [<$major_a>::IS_K, <$major_b>::IS_K],
                n: $n,
                adds: $adds,
            }
        ),*])),*];
    };
}

instances! {
    /// Each kernel with its instances: every pair of types and of majors, at various widths.
    KERNELS: fixed;
    PRODUCTS_OF_16_BITS, products_of_16_bits {
        f16, f16, KMajor, KMajor, 24, true;
        f16, f16, KMajor, MnMajor, 24, true;
        f16, f16, MnMajor, KMajor, 24, true;
        f16, f16, MnMajor, MnMajor, 24, true;
        bf16, bf16, KMajor, KMajor, 24, true;
        bf16, bf16, KMajor, MnMajor, 24, true;
        bf16, bf16, MnMajor, KMajor, 24, true;
        bf16, bf16, MnMajor, MnMajor, 24, true;
        f16, f16, KMajor, KMajor, 8, false;
        bf16, bf16, MnMajor, MnMajor, 8, false;
        f16, f16, MnMajor, KMajor, 128, true;
        bf16, bf16, KMajor, MnMajor, 128, true;
        f16, f16, MnMajor, MnMajor, 256, true;
        bf16, bf16, KMajor, KMajor, 256, true;
    }
    PRODUCTS_OF_8_OR_32_BITS, products_of_8_or_32_bits {
        tf32, tf32, KMajor, KMajor, 40, true;
        tf32, tf32, KMajor, KMajor, 128, false;
        e4m3, e4m3, KMajor, KMajor, 64, true;
        e4m3, e5m2, KMajor, KMajor, 56, true;
        e5m2, e4m3, KMajor, KMajor, 40, true;
        e5m2, e5m2, KMajor, KMajor, 64, true;
        e4m3, e5m2, KMajor, KMajor, 64, true;
        e5m2, e4m3, KMajor, KMajor, 64, true;
        e4m3, e4m3, KMajor, KMajor, 128, false;
        i8, i8, KMajor, KMajor, 256, true;
        u8, u8, KMajor, KMajor, 8, true;
        i8, i8, KMajor, KMajor, 16, false;
        u8, u8, KMajor, KMajor, 16, false;
    }
    PRODUCTS_OF_MIXED_SIGNS, products_of_mixed_signs {
        i8, u8, KMajor, KMajor, 24, true;
        u8, i8, KMajor, KMajor, 48, true;
        i8, u8, KMajor, KMajor, 16, false;
        u8, i8, KMajor, KMajor, 16, false;
    }
}

constants! {
    /// Whether the 16-bit A of a kernel in [`SIBLINGS`] is MN-major.
    pub const A_IS_MN: bool = [false, true];
    /// Whether the 16-bit B of a kernel in [`SIBLINGS`] is MN-major.
    pub const B_IS_MN: bool = [false, true];
}

instances! {
    /// The kernels whose types and majors are load-time constants, with the instances of their default
    /// variants. [`KERNELS`] has an instance for every other variant too.
    SIBLINGS: or_sibling;
    SIBLING_PRODUCTS_OF_16_BITS, sibling_products_of_16_bits {
        f16, f16, AnyMajor<A_IS_MN>, AnyMajor<B_IS_MN>, 24, true;
    }
    SIBLING_PRODUCTS_OF_8_BITS, sibling_products_of_8_bits {
        e4m3, e4m3, KMajor, KMajor, 64, true;
        i8, i8, KMajor, KMajor, 16, false;
    }
}
