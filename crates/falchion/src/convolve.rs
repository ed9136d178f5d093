//! Convolutions on a handle's kernels.

use falchion_conv::internal::Shape;
use falchion_conv::{Conv, ConvKernel, ConvPlan, ImageView, ImageViewMut, Library, Pass};
use falchion_gemm::{Error, GemmKernel, Plan, Problem};
use falchion_runtime::Device;

use crate::Handle;

/// These need the feature `conv`.
impl Handle {
    /// The convolution of the images `x` with the filters `w`.
    ///
    /// ```
    /// # use falchion::layout::TensorNHWC;
    /// # use falchion::numbers::Tensor4DCoord;
    /// # use falchion::{Buffer, Device, Handle, ImageView, ImageViewMut};
    /// # let device = Device::emulator();
    /// # let (handle, stream) = (Handle::new(&device)?, device.new_stream()?);
    /// let ones = Buffer::from_slice(&stream, &[1.0f32; 9])?;
    /// let mut y = Buffer::<f32>::zeros(&stream, 4)?;
    ///
    /// let extent = Tensor4DCoord::new(1, 3, 3, 1);
    /// let x = ImageView::with_layout(ones.as_slice(), TensorNHWC::packed(extent), extent)?;
    /// let conv = handle.conv(x, x, ImageViewMut::packed(y.as_mut_slice(), &[1, 2, 2, 1])?);
    /// conv.stride(2).padding(1).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [4.0; 4]);
    /// # Ok::<(), falchion::Error>(())
    /// ```
    #[doc(alias = "fprop")]
    pub fn conv<'a>(
        &'a self,
        x: ImageView<'a>,
        w: ImageView<'a>,
        y: ImageViewMut<'a>,
    ) -> Conv<'a, &'a Self> {
        Conv::new(self, Pass::Forward, [x, w], y)
    }

    /// The gradient of a convolution's images, or the transposed convolution, as [`Conv::data_gradient`] says.
    #[doc(alias = "conv_transpose")]
    pub fn conv_dgrad<'a>(
        &'a self,
        dy: ImageView<'a>,
        w: ImageView<'a>,
        dx: ImageViewMut<'a>,
    ) -> Conv<'a, &'a Self> {
        Conv::new(self, Pass::DataGradient, [w, dy], dx)
    }

    /// The gradient of a convolution's filters, as [`Conv::weight_gradient`] says.
    pub fn conv_wgrad<'a>(
        &'a self,
        x: ImageView<'a>,
        dy: ImageView<'a>,
        dw: ImageViewMut<'a>,
    ) -> Conv<'a, &'a Self> {
        Conv::new(self, Pass::WeightGradient, [x, dy], dw)
    }
}

impl Library for Handle {
    fn device(&self) -> &Device {
        self.device()
    }

    fn conv_kernels(&self) -> impl Iterator<Item = &'static dyn ConvKernel> {
        falchion_kernels::conv().filter(move |&kernel| {
            self.allows_arch(kernel.arch()) && kernel.check(self.device()).is_ok()
        })
    }

    fn choose_gemm(&self, problem: &Problem<'_>) -> Result<(&'static GemmKernel, Plan), Error> {
        self.choose(problem)
    }

    fn remembered(
        &self,
        shape: Shape,
        choose: impl FnOnce() -> Result<ConvPlan, Error>,
    ) -> Result<ConvPlan, Error> {
        self.recent.for_conv(shape, choose)
    }
}
