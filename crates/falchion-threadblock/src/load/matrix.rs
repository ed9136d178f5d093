//! A batch of matrices in global memory, and its tensor map.

/// Batches of a row-major matrix in global memory, whose rows start at multiples of 16 bytes.
///
/// A column-major operand is given as its transpose.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct GlobalMatrix<T> {
    pub(super) start: *const T,
    pub(super) rows: u32,
    pub(super) columns: u32,
    pub(super) ld: usize,
    pub(super) batches: u32,
    /// The elements from one batch to the next, or 0 if all batches share one matrix.
    pub(super) batch_stride: usize,
    /// Whether the rows of its two halves take turns in a tile.
    pub(super) is_stacked: bool,
}

impl<T> GlobalMatrix<T> {
    /// A matrix without elements.
    pub const EMPTY: Self = Self {
        start: core::ptr::null(),
        rows: 0,
        columns: 0,
        ld: 0,
        batches: u32::MAX,
        batch_stride: 0,
        is_stacked: false,
    };

    /// A number of `batches` of a matrix of this (rows, columns) `extent`, with strides in elements.
    ///
    /// # Safety
    /// `start` and both strides must be multiples of 16 bytes. Every element must be global memory in each
    /// launch that uses the result.
    pub const unsafe fn new(
        start: *const T,
        [rows, columns]: [u32; 2],
        ld: usize,
        batches: u32,
        batch_stride: usize,
    ) -> Self {
        if rows == 0 || columns == 0 {
            return Self::EMPTY;
        }
        Self { start, rows, columns, ld, batches, batch_stride, is_stacked: false }
    }

    /// The matrix's first `columns` columns, or all if it has fewer.
    #[must_use]
    pub fn with_columns(self, columns: u32) -> Self {
        Self { columns: self.columns.min(columns), ..self }
    }

    /// The matrix whose rows 2j and 2j + 1 are row j of this one's first half and of its second, if it `is_stacked`.
    /// Only [`Tma`](super::Tma) reads it so, in a kernel that was loaded with [`IS_STACKED`](falchion_packed::IS_STACKED).
    ///
    /// # Panics
    /// If a stacked matrix has an odd number of rows, or its batches are no whole number of rows apart.
    #[must_use]
    pub fn stacked(self, is_stacked: bool) -> Self {
        assert!(
            !is_stacked || self.batch_stride.is_multiple_of(self.ld) && self.rows.is_multiple_of(2),
            "these rows have no halves"
        );
        Self { is_stacked, ..self }
    }

    /// Whether all batches share one matrix.
    pub const fn is_shared(&self) -> bool {
        self.batch_stride == 0
    }
}

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use falchion_arch::runtime::{Device, Result, TensorMapBuilder};
    use falchion_arch::tma::TensorMap;
    use falchion_core::{Element, ElementType};
    use falchion_warp::SwizzledTile;

    use super::GlobalMatrix;

    impl<T: Element> GlobalMatrix<T> {
        /// The tensor map of rank 3 whose box is `rows` of one panel of a [`SwizzledTile`].
        ///
        /// The map has a plane for each batch, or one if they [are shared](Self::is_shared). TMA rounds what it
        /// loads as `tf32`. The map of an empty matrix is blank.
        #[doc(alias = "make_tma_copy")]
        pub fn tensor_map(&self, device: &Device, rows: u32) -> Result<TensorMap> {
            let (batches, stride) = if self.is_shared() {
                (1, self.ld)
            } else {
                (self.batches as usize, self.batch_stride)
            };
            let lines = self.rows as usize;
            let tensor = match self.is_stacked {
                // Each plane has a row of either half.
                true => {
                    let planes = (batches - 1) * self.batch_planes() as usize + lines / 2;
                    self.plane(2, lines / 2 * self.ld, 2)
                        .slices(planes, self.ld)
                        .box_planes(rows / 2)
                }
                false => self.plane(lines, self.ld, rows).slices(batches, stride),
            };
            self.encode(device, tensor)
        }

        /// The map of the first batch whose plane number r has the `window` of rows from r on. Those past the last row
        /// must not be loaded.
        pub(in crate::load) fn window_map(
            &self,
            device: &Device,
            window: u32,
            rows: u32,
        ) -> Result<TensorMap> {
            let tensor = self.plane(window as usize, self.ld, rows);
            self.encode(device, tensor.slices(self.rows as usize, self.ld))
        }

        /// The planes of its [tensor map](Self::tensor_map) from one batch to the next.
        pub(in crate::load) fn batch_planes(&self) -> u32 {
            match self.batch_stride {
                0 => 0,
                stride if self.is_stacked => (stride / self.ld) as u32,
                _ => 1,
            }
        }

        /// So many `lines` that are `ld` apart, with a box of `rows` of one panel.
        fn plane(&self, lines: usize, ld: usize, rows: u32) -> TensorMapBuilder {
            let width = SwizzledTile::LINE_BYTES / size_of::<T>() as u32;
            TensorMapBuilder::new(self.start, [self.columns as usize, lines], ld, [width, rows])
        }

        fn encode(&self, device: &Device, tensor: TensorMapBuilder) -> Result<TensorMap> {
            if self.rows == 0 || self.columns == 0 {
                return Ok(TensorMap::default());
            }
            let tensor = tensor.swizzle_bytes(SwizzledTile::LINE_BYTES);
            let tensor = if T::TYPE == ElementType::Tf32 { tensor.round_to_tf32() } else { tensor };
            TensorMap::new(device, &tensor)
        }
    }
}
