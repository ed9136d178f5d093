//! Coordinates, which also serve as extents.

use bytemuck::{Pod, Zeroable};
use core::{fmt, ops};

macro_rules! coordinate {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident,)* }) => {
        $(#[$doc])*
        ///
        /// The arithmetic operators work on each component, as they do on `u32`.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: u32,)*
        }

        impl $name {
            /// Makes a coordinate from its components.
            #[inline(always)]
            pub const fn new($($field: u32),*) -> Self {
                Self { $($field),* }
            }

            /// How many tiles of the extent `tile` cover this extent along each axis.
            ///
            /// # Panics
            ///
            /// If a component of `tile` is 0.
            #[inline(always)]
            pub const fn div_ceil(self, tile: Self) -> Self {
                Self { $($field: self.$field.div_ceil(tile.$field)),* }
            }

            /// Whether `coordinate` is below this extent along every axis.
            #[inline(always)]
            pub const fn contains(self, coordinate: Self) -> bool {
                $((coordinate.$field < self.$field))&*
            }
        }

        coordinate!(@operator $name { $($field)* } Add add AddAssign add_assign);
        coordinate!(@operator $name { $($field)* } Sub sub SubAssign sub_assign);
        coordinate!(@operator $name { $($field)* } Mul mul MulAssign mul_assign);
        coordinate!(@operator $name { $($field)* } Div div DivAssign div_assign);
    };
    (@operator $name:ident { $($field:ident)* } $trait:ident $method:ident $assign_trait:ident $assign:ident) => {
        impl ops::$trait for $name {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self { $($field: ops::$trait::$method(self.$field, other.$field)),* }
            }
        }

        impl ops::$assign_trait for $name {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                *self = ops::$trait::$method(*self, other);
            }
        }
    };
}

coordinate! {
    /// A position in a matrix, or a matrix's extent.
    MatrixCoord {
        /// The row.
        row,
        /// The column.
        column,
    }
}

coordinate! {
    /// A position in a batch of images, or its extent.
    Tensor4DCoord {
        /// The image.
        n,
        /// The row.
        h,
        /// The column.
        w,
        /// The channel.
        c,
    }
}

coordinate! {
    /// A position in the product of an m×k and a k×n matrix, a tile's shape or a problem's size.
    ///
    /// ```
    /// use falchion_core::GemmCoord;
    ///
    /// const TILE: GemmCoord = GemmCoord::new(128, 256, 64);
    /// assert_eq!(GemmCoord::new(1000, 512, 65).div_ceil(TILE).to_string(), "8x2x2");
    /// ```
    GemmCoord {
        /// Along the rows of A and of the output.
        m,
        /// Along the columns of B and of the output.
        n,
        /// Along the sum: the columns of A and the rows of B.
        k,
    }
}

impl MatrixCoord {
    /// This position in the transposed matrix.
    #[inline(always)]
    #[must_use]
    pub const fn transposed(self) -> Self {
        Self::new(self.column, self.row)
    }
}

impl GemmCoord {
    /// The part that concerns A.
    #[inline(always)]
    pub const fn mk(self) -> MatrixCoord {
        MatrixCoord::new(self.m, self.k)
    }

    /// The part that concerns B.
    #[inline(always)]
    pub const fn kn(self) -> MatrixCoord {
        MatrixCoord::new(self.k, self.n)
    }

    /// The part that concerns the output.
    #[inline(always)]
    pub const fn mn(self) -> MatrixCoord {
        MatrixCoord::new(self.m, self.n)
    }
}

impl fmt::Display for GemmCoord {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}x{}", self.m, self.n, self.k)
    }
}
