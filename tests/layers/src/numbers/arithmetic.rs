//! Element-wise arithmetic, in a type and with an operation that are chosen at run time.

use falchion_arch::{Arch, Resources, kernel};
use falchion_core::{Element, ElementType, Real, bf16, e4m3, f16, math, s4};

use super::{Job, from_code, to_code};

/// The parameter of each kernel here.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Arithmetic {
    /// The operands. An operation of fewer than three ignores the later ones.
    pub job: Job<3>,
    /// One of the [`TYPES`].
    pub element: ElementType,
    /// What to compute.
    pub operation: Operation,
}

macro_rules! operations {
    (|$a:ident, $b:ident, $c:ident| $($name:ident: $scalar:expr, $array:expr;)*) => {
        /// An element-wise operation.
        #[derive(Clone, Copy, Debug)]
        pub enum Operation {
            $(#[doc = concat!("`", stringify!($scalar), "`.")] $name,)*
        }

        impl Operation {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            #[inline(always)]
            fn on_scalars<T: Real>(self, [$a, $b, $c]: [T; 3]) -> T {
                match self { $(Self::$name => $scalar,)* }
            }
        }

        /// # Safety
        /// The job's memory is valid.
        unsafe fn compute_all<T: Real>(&Arithmetic { job, operation, .. }: &Arithmetic) {
            // SAFETY: as this function requires.
            unsafe {
                job.compute::<T, T>(
                    |operands| operation.on_scalars(operands),
                    |&[$a, $b, $c]| match operation { $(Operation::$name => $array,)* },
                );
            }
        }
    };
}

operations! {
    |a, b, c|
    Add: math::add(a, b), a + b;
    Subtract: math::sub(a, b), a - b;
    Multiply: math::mul(a, b), a * b;
    MultiplyAdd: math::fma(a, b, c), a.fma(b, c);
    Negate: math::neg(a), -a;
    Absolute: math::abs(a), a.abs();
    Minimum: math::min(a, b), a.min(b);
    Maximum: math::max(a, b), a.max(b);
}

/// A type, with its arithmetic on codes outside any kernel.
pub type Type = (ElementType, fn(Operation, [u64; 3]) -> u64);

fn compute_code<T: Real>(operation: Operation, codes: [u64; 3]) -> u64 {
    to_code(operation.on_scalars(codes.map(from_code::<T>)))
}

macro_rules! types {
    ($($type:ty),*) => {
        /// Each type that has arithmetic instructions, and two that take the portable code.
        pub const TYPES: &[Type] = &[$((<$type>::TYPE, compute_code::<$type>)),*];

        /// # Safety
        /// The job's memory is valid.
        unsafe fn compute(arithmetic: &Arithmetic) {
            $(if arithmetic.element == <$type>::TYPE {
                // SAFETY: as this function requires.
                return unsafe { compute_all::<$type>(arithmetic) };
            })*
        }
    };
}

types!(f16, bf16, f32, f64, e4m3, s4);

kernel! {
    /// Computes with Turing's instructions.
    pub static COMPUTE_SM75: Kernel<Arithmetic> {
        body: compute, resources: Resources::new(Arch::Sm75, 32),
    }

    /// Computes with Ampere's instructions.
    pub static COMPUTE_SM80: Kernel<Arithmetic> {
        body: compute, resources: Resources::new(Arch::Sm80, 32),
    }

    /// Computes with Hopper's instructions.
    pub static COMPUTE_SM90A: Kernel<Arithmetic> {
        body: compute, resources: Resources::new(Arch::Sm90a, 32),
    }
}
