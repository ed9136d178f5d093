//! Array lengths as types.

use typenum::{B0, B1, U0, U1, UInt, Unsigned};

/// The length of an [`Array`](crate::Array): any [`typenum`] unsigned number. The trait is sealed.
///
/// Lengths computed through this trait are lengths again, so generic code needs no `where` clause:
///
/// ```
/// use falchion_core::{Array, Length, typenum::{U2, U3}};
///
/// fn outer<M: Length, N: Length>(a: Array<f32, M>, b: Array<f32, N>) -> Array<f32, M::Times<N>> {
///     Array::from_fn(|index| a[index / N::USIZE] * b[index % N::USIZE])
/// }
/// let product = outer::<U2, U3>([1.0, 2.0].into(), [1.0, 10.0, 100.0].into());
/// assert_eq!(product.as_slice(), [1.0, 10.0, 100.0, 2.0, 20.0, 200.0]);
/// ```
pub trait Length: Unsigned + Digits {
    /// The sum of this length and `Other`.
    type Plus<Other: Length>: Length;
    /// The product of this length and `Other`.
    type Times<Other: Length>: Length;
    /// Half this length, rounded up.
    type Half: Length;
}

/// The steps of binary arithmetic that [`Length`] is built from.
pub trait Digits {
    /// A type laid out as `[Unit; self]`.
    type Repeat<Unit: Copy + Send + Sync>: Copy + Send + Sync;
    type Incremented: Length;
    type ShiftedLeft: Length;
    type ShiftedRight: Length;
    /// `Other` plus this number's lowest bit.
    type AddLowBitTo<Other: Length>: Length;
}

/// `[Unit; 2 * half + ODD]`, where `Half` is laid out as `[Unit; half]`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Halves<Half, Unit, const ODD: usize>([Half; 2], [Unit; ODD]);

impl Length for U0 {
    type Plus<Other: Length> = Other;
    type Times<Other: Length> = U0;
    type Half = U0;
}

impl Digits for U0 {
    type Repeat<Unit: Copy + Send + Sync> = [Unit; 0];
    type Incremented = U1;
    type ShiftedLeft = U0;
    type ShiftedRight = U0;
    type AddLowBitTo<Other: Length> = Other;
}

type Double<N> = <N as Digits>::ShiftedLeft;

/// `2 * High + Other`.
type DoublePlus<High, Other> =
    <Other as Digits>::AddLowBitTo<Double<<High as Length>::Plus<<Other as Digits>::ShiftedRight>>>;

impl<High: Length> Length for UInt<High, B0> {
    type Plus<Other: Length> = DoublePlus<High, Other>;
    type Times<Other: Length> = Double<High::Times<Other>>;
    type Half = High;
}

impl<High: Length> Digits for UInt<High, B0> {
    type Repeat<Unit: Copy + Send + Sync> = Halves<High::Repeat<Unit>, Unit, 0>;
    type Incremented = UInt<High, B1>;
    type ShiftedLeft = UInt<Self, B0>;
    type ShiftedRight = High;
    type AddLowBitTo<Other: Length> = Other;
}

impl<High: Length> Length for UInt<High, B1> {
    type Plus<Other: Length> = <DoublePlus<High, Other> as Digits>::Incremented;
    type Times<Other: Length> = DoublePlus<High::Times<Other>, Other>;
    type Half = High::Incremented;
}

impl<High: Length> Digits for UInt<High, B1> {
    type Repeat<Unit: Copy + Send + Sync> = Halves<High::Repeat<Unit>, Unit, 1>;
    type Incremented = UInt<High::Incremented, B0>;
    type ShiftedLeft = UInt<Self, B0>;
    type ShiftedRight = High;
    type AddLowBitTo<Other: Length> = Other::Incremented;
}
