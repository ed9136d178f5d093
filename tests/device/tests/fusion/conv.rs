//! A fusion on a convolution.

use falchion::{Buffer, Conv, Error, ImageView, ImageViewMut, bf16};
use falchion_test_device::conv::{CONV_PRELU, Prelu};

#[test]
fn the_columns_of_a_fusion_are_the_channels() -> Result<(), Error> {
    let stream = falchion_test_support::device().new_stream()?;
    let x = Buffer::from_slice(&stream, &[1.0, 2.0, 3.0].map(bf16::from_f32))?;
    let w = Buffer::from_slice(
        &stream,
        &[1.0, -1.0, -1.0, 0.0, 0.0, 1.0, -2.0, 1.0].map(bf16::from_f32),
    )?;
    let (slopes, mut y) = (
        Buffer::from_slice(&stream, &[0.5f32, 0.25, 8.0, 4.0])?,
        Buffer::<f32>::zeros(&stream, 12)?,
    );
    let (x, w) = (
        ImageView::packed(x.as_slice(), &[1, 3, 1])?,
        ImageView::packed(w.as_slice(), &[4, 2, 1])?,
    );
    let conv = Conv::forward(x, w, ImageViewMut::packed(y.as_mut_slice(), &[1, 3, 4])?)
        .unequal_padding(1, 0);
    conv.run_fused(&CONV_PRELU, Prelu { slopes: slopes.as_slice().into() }, &stream)?;
    assert_eq!(
        y.to_vec(&stream)?,
        [-0.5, 0.0, 1.0, 1.0, -0.5, -0.25, 2.0, 0.0, -0.5, -0.5, 3.0, -4.0]
    );
    Ok(())
}
