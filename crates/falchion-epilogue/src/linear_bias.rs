//! The output operation of `f64` and complex numbers.

use bytemuck::{Pod, bytes_of_mut};
use falchion_core::typenum::Unsigned;
use falchion_core::{Array, ConvertFrom, Element};

use crate::form::{BIAS, FORM};
use crate::linear_layer::Layer;
use crate::operand::Operand;
use crate::{Batch, LinearCombination, OpInput, OutputOp, Scaled, Share};

falchion_arch::constants! {
    /// Whether a complex [`LinearBias`] writes a real diagonal.
    pub const IS_HERMITIAN: bool = [false, true];
}

/// D = α·sum + β·C + bias, all in the type of D. The bias may be absent.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LinearBias<T: Scaled> {
    scalars: LinearCombination<T, T>,
    /// One for the rows, and one for the columns.
    biases: [Operand<'static>; 2],
}

impl<T: Scaled> LinearBias<T> {
    /// # Safety
    /// The biases of the `layer` must hold `T`, and be readable in each launch that uses the result.
    #[doc(hidden)]
    pub unsafe fn new(scalars: LinearCombination<T, T>, layer: Layer<'static>) -> Self {
        Self { scalars, biases: layer.biases }
    }
}

impl<T: Scaled<Scalar = T> + ConvertFrom<T> + Pod> OutputOp for LinearBias<T> {
    type Sum = T;
    type Output = T;

    const TAKES_MASK: bool = true;

    #[inline(always)]
    fn inputs(&self, batch: &Batch<T>, visit: impl FnMut(OpInput)) {
        self.scalars.inputs(batch, visit);
    }

    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    fn apply<S: Share<T>>(&self, accumulators: Array<T, S::Len>, share: &S) -> Array<T, S::Len> {
        let (mut results, [per_row, per_column]) =
            (self.scalars.apply(accumulators, share), Layer::AXES);
        if FORM.get().has(BIAS) {
            // SAFETY: `new` vouched for the vectors and their type.
            unsafe {
                if self.biases[0].is_present() {
                    results += self.biases[0].read(share, per_row);
                }
                if self.biases[1].is_present() {
                    results += self.biases[1].read(share, per_column);
                }
            }
        }
        if const { <T as Element>::TYPE.is_complex() } && IS_HERMITIAN.get() {
            for index in 0..S::Len::U32 {
                let (at, value) = (share.position(index), results.get(index as usize));
                let mut real = value;
                bytes_of_mut(&mut real)[size_of::<T>() / 2..].fill(0);
                results.set(index as usize, if at.row == at.column { real } else { value });
            }
        }
        results
    }
}
