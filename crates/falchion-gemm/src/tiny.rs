//! The kernel for batches of products so small that a block takes several, and a thread one element.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::{Arch, Resources, global, thread};
use falchion_core::typenum::U1;
use falchion_core::{Array, ConvertFrom, Element, FastDivmod, MatrixCoord, fma, math};
use falchion_epilogue::OutputOp;

use crate::algorithm::Algorithm;
use crate::matrices::{Input, Outputs};

/// The threads of a block, and so the most elements in one D.
pub(crate) const THREADS: u32 = 256;

/// D = `output`(A·B) for each batch, with inputs of `T` that may lie anyhow.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tiny<T, Op> {
    /// A and Bᵀ.
    pub(crate) inputs: [Input; 2],
    pub(crate) outputs: Outputs<Op>,
    pub(crate) k: u32,
    pub(crate) batches: u32,
    /// The elements of one D, and of one row of it.
    pub(crate) elements: FastDivmod,
    pub(crate) columns: FastDivmod,
    pub(crate) element: PhantomData<T>,
}

impl<T, Op> Algorithm for Tiny<T, Op>
where
    T: Element + Pod,
    Op: OutputOp<Sum: ConvertFrom<T>, Output: Pod>,
{
    const BLOCK: Resources = Resources::new(Arch::Sm75, THREADS);

    #[inline(always)]
    fn main(&self) {
        let per_block = self.elements.div(THREADS);
        let (seat, element) = self.elements.divmod(thread::thread_idx_x());
        let (row, column) = self.columns.divmod(element);

        let mut batch = thread::block_idx_x() * per_block + seat;
        while seat < per_block && batch < self.batches {
            let mut sum = Op::Sum::default();
            if self.k > 0 {
                let [a, b] = &self.inputs;
                let (a_line, b_line) = (a.line::<T>(batch, row), b.line::<T>(batch, column));
                for k in 0..self.k {
                    // SAFETY: the host vouched for every element of both inputs.
                    sum = unsafe { fma(a.load(a_line, k), b.load(b_line, k), sum) };
                }
            }
            let position = MatrixCoord::new(row, column);
            self.outputs.finish::<U1>(batch, Array::splat(sum), |_| position);
            batch += thread::grid_dim_x() * per_block;
        }
    }
}

impl Input {
    #[inline(always)]
    fn line<T>(&self, batch: u32, line: u32) -> *const T {
        self.starts.of::<T>(batch).wrapping_add(line as usize * self.strides[0])
    }

    /// # Safety
    /// The element must be valid global memory.
    #[inline(always)]
    unsafe fn load<T: Element + Pod, Sum: ConvertFrom<T>>(&self, line: *const T, k: u32) -> Sum {
        // SAFETY: the caller vouches for the element.
        let value =
            Sum::convert_from(unsafe { global::load(line.add(k as usize * self.strides[1])) });
        if self.is_conjugated { math::conj(value) } else { value }
    }
}
