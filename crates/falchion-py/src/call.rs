//! One call of `matmul` or `linear`: its checks, and the way to its device.

use falchion::Activation;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::array::{Array, Place};
use crate::dtype::Dtype;
use crate::emulator::{self, HostArray};
use crate::error::{exception, require, tuple};
use crate::indices::{Form, Indices};
use crate::layout::Layout;
use crate::library::{Library, Object};
use crate::product::{Addresses, Product};
use crate::{gpu, overlap};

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

        self.check_places(&a, [&b].into_iter().chain(&bias).chain(&out))?;
        let indices = Indices::new(self.form, &a, &b)?;
        let (shape, dtype) = (indices.shape(), self.dtype(&a, &b, out.as_ref())?);
        bias.iter().try_for_each(|bias| check_bias(bias, &indices, dtype))?;
        let (result, d) = match given.clone().zip(out) {
            Some((given, out)) => {
                check_out(&out, &shape, [&a, &b].into_iter().chain(&bias))?;
                (given, out)
            }
            None => library.empty(&inputs[0], &shape, dtype)?,
        };

        let product = Product { layout: Layout::new(indices, [&a, &b, &d])?, dtype, activation };
        let fused = bias.as_ref().filter(|_| Product::fuses_bias(dtype));
        // SAFETY: the layout is that of these arrays, which are all in one place. The result is new,
        // or was found to be writable and to overlap nothing.
        unsafe { self.compute(&product, [&a, &b, &d], fused, &result) }?;
        if let (Some(bias), None) = (&self.bias, fused) {
            library.add(&result, bias)?;
        }
        given.iter().try_for_each(|out| library.mark_written(out))?;
        Ok(result)
    }

    /// # Safety
    /// These must be the product's arrays, all in one place. D must be writable, and overlap nothing.
    unsafe fn compute(
        &self,
        product: &Product,
        matrices: [&Array; 3],
        bias: Option<&Array>,
        result: &Object<'py>,
    ) -> PyResult<()> {
        match matrices[0].place {
            Place::Host => {
                let (matrices, bias) = (matrices.map(HostArray::from), bias.map(HostArray::from));
                // SAFETY: the caller vouches for the arrays.
                let run = || unsafe { emulator::run(product, matrices, bias) };
                result.py().detach(run).map_err(exception)
            }
            Place::Gpu(ordinal) => {
                let address = |array: &Array| array.address;
                let addresses =
                    Addresses { matrices: matrices.map(address), bias: bias.map(address) };
                // SAFETY: the caller vouches for the arrays.
                unsafe { gpu::run(product, addresses, ordinal, &self.library, result) }
            }
        }
    }

    /// Checks that the arrays are in one place, and that `device` goes with it.
    fn check_places<'a>(&self, a: &Array, others: impl Iterator<Item = &'a Array>) -> PyResult<()> {
        let &Array { name, place, .. } = a;
        for Array { name: other, place: its, .. } in others {
            require!(*its == place, PyValueError, "{name} is on {place}, but {other} is on {its}");
        }
        let Some(device) = &self.device else {
            let cure = "move it to a GPU, or pass device=\"emulator\"";
            require!(place != Place::Host, PyValueError, "{name} is on the CPU: {cure}");
            return Ok(());
        };
        require!(
            device.eq("emulator")?,
            PyValueError,
            "device is {device:?}, but must be \"emulator\", or None for the arrays' own GPU"
        );
        require!(
            place == Place::Host,
            PyValueError,
            "{name} is on {place}, but the emulator takes only arrays on the CPU"
        );
        Ok(())
    }

    /// That of the result.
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

fn activation(name: &Object<'_>) -> PyResult<Activation> {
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

fn check_bias(bias: &Array, indices: &Indices, dtype: Dtype) -> PyResult<()> {
    let (has, needs) = (bias.shape(), Vec::from_iter(indices.n.map(|n| n.len)));
    require!(
        has == needs,
        PyValueError,
        "bias has shape {}, but needs {}",
        tuple(&has),
        tuple(&needs)
    );
    require!(bias.dtype == dtype, PyTypeError, "bias is {}, but the result is {dtype}", bias.dtype);
    let is_packed = bias.axes.iter().all(|axis| axis.len <= 1 || axis.stride == 1);
    require!(is_packed, PyValueError, "the stride of bias is not 1: pass a contiguous copy");
    Ok(())
}

fn check_out<'a>(
    out: &Array,
    shape: &[usize],
    inputs: impl Iterator<Item = &'a Array>,
) -> PyResult<()> {
    let has = out.shape();
    require!(
        has == shape,
        PyValueError,
        "out has shape {}, but needs {}",
        tuple(&has),
        tuple(shape)
    );
    require!(!out.is_read_only, PyValueError, "out is read-only");
    require!(!overlap::within(out), PyValueError, "the elements of out may overlap each other");
    for input in inputs {
        require!(!overlap::between(out, input), PyValueError, "out may overlap {}", input.name);
    }
    Ok(())
}
