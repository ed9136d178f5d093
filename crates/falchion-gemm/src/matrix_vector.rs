//! The kernel for a single column of D. It reads each element of A once, so memory sets its speed.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_arch::{Arch, Resources, global, shared, thread};
use falchion_core::typenum::U1;
use falchion_core::{Array, ConvertFrom, Element, FastDivmod, MatrixCoord, fma, math};
use falchion_epilogue::OutputOp;

use crate::algorithm::Algorithm;
use crate::matrices::{Input, Outputs};

pub(crate) const THREADS: u32 = 256;
/// The lines of A from which a thread has a vector in flight.
pub(crate) const LINES: u32 = 4;
/// The most elements in a vector, which has 16 bytes.
const MAX_WIDTH: usize = 16;

/// D = `output`(A·x), for an A of `T` in either order.
///
/// A block's threads form groups. Each group takes a few rows, and its threads take turns along K.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MatrixVector<T, Op> {
    pub(crate) a: Input,
    pub(crate) x: Input,
    pub(crate) outputs: Outputs<Op>,
    pub(crate) k: u32,
    pub(crate) split: Split,
    /// The blocks' work comes in this many runs of rows, over all batches and in one.
    pub(crate) runs: u32,
    pub(crate) batch_runs: FastDivmod,
    pub(crate) element: PhantomData<T>,
}

/// The lines of one batch's A, or the elements of its x.
struct Strided<T> {
    start: *const T,
    stride: usize,
    is_conjugated: bool,
}

/// How threads share the work.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Split {
    pub is_row_major: bool,
    /// Whether all lines are whole, aligned vectors. If not, threads load single elements.
    pub has_vectors: bool,
    /// A group has two to the power of this many threads.
    pub group_bits: u32,
}

type Sums<Op> = [<Op as OutputOp>::Sum; MAX_WIDTH];

impl<T, Op> Algorithm for MatrixVector<T, Op>
where
    T: Element + Pod,
    Op: OutputOp<Sum: ConvertFrom<T> + Pod, Output: Pod>,
{
    const BLOCK: Resources = {
        let rows = if Self::WIDTH > LINES { Self::WIDTH } else { LINES };
        Resources::new(Arch::Sm75, THREADS)
            .with_shared_bytes(THREADS * rows * size_of::<Op::Sum>() as u32)
    };

    #[inline(always)]
    fn main(&self) {
        let mut run = thread::block_idx_x();
        while run < self.runs {
            // Each call has constants, so that the accumulators stay in registers.
            match (self.split.is_row_major, self.split.has_vectors) {
                (true, true) => self.multiply(run, true, Self::WIDTH),
                (true, false) => self.multiply(run, true, 1),
                (false, true) => self.multiply(run, false, Self::WIDTH),
                (false, false) => self.multiply(run, false, 1),
            }
            // The next run uses the same shared memory.
            thread::sync_threads();
            run += thread::grid_dim_x();
        }
    }
}

