//! Operations on every element of an array. Each means what its namesake in [`crate::math`] does.

use crate::math::Operation;
use crate::{Array, ConvertFrom, Element, Length, Real, Rounding, Saturation};
use core::ops;

impl<T: Element, N: Length> Array<T, N> {
    /// Applies `function` to each element.
    #[inline(always)]
    pub fn map<U: Element>(self, mut function: impl FnMut(T) -> U) -> Array<U, N> {
        Array::from_fn(|index| function(self.get(index)))
    }

    /// Applies `function` to each element and its counterpart in `other`.
    #[inline(always)]
    pub fn zip<U: Element, V: Element>(
        self,
        other: Array<U, N>,
        mut function: impl FnMut(T, U) -> V,
    ) -> Array<V, N> {
        Array::from_fn(|index| function(self.get(index), other.get(index)))
    }

    /// Converts each element as [`ConvertFrom::convert_from`] does, with packed instructions.
    #[inline(always)]
    pub fn convert<U: ConvertFrom<T>>(self) -> Array<U, N> {
        self.convert_with(Rounding::NearestEven, Saturation::default_for(U::TYPE))
    }

    /// Converts each element as [`ConvertFrom::convert_from_with`] does, with packed instructions.
    #[inline(always)]
    pub fn convert_with<U: ConvertFrom<T>>(
        self,
        rounding: Rounding,
        saturation: Saturation,
    ) -> Array<U, N> {
        U::convert_from_array(self, rounding, saturation)
    }

    /// `self * factor + addend`, rounded once.
    #[inline(always)]
    pub fn fma(self, factor: Self, addend: Self) -> Self {
        self.operate(Operation::MultiplyAdd, factor, addend)
    }

    /// The complex conjugates. Real elements stay as they are.
    #[inline(always)]
    pub fn conj(self) -> Self {
        self.operate(Operation::Conjugate, self, self)
    }

    #[inline(always)]
    fn operate(self, operation: Operation, b: Self, c: Self) -> Self {
        Self::from_pair_fn(
            #[inline(always)]
            |index| T::operate_on_pairs(operation, self.pair(index), b.pair(index), c.pair(index)),
        )
    }
}

impl<T: Real, N: Length> Array<T, N> {
    /// The smaller of each two elements, as [`math::min`](crate::math::min) picks it.
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.operate(Operation::Minimum, other, other)
    }

    /// The larger of each two elements, as [`math::max`](crate::math::max) picks it.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.operate(Operation::Maximum, other, other)
    }

    /// The absolute values.
    #[inline(always)]
    pub fn abs(self) -> Self {
        self.operate(Operation::Absolute, self, self)
    }
}

impl<T: Element, N: Length> ops::Neg for Array<T, N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.operate(Operation::Negate, self, self)
    }
}

macro_rules! operator {
    ($operation:ident: $trait:ident $method:ident, $assign_trait:ident $assign:ident) => {
        impl<T: Element, N: Length> ops::$trait for Array<T, N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.operate(Operation::$operation, other, other)
            }
        }

        impl<T: Element, N: Length> ops::$assign_trait for Array<T, N> {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                *self = ops::$trait::$method(*self, other);
            }
        }
    };
}

operator!(Add: Add add, AddAssign add_assign);
operator!(Subtract: Sub sub, SubAssign sub_assign);
operator!(Multiply: Mul mul, MulAssign mul_assign);
