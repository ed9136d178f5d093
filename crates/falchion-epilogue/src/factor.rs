//! Multiplying by α and β.

use falchion_core::{Complex, Element, Real, fma, math};

/// The type of α and β.
pub trait Factor: Element {
    /// `self * x`.
    fn times(self, x: Self) -> Self;

    /// `self * x + addend`.
    fn times_plus(self, x: Self, addend: Self) -> Self;
}

macro_rules! real_factors {
    ($($type:ty),*) => {$(
        impl Factor for $type {
            #[inline(always)]
            fn times(self, x: Self) -> Self {
                math::mul(self, x)
            }

            #[inline(always)]
            fn times_plus(self, x: Self, addend: Self) -> Self {
                fma(self, x, addend)
            }
        }
    )*};
}

real_factors!(f32, f64);

/// A part of the factor that is 0 adds no term. So a real factor scales each part of `x` alone, and an
/// infinity in one makes no NaN of the other.
impl<T: Real> Factor for Complex<T>
where
    Self: Element,
{
    #[inline(always)]
    fn times(self, x: Self) -> Self {
        // Adding −0 changes no number, not even +0.
        self.times_plus(x, math::neg(Self::default()))
    }

    #[inline(always)]
    fn times_plus(self, x: Self, addend: Self) -> Self {
        let plus =
            |part: T, x: T, sum: T| if part == T::default() { sum } else { fma(part, x, sum) };
        let [re, im] = [plus(self.re, x.re, addend.re), plus(self.re, x.im, addend.im)];
        Self::new(plus(math::neg(self.im), x.im, re), plus(self.im, x.re, im))
    }
}
