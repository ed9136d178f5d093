//! One call of `conv` or `conv_transpose`, or one of their gradients.

use falchion::conv::{Channels, Pass, output_extent};
use falchion::numbers::ElementType;
use falchion::runtime::SliceMut;
use falchion::{Activation, Conv, ConvPlan, Error, Handle, ImageView, ImageViewMut, Math};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::array::Array;
use crate::call::{Output, result_dtype};
use crate::checks;
use crate::error::{require, tuple};
use crate::job::{self, Job, Site, elements};
use crate::library::{Library, Object};
use crate::options::{self, Options};

/// A number for each spatial axis.
type PerAxis = Vec<usize>;

/// The fields of the Python half's `Conv` that follow `out_dtype`.
#[derive(FromPyObject)]
pub struct ConvOptions<'py>(
    PyBackedStr,
    PerAxis,
    PerAxis,
    PerAxis,
    PerAxis,
    PerAxis,
    usize,
    bool,
    Option<Object<'py>>,
);

/// An array's element, shape and strides, with the channels as the last axis.
struct Images(ElementType, Vec<usize>, Vec<usize>);

/// A pass. Its inputs are the two factors, the bias and the residual.
struct Convolution {
    pass: Pass,
    factors: [Images; 2],
    residual: Option<Images>,
    result: Images,
    /// The stride, the padding before and after, and the dilation.
    window: [PerAxis; 4],
    groups: usize,
    activation: Activation,
    options: Options,
}

/// One pass of a convolution, on arrays whose second axis has the channels.
#[pyfunction]
pub fn conv<'py>(
    library: Library<'py>,
    inputs: [Object<'py>; 4],
    output: Output<'py>,
    device: Option<Object<'py>>,
    options: ConvOptions<'py>,
) -> PyResult<Object<'py>> {
    let ConvOptions(pass, size, stride, before, after, dilation, groups, is_last, activation) =
        options;
    let pass = match &*pass {
        "fprop" => Pass::Forward,
        "dgrad" => Pass::DataGradient,
        "wgrad" => Pass::WeightGradient,
        other => return Err(PyValueError::new_err(format!("{other:?} is no pass"))),
    };
    let activation = activation.as_ref().map_or(Ok(Activation::Identity), options::activation)?;
    let forwards = |it: Array<'py>| if it.is_reversed { library.dense(it) } else { Ok(it) };
    let (x, weight) = (library.input("x", &inputs[0])?, library.input("weight", &inputs[1])?);
    let (bias, residual) =
        (library.optional("bias", &inputs[2])?, library.optional("residual", &inputs[3])?);
    checks::places(&x, [&weight].into_iter().chain(&bias).chain(&residual), device.as_ref())?;

    let window = [stride, before, after, dilation];
    let shape = result_shape(pass, [&x.shape(), &weight.shape()], &size, &window, groups)?;
    let dtype = result_dtype(&library, [&x, &weight], false, (None, output.1.as_ref()))?;
    for (addend, shape) in [(&bias, &shape[1..2]), (&residual, &shape[..])] {
        if let Some(addend) = addend {
            addend.require_shape(shape, "to be added to the result")?;
            addend.require_dtype(&[dtype])?;
        }
    }
    let (x, weight, residual) =
        (forwards(x)?, forwards(weight)?, residual.map(forwards).transpose()?);
    let bias = bias.map(|it| library.dense(it)).transpose()?;
    let result = match is_last {
        true => library.empty_channels_last(&x.object, &shape, dtype)?,
        false => library.empty(&x.object, &shape, dtype)?,
    };

    let [first, second] = if pass == Pass::DataGradient { [&weight, &x] } else { [&x, &weight] };
    let job = Convolution {
        pass,
        factors: [first, second].map(Images::of),
        residual: residual.as_ref().map(Images::of),
        result: Images::of(&result),
        window,
        groups,
        activation,
        options: Options::for_conv(x.dtype, dtype, &library)?,
    };
    // SAFETY: the arrays are all in one place, and the result is new.
    unsafe {
        job::run(
            &job,
            &library,
            &[Some(first), Some(second), bias.as_ref(), residual.as_ref()],
            &[&result],
        )
    }?;
    Ok(result.object)
}

