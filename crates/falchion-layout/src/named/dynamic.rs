//! A named layout whose parameters are run-time values.

use super::LayoutFamily;
use super::axes::Axes;
use super::family::require_count;
use crate::coordinate::advance;
use crate::formula::{
    Blocked, Multiplicand, SwappedChunks, Tensor4D, Vector, VoltaCongruous, VoltaCrosswise,
};
use crate::validity::require_capacity_fits;
use crate::{Coordinate, ValidityError};

#[derive(Clone, Copy, Debug)]
pub(super) enum Formula {
    Vector(Vector),
    Blocked(Blocked),
    Tensor4D(Tensor4D),
    Multiplicand(Multiplicand),
    SwappedChunks(SwappedChunks),
    VoltaCongruous(VoltaCongruous),
    VoltaCrosswise(VoltaCrosswise),
}

/// Evaluates `$body` with `$inner` as the formula inside. A trait could not hold their `const fn`s.
macro_rules! with_formula {
    ($formula:expr, |$inner:ident| $body:expr) => {
        match $formula {
            Formula::Vector($inner) => $body,
            Formula::Blocked($inner) => $body,
            Formula::Tensor4D($inner) => $body,
            Formula::Multiplicand($inner) => $body,
            Formula::SwappedChunks($inner) => $body,
            Formula::VoltaCongruous($inner) => $body,
            Formula::VoltaCrosswise($inner) => $body,
        }
    };
}

/// A named layout with run-time parameters, and an extent that is valid for it.
///
/// It runs the same formula as the type of that name.
///
/// ```
/// use falchion_layout::{DynamicLayout, LayoutFamily};
///
/// let family = LayoutFamily::find("RowMajorInterleaved").unwrap();
/// let layout = DynamicLayout::new(family, &[2], &[2, 3], None)?;
/// assert_eq!(layout.stride(), [6]);
/// assert!(layout.offsets().eq([0, 2, 4, 1, 3, 5]));
/// # Ok::<(), falchion_layout::ValidityError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct DynamicLayout {
    formula: Formula,
    axes: Axes,
    extent: [u32; 4],
    stride: [u64; 3],
    stride_count: usize,
}

impl DynamicLayout {
    /// Checks the parameters, the extent and the stride, which is packed if `None`.
    pub fn new(
        family: &LayoutFamily,
        parameters: &[u32],
        extent: &[u32],
        stride: Option<&[u64]>,
    ) -> Result<Self, ValidityError> {
        let given = stride.unwrap_or_default();
        require_count(
            extent.len(),
            family.axes.len(),
            "the extent must have a number for each axis",
        )?;
        if stride.is_some() {
            require_count(
                given.len(),
                family.strides,
                "the number of strides must be the layout's",
            )?;
        }
        let (formula, axes) = (family.build)(parameters, padded(given))?;
        let mut layout = Self {
            formula,
            axes,
            extent: padded(extent),
            stride: padded(given),
            stride_count: family.strides,
        };
        with_formula!(formula, |formula| {
            let extent = layout.to_formula(extent);
            if stride.is_none() {
                layout.stride = padded(&formula.packed(extent));
            }
            formula.check(padded(&layout.stride), extent)?;
        });
        require_capacity_fits(layout.capacity())?;
        Ok(layout)
    }

    /// The extent, in the order of [`LayoutFamily::axes`].
    pub fn extent(&self) -> &[u32] {
        &self.extent[..self.axes.names.len()]
    }

    /// The strides.
    pub fn stride(&self) -> &[u64] {
        &self.stride[..self.stride_count]
    }

    /// How many elements to allocate.
    pub fn capacity(&self) -> u64 {
        with_formula!(self.formula, |formula| {
            formula.capacity(padded(&self.stride), self.to_formula(&self.extent))
        })
    }

    /// Where `coord` is stored, or `None` if it is not inside the extent.
    pub fn offset(&self, coord: &[u32]) -> Option<u64> {
        let extent = self.extent();
        let inside =
            coord.len() == extent.len() && coord.iter().zip(extent).all(|(i, end)| i < end);
        inside.then(|| {
            with_formula!(self.formula, |formula| {
                formula.offset(padded(&self.stride), self.to_formula(coord))
            })
        })
    }

    /// The components of the coordinate stored at `offset`, or `None` if that is padding.
    pub fn inverse(&self, offset: u64) -> Option<impl Iterator<Item = u32> + use<>> {
        let coord = self.exchanged(with_formula!(self.formula, |formula| {
            padded(&formula.inverse(padded(&self.stride), offset).components())
        }));
        let rank = self.extent().len();
        (self.offset(&coord[..rank]) == Some(offset)).then(|| coord.into_iter().take(rank))
    }

    /// The offset of every coordinate inside the extent, last component fastest.
    pub fn offsets(&self) -> impl Iterator<Item = u64> {
        core::iter::successors(Some([0; 4]), |&coord| {
            let mut next = coord;
            (!self.extent().contains(&0) && advance(&mut next, self.extent())).then_some(next)
        })
        .filter_map(|coord| self.offset(&coord[..self.extent().len()]))
    }

    fn to_formula<const RANK: usize, C>(self, coord: &[u32]) -> C
    where
        C: Coordinate<Components = [u32; RANK]>,
    {
        C::from_components(padded(&self.exchanged(padded(coord))))
    }

    fn exchanged(&self, mut coord: [u32; 4]) -> [u32; 4] {
        if self.axes.exchanged {
            coord.swap(0, 1);
        }
        coord
    }
}

/// The first `COUNT` of `values`, followed by ones.
fn padded<T: Copy + From<u8>, const COUNT: usize>(values: &[T]) -> [T; COUNT] {
    core::array::from_fn(|i| values.get(i).copied().unwrap_or(T::from(1)))
}