impl<T, Op> MatrixVector<T, Op>
where
    T: Element + Pod,
    Op: OutputOp<Sum: ConvertFrom<T> + Pod, Output: Pod>,
{
    /// The elements in a vector.
    pub(crate) const WIDTH: u32 = 16 / size_of::<T>() as u32;

    #[inline(always)]
    fn multiply(&self, run: u32, is_row_major: bool, width: u32) {
        // Neighbouring threads read neighbouring vectors of A.
        let (me, bits) = (thread::thread_idx_x(), self.split.group_bits);
        let (members, groups) = (1 << bits, THREADS >> bits);
        let (group, member, spacing, rows) = match is_row_major {
            true => (me >> bits, me & (members - 1), 1, LINES),
            false => (me & (groups - 1), me >> groups.trailing_zeros(), groups, width),
        };
        let (batch, run) = self.batch_runs.divmod(run);
        let first_row = (run * groups + group) * rows;
        let inputs = [Strided::new(&self.a, batch), Strided::new(&self.x, batch)];

        let mut sums: Sums<Op> = Default::default();
        let depth = if is_row_major { width } else { LINES };
        let mut k = member * depth;
        while k < self.k && first_row < self.outputs.extent.row {
            match is_row_major {
                true => self.add_dot_products(&mut sums, &inputs, first_row, k, width),
                false => self.add_columns(&mut sums, &inputs, first_row, k, width),
            }
            k += members * depth;
        }

        add_up_group(&mut sums[..rows as usize], member, members, spacing);
        for row in 0..rows {
            if member == 0 {
                let (sum, position) = (sums[row as usize], MatrixCoord::new(first_row + row, 0));
                self.outputs.finish::<U1>(batch, Array::splat(sum), |_| position);
            }
        }
    }

    #[inline(always)]
    fn add_dot_products(
        &self,
        sums: &mut Sums<Op>,
        [a, x]: &[Strided<T>; 2],
        first_row: u32,
        k: u32,
        width: u32,
    ) {
        // SAFETY: the vectors are inside the operands, since a row past the last repeats the last.
        let x: Sums<Op> = unsafe { x.load(k, 0, width) };
        for row in 0..LINES {
            // SAFETY: as above.
            let a: Sums<Op> =
                unsafe { a.load((first_row + row).min(self.outputs.extent.row - 1), k, width) };
            for index in 0..width as usize {
                sums[row as usize] = fma(a[index], x[index], sums[row as usize]);
            }
        }
    }

    #[inline(always)]
    fn add_columns(
        &self,
        sums: &mut Sums<Op>,
        [a, x]: &[Strided<T>; 2],
        first_row: u32,
        first_k: u32,
        width: u32,
    ) {
        for line in 0..LINES {
            // Past the end the loads repeat the last column, so that none waits for a branch.
            let k = (first_k + line).min(self.k - 1);
            // SAFETY: the vector and the element are inside the operands.
            let (a, [x, ..]): (Sums<Op>, Sums<Op>) =
                unsafe { (a.load(k, first_row, width), x.load(k, 0, 1)) };
            for row in 0..width as usize {
                let sum = fma(a[row], x, sums[row]);
                sums[row] = if first_k + line < self.k { sum } else { sums[row] };
            }
        }
    }
}

impl<T: Element + Pod> Strided<T> {
    #[inline(always)]
    fn new(input: &Input, batch: u32) -> Self {
        Self {
            start: input.starts.of(batch),
            stride: input.strides[0],
            is_conjugated: input.is_conjugated,
        }
    }

    /// `width` elements of a line, from `first` on.
    ///
    /// # Safety
    /// They must be valid global memory. If there are several, they must be an aligned vector.
    #[inline(always)]
    unsafe fn load<Sum: ConvertFrom<T>>(
        &self,
        line: u32,
        first: u32,
        width: u32,
    ) -> [Sum; MAX_WIDTH] {
        let address = self.start.wrapping_add(line as usize * self.stride + first as usize);
        let mut elements = [T::default(); MAX_WIDTH];
        // SAFETY: the caller vouches for the address.
        unsafe {
            match width {
                1 => elements[0] = global::load(address),
                _ => {
                    bytemuck::cast_slice_mut::<_, [u8; 16]>(&mut elements)[0] =
                        global::load(address.cast())
                }
            }
        }
        let mut values = [Sum::default(); MAX_WIDTH];
        for index in 0..width as usize {
            let value = Sum::convert_from(elements[index]);
            values[index] = if self.is_conjugated { math::conj(value) } else { value };
        }
        values
    }
}

/// Leaves the totals of a group, whose members are `spacing` threads apart, with its first member.
#[inline(always)]
fn add_up_group<Sum: Element + Pod>(sums: &mut [Sum], member: u32, members: u32, spacing: u32) {
    let slot =
        |row: usize, thread: u32| shared::base::<Sum>().offset(row as u32 * THREADS + thread);
    let (me, mut half) = (thread::thread_idx_x(), members / 2);
    while half > 0 {
        if (half..2 * half).contains(&member) {
            sums.iter().enumerate().for_each(|(row, &sum)| slot(row, me).store(sum));
        }
        thread::sync_threads();
        if member < half {
            for (row, sum) in sums.iter_mut().enumerate() {
                *sum = math::add(*sum, slot(row, me + half * spacing).load());
            }
        }
        half /= 2;
    }
}
