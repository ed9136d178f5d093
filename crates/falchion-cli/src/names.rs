//! The names of types and generations on the command line.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use falchion::Arch;
use falchion_core::ElementType;

/// Reads one of `types`, by its own name or by those that NumPy and PyTorch use.
pub fn element_type(types: &'static [ElementType]) -> impl TypedValueParser<Value = ElementType> {
    one_of(types, |element| PossibleValue::new(element.name()).aliases(aliases(element)))
}

/// Reads a generation, as ptxas names it or as the kernels' names do.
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

fn aliases(element: ElementType) -> &'static [&'static str] {
    match element {
        ElementType::F16 => &["float16", "fp16"],
        ElementType::Bf16 => &["bfloat16"],
        ElementType::F32 => &["float32", "fp32"],
        ElementType::F64 => &["float64", "fp64"],
        ElementType::C32 => &["complex64"],
        ElementType::C64 => &["complex128"],
        ElementType::E4m3 => &["float8_e4m3fn"],
        ElementType::E5m2 => &["float8_e5m2"],
        ElementType::S8 => &["int8", "i8"],
        ElementType::U8 => &["uint8"],
        ElementType::S32 => &["int32", "i32"],
        _ => &[],
    }
}
