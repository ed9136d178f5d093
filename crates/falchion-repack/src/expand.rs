//! Making a whole matrix of a triangle.

use bytemuck::Pod;
use falchion_arch::short::THREADS;
use falchion_arch::{global, shared, short_kernel, thread};
use falchion_core::{FastDivmod, Triangle};

use crate::Matrices;

/// A block takes a square of this side, and its mirror image.
const SIDE: u32 = 32;
/// The rows of it that a thread has.
const ROWS: usize = (SIDE * SIDE / THREADS) as usize;
/// The padding spreads a column over the banks.
const PITCH: u32 = SIDE + 1;

/// How a square matrix follows from the one triangle of it that is stored. The other is never read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Structure {
    /// It is its own transpose.
    Symmetric(Triangle),
    /// It is its own conjugate transpose. The imaginary parts of the diagonal are taken as 0.
    Hermitian(Triangle),
    /// It has zeros in the other triangle.
    Triangular(Triangle),
    /// It also has ones on the diagonal, which is not read.
    UnitTriangular(Triangle),
}

impl Structure {
    /// The triangle that is stored.
    pub const fn triangle(self) -> Triangle {
        let (Self::Symmetric(it)
        | Self::Hermitian(it)
        | Self::Triangular(it)
        | Self::UnitTriangular(it)) = self;
        it
    }

    /// Whether the other triangle has zeros.
    pub const fn is_triangular(self) -> bool {
        matches!(self, Self::Triangular(_) | Self::UnitTriangular(_))
    }

    /// The structure of the matrix's transpose.
    #[must_use]
    pub const fn transposed(self) -> Self {
        match self {
            Self::Symmetric(it) => Self::Symmetric(it.transposed()),
            Self::Hermitian(it) => Self::Hermitian(it.transposed()),
            Self::Triangular(it) => Self::Triangular(it.transposed()),
            Self::UnitTriangular(it) => Self::UnitTriangular(it.transposed()),
        }
    }
}

/// Writes whole matrices from their triangles, or the other triangle in place.
#[derive(Clone, Copy, Debug)]
pub struct Expand {
    /// The type of the elements: a float of 16 bits or more, or a complex number.
    pub element: falchion_core::ElementType,
    /// How each matrix follows from its triangle.
    pub structure: Structure,
    /// The rows, and the columns, of each matrix.
    pub side: u32,
    /// The number of matrices.
    pub batches: u32,
    /// Where they lie.
    pub source: Matrices,
    /// Where they go. With `None`, the other triangles of the source are written.
    pub result: Option<Matrices>,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Params {
    source: Matrices,
    result: Matrices,
    side: u32,
    squares: FastDivmod,
    /// The bits of a real 1.
    one: u64,
    /// The bytes of a real number, and whether an element has two.
    part_bytes: u32,
    is_complex: bool,
    is_lower: bool,
    is_hermitian: bool,
    is_triangular: bool,
    has_unit_diagonal: bool,
    is_in_place: bool,
}

#[cfg(not(target_arch = "nvptx64"))]
impl Expand {
    /// Queues the kernel.
    ///
    /// # Safety
    /// Each element must be aligned memory of the stream's device. Nothing else may use what is written meanwhile, or write the
    /// source, and a result overlaps nothing.
    pub unsafe fn run(&self, stream: &falchion_runtime::Stream) -> falchion_runtime::Result<()> {
        let Self { element, mut structure, side, batches, mut source, result } = *self;
        let mut target = result.unwrap_or(source);
        // Lanes lie along the rows.
        if source.strides[1] != 1 {
            structure = structure.transposed();
            source.strides.reverse();
            target.strides.reverse();
        }
        let (squares, part, mut one) = (side.div_ceil(SIDE), element.part(), [0; 8]);
        part.encode(1.0.into(), falchion_core::Saturation::Overflow, &mut one[..part.unit_bytes()]);
        let params = Params {
            source,
            result: target,
            side,
            squares: FastDivmod::new(squares),
            one: u64::from_le_bytes(one),
            part_bytes: part.unit_bytes() as u32,
            is_complex: element.is_complex(),
            is_lower: structure.triangle() == Triangle::Lower,
            is_hermitian: matches!(structure, Structure::Hermitian(_)),
            is_triangular: structure.is_triangular(),
            has_unit_diagonal: matches!(structure, Structure::UnitTriangular(_)),
            is_in_place: result.is_none(),
        };
        match squares.saturating_mul(squares).saturating_mul(batches) {
            0 => Ok(()),
            // SAFETY: the caller vouches for the memory.
            blocks => unsafe { EXPAND.launch(stream, [blocks, 1, 1], &params) },
        }
    }

