//! Borrowed images and filters in device memory.

use std::ffi::c_void;

use falchion_core::{ElementType, Stored, Tensor4DCoord};
use falchion_gemm::{Error, MAX_EXTENT};
use falchion_layout::{TensorNCHW, TensorNHWC};
use falchion_runtime::{self as runtime, MatrixView, MatrixViewMut, Slice, SliceMut};

use super::tensor::{Dim, Tensor};

/// Images of the shape N×W×C, N×H×W×C or N×D×H×W×C, to read. Filters are images too: K of them, with a pixel for each tap and
/// the channels of one group.
///
/// The shape is in that order, whatever the strides are. Contiguous channels, in pixels that are aligned to 16 bytes, are read
/// where they lie, and anything else is copied first.
#[derive(Clone, Copy, Debug)]
pub struct ImageView<'a> {
    pub(super) tensor: Tensor,
    /// The number of spatial axes.
    pub(super) rank: usize,
    pub(super) memory: Slice<'a, u8>,
}

/// As [`ImageView`], to write. No two elements lie in one place.
#[derive(Debug)]
pub struct ImageViewMut<'a> {
    pub(super) tensor: Tensor,
    pub(super) rank: usize,
    pub(super) memory: SliceMut<'a, u8>,
}

/// A named layout of images with two spatial axes: [`TensorNHWC`] or [`TensorNCHW`].
pub trait ImageLayout {
    /// The strides of N, H, W and C.
    fn strides(&self) -> [usize; 4];
}

impl ImageLayout for TensorNHWC {
    fn strides(&self) -> [usize; 4] {
        let [w, h, n] = self.stride().map(|it| it as usize);
        [n, h, w, 1]
    }
}

impl ImageLayout for TensorNCHW {
    fn strides(&self) -> [usize; 4] {
        let [h, c, n] = self.stride().map(|it| it as usize);
        [n, h, 1, c]
    }
}

/// The constructors that both views have, for a borrow `$slice`.
macro_rules! constructors {
    ($slice:ident) => {
        /// The images of this `shape` that fill the start of `slice`, with the channels innermost.
        pub fn packed<T: Stored>(slice: $slice<'a, T>, shape: &[usize]) -> Result<Self, Error> {
            let stride =
                |axis: usize| shape[axis + 1..].iter().fold(1, |all, it| it.saturating_mul(all));
            Self::strided(slice, shape, &Vec::from_iter((0..shape.len()).map(stride)))
        }

        /// The images of this `extent` that lie in `slice` as `layout` says.
        pub fn with_layout<T: Stored>(
            slice: $slice<'a, T>,
            layout: impl ImageLayout,
            extent: Tensor4DCoord,
        ) -> Result<Self, Error> {
            Self::strided(
                slice,
                &[extent.n, extent.h, extent.w, extent.c].map(|it| it as usize),
                &layout.strides(),
            )
        }
    };
}

impl<'a> ImageView<'a> {
    constructors!(Slice);

    /// The images of this `shape` that start where `slice` does, with `strides` in elements.
    pub fn strided<T: Stored>(
        slice: Slice<'a, T>,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self, Error> {
        Self::untyped(T::ELEMENT, bytes_of(slice), shape, strides)
    }

    /// As [`strided`](Self::strided), for elements whose type is a run-time value.
    pub fn untyped(
        element: ElementType,
        memory: Slice<'a, u8>,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self, Error> {
        let tensor = checked(element, memory, shape, strides)?;
        Ok(Self { tensor, rank: shape.len() - 2, memory })
    }

    /// The images at `start`, which no borrow vouches for. Making a plan follows no pointer.
    ///
    /// # Safety
    /// Whenever a convolution runs on them, each element must be memory of the stream's device that nothing writes meanwhile.
    pub unsafe fn from_raw(
        element: ElementType,
        start: *const c_void,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self, Error> {
        // SAFETY: the slice is used only to order streams, which it leaves to the caller.
        Self::untyped(
            element,
            unsafe { Slice::from_raw(start.cast(), isize::MAX as usize) },
            shape,
            strides,
        )
    }
}

impl<'a> ImageViewMut<'a> {
    constructors!(SliceMut);

