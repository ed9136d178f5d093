//! The types and the arithmetic of a product, from the options and the files.

use std::fmt;

use anyhow::{Result, bail, ensure};
use falchion::Math;
use falchion::gemm::Description;
use falchion_core::ElementType::{self, *};

use super::Arguments;
use super::number::{is_fp8, is_integer};
use super::stored::StoredType;

/// What `--type` takes.
pub const INPUTS: &[ElementType] = &[F16, Bf16, Tf32, F32, F64, C32, C64, E4m3, E5m2, S8, U8];
/// What `--raw-type` takes.
pub const RAW: &[ElementType] = &[E4m3, E5m2];
/// What `--out-type` takes.
pub const OUTPUTS: &[ElementType] = &[F16, Bf16, F32, F64, C32, C64, S8, U8, S32];

#[derive(Clone, Copy)]
pub struct Types {
    /// Those of A and B in memory.
    pub inputs: [ElementType; 2],
    /// That of C and D.
    pub output: ElementType,
    pub math: Math,
}

impl Types {
    /// The options come first, then the kernel, then the types that A and B have in their files.
    pub fn new(
        arguments: &Arguments,
        kernel: Option<&Description>,
        stored: [StoredType; 2],
    ) -> Result<Self> {
        let inputs = match (arguments.input_type, kernel) {
            (Some(chosen), _) => [chosen; 2],
            (None, Some(kernel)) => taken_by(kernel, stored)?,
            (None, None) => promoted(stored)?,
        };
        let math = match kernel {
            _ if inputs[0] == Tf32 => Math::Tf32,
            Some(kernel) if kernel.math == Math::F16Sums => Math::F16Sums,
            _ => Math::Standard,
        };
        let inputs = inputs.map(in_memory);
        let chosen = arguments.output_type.or(kernel.map(|kernel| kernel.output));
        Ok(Self { inputs, output: chosen.unwrap_or(usual_output(inputs[0])), math })
    }
}

impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b] = if self.math == Math::Tf32 { [Tf32; 2] } else { self.inputs };
        write!(f, "{a} × {b} → {}", self.output)
    }
}

/// The kernel itself rounds to `tf32`.
fn in_memory(input: ElementType) -> ElementType {
    if input == Tf32 { F32 } else { input }
}

fn usual_output(input: ElementType) -> ElementType {
    match input {
        _ if is_integer(input) => S32,
        _ if is_fp8(input) => F32,
        _ => input,
    }
}

/// The kernel's inputs, if they lose nothing of the files.
fn taken_by(kernel: &Description, stored: [StoredType; 2]) -> Result<[ElementType; 2]> {
    let Description { name, inputs: [a, b], .. } = *kernel;
    for (role, input, stored) in [("A", a, stored[0]), ("B", b, stored[1])] {
        let can_convert = a == b && (a.is_complex() || !stored.is_complex());
        let cure =
            if can_convert { format!("; pass --type {a} to convert it") } else { String::new() };
        let fits = stored.fits(in_memory(input));
        ensure!(fits, "{name} takes {a} × {b}, but {role} is {stored}{cure}");
    }
    Ok([a, b])
}

/// The files' own types if kernels take that pair, or else the narrowest type that holds both.
fn promoted(stored @ [of_a, of_b]: [StoredType; 2]) -> Result<[ElementType; 2]> {
    let narrowest = |among: &[ElementType], stored: &[StoredType]| {
        among.iter().copied().find(|&target| stored.iter().all(|stored| stored.fits(target)))
    };
    // As in NumPy, two integers never become floats, and two truth values are not numbers.
    let are_whole = of_a.is_whole() && of_b.is_whole();
    let bytes = if are_whole { [U8, S8] } else { [E4m3, E5m2] };
    let wider: &[_] = if are_whole { &[] } else { &[F16, Bf16, F32, F64, C32, C64] };
    let common = narrowest(&bytes, &stored).map(|common| [common; 2]);
    let separate = narrowest(&bytes, &[of_a]).zip(narrowest(&bytes, &[of_b])).map(Into::into);
    match common.or(separate).or(narrowest(wider, &stored).map(|common| [common; 2])) {
        Some(inputs) if stored != [StoredType::Bool; 2] => Ok(inputs),
        _ if of_a == of_b => {
            bail!("A and B are {of_a}, for which there is no kernel; pass --type to convert them")
        }
        _ if are_whole => bail!(
            "A is {of_a} and B is {of_b}, for which there is no kernel; pass --type to convert them"
        ),
        _ => bail!(
            "A is {of_a} and B is {of_b}, and no type holds both exactly; pass --type to convert them"
        ),
    }
}
