//! One call of `grouped_matmul`.

use falchion::fusion::Matrix;
use falchion::gemm::Problem;
use falchion::numbers::ElementType::{F32, S32};
use falchion::{Error, GroupSizes};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::array::Array;
use crate::call::{Output, result_dtype};
use crate::checks;
use crate::dtype::Dtype;
use crate::error::{require, tuple};
use crate::job::{self, OneProduct, Site, elements};
use crate::library::{Library, Object};
use crate::options::Options;
use crate::stack::Stack;
use crate::weights::BLOCK;

/// A product in groups of rows, or along K. Its inputs are A, B, the offsets, and the block scales of A and of B.
struct Grouped {
    factors: [Stack; 2],
    scales: Option<[Stack; 2]>,
    d: Stack,
    is_along_k: bool,
    options: Options,
}

/// The product of `a` and `b` in the groups that end at the `offsets`.
#[pyfunction]
#[pyo3(signature = (library, inputs, output, device, _options, /))]
pub fn grouped_matmul<'py>(
    library: Library<'py>,
    inputs: [Object<'py>; 5],
    output: Output<'py>,
    device: Option<Object<'py>>,
    _options: Object<'py>,
) -> PyResult<Object<'py>> {
    let [a, b, offsets, a_scale, b_scale] = &inputs;
    let (a, b, offsets) =
        (library.input("a", a)?, library.input("b", b)?, library.input("offsets", offsets)?);
    let scales = [library.optional("a_scale", a_scale)?, library.optional("b_scale", b_scale)?];
    checks::places(&a, [&b, &offsets].into_iter().chain(scales.iter().flatten()), device.as_ref())?;
    let (shape, scales) = (result_shape(&a, &b, &offsets)?, checked_scales([&a, &b], scales)?);
    let dtype = result_dtype(&library, [&a, &b], scales.is_some(), (None, output.1.as_ref()))?;
    let options = Options::MATMUL.for_dtypes(a.dtype, dtype, &library)?;

    // Groups of columns are groups of rows in the transposed product.
    let (is_transposed, result) = (a.axes.len() == 3, library.empty(&a.object, &shape, dtype)?);
    if result.bytes == 0 {
        return Ok(result.object);
    }
    let ((a, of_a), (b, of_b), offsets) =
        (Stack::of(a, &library)?, Stack::of(b, &library)?, library.dense(offsets)?);
    let (returned, (d, of_d)) = match is_transposed {
        true => (
            result.object,
            Stack::of(library.empty(&a.object, &[shape[1], shape[0]], dtype)?, &library)?,
        ),
        false => (result.object.clone(), Stack::of(result, &library)?),
    };
    let (inputs, factors) =
        if is_transposed { ([&b, &a], [of_b.t(), of_a.t()]) } else { ([&a, &b], [of_a, of_b]) };
    let scales = scales
        .map(|[a, b]| PyResult::Ok([Stack::of(a, &library)?, Stack::of(b, &library)?]))
        .transpose()?;
    let [a_scale, b_scale] = [0, 1].map(|index| scales.as_ref().map(|both| &both[index].0));

    let scales = scales.as_ref().map(|[a, b]| [a.1, b.1]);
    let grouped = Grouped { factors, scales, d: of_d, is_along_k: shape.len() == 3, options };
    // SAFETY: the arrays are all in one place, and D is new.
    unsafe {
        job::run(
            &grouped,
            &library,
            &[Some(inputs[0]), Some(inputs[1]), Some(&offsets), a_scale, b_scale],
            &[&d],
        )
    }?;
    if is_transposed {
        library.copy(&returned, &d.object.getattr("T")?)?;
    }
    Ok(returned)
}

fn result_shape(a: &Array, b: &Array, offsets: &Array) -> PyResult<Vec<usize>> {
    offsets.require_dtype(&[Dtype::of(S32)])?;
    let (of_a, of_b, count) = (a.shape(), b.shape(), offsets.len());
    let (groups, shape) = match (&of_a[..], &of_b[..]) {
        (&[m, k], &[groups, depth, n]) | (&[groups, m, k], &[depth, n]) if k == depth => {
            (groups, vec![m, n])
        }
        (&[m, k], &[depth, n]) if k == depth => (count, vec![count, m, n]),
        _ => {
            return Err(PyValueError::new_err(format!(
                "cannot multiply a of shape {} and b of shape {} in groups: with offsets, they are matrices with the same \
                 inner size, and at most one of them is a stack",
                tuple(&of_a),
                tuple(&of_b)
            )));
        }
    };
    offsets.require_shape(&[groups], "for an end of each group")?;
    Ok(shape)
}

fn checked_scales<'py>(
    [a, b]: [&Array; 2],
    scales: [Option<Array<'py>>; 2],
) -> PyResult<Option<[Array<'py>; 2]>> {
    let is_any = scales.iter().any(Option::is_some);
    let ([Some(of_a), Some(of_b)], &[m, _], &[groups, k, n]) =
        (scales, &a.shape()[..], &b.shape()[..])
    else {
        require!(
            !is_any,
            PyValueError,
            "block scales need both a_scale and b_scale, a matrix a and a stack b"
        );
        return Ok(None);
    };
    let [k, n] = [k, n].map(|side| side.div_ceil(BLOCK));
    for (scales, input, shape) in [(&of_a, a, &[m, k][..]), (&of_b, b, &[groups, k, n])] {
        scales.require_dtype(&[Dtype::of(F32)])?;
        scales.require_shape(
            shape,
            &format!("for the blocks of {} of shape {}", input.name, tuple(&input.shape())),
        )?;
    }
    Ok(Some([of_a, of_b]))
}

impl OneProduct for Grouped {
    fn options(&self) -> &Options {
        &self.options
    }

    unsafe fn problem<'a>(&self, site: Site<'_>) -> Result<Problem<'a>, Error> {
        let ([a, b], span) =
            (self.factors, |index: usize| site.inputs[index].expect("the job has this input"));
        // SAFETY: the caller vouches for the arrays, which have these types and lie so.
        unsafe {
            let problem = Problem::from_raw(
                [a.raw(span(0).0), b.raw(span(1).0)],
                None,
                self.d.raw(site.results[0].0),
                1,
            );
            let ends = GroupSizes::ends(elements(span(2)));
            let mut problem = match self.is_along_k {
                true => problem.grouped_k(ends, self.d.members.stride),
                false => problem.grouped(ends.with_rest(), b.members.stride),
            };
            if let Some([of_a, of_b]) = self.scales {
                let of_b = Matrix::batched(of_b.view(elements(span(4)))?, of_b.members.stride);
                problem = problem.block_scales(of_a.view(elements(span(3)))?, of_b);
            }
            Ok(problem)
        }
    }
}
