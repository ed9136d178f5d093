//! One call of `quantize`.

use falchion::Error;
use falchion::gemm::RawQuantize;
use falchion::numbers::ElementType::{Bf16, E4m3, F16, F32};
use falchion::runtime::SliceMut;
use pyo3::prelude::*;

use crate::array::Place;
use crate::checks;
use crate::dtype::Dtype;
use crate::error::require;
use crate::job::{self, Job, Site};
use crate::library::{Library, Object};
use crate::weights::BLOCK;

/// The codes and the scales of `x`.
#[pyfunction]
pub fn quantize<'py>(
    library: Library<'py>,
    x: Object<'py>,
    has_powers_of_two: bool,
    device: Option<Object<'py>>,
) -> PyResult<(Object<'py>, Object<'py>)> {
    let x = library.input("x", &x)?;
    checks::places(&x, [].into_iter(), device.as_ref())?;
    let (dtype, shape) = (x.dtype, x.shape());
    require!(
        matches!(dtype.element, F16 | Bf16 | F32),
        PyTypeError,
        "x is {dtype}, but must be float16, bfloat16 or float32"
    );
    require!(!shape.is_empty(), PyValueError, "x has no dimensions");
    let (leading, k) = (&shape[..shape.len() - 1], shape[shape.len() - 1]);
    let (rows, blocks) = (leading.iter().product(), k.div_ceil(BLOCK));

    let (x, strides) = match x.axes[..] {
        _ if x.is_packed() => (x, [k, 1]),
        [down, across] if !x.is_reversed && x.place != Place::Host => {
            (x, [down.stride, across.stride])
        }
        _ => (library.packed(&x, shape.len())?, [k, 1]),
    };
    let codes = library.empty(&x.object, &shape, Dtype::of(E4m3))?;
    let scales = library.empty(&x.object, &[leading, &[blocks]].concat(), Dtype::of(F32))?;
    let matrices = [(x.address, strides), (codes.address, [k, 1]), (scales.address, [blocks, 1])];
    let job =
        RawQuantize { element: dtype.element, extent: [rows, k], matrices, has_powers_of_two };
    // SAFETY: the three are in one place, and the last two are new.
    unsafe { job::run(&job, &library, &[Some(&x)], &[&codes, &scales]) }?;
    Ok((codes.object, scales.object))
}

impl Job for RawQuantize {
    unsafe fn run(&self, site: Site<'_>, _: Option<SliceMut<'_, u8>>) -> Result<(), Error> {
        let (mut placed, spans) = (*self, site.inputs.iter().flatten().chain(site.results));
        placed.matrices.iter_mut().zip(spans).for_each(|(matrix, span)| matrix.0 = span.0);
        // SAFETY: the caller vouches for the arrays.
        Ok(unsafe { RawQuantize::run(&placed, site.stream) }?)
    }
}
