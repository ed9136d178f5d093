//! One call of `matmul` or `linear`: the way from its arguments to its device.

use falchion::Activation;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::array::{Array, Place};
use crate::dtype::Dtype;
use crate::error::{exception, require};
use crate::indices::{Form, Indices};
use crate::layout::Layout;
use crate::library::{Library, Object};
use crate::operands::{Operands, Preparation};
use crate::product::Product;
use crate::{checks, emulator, gpu, signals};

/// `out` and `out_dtype`.
pub type Output<'py> = (Option<Object<'py>>, Option<Object<'py>>);

/// The arguments, as the caller gave them.
pub struct Call<'py> {
    pub library: Library<'py>,
    pub form: Form,
    pub inputs: [Object<'py>; 2],
    pub bias: Option<Object<'py>>,
    pub activation: Option<Object<'py>>,
    pub output: Output<'py>,
    pub device: Option<Object<'py>>,
}

impl<'py> Call<'py> {
    /// Checks everything, and then computes the result.
    pub fn run(self) -> PyResult<Object<'py>> {
        let Self { library, inputs, output: (given, _), .. } = &self;
        let activation = self.activation.as_ref().map(activation).transpose()?;
        let names = if self.form == Form::Linear { ["x", "weight"] } else { ["a", "b"] };
        let (a, b) = (library.input(names[0], &inputs[0])?, library.input(names[1], &inputs[1])?);
        let bias = self.bias.as_ref().map(|bias| library.input("bias", bias)).transpose()?;
        let out = given.as_ref().map(|out| library.out(out)).transpose()?;

        checks::places(&a, [&b].into_iter().chain(&bias).chain(&out), self.device.as_ref())?;
        let indices = Indices::new(self.form, &a, &b)?;
        let (shape, dtype) = (indices.shape(), self.dtype(&a, &b, out.as_ref())?);
        let bias = bias.map(|bias| checks::bias(bias, &shape, dtype)).transpose()?;
        if let (Some(given), Some(out)) = (given, &out) {
            checks::out(library, given, out, &shape)?;
        }

        let preparation = Preparation { library, indices: &indices, shape: &shape, dtype };
        let operands = preparation.operands([a, b], bias, out, given.as_ref())?;
        let product = Product { layout: Layout::new(self.form, &operands)?, activation };
        // SAFETY: the layout is that of these operands, which are all in one place. D is new, or was
        // found to be writable and to overlap nothing.
        unsafe { self.compute(&product, &operands) }?;

        let Some(given) = given else { return Ok(operands.d.object) };
        if !operands.d.object.is(given) {
            library.copy(given, &operands.d.object)?;
        }
        library.mark_written(given)?;
        Ok(given.clone())
    }

    /// # Safety
    /// The arrays must be the product's operands, all in one place. D must be writable, and overlap
    /// nothing but a bias that is D itself.
    unsafe fn compute(&self, product: &Product, operands: &Operands<'py>) -> PyResult<()> {
        let (addresses, Array { place, object: result, .. }) = (operands.addresses(), &operands.d);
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

    /// The dtype of the result.
    fn dtype(&self, a: &Array, b: &Array, out: Option<&Array>) -> PyResult<Dtype> {
        let usual = Dtype::of_product(a.dtype, b.dtype).ok_or_else(|| {
            let [a, b] = [a, b].map(|input| format!("{} is {}", input.name, input.dtype));
            PyTypeError::new_err(format!("{a}, but {b}: convert one to the other's dtype"))
        })?;
        let asked = self.output.1.as_ref().map(|dtype| self.library.dtype(dtype)).transpose()?;
        let has = out.map(|out| out.dtype);
        if let (Some(has), Some(asked)) = (has, asked) {
            require!(has == asked, PyTypeError, "out is {has}, but out_dtype is {asked}");
        }
        Ok(has.or(asked).unwrap_or(usual))
    }
}

pub fn activation(name: &Object<'_>) -> PyResult<Activation> {
    match name.extract::<String>().as_deref() {
        Ok("relu") => Ok(Activation::Relu),
        Ok("gelu") => Ok(Activation::Gelu),
        Ok("gelu_tanh") => Ok(Activation::GeluTanh),
        Ok("fast_gelu_tanh") => Ok(Activation::FastGeluTanh),
        Ok("silu") => Ok(Activation::Silu),
        _ => Err(PyValueError::new_err(format!(
            "activation is {name:?}, but must be 'relu', 'gelu', 'gelu_tanh', 'fast_gelu_tanh', \
             'silu' or None"
        ))),
    }
}
