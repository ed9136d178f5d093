//! One call of `matmul` or `linear`: the way from its arguments to its device.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::array::{Array, Place};
use crate::dtype::Dtype;
use crate::error::{exception, require};
use crate::indices::{Form, Indices};
use crate::layout::Layout;
use crate::library::{Library, Object};
use crate::operands::{Extras, Operands, Preparation};
use crate::options::Options;
use crate::product::Product;
use crate::weights::{self, Weights};
use crate::{checks, emulator, gpu, signals};

/// `out` and `out_dtype`.
pub type Output<'py> = (Option<Object<'py>>, Option<Object<'py>>);

/// The arguments, as the caller gave them.
pub struct Call<'py> {
    pub library: Library<'py>,
    pub inputs: [Object<'py>; 2],
    /// `bias`, `residual`, `x_scale` and `weight_scale`.
    pub extras: [Option<Object<'py>>; 4],
    pub options: Options,
    pub output: Output<'py>,
    pub device: Option<Object<'py>>,
}

impl<'py> Call<'py> {
    /// Checks everything, and then computes the result.
    pub fn run(self) -> PyResult<Object<'py>> {
        let Self { library, inputs, output: (given, _), .. } = &self;
        let form = self.options.form;
        let names = if form == Form::Matmul { ["a", "b"] } else { ["x", "weight"] };
        let (a, b) = (library.input(names[0], &inputs[0])?, library.input(names[1], &inputs[1])?);
        let (b, mut options) = match self.options.weights {
            Weights::Packed(layout) => (weights::as_matrix(b, layout, a.dtype)?, self.options),
            _ => (b, self.options),
        };
        let extra = |index: usize, name| {
            self.extras[index].as_ref().map(|object| library.input(name, object)).transpose()
        };
        let extras = Extras {
            bias: extra(0, "bias")?,
            residual: extra(1, "residual")?,
            scales: [extra(2, "x_scale")?, extra(3, "weight_scale")?],
        };
        let out = given.as_ref().map(|out| library.out(out)).transpose()?;

        let others = [&extras.bias, &extras.residual, &out].into_iter().chain(&extras.scales);
        checks::places(&a, [&b].into_iter().chain(others.flatten()), self.device.as_ref())?;
        let indices = Indices::new(form, &a, &b)?;
        let is_scaled = extras.scales.iter().any(Option::is_some);
        let output = (out.as_ref(), self.output.1.as_ref());
        let (shape, dtype) = (indices.shape(), result_dtype(library, [&a, &b], is_scaled, output)?);
        if options.weights == Weights::Matrix
            && is_scaled
            && weights::has_block_scales([&a, &b], &extras.scales)
        {
            options.weights = Weights::InBlocks;
        }
        let extras = checks::extras(extras, options, [&a, &b], &shape, dtype)?;
        if let (Some(given), Some(out)) = (given, &out) {
            checks::out(library, given, out, &shape)?;
        }

        options = options.for_dtypes(a.dtype, dtype, library)?;
        // A bias with a row for each of x is a vector if x has one row, which must not change the kernel.
        if options.is_batch_invariant() && extras.bias.is_some() {
            options = options.with_bias(a.dtype, dtype);
        }
        let preparation = Preparation { library, options, shape: &shape, dtype };
        let (operands, indices) =
            preparation.operands(([a, b], indices), extras, out, given.as_ref())?;
        let product = Product { layout: Layout::new(form, indices, &operands), options };
        // An empty layout has no sides, which a packed weight or scales would contradict.
        if operands.d().bytes > 0 || !options.needs_one_product() {
            // SAFETY: the layout is that of these operands, which are all in one place. D is new, or was
            // found to be writable and to overlap nothing.
            unsafe { self.compute(&product, &operands) }?;
        }

        let result = &operands.d().object;
        let Some(given) = given else { return Ok(result.clone()) };
        if !result.is(given) {
            library.copy(given, result)?;
        }
        library.mark_written(given)?;
        Ok(given.clone())
    }

    /// # Safety
    /// The arrays must be the product's operands, all in one place. D must be writable, and overlap
    /// nothing but a C that is D itself.
    unsafe fn compute(&self, product: &Product, operands: &Operands<'py>) -> PyResult<()> {
        let (addresses, Array { place, object: result, .. }) = (operands.addresses(), operands.d());
        match *place {
            Place::Host => {
                // SAFETY: the caller vouches for the arrays.
                let run = || unsafe { emulator::run(product, addresses) };
                let outcome = result.py().detach(run);
                signals::raised().map_or(outcome.map_err(exception), Err)
            }
            // SAFETY: the caller vouches for the arrays.
            Place::Gpu(ordinal) => unsafe {
                gpu::run(product, addresses, ordinal, &self.library, result)
            },
        }
    }
}

/// The dtype of the product of `a` and `b`, for the caller's `out` and `out_dtype`.
pub fn result_dtype<'py>(
    library: &Library<'py>,
    [a, b]: [&Array; 2],
    is_scaled: bool,
    (out, out_dtype): (Option<&Array>, Option<&Object<'py>>),
) -> PyResult<Dtype> {
    let usual = Dtype::of_product(a.dtype, b.dtype, is_scaled).ok_or_else(|| {
        let [a, b] = [a, b].map(|input| format!("{} is {}", input.name, input.dtype));
        PyTypeError::new_err(format!("{a}, but {b}: convert one to the other's dtype"))
    })?;
    let asked = out_dtype.map(|dtype| library.dtype(dtype)).transpose()?;
    let has = out.map(|out| out.dtype);
    if let (Some(has), Some(asked)) = (has, asked) {
        require!(has == asked, PyTypeError, "out is {has}, but out_dtype is {asked}");
    }
    Ok(has.or(asked).unwrap_or(usual))
}
