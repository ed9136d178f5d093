//! A kernel in the style of `cuda_std`: that crate's names for indices, and plain pointers.

use falchion_arch::{Arch, Resources, kernel, shared, thread};

/// The side of the square that one block transposes.
pub const TILE: u32 = 16;

/// The parameter of [`TRANSPOSE`]. Both matrices are row-major and packed.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Transpose {
    /// A matrix of `rows` by `columns`.
    pub input: *const f32,
    /// A matrix of `columns` by `rows`.
    pub output: *mut f32,
    /// The input's rows.
    pub rows: u32,
    /// The input's columns.
    pub columns: u32,
}

/// # Safety
/// The matrices are valid and distinct.
unsafe fn transpose(&Transpose { input, output, rows, columns }: &Transpose) {
    let tile = shared::base::<f32>();
    let (x, y) = (thread::thread_idx_x(), thread::thread_idx_y());
    let left = thread::block_idx_x() * thread::block_dim_x();
    let top = thread::block_idx_y() * thread::block_dim_y();

    if top + y < rows && left + x < columns {
        // SAFETY: the element is inside the input.
        let value = unsafe { *input.add(((top + y) * columns + left + x) as usize) };
        tile.offset(y * (TILE + 1) + x).store(value);
    }
    thread::sync_threads();
    if left + y < columns && top + x < rows {
        let value = tile.offset(x * (TILE + 1) + y).load();
        // SAFETY: the element is inside the output, and no other thread has it.
        unsafe { *output.add(((left + y) * rows + top + x) as usize) = value };
    }
}

kernel! {
    /// Transposes a matrix through shared memory. The grid covers the input, x along its columns.
    pub static TRANSPOSE: Kernel<Transpose> {
        body: transpose,
        resources: Resources::new(Arch::Sm75, 1)
            .with_block([TILE, TILE, 1])
            .with_shared_bytes(4 * TILE * (TILE + 1)),
    }
}
