//! A convolution of files: its types and shapes, its launch, and its check.

use std::ptr;

use anyhow::{Context, Result, ensure};
use falchion::conv::{Channels, Pass, output_extent};
use falchion::runtime::Slice;
use falchion::{Buffer, Conv, Handle, ImageView, ImageViewMut, Math};
use falchion_core::ElementType::{self, Bf16, E4m3, E5m2, F16, F32, S8, Tf32, U8};
use falchion_reference::{Verdict, conv as reference};

use super::Arguments;
use super::tensor::{File, Order, Tensor};
use crate::arrays::source::Source;
use crate::session::Session;

pub struct Job<'a> {
    arguments: &'a Arguments,
    pass: Pass,
    /// The two inputs, in the order of x, the filter and y.
    inputs: [File; 2],
    c: Option<File>,
    bias: Option<File>,
    /// The type of the inputs as they are multiplied, and that of the result.
    types: [ElementType; 2],
    /// The result's shape in its file, and how it lies.
    pub axes: Vec<usize>,
    result: Order,
}

impl<'a> Job<'a> {
    pub fn new(arguments: &'a Arguments) -> Result<Self> {
        let (&Arguments { nhwc, krsc, groups, .. }, pass) = (arguments, arguments.pass.into());
        let (x, w) = (&arguments.x, &arguments.w);
        let (inputs, is_last) = match pass {
            Pass::Forward => ([File::open("X", x, nhwc)?, File::open("W", w, krsc)?], nhwc),
            Pass::DataGradient => ([File::open("W", w, krsc)?, File::open("dY", x, nhwc)?], nhwc),
            Pass::WeightGradient => ([File::open("X", x, nhwc)?, File::open("dY", w, nhwc)?], krsc),
        };
        let [first, second] = inputs.each_ref().map(|it| &it.order.shape[..]);
        ensure!(
            (3..=5).contains(&first.len()) && first.len() == second.len(),
            "{} has {} axes and {} has {}, but both need 3, 4 or 5",
            inputs[0],
            first.len(),
            inputs[1],
            second.len()
        );
        let (rank, mut size) = (first.len() - 2, arguments.size.clone());
        ensure!(pass != Pass::Forward || size.is_empty(), "--size is for --pass dgrad and wgrad");
        ensure!(
            size.len() <= 1 || size.len() == rank,
            "--size has {} numbers, but the images have {rank} spatial axes",
            size.len()
        );
        // Where the filter does not fit, the library has the error.
        let forward = |axis: usize| {
            let [stride, before, after, dilation] = arguments.window(axis);
            output_extent(first[axis + 1], second[axis + 1], stride, [before, after], dilation)
                .unwrap_or(0)
        };
        size = (0..rank)
            .map(|axis| if size.is_empty() { forward(axis) } else { along(&size, axis) })
            .collect();
        let [count, channels] = match pass {
            Pass::Forward => [first[0], second[0]],
            Pass::DataGradient => [second[0], first[rank + 1].saturating_mul(groups)],
            Pass::WeightGradient => [second[rank + 1], first[rank + 1] / groups.max(1)],
        };
        let axes = if is_last {
            [&[count], &size[..], &[channels]].concat()
        } else {
            [&[count, channels], &size[..]].concat()
        };

        let input = arguments.input_type.map_or_else(|| holder(&inputs), Ok)?;
        let output = arguments.output_type.or(input.unrounded().default_output()).unwrap_or(input);
        let c = arguments.c.as_ref().map(|it| File::open("C", it, is_last)).transpose()?;
        let bias =
            arguments.bias.as_ref().map(|it| File::open("the bias", it, true)).transpose()?;
        if let Some(bias) = &bias {
            let has = &bias.order.shape;
            ensure!(
                has[..] == [channels],
                "{bias} has the shape {has:?}, but the result has {channels} channels"
            );
        }
        let result = Order::new(&axes, false, is_last);
        Ok(Self { arguments, pass, inputs, c, bias, types: [input, output], axes, result })
    }

    /// Each file, and whether it is the bias.
    pub fn sources(&self) -> impl Iterator<Item = (&Source, bool)> {
        let others = self.inputs.iter().chain(&self.c).map(|it| (&it.source, false));
        others.chain(self.bias.iter().map(|it| (&it.source, true)))
    }

