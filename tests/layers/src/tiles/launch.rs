//! Checks a transpose and chooses its kernel.

use bytemuck::Pod;
use falchion_arch::runtime::{Error, MatrixView, MatrixViewMut, Result, Stream};

use super::transpose::{
    SIDE, TRANSPOSE_16_BY_ELEMENT, TRANSPOSE_16_BY_VECTOR, TRANSPOSE_32_BY_ELEMENT,
    TRANSPOSE_32_BY_VECTOR, Transpose,
};

const MAX_GRID_Y: u32 = 65_535;
const VECTOR_BYTES: usize = 16;

/// Queues a copy of `source` into its transpose, and returns the name of the kernel that does it.
///
/// Both matrices are row-major, with elements of 16 or 32 bits and at most 2³¹ rows and columns.
pub fn transpose<T: Pod>(
    stream: &Stream,
    source: MatrixView<'_, T>,
    mut destination: MatrixViewMut<'_, T>,
) -> Result<&'static str> {
    const { assert!(matches!(size_of::<T>(), 2 | 4), "the elements must have 16 or 32 bits") };
    check(source, destination.view())?;
    let (rows, columns) = (source.rows(), source.columns());
    let (source_ld, destination_ld) = (source.row_stride(), destination.view().row_stride());
    let (from, to) = (source.device_ptr(stream)?, destination.device_ptr_mut(stream)?);

    let lengths = (rows | columns | source_ld | destination_ld).wrapping_mul(size_of::<T>());
    let kernel = match (size_of::<T>(), (lengths | from.addr() | to.addr()) % VECTOR_BYTES) {
        (2, 0) => &TRANSPOSE_16_BY_VECTOR,
        (2, _) => &TRANSPOSE_16_BY_ELEMENT,
        (_, 0) => &TRANSPOSE_32_BY_VECTOR,
        (_, _) => &TRANSPOSE_32_BY_ELEMENT,
    };

    let [down, across] = [rows, columns].map(|length| (length as u32).div_ceil(SIDE));
    let job = Transpose {
        source: from.cast(),
        source_ld: source_ld as u64,
        destination: to.cast(),
        destination_ld: destination_ld as u64,
        rows: rows as u32,
        columns: columns as u32,
        tiles_per_block: across.div_ceil(MAX_GRID_Y).max(1),
    };
    // SAFETY: the views are valid, one is exclusive, and the kernel suits their alignment.
    unsafe { kernel.launch(stream, [down, across.div_ceil(job.tiles_per_block), 1], &job) }?;
    Ok(kernel.name())
}

fn check<T: Pod>(source: MatrixView<'_, T>, destination: MatrixView<'_, T>) -> Result<()> {
    let (m, n) = (source.rows(), source.columns());
    let (rows, columns) = (destination.rows(), destination.columns());
    let flaw = if (rows, columns) != (n, m) {
        format!("a {n}×{m} destination, not {rows}×{columns}")
    } else if source.column_stride() != 1 || destination.column_stride() != 1 {
        "both to be row-major".to_owned()
    } else if m.max(n) > 1 << 31 {
        "at most 2³¹ rows and columns".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::InvalidView(format!("transposing a {m}×{n} matrix into another needs {flaw}")))
}
