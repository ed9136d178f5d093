//! The types and the arithmetic of a product, from the options and the files.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use falchion::Math;
use falchion::gemm::Description;
use falchion_core::ElementType::{self, Tf32};
use falchion_profiler::internal::input_types;

use super::Arguments;
use crate::arrays::stored::StoredType;

/// What `--type` takes.
pub static INPUTS: LazyLock<Vec<ElementType>> = LazyLock::new(|| input_types().collect());
/// What `--raw-type` takes.
pub static FP8: LazyLock<Vec<ElementType>> =
    LazyLock::new(|| input_types().filter(|input| input.is_fp8()).collect());
/// What `--out-type` takes: every type that a kernel of the catalogue writes.
pub static OUTPUTS: LazyLock<Vec<ElementType>> = LazyLock::new(|| {
    let outputs = falchion::kernels::catalogue().map(|kernel| kernel.description().output);
    Vec::from_iter(BTreeSet::from_iter(outputs.filter(|output| !output.is_packed())))
});

#[derive(Clone, Copy)]
pub struct Types {
    /// The types of A and B in memory.
    pub inputs: [ElementType; 2],
    /// The type of C and D.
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
            Some(kernel) if matches!(kernel.math, Math::F16Sums | Math::SplitF32) => kernel.math,
            _ => Math::Standard,
        };
        let inputs = inputs.map(ElementType::unrounded);
        let chosen = arguments.output_type.or(kernel.map(|kernel| kernel.output));
        let output = chosen.or(inputs[0].default_output()).unwrap_or(inputs[0]);
        Ok(Self { inputs, output, math })
    }
}

impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b] = if self.math == Math::Tf32 { [Tf32; 2] } else { self.inputs };
        write!(f, "{a} × {b} → {}", self.output)
    }
}

/// The kernel's inputs, if they lose nothing of the files.
fn taken_by(kernel: &Description, stored: [StoredType; 2]) -> Result<[ElementType; 2]> {
    let Description { name, inputs: [a, b], .. } = *kernel;
    for (role, input, stored) in [("A", a, stored[0]), ("B", b, stored[1])] {
        let can_convert = a == b && (a.is_complex() || !stored.is_complex());
        let cure =
            if can_convert { format!("; pass --type {a} to convert it") } else { String::new() };
        let fits = stored.fits(input.unrounded());
        ensure!(fits, "{name} takes {a} × {b}, but {role} is {stored}{cure}");
    }
    Ok([a, b])
}

/// The files' own types if kernels take that pair, or else the narrowest type that holds both.
fn promoted(stored @ [of_a, of_b]: [StoredType; 2]) -> Result<[ElementType; 2]> {
    // As in NumPy, two integers never become floats, and two truth values are not numbers.
    let are_whole = of_a.is_whole() && of_b.is_whole();
    let narrowest = |stored: &[StoredType]| {
        let inputs =
            input_types().filter(|&input| input != Tf32 && input.is_integer() == are_whole);
        let holders = inputs.filter(|&input| stored.iter().all(|stored| stored.fits(input)));
        holders.min_by_key(|input| (input.is_complex(), input.bits()))
    };
    let own = narrowest(&[of_a]).zip(narrowest(&[of_b]));
    let mixed = own.filter(|&(a, b)| a.bits() == 8 && a.sibling() == Some(b)).map(Into::into);
    let common = narrowest(&stored).map(|common| [common; 2]);
    match common.filter(|[common, _]| common.bits() == 8).or(mixed).or(common) {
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