    /// The name of the kernel that will run, or why none can.
    pub fn kernel(&self, handle: &Handle) -> Result<&'static str> {
        let ([input, output], Order { shape, strides }) = (self.types, &self.result);
        // SAFETY: the call is only planned.
        let call = unsafe {
            let view = |element, it: &File| {
                ImageView::from_raw(element, ptr::null(), &it.order.shape, &it.order.strides)
            };
            let [first, second] = self.inputs.each_ref().map(|it| view(input.unrounded(), it));
            let bias = self
                .bias
                .as_ref()
                .map(|it| Slice::from_raw(ptr::null(), it.order.len() * output.unit_bytes()));
            let result = ImageViewMut::from_raw(output, ptr::null_mut(), shape, strides)?;
            let c = self.c.as_ref().map(|it| view(output, it)).transpose()?;
            self.call(
                handle,
                ([first?, second?], result),
                c,
                bias.map(|it| Channels::untyped(output, it)),
            )
        };
        Ok(call.choose()?.kernel().unwrap_or("none, since the result is empty"))
    }

    /// The result, and its verdict if one was asked for.
    pub fn run(&self, Session { handle, stream }: &Session) -> Result<(Tensor, Option<Verdict>)> {
        let ([input, output], order) = (self.types, self.result.clone());
        let mut memory = Buffer::zeros(stream, order.len().saturating_mul(output.unit_bytes()))
            .context("cannot hold the result")?;
        let inputs = [
            self.inputs[0].read(input.unrounded(), stream)?,
            self.inputs[1].read(input.unrounded(), stream)?,
        ];
        let addend =
            |file: &Option<File>| file.as_ref().map(|it| it.read(output, stream)).transpose();
        let (c, bias) = (addend(&self.c)?, addend(&self.bias)?);

        let result =
            ImageViewMut::untyped(output, memory.as_mut_slice(), &order.shape, &order.strides)?;
        let vector = bias.as_ref().map(|it| Channels::untyped(output, it.memory.as_slice()));
        let tensors = ([inputs[0].view()?, inputs[1].view()?], result);
        self.call(handle, tensors, c.as_ref().map(Tensor::view).transpose()?, vector)
            .run(stream)?;
        let result = Tensor { element: output, order, bytes: memory.to_vec(stream)?, memory };

        let is_finite = |it: &Tensor| it.values().all(f64::is_finite);
        ensure!(
            is_finite(&result) || !inputs.iter().chain(&c).chain(&bias).all(is_finite),
            "the result overflows {output}, so nothing was saved"
        );
        let verdict = self.arguments.verify.then(|| self.verdict(&inputs, [&c, &bias], &result));
        Ok((result, verdict))
    }

    fn call<'b>(
        &self,
        handle: &'b Handle,
        (inputs, result): ([ImageView<'b>; 2], ImageViewMut<'b>),
        c: Option<ImageView<'b>>,
        bias: Option<Channels<'b>>,
    ) -> Conv<'b, &'b Handle> {
        let Arguments { stride, padding, padding_after, dilation, groups, activation, .. } =
            self.arguments;
        let call = Conv::new(handle, self.pass, inputs, result)
            .stride(&stride[..])
            .unequal_padding(&padding[..], &padding_after.as_ref().unwrap_or(padding)[..])
            .dilation(&dilation[..])
            .groups(*groups)
            .math(if self.types[0] == Tf32 { Math::Tf32 } else { Math::Standard });
        let call = activation.iter().fold(call, |call, it| call.activation(it.names().0));
        bias.into_iter().fold(c.into_iter().fold(call, Conv::c), Conv::bias)
    }

    fn verdict(
        &self,
        [first, second]: &[Tensor; 2],
        addends: [&Option<Tensor>; 2],
        result: &Tensor,
    ) -> Verdict {
        let (pass, tensors) = match self.pass {
            Pass::Forward => (reference::Pass::Forward, [first, second, result]),
            Pass::DataGradient => (reference::Pass::DataGradient, [result, first, second]),
            Pass::WeightGradient => (reference::Pass::WeightGradient, [first, result, second]),
        };
        let ([x, w, y], [input, output]) = (tensors.map(|it| &it.order.shape), self.types);
        let axis = |at: usize| {
            let [stride, padding, _, dilation] = self.arguments.window(at);
            reference::Axis {
                input: x[at + 1],
                output: y[at + 1],
                taps: w[at + 1],
                stride,
                padding,
                dilation,
            }
        };
        let (last, types) = (x.len() - 1, [input, input, output]);
        let mut conv = reference::Conv::new(
            pass,
            types,
            x[0],
            [x[last], y[last], self.arguments.groups],
            (0..last - 1).map(axis).collect(),
        );
        let [first, second, result] = [first, second, result].map(|it| |at| it.value(at));
        let [c, bias] = addends.map(|it| it.as_ref().map(|it| |at| it.value(at)));
        (conv.c, conv.bias) =
            (c.as_ref().map(|it| (1.0, it as _)), bias.as_ref().map(|it| it as _));
        conv.activation = self.arguments.activation.map_or(conv.activation, |it| it.names().1);
        conv.check([&first, &second], &result, 1)
    }
}

impl Arguments {
    /// The stride, the padding before and after, and the dilation along a spatial `axis`.
    fn window(&self, axis: usize) -> [usize; 4] {
        let after = self.padding_after.as_ref().unwrap_or(&self.padding);
        [&self.stride, &self.padding, after, &self.dilation].map(|it| along(it, axis))
    }
}

fn along(list: &[usize], axis: usize) -> usize {
    *list.get(axis).unwrap_or(&list[0])
}

/// The narrowest type that holds both `inputs`. As in NumPy, two integers never become floats.
fn holder(inputs: &[File; 2]) -> Result<ElementType> {
    let stored @ [first, second] = inputs.each_ref().map(|it| it.source.array.stored_type);
    let types = if first.is_whole() && second.is_whole() {
        &[S8, U8][..]
    } else {
        &[E4m3, E5m2, F16, Bf16, F32]
    };
    let holder = types.iter().copied().find(|&it| stored.iter().all(|stored| stored.fits(it)));
    holder.with_context(|| {
        format!("{} is {first} and {} is {second}, and no kernel's type holds both exactly; pass --type to convert them", inputs[0], inputs[1])
    })
}