    /// Has the driver compile the kernel for `device` now, instead of on its first use.
    pub fn load(device: &falchion_runtime::Device) -> falchion_runtime::Result<()> {
        EXPAND.load(device)
    }
}

/// # Safety
/// As for [`Expand::run`].
#[inline(always)]
unsafe fn expand(params: &Params) {
    // SAFETY: the conditions are the same.
    unsafe {
        match (params.part_bytes, params.is_complex) {
            (2, _) => params.square::<u16, 1>(params.one as u16, 1 << 15),
            (4, false) => params.square::<u32, 1>(params.one as u32, 1 << 31),
            (4, true) => params.square::<u32, 2>(params.one as u32, 1 << 31),
            (_, false) => params.square::<u64, 1>(params.one, 1 << 63),
            (_, true) => params.square::<u64, 2>(params.one, 1 << 63),
        }
    }
}

impl Params {
    /// Whether the element in this `row` and `column` is in the stored triangle.
    #[inline(always)]
    fn is_stored(&self, row: u32, column: u32) -> bool {
        (row == column) | ((row > column) == self.is_lower)
    }

    /// Copies the block's square, if it is a stored one, and writes its mirror image. A `Part` holds the bits of a real number.
    ///
    /// # Safety
    /// As for [`Expand::run`], with elements of so many `PARTS`.
    #[inline(always)]
    unsafe fn square<Part: Pod + core::ops::BitXor<Output = Part>, const PARTS: usize>(
        &self,
        one: Part,
        sign: Part,
    ) {
        let (rest, across) = self.squares.divmod(thread::block_idx_x());
        let (batch, down) = self.squares.divmod(rest);
        if !self.is_stored(down, across) {
            return;
        }
        // SAFETY: the blocks end with the last batch.
        let (from, to) = unsafe {
            (self.source.start::<[Part; PARTS]>(batch), self.result.start::<[Part; PARTS]>(batch))
        };
        let (lane, zero) = (thread::thread_idx_x() % SIDE, [Part::zeroed(); PARTS]);
        let line = |index: usize| thread::thread_idx_x() / SIDE + index as u32 * (THREADS / SIDE);
        let staged =
            |row: u32, column: u32| shared::base::<[Part; PARTS]>().offset(row * PITCH + column);
        let is_inside = |row: u32, column: u32| (row < self.side) & (column < self.side);

        let (mut values, column) = ([zero; ROWS], across * SIDE + lane);
        for (index, value) in values.iter_mut().enumerate() {
            let row = down * SIDE + line(index);
            let is_read = is_inside(row, column)
                & self.is_stored(row, column)
                & !(self.has_unit_diagonal & (row == column));
            // SAFETY: only the triangle's elements are read.
            *value = unsafe {
                global::load_or_zero(from.wrapping_add(self.source.offset(row, column)), is_read)
            };
        }
        for (index, value) in values.iter_mut().enumerate() {
            let row = down * SIDE + line(index);
            if (row == column) & self.has_unit_diagonal {
                value[0] = one;
            }
            if (row == column) & self.is_hermitian & (PARTS == 2) {
                value[PARTS - 1] = Part::zeroed();
            }
            staged(line(index), lane).store(*value);
            let is_written =
                is_inside(row, column) & self.is_stored(row, column) & !self.is_in_place;
            // SAFETY: only the result's elements are written, each by one thread.
            unsafe {
                global::store_if(
                    to.wrapping_add(self.result.offset(row, column)),
                    *value,
                    is_written,
                )
            };
        }
        thread::sync_threads();

        for index in 0..ROWS {
            let (row, column) = (across * SIDE + line(index), down * SIDE + lane);
            let mut value =
                if self.is_triangular { zero } else { staged(lane, line(index)).load() };
            if self.is_hermitian & (PARTS == 2) {
                value[PARTS - 1] = value[PARTS - 1] ^ sign;
            }
            let is_written = is_inside(row, column) & !self.is_stored(row, column);
            // SAFETY: as above.
            unsafe {
                global::store_if(
                    to.wrapping_add(self.result.offset(row, column)),
                    value,
                    is_written,
                )
            };
        }
    }
}

short_kernel!(static EXPAND [EXPAND_TRIANGLE, EXPAND_TRIANGLE_DEPENDENT]: Params = expand, shared: SIDE * PITCH * 16);
