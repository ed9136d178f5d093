//! The formats of weights, and their names.

use std::fmt;
use std::str::FromStr;

use falchion::numbers::ElementType::{self, Bf16, E4m3, E5m2, F16, S8, U8};
use falchion::packed::GgufKind;

use crate::error::{Error, Result};

/// The format of a problem's weights.
///
/// | Name | Weights |
/// |---|---|
/// | `int4_g128`, `int8_channel` | Integers with a scale for each group or row. `_zeros` adds zero points, and `_reordered` after that GPTQ's `g_idx` |
/// | `e4m3_channel`, `e4m3_g128` | 8-bit floats with such scales |
/// | `mxfp4`, `nvfp4` | 4-bit floats |
/// | `q4_0`, `q8_0`, `q4_k`, `q6_k` | GGUF's blocks |
/// | `sparse_bf16`, `sparse_e4m3`, `sparse_s8` | 2:4 sparse, in any type of 16 or 8 bits |
/// | `e4m3_block` | 8-bit floats with block scales, which the activations have too |
/// | `e4m3` | Plain 8-bit floats, as the activations are |
/// | `bf16`, `f16`, `f32` | Plain floats of this type, as the activations are |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs)]
pub enum Weights {
    Integers { bits: u32, group: Option<usize>, has_zeros: bool, is_reordered: bool },
    Fp8 { group: Option<usize> },
    Mxfp4,
    Nvfp4,
    Gguf(GgufKind),
    Sparse(ElementType),
    DenseFp8 { has_block_scales: bool },
    Plain(ElementType),
}

impl Weights {
    /// Whether the activations are of 16 bits, and the weights are rounded to their type.
    pub fn is_quantized(self) -> bool {
        !matches!(self, Self::Sparse(_) | Self::DenseFp8 { .. } | Self::Plain(_))
    }

    /// The type of weights that are not packed.
    pub(super) fn dense_element(self) -> ElementType {
        if let Self::Plain(element) = self { element } else { E4m3 }
    }

    /// What k must be a multiple of.
    pub fn k_unit(self) -> usize {
        match self {
            Self::Integers { bits, .. } => 32 / bits as usize,
            Self::Mxfp4 | Self::Nvfp4 => 2,
            Self::Gguf(kind) => kind.block()[0],
            _ => 1,
        }
    }

    fn parse(name: &str) -> Option<Self> {
        let group = |word: &str| match word {
            "channel" => Some(None),
            _ => word.strip_prefix('g')?.parse().ok().filter(|&size| size > 0).map(Some),
        };
        Some(match Vec::from_iter(name.split('_'))[..] {
            [codes @ ("int4" | "int8"), scales, ref options @ ..] => {
                let (has_zeros, is_reordered) = match options {
                    [] => (false, false),
                    ["zeros"] => (true, false),
                    ["reordered"] => (false, true),
                    ["zeros", "reordered"] => (true, true),
                    _ => return None,
                };
                let bits = if codes == "int4" { 4 } else { 8 };
                Self::Integers { bits, group: group(scales)?, has_zeros, is_reordered }
            }
            ["e4m3"] => Self::DenseFp8 { has_block_scales: false },
            ["e4m3", "block"] => Self::DenseFp8 { has_block_scales: true },
            ["e4m3", scales] => Self::Fp8 { group: group(scales)? },
            [float @ ("bf16" | "f16" | "f32")] => Self::Plain(float.parse().ok()?),
            ["mxfp4"] => Self::Mxfp4,
            ["nvfp4"] => Self::Nvfp4,
            ["sparse", element] => Self::Sparse(
                element.parse().ok().filter(|it| [F16, Bf16, E4m3, E5m2, S8, U8].contains(it))?,
            ),
            _ => Self::Gguf(name.parse().ok()?),
        })
    }
}

impl FromStr for Weights {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::parse(&name.to_ascii_lowercase()).ok_or_else(|| {
            Error::InvalidProblem(format!(
                "{name:?} is no format of weights, such as int4_g128, int4_g32_zeros, int8_channel, e4m3_channel, \
                 mxfp4, nvfp4, q4_k, sparse_bf16 or e4m3_block"
            ))
        })
    }
}

impl fmt::Display for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scales =
            |group: Option<usize>| group.map_or("channel".to_owned(), |size| format!("g{size}"));
        let word = |is_there: bool, word: &'static str| if is_there { word } else { "" };
        match *self {
            Self::Integers { bits, group, has_zeros, is_reordered } => {
                let (zeros, reordered) =
                    (word(has_zeros, "_zeros"), word(is_reordered, "_reordered"));
                write!(f, "int{bits}_{}{zeros}{reordered}", scales(group))
            }
            Self::Fp8 { group } => write!(f, "e4m3_{}", scales(group)),
            Self::Mxfp4 => f.write_str("mxfp4"),
            Self::Nvfp4 => f.write_str("nvfp4"),
            Self::Gguf(kind) => f.write_str(&format!("{kind:?}").to_lowercase()),
            Self::Plain(element) => write!(f, "{element}"),
            Self::Sparse(element) => write!(f, "sparse_{element}"),
            Self::DenseFp8 { has_block_scales } => {
                write!(f, "e4m3{}", word(has_block_scales, "_block"))
            }
        }
    }
}
