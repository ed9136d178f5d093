//! One call of `syrk`.

use falchion::gemm::Problem;
use falchion::{Error, Triangle};
use pyo3::prelude::*;

use crate::call::{Output, result_dtype};
use crate::checks;
use crate::error::{require, tuple};
use crate::job::{self, OneProduct, Site};
use crate::library::{Library, Object};
use crate::options::Options;
use crate::stack::Stack;

/// D = α·A·Aᵀ + β·C for each matrix of a stack, from the lower triangle. Its inputs are A and C.
struct Syrk {
    a: Stack,
    c: Option<Stack>,
    d: Stack,
    scalars: [f64; 2],
    options: Options,
}

/// The whole symmetric `alpha * a @ a.mT + beta * c`.
#[pyfunction]
pub fn syrk<'py>(
    library: Library<'py>,
    inputs: [Object<'py>; 2],
    output: Output<'py>,
    device: Option<Object<'py>>,
    options: (f64, f64),
) -> PyResult<Object<'py>> {
    let (a, c) = (library.input("a", &inputs[0])?, library.optional("c", &inputs[1])?);
    checks::places(&a, c.iter(), device.as_ref())?;
    let (mut shape, element) = (a.shape(), a.dtype.element);
    require!(
        shape.len() >= 2,
        PyValueError,
        "a has shape {}, but must have matrices",
        tuple(&shape)
    );
    require!(
        element.bits() >= 16 && !element.is_integer(),
        PyTypeError,
        "a is {}, but must have floats of 16 bits or more",
        a.dtype
    );
    let (rank, dtype) =
        (shape.len(), result_dtype(&library, [&a, &a], false, (None, output.1.as_ref()))?);
    shape[rank - 1] = shape[rank - 2];
    if let Some(c) = &c {
        c.require_dtype(&[dtype])?;
        c.require_shape(&shape, "like the result")?;
    }
    let result = library.empty(&a.object, &shape, dtype)?;
    if result.bytes == 0 {
        return Ok(result.object);
    }
    let scalars = [options.0, if c.is_some() { options.1 } else { 0.0 }];
    let options = Options::MATMUL.for_dtypes(a.dtype, dtype, &library)?;
    let ((a, of_a), (d, of_d)) = (Stack::of(a, &library)?, Stack::of(result, &library)?);
    let (c, of_c) = c.map(|c| Stack::of(c, &library)).transpose()?.unzip();
    let syrk = Syrk { a: of_a, c: of_c, d: of_d, scalars, options };
    // SAFETY: the arrays are all in one place, and D is new.
    unsafe { job::run(&syrk, &library, &[Some(&a), c.as_ref()], &[&d]) }?;
    Ok(d.object)
}

impl OneProduct for Syrk {
    fn options(&self) -> &Options {
        &self.options
    }

    unsafe fn problem<'a>(&self, site: Site<'_>) -> Result<Problem<'a>, Error> {
        let raw = |stack: Stack, (address, _): job::Span| {
            stack.raw(address).batch_stride(stack.members.stride)
        };
        let (a, [alpha, beta]) = (site.inputs[0].expect("the job has an A"), self.scalars);
        let c = self.c.zip(site.inputs[1]).map(|(c, span)| raw(c, span));
        // SAFETY: the caller vouches for the arrays, which have these types and lie so.
        let problem = unsafe {
            Problem::from_raw(
                [raw(self.a, a), raw(self.a.t(), a)],
                c,
                raw(self.d, site.results[0]),
                self.d.members.len,
            )
        };
        Ok(problem.triangle(Triangle::Lower).mirrored().alpha(alpha).beta(beta))
    }
}
