//! Layouts of images and filters. The coordinate is (n, h, w, c), whatever the order in memory.

use falchion_core::{MatrixCoord, Tensor4DCoord};

use super::RowMajor;
use super::define::named_layouts;
use crate::ValidityError;
use crate::attempt::attempt;
use crate::formula::Tensor4D;
use crate::validity::{Expected, require};

named_layouts! {
    strides: 3;

    /// `n·s₂ + h·s₁ + w·s₀ + c`.
    TensorNHWC(Tensor4DCoord in nhwc) = Tensor4D::nhwc();

    /// `n·s₂ + c·s₁ + h·s₀ + w`.
    TensorNCHW(Tensor4DCoord in nhwc) = Tensor4D::nchw(1);

    /// `n·s₂ + (c / I)·s₁ + h·s₀ + w·I + c % I`, where `I` is `INTERLEAVE`.
    TensorNCxHWx<INTERLEAVE>(Tensor4DCoord in nhwc) = Tensor4D::nchw(INTERLEAVE);

    /// `(c / I)·s₂ + h·s₁ + w·s₀ + n·I + c % I`, where `I` is `INTERLEAVE`: filter `n` at the
    /// position (`h`, `w`).
    TensorCxRSKx<INTERLEAVE>(Tensor4DCoord in nhwc) = Tensor4D::chwn(INTERLEAVE);
}

impl TensorNHWC {
    /// The layout and extent of the same memory as a matrix of N·H·W pixels by C channels.
    ///
    /// It is an error if rows or images are padded, or if there are 2³² pixels or more.
    pub const fn as_matrix(
        &self,
        extent: Tensor4DCoord,
    ) -> Result<(RowMajor, MatrixCoord), ValidityError> {
        const UNPADDED: &str = "only a tensor with unpadded rows and images is a matrix";
        attempt!(self.validate(extent));
        let [pixel, row, image] = self.stride;
        let Tensor4DCoord { n, h, w, c } = extent;
        attempt!(require(row, Expected::Exactly(pixel.saturating_mul(w as u64)), UNPADDED));
        attempt!(require(image, Expected::Exactly(row.saturating_mul(h as u64)), UNPADDED));
        let pixels = (n as u64 * h as u64).saturating_mul(w as u64);
        let rule = "a matrix's rows must be counted in 32 bits";
        attempt!(require(pixels, Expected::AtMost(u32::MAX as u64), rule));
        Ok((RowMajor::new(pixel), MatrixCoord::new(pixels as u32, c)))
    }
}
