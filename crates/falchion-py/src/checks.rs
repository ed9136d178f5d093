//! Refusing arrays that do not go together.

use falchion::numbers::ElementType::F32;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::array::{Array, Place};
use crate::dtype::Dtype;
use crate::error::{require, tuple};
use crate::indices::Form;
use crate::library::{Library, Object};
use crate::operands::Extras;
use crate::options::Options;
use crate::overlap;
use crate::weights::{self, Weights};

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

/// Checks the `extras` of a product of `x` and `weight` with a result of this `shape` and `dtype`, and broadcasts
/// those that are added.
pub fn extras<'py>(
    Extras { bias, residual, scales: [x_scale, weight_scale] }: Extras<'py>,
    options: Options,
    [x, weight]: [&Array; 2],
    shape: &[usize],
    dtype: Dtype,
) -> PyResult<Extras<'py>> {
    let is_gated = options.form == Form::Gated;
    require!(!is_gated || residual.is_none(), PyValueError, "a gated product takes no residual");
    let of_bias = if is_gated { &[weight.axes[0].len] } else { shape };
    Ok(Extras {
        bias: bias.map(|bias| addend(bias, of_bias, dtype)).transpose()?,
        residual: residual.map(|residual| addend(residual, shape, dtype)).transpose()?,
        scales: match options.weights {
            Weights::InBlocks => weights::block_scales([x, weight], [x_scale, weight_scale])?,
            kind => {
                let blocks = weights::block_shapes(x, weight).filter(|_| kind == Weights::Matrix);
                let [of_x, of_weight] = blocks.map_or([None, None], |both| both.map(Some));
                [
                    x_scale.map(|given| scales(given, x, false, of_x)).transpose()?,
                    weight_scale.map(|given| scales(given, weight, true, of_weight)).transpose()?,
                ]
            }
        },
    })
}

/// Checks that `array` can be added to sums of this `shape` and `dtype`, and broadcasts it to that shape.
fn addend<'py>(mut array: Array<'py>, shape: &[usize], dtype: Dtype) -> PyResult<Array<'py>> {
    let Array { name, dtype: has, .. } = array;
    array.axes = array.broadcast(shape).ok_or_else(|| {
        let (has, needs) = (tuple(&array.shape()), tuple(shape));
        PyValueError::new_err(format!(
            "{name} has shape {has}, which does not broadcast to the product's {needs}"
        ))
    })?;
    require!(has == dtype, PyTypeError, "{name} is {has}, but the result is {dtype}");
    Ok(array)
}

/// Checks that `scales` has one entry, or one for each row of `input`. Those of a weight may lie in a row too.
/// A refusal also names the shape that scales `of_blocks` would have.
fn scales<'py>(
    scales: Array<'py>,
    input: &Array,
    is_weight: bool,
    of_blocks: Option<Vec<usize>>,
) -> PyResult<Array<'py>> {
    let Array { name, dtype, .. } = scales;
    require!(dtype.element == F32, PyTypeError, "{name} is {dtype}, but must be float32");
    let (has, whole) = (scales.shape(), input.shape());
    let rows = &whole[..whole.len() - 1];
    let fits = scales.len() == 1
        || has == rows
        || has.strip_suffix(&[1]) == Some(rows)
        || (is_weight && has.strip_prefix(&[1]) == Some(rows));
    require!(
        fits,
        PyValueError,
        "{name} has shape {}, but needs one element, or the shape {} or {} for {} of shape {}{}",
        tuple(&has),
        tuple(rows),
        tuple(&[rows, &[1]].concat()),
        input.name,
        tuple(&whole),
        of_blocks.map_or(String::new(), |shape| format!(", or {} for its blocks", tuple(&shape)))
    );
    Ok(scales)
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
