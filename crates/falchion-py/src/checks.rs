//! Refusing arrays that do not go together.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::array::{Array, Place};
use crate::dtype::Dtype;
use crate::error::{require, tuple};
use crate::library::{Library, Object};
use crate::overlap;

/// Checks that the arrays are in one place, and that `device` goes with it.
pub fn places<'a, 'py: 'a>(
    a: &Array,
    others: impl Iterator<Item = &'a Array<'py>>,
    device: Option<&Object<'_>>,
) -> PyResult<()> {
    let &Array { name, place, .. } = a;
    for Array { name: other, place: its, .. } in others {
        require!(*its == place, PyValueError, "{name} is on {place}, but {other} is on {its}");
    }
    let Some(device) = device else {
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

/// Checks that `bias` can be added to a result of this `shape` and `dtype`, and broadcasts it to that shape.
pub fn bias<'py>(mut bias: Array<'py>, shape: &[usize], dtype: Dtype) -> PyResult<Array<'py>> {
    bias.axes = bias.broadcast(shape).ok_or_else(|| {
        let (has, needs) = (tuple(&bias.shape()), tuple(shape));
        PyValueError::new_err(format!(
            "bias has shape {has}, which does not broadcast to the result's {needs}"
        ))
    })?;
    require!(bias.dtype == dtype, PyTypeError, "bias is {}, but the result is {dtype}", bias.dtype);
    Ok(bias)
}

/// Checks that the `given` array can hold a result of this `shape`. `out` is that array or its stand-in.
pub fn out<'py>(
    library: &Library<'py>,
    given: &Object<'py>,
    out: &Array<'py>,
    shape: &[usize],
) -> PyResult<()> {
    let has = out.shape();
    require!(
        has == shape,
        PyValueError,
        "out has shape {}, but needs {}",
        tuple(&has),
        tuple(shape)
    );
    if out.bytes == 0 {
        return Ok(());
    }
    let steps = match out.object.is(given) {
        true => overlap::steps(out).collect(),
        false => {
            let axes = library.steps(given)?.into_iter().zip(has).filter(|&(_, len)| len > 1);
            axes.map(|(step, len)| (step.unsigned_abs(), len - 1)).collect()
        }
    };
    let has_overlap = overlap::within(steps, out.dtype.bytes());
    require!(!has_overlap, PyValueError, "the elements of out overlap each other");
    Ok(())
}
