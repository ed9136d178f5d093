//! One convolution.

use std::fmt;
use std::str::FromStr;

use falchion::conv::{Pass, output_extent};
use falchion::numbers::ElementType::{self, Bf16, F32, S32, Tf32};
use falchion::{Activation, Conv, Handle, ImageView, ImageViewMut, Math, Split};

use crate::error::{Error, Result};

/// CUTLASS's names for the passes.
const PASSES: [(&str, Pass); 3] =
    [("fprop", Pass::Forward), ("dgrad", Pass::DataGradient), ("wgrad", Pass::WeightGradient)];

/// A spatial axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The pixels of x.
    pub input: usize,
    /// The taps of the filter.
    pub taps: usize,
    /// The pixels of x from one window to the next.
    pub stride: usize,
    /// The zeros before x, and after it.
    pub padding: [usize; 2],
    /// The pixels of x from one tap to the next.
    pub dilation: usize,
}

impl Axis {
    /// The pixels of y, or 0 if the filter does not fit.
    pub fn output(&self) -> usize {
        output_extent(self.input, self.taps, self.stride, self.padding, self.dilation).unwrap_or(0)
    }
}

/// One pass of a convolution.
///
/// As text it is `PASS,TYPE,N,C,K,INPUT,FILTER,STRIDE,PAD,DILATION,GROUPS`, such as `dgrad,bf16,8,64,128,56x56,3x3,2,1,1,1`. One
/// stride, padding or dilation serves all axes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Problem {
    /// What is computed.
    pub pass: Pass,
    /// The types of the image that is read in windows, of the other input and of the result. `tf32` stands for `f32` with
    /// [`Math::Tf32`].
    pub types: [ElementType; 3],
    /// The number of images.
    pub images: usize,
    /// The channels of x, those of y, and the groups that divide both.
    pub channels: [usize; 3],
    /// The spatial axes, from the outermost on.
    pub axes: Vec<Axis>,
    /// α and β.
    pub scalars: [f64; 2],
    /// Whether C is a tensor of its own, and not the result.
    pub has_c: bool,
    /// Whether each channel has a scale.
    pub has_scales: bool,
    /// Whether each has a bias.
    pub has_bias: bool,
    /// The activation.
    pub activation: Activation,
    /// The clamp.
    pub range: Option<[f32; 2]>,
    /// How the sums are cut, unless the library chooses.
    pub split: Option<Split>,
    /// Whether the tensors have random orders, padding and offsets.
    pub is_irregular: bool,
}

impl Problem {
    /// The plain sums of inputs of this `element`. The result has that type too, but `bf16` for 8-bit floats and `s32` for
    /// integers.
    pub fn new(
        pass: Pass,
        element: ElementType,
        images: usize,
        channels: [usize; 3],
        axes: Vec<Axis>,
    ) -> Self {
        let output = match element {
            Tf32 => F32,
            _ if element.is_fp8() => Bf16,
            _ => element.integer_range().map_or(element, |_| S32),
        };
        Self {
            pass,
            types: [element, element, output],
            images,
            channels,
            axes,
            scalars: [1.0, 0.0],
            has_c: false,
            has_scales: false,
            has_bias: false,
            activation: Activation::Identity,
            range: None,
            split: None,
            is_irregular: false,
        }
    }

