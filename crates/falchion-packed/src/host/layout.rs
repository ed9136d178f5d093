//! Where the parts of a packed weight lie.

use std::fmt;

use falchion_core::ElementType;

use super::error::{Error, require};
use super::header;
use crate::{Encoding, GlobalWeight, Planes};

/// The limit on a weight's rows and on its columns, which is that of a product.
pub(super) const MAX_EXTENT: usize = 1 << 30;

/// What a packed weight holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Codes and scales, which meet activations of `f16` or `bf16`.
    Quantized(Encoding),
    /// Two of each four elements of this type.
    Sparse(ElementType),
}

/// All that there is to know of a packed weight, but for its contents.
///
/// Its bytes are a header, the blocks, a quantised weight's factor for each row, and then any order of its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WeightLayout {
    pub(super) format: Format,
    pub(super) rows: u32,
    pub(super) columns: u32,
    /// The columns in their packed order, with the padding between groups, if that is not their own order.
    pub(super) reordered: Option<u32>,
}

impl Format {
    /// The bytes of a row in each plane of a block.
    pub fn planes(self) -> Planes {
        match self {
            Self::Quantized(encoding) => encoding.planes(),
            Self::Sparse(element) => Planes::sparse(element.bits()),
        }
    }

    /// The columns of one block.
    pub fn block(self) -> u32 {
        match self {
            Self::Quantized(_) => Encoding::BLOCK,
            Self::Sparse(element) => Planes::ACTIVATION_BYTES * 8 / element.bits(),
        }
    }
}

impl WeightLayout {
    pub(super) fn new(
        format: Format,
        shape: [usize; 2],
        reordered: Option<usize>,
    ) -> Result<Self, Error> {
        Self::check_shape(shape)?;
        Self::check_shape([shape[0], reordered.unwrap_or(0)])?;
        let ([rows, columns], reordered) =
            (shape.map(|it| it as u32), reordered.map(|it| it as u32));
        Ok(Self { format, rows, columns, reordered })
    }

    pub(super) fn check_shape(shape: [usize; 2]) -> Result<(), Error> {
        let fits = shape.iter().all(|&side| side <= MAX_EXTENT);
        require!(
            fits,
            "a weight of shape {shape:?} is too large: the limit is {MAX_EXTENT} for each side"
        );
        Ok(())
    }

    /// The layout of a weight of this format and of another `shape`, whose columns keep their order.
    pub fn with_shape(&self, shape: [usize; 2]) -> Result<Self, Error> {
        Self::new(self.format, shape, None)
    }

    /// What the weight holds.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The weight's n rows and k columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.rows as usize, self.columns as usize]
    }

    /// The K of its products. That is its columns, unless they were [reordered](Self::order).
    pub fn depth(&self) -> u32 {
        self.reordered.unwrap_or(self.columns)
    }

    /// The length of the packed weight.
    pub fn bytes(&self) -> usize {
        self.order_start() + self.reordered.map_or(0, |len| (4 * len as usize).next_multiple_of(16))
    }

    /// Where the order of its columns starts, if the activations' columns must be gathered.
    ///
    /// For each step of K that is a `u32`, which names a column. One past the last stands for a zero.
    pub fn order(&self) -> Option<usize> {
        self.reordered.map(|_| self.order_start())
    }

    /// The weight whose bytes lie at `start`, with further batches `batch_stride` bytes apart.
    ///
    /// # Safety
    /// Both must be multiples of 16, and each batch must be global memory in each launch that uses the result. That
    /// launch must be of a kernel that was loaded for this format.
    pub unsafe fn global(&self, start: *const u8, batch_stride: usize) -> GlobalWeight {
        let (start, factors) =
            (start.wrapping_add(header::BYTES), self.factors_start() - header::BYTES);
        GlobalWeight { start, batch_stride, factors, rows: self.rows }
    }

    pub(super) fn blocks(&self) -> usize {
        self.depth().div_ceil(self.format.block()) as usize
    }

    pub(super) fn padded_rows(&self) -> usize {
        self.rows.next_multiple_of(Planes::PANEL_ROWS) as usize
    }

    pub(super) fn block_bytes(&self) -> usize {
        self.padded_rows() * self.format.planes().row_bytes() as usize
    }

    pub(super) fn factors_start(&self) -> usize {
        header::BYTES + self.blocks() * self.block_bytes()
    }

    pub(super) fn order_start(&self) -> usize {
        let has_factors = matches!(self.format, Format::Quantized(_));
        self.factors_start() + usize::from(has_factors) * size_of::<f32>() * self.padded_rows()
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Quantized(encoding) => {
                f.write_str(&format!("{:?}", encoding.codes).to_lowercase())
            }
            Self::Sparse(element) => write!(f, "2:4 {element}"),
        }
    }
}
