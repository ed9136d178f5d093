//! From types as values to the code for them.

use anyhow::{Context, Result, anyhow};
use falchion::gemm::Description;
use falchion::{Arch, Error};
use falchion_core::{Element, ElementType, bf16, c32, c64, e4m3, e5m2, f16};

use super::device::Session;
use super::multiply::{Product, multiply, rehearse};
use super::number::is_integer;
use super::problem::Problem;
use super::types::{OUTPUTS, Types};

/// The product for one choice of the types of A, B and D.
pub type Multiply = fn(&Session, &Problem) -> Result<Product>;
type Rehearse = fn(&Session, &Problem) -> Result<(), Error>;

macro_rules! instances {
    ($($a:ty, $b:ty => $($d:ty),+;)*) => {
        [$($((
            [<$a>::TYPE, <$b>::TYPE, <$d>::TYPE],
            rehearse::<$a, $b, $d>,
            multiply::<$a, $b, $d>,
        )),+),*]
    };
}

const INSTANCES: &[([ElementType; 3], Rehearse, Multiply)] = &instances! {
    f16, f16 => f16, f32;
    bf16, bf16 => bf16, f32;
    f32, f32 => bf16, f32;
    f64, f64 => f64;
    c32, c32 => c32;
    c64, c64 => c64;
    e4m3, e4m3 => f16, bf16, f32;
    e5m2, e5m2 => f16, bf16, f32;
    e4m3, e5m2 => f16, bf16, f32;
    e5m2, e4m3 => f16, bf16, f32;
    i8, i8 => i8, i32, bf16;
    u8, u8 => u8, i32;
    i8, u8 => i32;
    u8, i8 => i32;
};

/// The code for `problem`, or why the session has no kernel for it. No matrix is read.
pub fn select(session: &Session, problem: &Problem) -> Result<Multiply> {
    let types = problem.types;
    if let Some(kernel) = problem.kernel {
        let Description { name, inputs: [a, b], output, .. } = kernel.description();
        let found = match find(session, problem, types.output) {
            Some(found) => found.map_err(Into::into),
            None => Err(anyhow!("{name} takes only {a} × {b} → {output}")),
        };
        return found.with_context(|| format!("cannot compute {types}"));
    }
    let writing = |output| find(session, problem, output)?.ok();
    // A kernel rounds a 16-bit result from `f32` last of all, so saving it can do that just as well.
    // That also spares C and the bias, which have the type that the kernel writes, a first rounding.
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
        _ if is_layer && is_integer(input) => format!("; add --type f32, or --out-type {others}"),
        _ => format!("; --out-type may be: {others}"),
    };
    anyhow!("there is no kernel for {types}{layer}{place}{cure}")
}

/// The code that writes `output`, if there is any, once it has passed its rehearsal.
fn find(
    session: &Session,
    problem: &Problem,
    output: ElementType,
) -> Option<Result<Multiply, Error>> {
    let Types { inputs: [a, b], .. } = problem.types;
    let &(_, rehearse, multiply) = INSTANCES.iter().find(|(types, ..)| *types == [a, b, output])?;
    Some(rehearse(session, problem).map(|()| multiply))
}
