//! The names of types and architectures on the command line.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use falchion::Arch;
use falchion_core::ElementType;

/// Reads one of `types`, by its own name or by those that NumPy and PyTorch use.
pub fn element_type(types: &'static [ElementType]) -> impl TypedValueParser<Value = ElementType> {
    one_of(types, |element| PossibleValue::new(element.name()).aliases(aliases(element)))
}

/// Reads an architecture, as ptxas names it or as the kernels' names do.
pub fn arch() -> impl TypedValueParser<Value = Arch> {
    one_of(&[Arch::Sm75, Arch::Sm80, Arch::Sm90a], |arch| match arch {
        Arch::Sm75 => PossibleValue::new("sm_75").alias("sm75"),
        Arch::Sm80 => PossibleValue::new("sm_80").alias("sm80"),
        _ => PossibleValue::new("sm_90a").aliases(["sm90a", "sm_90", "sm90"]),
    })
}

fn one_of<T: Copy + Send + Sync>(
    values: &'static [T],
    names: fn(T) -> PossibleValue,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(values.iter().copied().map(names)).try_map(move |text| {
        values.iter().copied().find(|&value| names(value).matches(&text, false)).ok_or("unknown")
    })
}

fn aliases(element: ElementType) -> impl Iterator<Item = &'static str> {
    let short = match element {
        ElementType::F16 => Some("fp16"),
        ElementType::F32 => Some("fp32"),
        ElementType::F64 => Some("fp64"),
        ElementType::S8 => Some("i8"),
        ElementType::S32 => Some("i32"),
        _ => None,
    };
    element.numpy_name().into_iter().chain(short)
}
