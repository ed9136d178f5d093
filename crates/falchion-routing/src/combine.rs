//! Adding up the rows that each token got from its experts.

use bytemuck::Pod;
use falchion_arch::global;
use falchion_arch::short_kernel;
use falchion_core::typenum::{U4, U8};
use falchion_core::{Array, Length, Real, bf16, f16};

use crate::choices::{Choices, FloatType};
use crate::walk::Walk;

/// The choices whose rows a thread has in flight.
const DEPTH: usize = 4;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Params {
    /// The tokens, and the vectors of 16 bytes that cover a row.
    pub walk: Walk<1>,
    pub columns: u32,
    pub element: FloatType,
    pub choices: Choices,
    pub is_weighted: bool,
    /// Each choice's row, or `u32::MAX`.
    pub places: *const u32,
    /// The experts' rows, which are padded to whole vectors, and the vectors from one to the next.
    pub rows: *const [u32; 4],
    pub row_stride: usize,
    /// The address and the strides of the result, and whether its rows are whole, aligned vectors.
    pub result: usize,
    pub strides: [usize; 2],
    pub has_vectors: bool,
}

/// # Safety
/// The choices, their places and those rows must be readable, and the result must be the launch's own.
#[inline(always)]
unsafe fn combine(params: &Params) {
    let Some(token) = params.walk.row() else { return };
    params.walk.for_each_set(
        #[inline(always)]
        // SAFETY: the conditions are the same.
        |vector, _| unsafe {
            match params.element {
                FloatType::F16 => combine_vector::<f16, U8>(params, token, vector),
                FloatType::Bf16 => combine_vector::<bf16, U8>(params, token, vector),
                FloatType::F32 => combine_vector::<f32, U4>(params, token, vector),
            }
        },
    );
}

/// The sum is in `f32`, and in the order of the token's choices.
///
/// # Safety
/// As for [`combine`], with rows of `T`, of which `N` make a vector.
#[inline(always)]
unsafe fn combine_vector<T: Real + Pod, N: Length>(params: &Params, token: u32, vector: u32) {
    let (top_k, mut first, mut sum) = (params.choices.top_k.divisor(), 0, Array::<f32, N>::ZERO);
    while first < top_k {
        let (mut weights, mut rows) = ([0.0; DEPTH], [[0; 4]; DEPTH]);
        for (choice, (weight, row)) in (first..).zip(weights.iter_mut().zip(&mut rows)) {
            let at = (token, choice.min(top_k - 1));
            // SAFETY: it is one of the choices, and a row is read only if the choice has one.
            unsafe {
                let place = global::load(params.places.add((at.0 * top_k + at.1) as usize));
                let own = if params.is_weighted { params.choices.weight(at) } else { 1.0 };
                let has_row = (choice < top_k) & (place != u32::MAX);
                let start =
                    params.rows.wrapping_add((place as usize).wrapping_mul(params.row_stride));
                *row = global::load_or_zero(start.wrapping_add(vector as usize), has_row);
                // The weight of a choice without a row may be NaN.
                *weight = if has_row { own } else { 0.0 };
            }
        }
        for (&weight, row) in weights.iter().zip(&rows) {
            let values = Array::<T, N>::from_word_fn(|word| row[word]).convert::<f32>();
            sum = values.fma(Array::splat(weight), sum);
        }
        first += DEPTH as u32;
    }

    let (values, column) = (sum.convert::<T>(), vector * N::U32);
    let place = |column: u32| {
        (params.result as *mut T)
            .wrapping_add(token as usize * params.strides[0] + column as usize * params.strides[1])
    };
    // SAFETY: only elements of the result are written, each by one thread.
    unsafe {
        if params.has_vectors {
            return global::store(
                place(column).cast::<[u32; 4]>(),
                [0, 1, 2, 3].map(|word| values.word(word)),
            );
        }
        for index in 0..N::U32 {
            global::store_if(
                place(column + index),
                values.get(index as usize),
                column + index < params.columns,
            );
        }
    }
}

short_kernel!(pub(crate) static COMBINE [COMBINE_ROWS, COMBINE_ROWS_DEPENDENT]: Params = combine, shared: 0);
