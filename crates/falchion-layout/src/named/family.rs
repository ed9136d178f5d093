//! The table of named layouts.

use super::axes::Axes;
use super::dynamic::Formula;
use super::{matrix, run_time_order, tensor_4d, tensor_op, vector, volta};
use crate::ValidityError;
use crate::validity::{Expected, require};

/// Makes a formula from the parameters and the strides.
type Build = fn(&[u32], [u64; 3]) -> Result<(Formula, Axes), ValidityError>;

/// A named layout before its parameters are chosen, for tools that choose them at run time.
///
/// [`DynamicLayout::new`](super::DynamicLayout::new) makes a layout from it.
#[derive(Clone, Copy, Debug)]
pub struct LayoutFamily {
    pub(super) name: &'static str,
    pub(super) parameters: &'static [&'static str],
    pub(super) axes: &'static [&'static str],
    pub(super) strides: usize,
    pub(super) build: Build,
}

impl LayoutFamily {
    /// Every named layout.
    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        [
            vector::FAMILIES,
            matrix::FAMILIES,
            run_time_order::FAMILIES,
            tensor_4d::FAMILIES,
            tensor_op::FAMILIES,
            volta::FAMILIES,
        ]
        .into_iter()
        .flatten()
    }

    /// The layout whose type has exactly this name.
    pub fn find(name: &str) -> Option<&'static Self> {
        Self::all().find(|family| family.name == name)
    }

    /// The name of the layout's type.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The names of its const parameters. `ContiguousMatrix` and `GeneralMatrix` have none, and
    /// take their order here: 0, the default, for column-major and 1 for row-major.
    pub const fn parameters(&self) -> &'static [&'static str] {
        self.parameters
    }

    /// The names of the layout's coordinates.
    pub const fn axes(&self) -> &'static [&'static str] {
        self.axes
    }

    /// The number of the layout's strides.
    pub const fn stride_count(&self) -> usize {
        self.strides
    }
}

/// The parameters as an array, if there are `COUNT` of them.
pub(super) fn exactly<const COUNT: usize>(
    parameters: &[u32],
) -> Result<[u32; COUNT], ValidityError> {
    require_count(parameters.len(), COUNT, "the number of parameters must be the layout's")?;
    Ok(core::array::from_fn(|i| parameters[i]))
}

pub(super) fn require_count(
    found: usize,
    count: usize,
    rule: &'static str,
) -> Result<(), ValidityError> {
    require(found as u64, Expected::Exactly(count as u64), rule)
}