/// The result's shape. A gradient has this spatial `size`. Where the filter does not fit, the library has the error.
fn result_shape(
    pass: Pass,
    [x, weight]: [&[usize]; 2],
    size: &[usize],
    window: &[PerAxis; 4],
    groups: usize,
) -> PyResult<Vec<usize>> {
    require!(
        (3..=5).contains(&x.len())
            && x.len() == weight.len()
            && window.iter().all(|it| it.len() + 2 == x.len()),
        PyValueError,
        "cannot convolve x of shape {} and weight of shape {}: both need two axes before the 1 to 3 spatial ones",
        tuple(x),
        tuple(weight)
    );
    let [stride, before, after, dilation] = window;
    let extent = |at: usize| {
        output_extent(x[at + 2], weight[at + 2], stride[at], [before[at], after[at]], dilation[at])
    };
    Ok(match pass {
        Pass::Forward => [x[0], weight[0]]
            .into_iter()
            .chain((0..stride.len()).map(|at| extent(at).unwrap_or(0)))
            .collect(),
        Pass::DataGradient => [&[x[0], weight[1].saturating_mul(groups)], size].concat(),
        Pass::WeightGradient => [&[weight[1], x[1] / groups.max(1)], size].concat(),
    })
}

impl Images {
    fn of(array: &Array) -> Self {
        let mut axes = array.axes.clone();
        axes[1..].rotate_left(1);
        let (shape, strides) = axes.iter().map(|axis| (axis.len, axis.stride)).unzip();
        Self(array.dtype.element, shape, strides)
    }
}

impl Convolution {
    /// # Safety
    /// If it runs, as for [`Job::run`].
    unsafe fn call<'a>(&self, site: Site<'a>, math: Math) -> Result<Conv<'a, &'a Handle>, Error> {
        let (Images(element, shape, strides), [stride, before, after, dilation]) =
            (&self.result, &self.window);
        // SAFETY: the caller vouches for the arrays, which have these types and lie so.
        unsafe {
            let view = |Images(element, shape, strides): &Images, index: usize| {
                ImageView::untyped(
                    *element,
                    elements(site.inputs[index].expect("the job has this input")),
                    shape,
                    strides,
                )
            };
            let result = ImageViewMut::untyped(
                *element,
                job::elements_mut(site.results[0]),
                shape,
                strides,
            )?;
            let factors = [view(&self.factors[0], 0)?, view(&self.factors[1], 1)?];
            let mut call = Conv::new(site.handle, self.pass, factors, result)
                .stride(&stride[..])
                .unequal_padding(&before[..], &after[..])
                .dilation(&dilation[..])
                .groups(self.groups)
                .activation(self.activation)
                .math(math);
            if let Some(bias) = site.inputs[2] {
                call = call.bias(Channels::untyped(*element, elements(bias)));
            }
            match &self.residual {
                Some(residual) => Ok(call.c(view(residual, 3)?)),
                None => Ok(call),
            }
        }
    }

    fn choose(&self, site: Site<'_>) -> Result<(Math, ConvPlan), Error> {
        self.options.with_best_math(site.handle, |math| {
            // SAFETY: it is only planned.
            Ok((math, unsafe { self.call(site, math) }?.choose()?))
        })
    }
}

impl Job for Convolution {
    fn workspace_bytes(&self, site: Site<'_>) -> Result<usize, Error> {
        Ok(self.choose(site)?.1.workspace_bytes())
    }

    unsafe fn run(&self, site: Site<'_>, workspace: Option<SliceMut<'_, u8>>) -> Result<(), Error> {
        let (math, plan) = self.choose(site)?;
        // SAFETY: the conditions are the same.
        let call = unsafe { self.call(site, math) }?;
        workspace.into_iter().fold(call, Conv::workspace).run_planned(&plan, site.stream)
    }
}
