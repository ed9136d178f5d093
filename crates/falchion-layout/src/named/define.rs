//! Turns one line into a named layout: its type, and its entry in the run-time table.

pub trait Sealed {}

/// Defines layouts, each as `Name<PARAMETERS>(Coord in axes) = Formula::constructor(arguments);`,
/// and a constant `FAMILIES` that builds the same formulas from run-time parameters.
macro_rules! named_layouts {
    (strides: $strides:tt; $(
        $(#[$doc:meta])*
        $name:ident $(<$($parameter:ident),+>)? ($coord:ident in $axes:ident)
            = $formula:ident::$constructor:ident $arguments:tt;
    )+) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            #[repr(C)]
            pub struct $name $(<$(const $parameter: u32),+>)? {
                stride: [u64; $strides],
            }

            impl $(<$(const $parameter: u32),+>)? $name $(<$($parameter),+>)? {
                const FORMULA: $formula = match $formula::$constructor $arguments {
                    Ok(formula) => formula,
                    Err(error) => panic!("{}", error.rule()),
                };

                super::define::named_layouts!(@new $strides);

                /// The layout without padding for `extent`.
                #[inline(always)]
                pub const fn packed(extent: $coord) -> Self {
                    Self { stride: Self::FORMULA.packed(super::axes::$axes::to_formula(extent)) }
                }

                /// The strides.
                #[inline(always)]
                pub const fn stride(&self) -> [u64; $strides] {
                    self.stride
                }

                /// Where `coord` is stored, counted in elements.
                #[inline(always)]
                pub const fn offset(&self, coord: $coord) -> u64 {
                    Self::FORMULA.offset(self.stride, super::axes::$axes::to_formula(coord))
                }

                /// The coordinate stored at `offset`, if one is; otherwise some other coordinate.
                #[inline(always)]
                pub const fn inverse(&self, offset: u64) -> $coord {
                    super::axes::$axes::from_formula(Self::FORMULA.inverse(self.stride, offset))
                }

                /// How many elements to allocate for `extent`.
                #[inline(always)]
                pub const fn capacity(&self, extent: $coord) -> u64 {
                    Self::FORMULA.capacity(self.stride, super::axes::$axes::to_formula(extent))
                }

                /// Checks the rules that make the offsets inside `extent` distinct and below the
                /// capacity.
                pub const fn validate(&self, extent: $coord) -> Result<(), crate::ValidityError> {
                    let base_extent = super::axes::$axes::to_formula(extent);
                    crate::attempt::attempt!(Self::FORMULA.check(self.stride, base_extent));
                    crate::validity::require_capacity_fits(self.capacity(extent))
                }
            }

            super::define::implement_named_layout! {
                $name $(<$($parameter),+>)?, $coord, $strides, |extent| Self::packed(extent)
            }
        )+

        #[allow(non_snake_case, unused_variables, reason = "they stand for const parameters")]
        pub(super) const FAMILIES: &[super::LayoutFamily] = &[$(
            super::LayoutFamily {
                name: stringify!($name),
                parameters: &[$($(stringify!($parameter)),+)?],
                axes: super::axes::$axes::AXES.names,
                strides: $strides,
                build: |parameters, _| {
                    let [$($($parameter),+)?] = super::family::exactly(parameters)?;
                    let formula = super::dynamic::Formula::$formula($formula::$constructor $arguments?);
                    Ok((formula, super::axes::$axes::AXES))
                },
            }
        ),+];
    };
    (@new 1) => {
        /// The layout with the leading dimension `ld`.
        #[inline(always)]
        pub const fn new(ld: u64) -> Self {
            // Bad parameters stop compilation as soon as the layout is made.
            let _ = Self::FORMULA;
            Self { stride: [ld] }
        }

        /// The leading dimension: the only stride.
        #[inline(always)]
        pub const fn ld(&self) -> u64 {
            self.stride[0]
        }
    };
    (@new 3) => {
        /// The layout with these strides, smallest first.
        #[inline(always)]
        pub const fn new(stride: [u64; 3]) -> Self {
            let _ = Self::FORMULA;
            Self { stride }
        }
    };
}

/// Implements `NamedLayout` by a type's own `const fn`s.
macro_rules! implement_named_layout {
    ($name:ident $(<$($parameter:ident),+>)?, $coord:ty, $strides:tt, |$extent:ident| $packed:expr) => {
        impl $(<$(const $parameter: u32),+>)? super::define::Sealed for $name $(<$($parameter),+>)? {}

        impl $(<$(const $parameter: u32),+>)? super::NamedLayout for $name $(<$($parameter),+>)? {
            type Coord = $coord;
            type Stride = [u64; $strides];

            #[inline(always)]
            fn packed($extent: $coord) -> Self {
                $packed
            }

            #[inline(always)]
            fn stride(&self) -> Self::Stride {
                Self::stride(self)
            }

            #[inline(always)]
            fn offset(&self, coord: $coord) -> u64 {
                Self::offset(self, coord)
            }

            #[inline(always)]
            fn inverse(&self, offset: u64) -> $coord {
                Self::inverse(self, offset)
            }

            #[inline(always)]
            fn capacity(&self, extent: $coord) -> u64 {
                Self::capacity(self, extent)
            }

            fn validate(&self, extent: $coord) -> Result<(), crate::ValidityError> {
                Self::validate(self, extent)
            }
        }
    };
}

pub(super) use {implement_named_layout, named_layouts};
