//! Kernels that reduce at every level, for the tests beside them.

use bytemuck::Pod;
use falchion_arch::{Arch, Resources, kernel, shared, thread};
use falchion_core::typenum::U3;
use falchion_core::{Array, ConvertFrom, Element, c32, c64, f16};
use falchion_reduction::warp::{self, Lanes};
use falchion_reduction::{Max, Min, Operation, ReduceAdd, Sum, block, fragment};

/// The threads of a block, which are laid out in three dimensions.
pub const THREADS: usize = 96;

/// One `T` for each thread of one block, and what becomes of it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Params<T> {
    /// Each thread's value, replaced by its result.
    pub values: *mut T,
    /// The count and stride of the lanes to reduce among, or a count of 0 for the whole block.
    pub lanes: [u32; 2],
}

/// Composes maps `x ↦ scale * x + shift` and counts them. This is not commutative, and has 12 bytes.
#[derive(Clone, Copy)]
pub struct Compose;

impl Operation<[u32; 3]> for Compose {
    fn identity(self) -> [u32; 3] {
        [1, 0, 0]
    }

    #[inline(always)]
    fn combine(self, earlier: [u32; 3], [scale, shift, count]: [u32; 3]) -> [u32; 3] {
        let shift = earlier[1].wrapping_mul(scale).wrapping_add(shift);
        [earlier[0].wrapping_mul(scale), shift, earlier[2].wrapping_add(count)]
    }
}

/// # Safety
/// There must be a value for each thread.
#[inline(always)]
unsafe fn replace<T: Pod>(params: &Params<T>, change: impl FnOnce(T) -> T) {
    // SAFETY: the value is this thread's alone.
    let value = unsafe { &mut *params.values.add(thread::index() as usize) };
    *value = change(*value);
}

/// # Safety
/// As for [`replace`].
#[inline(always)]
unsafe fn exchange<T: Pod>(operation: impl Operation<T>, params: &Params<T>) {
    let reduce = |value| match params.lanes {
        [0, _] => {
            // The memory must be free again after a call.
            block::reduce(operation, operation.identity(), shared::base());
            block::reduce(operation, value, shared::base())
        }
        [count, stride] => warp::reduce_among(operation, value, Lanes::strided(count, stride)),
    };
    // SAFETY: `replace` requires of `params` what this function does.
    unsafe { replace(params, reduce) }
}

/// Narrows a fragment, adds that to the original, and fills the fragment with the sum of the sums.
///
/// # Safety
/// As for [`replace`].
#[inline(always)]
unsafe fn accumulate<A, T>(params: &Params<Array<A, U3>>)
where
    A: Element + ConvertFrom<T>,
    T: ConvertFrom<A>,
{
    let total = |wide: Array<A, U3>| {
        Array::splat(fragment::reduce(Sum, ReduceAdd::<A, T>::apply(wide, wide.convert())))
    };
    // SAFETY: `replace` requires of `params` what this function does.
    unsafe { replace(params, total) }
}

const fn resources<T>() -> Resources {
    Resources::new(Arch::Sm75, THREADS as u32)
        .with_block([8, 4, 3])
        .with_shared_bytes(block::shared_bytes::<T>(THREADS as u32))
}

macro_rules! exchanges {
    ($($name:ident: $operation:ident of $type:ty;)*) => {$(
        kernel! {
            /// Reduces among lanes or over the block.
            pub static $name: Kernel<Params<$type>> {
                // SAFETY: the launch vouches for the values.
                body: |params| unsafe { exchange($operation, params) },
                resources: resources::<$type>(),
            }
        }
    )*};
}

exchanges! {
    MIN_S8: Min of i8;
    MAX_F16: Max of f16;
    SUM_F16: Sum of f16;
    SUM_F32: Sum of f32;
    MIN_F64: Min of f64;
    COMPOSE: Compose of [u32; 3];
    SUM_C64: Sum of c64;
}

kernel! {
    /// Adds `f16` to `f32`.
    pub static ACCUMULATE_REAL: Kernel<Params<Array<f32, U3>>> {
        body: accumulate::<f32, f16>, resources: resources::<f32>(),
    }
    /// Adds `c32` to `c64`.
    pub static ACCUMULATE_COMPLEX: Kernel<Params<Array<c64, U3>>> {
        body: accumulate::<c64, c32>, resources: resources::<c64>(),
    }
}
