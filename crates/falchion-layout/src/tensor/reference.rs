//! `TensorRef`: elements and a layout, with no extent.

use core::ops::{Deref, DerefMut, Index, IndexMut};

use crate::{Coordinate, LayoutTranspose, MatrixCoord, NamedLayout};

/// A slice seen through a layout, with no extent: only the slice's length bounds an access.
///
/// `S` is `&[T]`, `&mut [T]` or anything else that dereferences to a slice, such as `Vec<T>`.
///
/// ```
/// use falchion_layout::{MatrixCoord, RowMajor, TensorRef};
///
/// let data = [0, 1, 2, 3, 4, 5];
/// let lower = TensorRef::new(&data[..], RowMajor::new(3)).shifted(MatrixCoord::new(1, 0));
/// assert_eq!(lower[MatrixCoord::new(0, 2)], 5);
/// assert_eq!(lower.get(MatrixCoord::new(1, 0)), None);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TensorRef<S, L: NamedLayout> {
    data: S,
    layout: L,
    /// Kept as a coordinate, not folded into `data`: in a swizzled or blocked layout the offset of
    /// a sum is not the sum of the offsets.
    origin: L::Coord,
}

impl<T, S: Deref<Target = [T]>, L: NamedLayout> TensorRef<S, L> {
    /// `data` seen through `layout`.
    #[inline]
    pub fn new(data: S, layout: L) -> Self {
        Self { data, layout, origin: L::Coord::default() }
    }

    /// The layout.
    #[inline]
    pub fn layout(&self) -> L {
        self.layout
    }

    /// The layout's coordinate of the element that this reference calls zero.
    #[inline]
    pub fn origin(&self) -> L::Coord {
        self.origin
    }

    /// The whole slice, however the reference has been shifted.
    #[inline]
    pub fn data(&self) -> &[T] {
        &self.data
    }

    /// Gives the storage back.
    #[inline]
    pub fn into_data(self) -> S {
        self.data
    }

    /// Where `coord` is in [`data`](Self::data).
    #[inline]
    pub fn offset(&self, coord: L::Coord) -> u64 {
        self.layout.offset(sum(self.origin, coord))
    }

    /// The element at `coord`, or `None` if that is past the end of the slice.
    #[inline]
    pub fn get(&self, coord: L::Coord) -> Option<&T> {
        self.data.get(usize::try_from(self.offset(coord)).ok()?)
    }

    /// The reference whose zero is this one's `coord`. Components saturate at 32 bits.
    #[inline]
    pub fn shifted(self, coord: L::Coord) -> Self {
        Self { origin: sum(self.origin, coord), ..self }
    }

    /// A shared borrow of the same elements.
    #[inline]
    pub fn reborrow(&self) -> TensorRef<&[T], L> {
        TensorRef { data: &self.data, layout: self.layout, origin: self.origin }
    }

    /// The same elements with rows and columns exchanged.
    #[inline]
    pub fn transposed(self) -> TensorRef<S, L::Transposed>
    where
        L: LayoutTranspose,
    {
        let origin = MatrixCoord::new(self.origin.column, self.origin.row);
        TensorRef { data: self.data, layout: self.layout.transposed(), origin }
    }
}

impl<T, S: DerefMut<Target = [T]>, L: NamedLayout> TensorRef<S, L> {
    /// The element at `coord`, or `None` if that is past the end of the slice.
    #[inline]
    pub fn get_mut(&mut self, coord: L::Coord) -> Option<&mut T> {
        let offset = usize::try_from(self.offset(coord)).ok()?;
        self.data.get_mut(offset)
    }

    /// An exclusive borrow of the same elements.
    #[inline]
    pub fn reborrow_mut(&mut self) -> TensorRef<&mut [T], L> {
        TensorRef { data: &mut self.data, layout: self.layout, origin: self.origin }
    }
}

/// Panics where [`TensorRef::get`] returns `None`.
impl<T, S: Deref<Target = [T]>, L: NamedLayout> Index<L::Coord> for TensorRef<S, L> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, coord: L::Coord) -> &T {
        self.get(coord).expect("the coordinate is past the end of the slice")
    }
}

impl<T, S: DerefMut<Target = [T]>, L: NamedLayout> IndexMut<L::Coord> for TensorRef<S, L> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, coord: L::Coord) -> &mut T {
        self.get_mut(coord).expect("the coordinate is past the end of the slice")
    }
}

#[inline]
fn sum<C: Coordinate>(left: C, right: C) -> C {
    let mut sum = left.components();
    for (component, &step) in sum.as_mut().iter_mut().zip(right.components().as_ref()) {
        *component = component.saturating_add(step);
    }
    C::from_components(sum)
}
