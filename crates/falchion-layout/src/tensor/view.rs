//! `TensorView`: elements, a layout and a checked extent.

use core::ops::{Deref, DerefMut, Index, IndexMut};

use super::TensorRef;
use crate::validity::{Expected, require};
use crate::{Coordinate, LayoutTranspose, MatrixCoord, NamedLayout, ValidityError};

/// A slice seen through a layout, with an extent. Every coordinate inside the extent has an
/// element of its own.
///
/// `S` is `&[T]`, `&mut [T]` or anything else that dereferences to a slice, such as `Vec<T>`.
///
/// ```
/// use falchion_layout::{MatrixCoord, RowMajor, TensorView};
///
/// let mut matrix = TensorView::new(vec![0; 12], RowMajor::new(4), MatrixCoord::new(3, 4))?;
/// matrix.view_mut().subview(MatrixCoord::new(1, 2), MatrixCoord::new(2, 2))?.fill(7);
/// assert_eq!(matrix.view().transposed()[MatrixCoord::new(3, 1)], 7);
/// assert_eq!(matrix.into_data(), [0, 0, 0, 0, 0, 0, 7, 7, 0, 0, 7, 7]);
/// # Ok::<(), falchion_layout::ValidityError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TensorView<S, L: NamedLayout> {
    reference: TensorRef<S, L>,
    extent: L::Coord,
}

impl<T, S: Deref<Target = [T]>, L: NamedLayout> TensorView<S, L> {
    /// `data` seen through `layout`, which must be valid for `extent` and have a capacity that
    /// `data` holds.
    pub fn new(data: S, layout: L, extent: L::Coord) -> Result<Self, ValidityError> {
        layout.validate(extent)?;
        let capacity = Expected::AtLeast(layout.capacity(extent));
        require(data.len() as u64, capacity, "the slice must hold the layout's capacity")?;
        Ok(Self { reference: TensorRef::new(data, layout), extent })
    }

    /// The extent.
    #[inline]
    pub fn extent(&self) -> L::Coord {
        self.extent
    }

    /// The layout.
    #[inline]
    pub fn layout(&self) -> L {
        self.reference.layout()
    }

    /// The same elements without the extent.
    #[inline]
    pub fn into_ref(self) -> TensorRef<S, L> {
        self.reference
    }

    /// Gives the whole storage back, even from a sub-view.
    #[inline]
    pub fn into_data(self) -> S {
        self.reference.into_data()
    }

    /// Whether `coord` is inside the extent.
    #[inline]
    pub fn contains(&self, coord: L::Coord) -> bool {
        let (coord, extent) = (coord.components(), self.extent.components());
        coord.as_ref().iter().zip(extent.as_ref()).all(|(component, end)| component < end)
    }

    /// The element at `coord`, or `None` if that is outside the extent.
    #[inline]
    pub fn get(&self, coord: L::Coord) -> Option<&T> {
        if self.contains(coord) { self.reference.get(coord) } else { None }
    }

    /// The elements, last coordinate fastest.
    pub fn iter<'a>(&'a self) -> impl Iterator<Item = &'a T>
    where
        T: 'a,
    {
        self.extent.coordinates().map(|coord| &self.reference[coord])
    }

    /// A shared borrow of the same elements.
    #[inline]
    pub fn view(&self) -> TensorView<&[T], L> {
        TensorView { reference: self.reference.reborrow(), extent: self.extent }
    }

    /// The part that starts at `origin` and has `extent`, which must lie inside this view.
    ///
    /// Any origin will do, in swizzled and blocked layouts too.
    pub fn subview(self, origin: L::Coord, extent: L::Coord) -> Result<Self, ValidityError> {
        let [starts, lengths, ends] = [origin, extent, self.extent].map(Coordinate::components);
        for (axis, &end) in ends.as_ref().iter().enumerate() {
            let reach = u64::from(starts.as_ref()[axis]) + u64::from(lengths.as_ref()[axis]);
            require(reach, Expected::AtMost(end.into()), "a sub-view must end inside its view")?;
        }
        Ok(Self { reference: self.reference.shifted(origin), extent })
    }

    /// The same elements with rows and columns exchanged.
    #[inline]
    pub fn transposed(self) -> TensorView<S, L::Transposed>
    where
        L: LayoutTranspose,
    {
        let extent = MatrixCoord::new(self.extent.column, self.extent.row);
        TensorView { reference: self.reference.transposed(), extent }
    }
}

impl<T, S: DerefMut<Target = [T]>, L: NamedLayout> TensorView<S, L> {
    /// The element at `coord`, or `None` if that is outside the extent.
    #[inline]
    pub fn get_mut(&mut self, coord: L::Coord) -> Option<&mut T> {
        if self.contains(coord) { self.reference.get_mut(coord) } else { None }
    }

    /// An exclusive borrow of the same elements.
    #[inline]
    pub fn view_mut(&mut self) -> TensorView<&mut [T], L> {
        TensorView { reference: self.reference.reborrow_mut(), extent: self.extent }
    }

    /// Sets every element to `value`. Padding is left alone.
    pub fn fill(&mut self, value: T)
    where
        T: Clone,
    {
        self.fill_with(|_| value.clone());
    }

    /// Sets every element from its coordinate. Padding is left alone.
    pub fn fill_with(&mut self, mut element: impl FnMut(L::Coord) -> T) {
        for coord in self.extent.coordinates() {
            self.reference[coord] = element(coord);
        }
    }
}

/// Panics where [`TensorView::get`] returns `None`.
impl<T, S: Deref<Target = [T]>, L: NamedLayout> Index<L::Coord> for TensorView<S, L> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, coord: L::Coord) -> &T {
        assert!(self.contains(coord), "{coord:?} is outside the extent {:?}", self.extent);
        &self.reference[coord]
    }
}

impl<T, S: DerefMut<Target = [T]>, L: NamedLayout> IndexMut<L::Coord> for TensorView<S, L> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, coord: L::Coord) -> &mut T {
        assert!(self.contains(coord), "{coord:?} is outside the extent {:?}", self.extent);
        &mut self.reference[coord]
    }
}
