//! What a user's load, MMA step or tile domain takes at each run.

use bytemuck::Pod;
use falchion_core::{Element, GemmCoord};
use falchion_epilogue::Projection;
use falchion_epilogue::fusion::{Matrix, Parameter, Vector};
use falchion_epilogue::internal::{Access, Use};

/// A struct from [`parameters!`](falchion_epilogue::fusion::parameters) that is a part of a mainloop, such as a
/// [`RowMap`](falchion_threadblock::load::RowMap) or a [`StageMma`](falchion_threadblock::mma::StageMma).
///
/// Each run of the kernel takes one. Its memory is checked, and ordered with other streams, as a problem's is.
pub trait Arguments: Parameter {
    /// Says how large its vectors and matrices must be for a product of this `size`.
    fn extents(&self, size: GemmCoord, extents: &mut Extents<'_>);
}

/// Takes the extents that [`Arguments`] need. An error calls each by its `name`.
///
/// A [batched](Vector::batched) vector or matrix must also have all of the problem's batches or groups.
pub struct Extents<'a>(pub(crate) &'a mut dyn FnMut(&'static str, Use<'_>, GemmCoord));

impl Extents<'_> {
    /// Requires `vector` to have `len` entries.
    pub fn vector<T: Element + Pod>(
        &mut self,
        name: &'static str,
        vector: Vector<'_, T>,
        len: u32,
    ) {
        let (operand, at) = (vector.erased(), Projection::PER_COLUMN);
        let used = Use { operand, at, bytes: size_of::<T>(), access: Access::Read };
        self.0(name, used, GemmCoord::new(1, len, 0));
    }

    /// Requires `matrix` to have so many rows and columns.
    pub fn matrix<T: Element + Pod>(
        &mut self,
        name: &'static str,
        matrix: Matrix<'_, T>,
        [rows, columns]: [u32; 2],
    ) {
        let (operand, at) = (matrix.erased(), Projection::PER_ELEMENT);
        let used = Use { operand, at, bytes: size_of::<T>(), access: Access::Read };
        self.0(name, used, GemmCoord::new(rows, columns, 0));
    }
}
