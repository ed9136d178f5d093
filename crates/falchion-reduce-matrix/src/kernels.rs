//! Two kernels for each type, one for each direction. They take the operation at run time.

use bytemuck::Pod;
use falchion_arch::{Arch, Resources, kernel};
use falchion_core::{Real, bf16, f16};
use falchion_reduction::matrix::{self, Direction, Pass};
use falchion_reduction::{Max, Min, Sum};

/// What to compute of each row or column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum Reduction {
    /// The sum, which is 0 for no elements. A NaN makes it NaN. That of integers is exact, and then
    /// saturated.
    Sum,
    /// The largest element that is not NaN. Without one, it is −∞ or `i32::MIN`.
    Max,
    /// The smallest element that is not NaN. Without one, it is +∞ or `i32::MAX`.
    Min,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Params<T, A> {
    pub pass: Pass<T, A>,
    pub reduction: Reduction,
}

pub const fn resources<T, A>(direction: Direction) -> Resources {
    // Across lines of bytes a thread has 16 results, which need more registers.
    let is_large = matches!(direction, Direction::Across) && size_of::<T>() == 1;
    Resources::new(Arch::Sm75, matrix::THREADS)
        .with_shared_bytes(matrix::shared_bytes::<T, A>())
        .with_resident_blocks(if is_large { 2 } else { 3 })
}

/// Kernel bodies that choose the operation once, outside the loops of their namesakes.
macro_rules! bodies {
    ($($body:ident),*) => {$(
        /// # Safety
        /// The pass must be valid for the function of this name in [`matrix`].
        #[inline(always)]
        unsafe fn $body<T: Real + Pod, A: Real + Pod>(Params { pass, reduction }: &Params<T, A>) {
            // SAFETY: the caller vouches for the pass, as each callee requires.
            unsafe {
                match reduction {
                    Reduction::Sum => matrix::$body(Sum, pass),
                    Reduction::Max => matrix::$body(Max, pass),
                    Reduction::Min => matrix::$body(Min, pass),
                }
            }
        }
    )*};
}

bodies!(along, across);

macro_rules! kernels {
    ($($element:ty => $output:ty: $along:ident, $across:ident $(, $sum:ident)?;)*) => {$(
        kernel! {
            static $along: Kernel<Params<$element, $output>> {
                body: along,
                resources: resources::<$element, $output>(Direction::Along),
            }
            static $across: Kernel<Params<$element, $output>> {
                body: across,
                resources: resources::<$element, $output>(Direction::Across),
            }
        }

        #[cfg(not(target_arch = "nvptx64"))]
        impl crate::Reducible for $element {
            type Output = $output;
        }

        #[cfg(not(target_arch = "nvptx64"))]
        impl crate::launch::Kernels<$output> for $element {
            fn kernel(direction: Direction) -> &'static falchion_arch::Kernel<Params<Self, $output>> {
                match direction {
                    Direction::Along => &$along,
                    Direction::Across => &$across,
                }
            }

            $(const SUM: Option<crate::launch::SumRows<Self, $output>> = Some(crate::integer_sums::$sum);)?
        }
    )*};
}

kernels! {
    f16 => f32: REDUCE_ALONG_F16, REDUCE_ACROSS_F16;
    bf16 => f32: REDUCE_ALONG_BF16, REDUCE_ACROSS_BF16;
    f32 => f32: REDUCE_ALONG_F32, REDUCE_ACROSS_F32;
    f64 => f64: REDUCE_ALONG_F64, REDUCE_ACROSS_F64;
    i8 => i32: REDUCE_ALONG_S8, REDUCE_ACROSS_S8, of_bytes;
    u8 => i32: REDUCE_ALONG_U8, REDUCE_ACROSS_U8, of_bytes;
    i32 => i32: REDUCE_ALONG_S32, REDUCE_ACROSS_S32, of_words;
}