    /// CUTLASS's name for the pass.
    pub fn pass_name(&self) -> &'static str {
        PASSES[self.pass as usize].0
    }

    /// The multiplications and additions of the forward pass.
    pub fn operations(&self) -> f64 {
        let [x, y, groups] = self.channels.map(|it| it as f64);
        let pixels =
            self.axes.iter().map(|it| it.output() as f64 * it.taps as f64).product::<f64>();
        2.0 * self.images as f64 * pixels * x * y / groups
    }

    /// The type and the shape of the two inputs, in the order of x, the filter and y, and then of the result.
    pub fn tensors(&self) -> [(ElementType, Vec<usize>); 3] {
        let ([c, k, groups], [image, other, result]) = (self.channels, self.types);
        let shape = |first, of: fn(&Axis) -> usize, last| {
            Vec::from_iter([first].into_iter().chain(self.axes.iter().map(of)).chain([last]))
        };
        let (x, y) = (shape(self.images, |it| it.input, c), shape(self.images, Axis::output, k));
        let w = shape(k, |it| it.taps, c / groups.max(1));
        match self.pass {
            Pass::Forward => [(image, x), (other, w), (result, y)],
            Pass::DataGradient => [(other, w), (image, y), (result, x)],
            Pass::WeightGradient => [(image, x), (other, y), (result, w)],
        }
    }

    /// The bytes of each of the [`tensors`](Self::tensors).
    pub fn bytes(&self) -> [usize; 3] {
        self.tensors().map(|(element, shape)| {
            shape.into_iter().fold(element.unit_bytes(), usize::saturating_mul)
        })
    }

    /// The library's call on packed tensors at these `addresses`, without C or any vector.
    ///
    /// # Safety
    /// If it runs, they must be device memory for the [`tensors`](Self::tensors).
    pub unsafe fn raw_call<'a>(
        &self,
        handle: &'a Handle,
        addresses: [usize; 3],
    ) -> Result<Conv<'a, &'a Handle>> {
        let [first, second, result] =
            self.tensors().map(|(element, shape)| (stored(element), packed_strides(&shape), shape));
        // SAFETY: the caller vouches for the memory.
        unsafe {
            let input = |(element, strides, shape): (_, Vec<_>, Vec<_>), at: usize| {
                ImageView::from_raw(element, at as _, &shape, &strides)
            };
            let result = ImageViewMut::from_raw(result.0, addresses[2] as _, &result.2, &result.1)?;
            Ok(self.call(
                handle,
                [input(first, addresses[0])?, input(second, addresses[1])?],
                result,
            ))
        }
    }

    /// The library's call on these tensors, without C or any vector.
    pub(super) fn call<'a>(
        &self,
        handle: &'a Handle,
        inputs: [ImageView<'a>; 2],
        result: ImageViewMut<'a>,
    ) -> Conv<'a, &'a Handle> {
        let each = |of: fn(&Axis) -> usize| Vec::from_iter(self.axes.iter().map(of));
        let call = Conv::new(handle, self.pass, inputs, result)
            .stride(&each(|it| it.stride)[..])
            .unequal_padding(&each(|it| it.padding[0])[..], &each(|it| it.padding[1])[..])
            .dilation(&each(|it| it.dilation)[..])
            .groups(self.channels[2])
            .alpha(self.scalars[0])
            .beta(self.scalars[1])
            .activation(self.activation)
            .math(if self.types[0] == Tf32 { Math::Tf32 } else { Math::Standard });
        let call = self.range.into_iter().fold(call, |call, [least, most]| call.clamp(least, most));
        self.split.into_iter().fold(call, Conv::split)
    }
}

/// The type in memory of an input that is multiplied as this `element`.
pub(super) fn stored(element: ElementType) -> ElementType {
    if element == Tf32 { F32 } else { element }
}

pub(super) fn packed_strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len())
        .map(|axis| shape[axis + 1..].iter().fold(1, |all, it| it.saturating_mul(all)))
        .collect()
}

impl FromStr for Problem {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let [pass, element, n, c, k, input, filter, stride, pad, dilation, groups] =
                Vec::from_iter(text.split(','))[..]
            else {
                return None;
            };
            let rank = input.split('x').count();
            let along = |cell: &str, axis: usize| match cell.split('x').count() {
                1 => cell.parse().ok(),
                count => cell.split('x').nth(axis).filter(|_| count == rank)?.parse().ok(),
            };
            let axis = |axis| {
                let [input, taps, stride, pad, dilation] =
                    [input, filter, stride, pad, dilation].map(|cell| along(cell, axis));
                Some(Axis {
                    input: input?,
                    taps: taps?,
                    stride: stride?,
                    padding: [pad?; 2],
                    dilation: dilation?,
                })
            };
            let (pass, channels) = (
                PASSES.iter().find(|it| it.0 == pass)?.1,
                [c.parse().ok()?, k.parse().ok()?, groups.parse().ok()?],
            );
            Some(Self::new(
                pass,
                element.parse().ok()?,
                n.parse().ok()?,
                channels,
                (0..rank).map(axis).collect::<Option<_>>()?,
            ))
        };
        parse().ok_or_else(|| {
            Error::InvalidProblem(format!(
                "{text:?} is not PASS,TYPE,N,C,K,INPUT,FILTER,STRIDE,PAD,DILATION,GROUPS"
            ))
        })
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { types: [element, ..], images, channels: [c, k, groups], .. }, pass) =
            (self, self.pass_name());
        let columns: [fn(&Axis) -> usize; 5] =
            [|it| it.input, |it| it.taps, |it| it.stride, |it| it.padding[0], |it| it.dilation];
        let cells = columns
            .map(|of| Vec::from_iter(self.axes.iter().map(|axis| of(axis).to_string())).join("x"));
        write!(f, "{pass},{element},{images},{c},{k},{},{groups}", cells.join(","))
    }
}
