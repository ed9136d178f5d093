//! Gathering and scattering the rows of a matrix.

use bytemuck::Pod;
use falchion_arch::global;
use falchion_arch::short_kernel;

#[cfg(not(target_arch = "nvptx64"))]
pub use self::host::{CopyRows, Direction, Rows};
use crate::walk::Walk;

/// The units that a thread has in flight.
const DEPTH: u32 = 4;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Params {
    walk: Walk<DEPTH>,
    unit_bytes: u32,
    /// The addresses of the source and of the result, and the bytes from row to row and from unit to unit in each.
    starts: [usize; 2],
    strides: [[usize; 2]; 2],
    indices: *const u32,
    /// The rows of the matrix that the indices point into, which is the result in a scatter.
    indexed_rows: u32,
    /// For a scatter, the number of the index that writes each row of the result. For a gather, null.
    owners: *const u32,
    /// How many of the indices count, or null if all do.
    end: *const u32,
}

/// # Safety
/// As for [`CopyRows::run`].
#[inline(always)]
unsafe fn copy(params: &Params) {
    let Some(row) = params.walk.row() else { return };
    // SAFETY: the conditions are the same, and there is an index for each row of the walk.
    unsafe {
        let (index, has_end) =
            (global::load(params.indices.add(row as usize)), !params.end.is_null());
        let end = global::load_or_zero(params.end, has_end);
        let is_inside = index < params.indexed_rows;
        if has_end & (row >= end) {
            return;
        }
        let is_scatter = !params.owners.is_null();
        if is_scatter && !(is_inside && global::load(params.owners.add(index as usize)) == row) {
            return;
        }
        let rows = if is_scatter { [row, index] } else { [index, row] };
        match params.unit_bytes {
            16 => copy_row::<[u32; 4]>(params, rows, is_inside),
            8 => copy_row::<[u32; 2]>(params, rows, is_inside),
            4 => copy_row::<u32>(params, rows, is_inside),
            2 => copy_row::<u16>(params, rows, is_inside),
            _ => copy_row::<u8>(params, rows, is_inside),
        }
    }
}

/// Copies the calling thread's part of the first of the `rows` to the second, or zeros unless the first `is_inside`.
///
/// # Safety
/// Those rows must be made of aligned `Unit`s.
#[inline(always)]
unsafe fn copy_row<Unit: Pod>(params: &Params, rows: [u32; 2], is_inside: bool) {
    let place = |side: usize, unit: u32| {
        let [down, across] = params.strides[side];
        let line = params.starts[side].wrapping_add((rows[side] as usize).wrapping_mul(down));
        line.wrapping_add((unit as usize).wrapping_mul(across)) as *mut Unit
    };
    params.walk.for_each_set(
        #[inline(always)]
        |first, apart| {
            let mut values = [Unit::zeroed(); DEPTH as usize];
            // SAFETY: only the rows' own units are used.
            unsafe {
                for (step, value) in (0..).zip(&mut values) {
                    let unit = first + step * apart;
                    *value = global::load_or_zero(
                        place(0, unit),
                        is_inside & (unit < params.walk.units),
                    );
                }
                for (step, &value) in (0..).zip(&values) {
                    let unit = first + step * apart;
                    global::store_if(place(1, unit), value, unit < params.walk.units);
                }
            }
        },
    );
}

short_kernel!(pub(crate) static COPY [COPY_ROWS, COPY_ROWS_DEPENDENT]: Params = copy, shared: 0);

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use falchion_runtime::{Device, Result, Stream};

    use super::{COPY, Params, Walk};
    use crate::owners::{CLAIM, Owners};

    /// The most bytes that one access moves.
    const VECTOR_BYTES: usize = 16;

    /// A matrix in device memory that nothing vouches for.
    #[derive(Clone, Copy, Debug)]
    pub struct Rows {
        /// The address of its first element.
        pub address: usize,
        /// The number of its rows.
        pub count: u32,
        /// The elements from one row to the next, and from one column to the next.
        pub strides: [usize; 2],
    }

    /// Which matrix of a [`CopyRows`] the indices point into.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Direction {
        /// Row i of the result is row `indices[i]` of the source, or zeros if the source has no such row.
        Gather,
        /// Row i of the source goes to row `indices[i]` of the result, if the result has such a row and no later index
        /// names it.
        Scatter {
            /// A word of workspace for each row of the result.
            owners: *mut u32,
        },
    }

    /// A copy of rows by an array of indices.
    #[derive(Clone, Copy, Debug)]
    pub struct CopyRows {
        /// Which matrix the indices point into. The other has a row for each index.
        pub direction: Direction,
        /// The matrix that is read.
        pub source: Rows,
        /// The matrix that is written.
        pub result: Rows,
        /// The columns of both.
        pub columns: u32,
        /// The size of an element, which is a power of two up to 16.
        pub element_bytes: usize,
        /// The indices.
        pub indices: *const u32,
        /// Where device memory says how many of the indices count, or null if all do.
        pub end: *const u32,
    }

    impl CopyRows {
        /// Has the driver compile the kernel for `device` now, instead of on its first use.
        pub fn load(device: &Device) -> Result<()> {
            CLAIM.load(device).and(COPY.load(device))
        }

        /// Queues the copy on `stream`.
        ///
        /// # Safety
        /// The indices, the end, the owners and each element must be aligned memory of the stream's device. Nothing else may use
        /// the result and the owners meanwhile, or write the others. There are at most 2³⁰ indices and columns.
        pub unsafe fn run(&self, stream: &Stream) -> Result<()> {
            let Self { source, result, element_bytes, indices, end, .. } = *self;
            let (listed, indexed, owners) = match self.direction {
                Direction::Gather => (result, source, None),
                Direction::Scatter { owners } => (source, result, Some(owners)),
            };
            if listed.count == 0 || result.count == 0 || self.columns == 0 {
                return Ok(());
            }
            if let Some(words) = owners {
                let owners =
                    Owners { words, rows: result.count, indices, count: source.count, end };
                // SAFETY: the caller vouches for the memory.
                unsafe { owners.find(stream) }?;
            }
            let (starts, row_bytes) =
                ([source.address, result.address], self.columns as usize * element_bytes);
            let mut strides =
                [source, result].map(|it| it.strides.map(|by| by.wrapping_mul(element_bytes)));
            let mut unit = element_bytes;
            if strides.iter().all(|&[_, across]| across == element_bytes) {
                let sizes = starts[0] | starts[1] | strides[0][0] | strides[1][0] | row_bytes;
                unit = 1 << (sizes | VECTOR_BYTES).trailing_zeros();
                strides = strides.map(|[down, _]| [down, unit]);
            }
            let (walk, unit_bytes) =
                (Walk::new(listed.count, (row_bytes / unit) as u32), unit as u32);
            let params = Params {
                walk,
                unit_bytes,
                starts,
                strides,
                indices,
                indexed_rows: indexed.count,
                owners: owners.unwrap_or(std::ptr::null_mut()),
                end,
            };
            // SAFETY: the caller vouches for the memory, which is made of such units.
            unsafe { COPY.launch(stream, walk.grid(), &params) }
        }
    }
}
