//! Asks the catalogue whether it has a kernel for a problem, before any matrix is read.

use std::ptr;

use anyhow::{Context, Result, anyhow};
use falchion::gemm::{self, Description, RawMatrix};
use falchion::layout::Matrix::RowMajor;
use falchion::{Activation, Arch, Error};
use falchion_core::ElementType;

use super::problem::Problem;
use super::stack::{ALIGNMENT, pitch};
use super::types::{OUTPUTS, Types};
use crate::session::Session;

/// A side this long already rules out the kernels for vectors and those for tiny products.
const LONGEST_STAND_IN: usize = 257;

/// The type in which a kernel is to write the result, or why the session has no kernel for `problem`.
pub fn written_type(session: &Session, problem: &Problem) -> Result<ElementType> {
    let types = problem.types;
    if let Some(kernel) = problem.kernel {
        let Description { name, inputs: [a, b], output, .. } = *kernel.description();
        let found = match rehearse(session, problem, types.output) {
            Ok(()) => Ok(output),
            Err(_) if types.output != output => {
                Err(anyhow!("{name} takes only {a} × {b} → {output}"))
            }
            Err(error) => Err(error.into()),
        };
        return found.with_context(|| format!("cannot compute {types}"));
    }
    let writing = |output| rehearse(session, problem, output).ok().map(|()| output);
    // A kernel rounds a 16-bit result from `f32` last of all, so saving it can do that just as well.
    // Writing `f32` also spares C and the bias, which have the type that the kernel writes, a first rounding.
    let giving = |output| match output {
        ElementType::F16 | ElementType::Bf16 if problem.addends_fit() => {
            writing(output).or_else(|| writing(ElementType::F32))
        }
        ElementType::F16 | ElementType::Bf16 => {
            writing(ElementType::F32).or_else(|| writing(output))
        }
        _ => writing(output),
    };
    giving(types.output).ok_or_else(|| {
        let others = OUTPUTS.iter().filter(|&&output| giving(output).is_some());
        refusal(session, problem, &Vec::from_iter(others.map(|output| output.name())).join(", "))
    })
}

/// Says that there is no kernel, and what would work. `others` are the results that the inputs can give.
fn refusal(session: &Session, problem: &Problem, others: &str) -> anyhow::Error {
    let (types @ Types { inputs: [input, _], .. }, is_layer) = (problem.types, problem.is_layer());
    let layer = if is_layer { " with a bias or an activation" } else { "" };
    let newest = session.handle.kernels().map(|kernel| kernel.description().resources.arch).max();
    let is_place_at_fault = if is_layer { newest < Some(Arch::Sm90a) } else { others.is_empty() };
    let place =
        newest.filter(|_| is_place_at_fault).map_or(String::new(), |arch| format!(" up to {arch}"));
    let cure = match others {
        _ if is_layer && input.is_complex() => {
            "; they take real numbers only, as with --type f32".to_owned()
        }
        "" if is_layer => "; add --type f32".to_owned(),
        "" => String::new(),
        _ if is_layer && input.is_integer() => format!("; add --type f32, or --out-type {others}"),
        _ => format!("; --out-type may be: {others}"),
    };
    anyhow!("there is no kernel for {types}{layer}{place}{cure}")
}

/// Plans the product into a D of `output` with small stand-ins for the matrices, which suit the same
/// kernels.
fn rehearse(
    Session { handle, .. }: &Session,
    problem: &Problem,
    output: ElementType,
) -> Result<(), Error> {
    let [m, n] = problem.shape.extent.map(|side| side.min(LONGEST_STAND_IN));
    let matrix = |element, extent: [usize; 2]| {
        let nowhere = ptr::without_provenance(ALIGNMENT);
        RawMatrix::new(element, nowhere, extent, RowMajor, pitch(element, extent[1]))
    };
    let Types { inputs: [a, b], math, .. } = problem.types;
    let (inputs, d) = ([matrix(a, [m, 1]), matrix(b, [1, n])], matrix(output, [m, n]));
    // SAFETY: it is only planned.
    let mut stand_in = unsafe { gemm::Problem::from_raw(inputs, None, d, 1) }.math(math);
    if let Some(split) = problem.split {
        stand_in = stand_in.split(split);
    }
    if problem.is_layer() {
        stand_in = stand_in.activation(Activation::Identity);
    }
    let device = handle.device();
    match problem.kernel {
        Some(kernel) => kernel.plan(&stand_in, device).and_then(|_| kernel.check(device)),
        None => handle.choose(&stand_in).map(drop),
    }
}
