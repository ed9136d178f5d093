//! A weight that is more than a matrix: a packed one, or one of 8-bit floats with block scales.

use falchion::numbers::ElementType::{Bf16, F16, F32, U8};
use falchion::packed::{Format, WeightLayout};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::array::{Array, Axis};
use crate::dtype::Dtype;
use crate::error::{require, tuple};

/// The side of a block that has one scale.
pub const BLOCK: usize = 128;

/// What the second input of a product holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Weights {
    Matrix,
    /// The bytes of a packed weight.
    Packed(WeightLayout),
    /// A matrix whose scales, and those of x, are for blocks.
    InBlocks,
}

/// The text by which Python knows a `layout`, which is its header in hexadecimal.
pub fn packing(layout: WeightLayout) -> String {
    layout.header().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The layout that has this [`packing`].
pub fn layout(packing: &str) -> PyResult<WeightLayout> {
    let byte = |at: usize| u8::from_str_radix(packing.get(2 * at..2 * at + 2)?, 16).ok();
    let header = Vec::from_iter((0..WeightLayout::HEADER_BYTES).map_while(byte));
    WeightLayout::from_header(&header).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// The `bytes` of a packed weight, with the shape of the matrix that they stand for, and the dtype that meets `x`.
pub fn as_matrix<'py>(
    mut bytes: Array<'py>,
    layout: WeightLayout,
    x: Dtype,
) -> PyResult<Array<'py>> {
    require!(
        bytes.dtype.element == U8 && bytes.shape() == [layout.bytes()] && bytes.is_packed(),
        PyValueError,
        "a packed weight's data is {} of shape {}, but must be contiguous uint8 of shape ({},)",
        bytes.dtype,
        tuple(&bytes.shape()),
        layout.bytes()
    );
    let [n, k] = layout.shape();
    bytes.axes = vec![Axis { len: n, stride: k }, Axis { len: k, stride: 1 }];
    bytes.dtype = match layout.format() {
        Format::Sparse(element) => Dtype::of(element),
        _ => {
            let is_half = matches!(x.element, F16 | Bf16);
            require!(
                is_half,
                PyTypeError,
                "x is {x}, but a quantised weight needs float16 or bfloat16"
            );
            x
        }
    };
    Ok(bytes)
}

/// Whether either of the `scales` has the shape of blocks of its input, and not that of its rows.
pub fn has_block_scales([x, weight]: [&Array; 2], [of_x, of_weight]: &[Option<Array>; 2]) -> bool {
    let (Some([needs_of_x, needs_of_weight]), n) = (block_shapes(x, weight), weight.axes.first())
    else {
        return false;
    };
    let is_for_rows =
        |it: &Array| n.is_some_and(|n| it.shape() == [1, n.len] || it.shape() == [n.len, 1]);
    of_x.as_ref().is_some_and(|it| it.shape() == needs_of_x && needs_of_x.last() != Some(&1))
        || of_weight
            .as_ref()
            .is_some_and(|it| it.shape() == needs_of_weight && it.len() != 1 && !is_for_rows(it))
}

/// Checks the `scales` of the blocks of `x` and of `weight`, and broadcasts one for each row or one for all.
pub fn block_scales<'py>(
    [x, weight]: [&Array; 2],
    [of_x, of_weight]: [Option<Array<'py>>; 2],
) -> PyResult<[Option<Array<'py>>; 2]> {
    let [needs_of_x, needs_of_weight] = block_shapes(x, weight).expect("the inputs have blocks");
    let check = |scales: Option<Array<'py>>,
                 input: &Array,
                 needs: Vec<usize>,
                 may_be_for_rows: bool| {
        let wanted = format!(
            "{} for the blocks of {} of shape {}",
            tuple(&needs),
            input.name,
            tuple(&input.shape())
        );
        let Some(mut scales) = scales else {
            return Err(PyValueError::new_err(format!(
                "{}_scale is None, but needs the shape {wanted}",
                input.name
            )));
        };
        let (Array { name, dtype, .. }, has) = (&scales, scales.shape());
        require!(dtype.element == F32, PyTypeError, "{name} is {dtype}, but must be float32");
        let is_for_rows =
            may_be_for_rows && has.strip_suffix(&[1]) == Some(&needs[..needs.len() - 1]);
        let axes = if scales.len() == 1 {
            Some(Vec::from_iter(needs.iter().map(|&len| Axis { len, stride: 0 })))
        } else {
            scales.broadcast(&needs).filter(|_| has == needs || is_for_rows)
        };
        let wrong = || {
            PyValueError::new_err(format!("{name} has shape {}, but needs {wanted}", tuple(&has)))
        };
        scales.axes = axes.ok_or_else(wrong)?;
        Ok(Some(scales))
    };
    Ok([check(of_x, x, needs_of_x, true)?, check(of_weight, weight, needs_of_weight, false)?])
}

/// The shapes of the block scales of `x` and of `weight`, if those can have any.
pub fn block_shapes(x: &Array, weight: &Array) -> Option<[Vec<usize>; 2]> {
    let (mut of_x, of_weight) = (x.shape(), weight.shape());
    let k = of_x.pop()?.div_ceil(BLOCK);
    of_x.push(k);
    (x.dtype.element.is_fp8() && of_weight.len() == 2)
        .then(|| [of_x, vec![of_weight[0].div_ceil(BLOCK), k]])
}
