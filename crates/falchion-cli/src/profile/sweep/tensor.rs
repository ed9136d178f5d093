//! Types and tensors, as CUTLASS spells them.

use anyhow::{Result, bail, ensure};
use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use falchion_core::ElementType;

use super::operation::Tensor;

#[derive(Clone, Copy, PartialEq)]
pub enum TypeFilter {
    Any,
    /// A C that is not read. Any kernel can do without one.
    Void,
    /// Any 8-bit float.
    Fp8,
    One(ElementType),
}

#[derive(Clone, Copy)]
pub struct TensorFilter {
    pub element: TypeFilter,
    /// `None` matches both.
    pub order: Option<Matrix>,
}

impl TypeFilter {
    pub fn matches(self, element: ElementType) -> bool {
        match self {
            Self::Any | Self::Void => true,
            Self::Fp8 => element.is_fp8(),
            Self::One(only) => only == element,
        }
    }
}

impl TensorFilter {
    pub fn matches(&self, tensor: Tensor) -> bool {
        self.element.matches(tensor.element) && self.order.is_none_or(|order| order == tensor.order)
    }
}

/// Reads `TYPE[:LAYOUT]` for A, B or D.
pub fn filter(text: &str) -> Result<TensorFilter> {
    let filter = source_filter(text)?;
    ensure!(filter.element != TypeFilter::Void, "only C can be void");
    Ok(filter)
}

/// Reads `TYPE[:LAYOUT]` for C, whose type may be `void`.
pub fn source_filter(text: &str) -> Result<TensorFilter> {
    let (name, layout) = text.split_once(':').unwrap_or((text, "*"));
    let order = match layout.trim().to_lowercase().as_str() {
        "*" => None,
        "row" | "t" => Some(RowMajor),
        "column" | "col" | "n" => Some(ColumnMajor),
        _ => bail!("expected a layout of row, t, column, col, n or *, found {layout:?}"),
    };
    let is_void = name.trim().eq_ignore_ascii_case("void");
    Ok(TensorFilter { element: if is_void { TypeFilter::Void } else { element(name)? }, order })
}

/// Reads Falchion's name for a type, or CUTLASS's.
pub fn element(name: &str) -> Result<TypeFilter> {
    Ok(TypeFilter::One(match name.trim().to_lowercase().as_str() {
        // `static` is the run-time type of a kernel whose type is fixed, as all of Falchion's are.
        "*" | "static" => return Ok(TypeFilter::Any),
        "f8" => return Ok(TypeFilter::Fp8),
        "cf32" => ElementType::C32,
        "cf64" => ElementType::C64,
        // CUTLASS spells `e4m3` as `fe4m3`.
        name if name.starts_with("fe") => name[1..].parse()?,
        name => name.parse()?,
    }))
}