    /// The images of this `shape` that start where `slice` does, with `strides` in elements.
    pub fn strided<T: Stored>(
        slice: SliceMut<'a, T>,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self, Error> {
        let len = slice.len();
        Self::untyped(
            T::ELEMENT,
            MatrixViewMut::row_major(slice, 1, len, len)?.into_rest(),
            shape,
            strides,
        )
    }

    /// As [`strided`](Self::strided), for elements whose type is a run-time value.
    pub fn untyped(
        element: ElementType,
        memory: SliceMut<'a, u8>,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self, Error> {
        let tensor = checked(element, memory.as_slice(), shape, strides)?;
        let mut axes = Vec::from_iter(strides.iter().zip(shape).filter(|&(_, &extent)| extent > 1));
        axes.sort_unstable();
        let nest = |reach: usize, (&stride, &extent)| {
            (stride > reach).then(|| reach + stride * (extent - 1))
        };
        if !tensor.is_empty() && axes.into_iter().try_fold(0, nest).is_none() {
            return Err(invalid(
                shape,
                &format!("would overlap themselves with the strides {strides:?}"),
            ));
        }
        Ok(Self { tensor, rank: shape.len() - 2, memory })
    }

    /// As [`ImageView::from_raw`].
    ///
    /// # Safety
    /// Whenever a convolution runs on them, each element must be memory of the stream's device that nothing else uses
    /// meanwhile. Only a C that is the very same tensor may overlap them.
    pub unsafe fn from_raw(
        element: ElementType,
        start: *mut c_void,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self, Error> {
        // SAFETY: as for a view to read.
        Self::untyped(
            element,
            unsafe { SliceMut::from_raw(start.cast(), isize::MAX as usize) },
            shape,
            strides,
        )
    }
}

pub(super) fn bytes_of<T: Stored>(slice: Slice<'_, T>) -> Slice<'_, u8> {
    MatrixView::row_major(slice, 1, slice.len(), slice.len()).expect("a slice is a row").rest()
}

fn checked(
    element: ElementType,
    memory: Slice<'_, u8>,
    shape: &[usize],
    strides: &[usize],
) -> Result<Tensor, Error> {
    let (bytes, axes) = (element.unit_bytes(), shape.len());
    if !(3..=5).contains(&axes) || strides.len() != axes {
        return Err(invalid(
            shape,
            &format!("need 3 to 5 axes and a stride for each, and have {}", strides.len()),
        ));
    }
    if shape.iter().any(|&extent| extent > MAX_EXTENT) {
        return Err(invalid(
            shape,
            &format!("are too large: the limit is {MAX_EXTENT} for each axis"),
        ));
    }
    if !memory.address().is_multiple_of(bytes as u64) {
        return Err(invalid(
            shape,
            &format!("need an address that is a multiple of {bytes} bytes"),
        ));
    }
    let is_empty = shape.contains(&0);
    let reaches = shape
        .iter()
        .zip(strides)
        .map(|(&extent, &stride)| extent.saturating_sub(1) as u128 * stride as u128);
    let (needs, has) = (if is_empty { 0 } else { reaches.sum::<u128>() + 1 }, memory.len() / bytes);
    if needs > has as u128 {
        return Err(invalid(
            shape,
            &format!(
                "need {needs} elements with the strides {strides:?}, but their slice has {has}"
            ),
        ));
    }
    let dim = |axis: usize| {
        Dim::new(shape[axis], if is_empty { Dim::UNIT.stride } else { strides[axis] })
    };
    let spatial =
        |from_w: usize| if from_w + 2 < axes { dim(axes - 2 - from_w) } else { Dim::UNIT };
    let channels = dim(axes - 1);
    Ok(Tensor {
        element,
        address: memory.address(),
        channels: Dim { stride: if channels.extent > 1 { channels.stride } else { 1 }, ..channels },
        pixels: [spatial(0), spatial(1), spatial(2), dim(0)],
    })
}

fn invalid(shape: &[usize], flaw: &str) -> Error {
    runtime::Error::InvalidView(format!("images of the shape {shape:?} {flaw}")).into()
}
