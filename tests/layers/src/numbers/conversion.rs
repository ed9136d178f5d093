//! Conversions between a pair of types and in modes that are chosen at run time.

use falchion_arch::{Arch, Resources, kernel};
use falchion_core::{
    ConvertFrom, Element, ElementType, Real, Rounding, Saturation, b1, bf16, e4m3, e5m2, f16, s4,
    tf32, u4,
};

use super::{Job, from_code, to_code};

/// The parameter of each kernel here.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Conversion {
    /// The values.
    pub job: Job<1>,
    /// The source and the target, which are one of the [`PAIRS`].
    pub types: [ElementType; 2],
    /// How to round.
    pub rounding: Rounding,
    /// How to saturate.
    pub saturation: Saturation,
}

/// A source and a target, with the conversion of one code outside any kernel.
pub type Pair = ([ElementType; 2], fn(u64, Rounding, Saturation) -> u64);

fn convert_code<S: Real, T: Real>(code: u64, rounding: Rounding, saturation: Saturation) -> u64 {
    to_code(T::convert_from_with(from_code::<S>(code), rounding, saturation))
}

/// # Safety
/// The job's memory is valid.
unsafe fn convert_all<S: Real, T: Real>(
    &Conversion { job, rounding, saturation, .. }: &Conversion,
) {
    // SAFETY: as this function requires.
    unsafe {
        job.compute::<S, T>(
            |[value]| ConvertFrom::convert_from_with(value, rounding, saturation),
            |[values]| values.convert_with(rounding, saturation),
        );
    }
}

macro_rules! pairs {
    ($($source:ty => $($target:ty),*;)*) => {
        /// A pair for each conversion instruction, and some that take the portable code.
        pub const PAIRS: &[Pair] =
            &[$($(([<$source>::TYPE, <$target>::TYPE], convert_code::<$source, $target>),)*)*];

        /// # Safety
        /// The job's memory is valid.
        unsafe fn convert(conversion: &Conversion) {
            $($(if conversion.types == [<$source>::TYPE, <$target>::TYPE] {
                // SAFETY: as this function requires.
                return unsafe { convert_all::<$source, $target>(conversion) };
            })*)*
        }
    };
}

pairs! {
    f32 => f16, bf16, tf32, e4m3, e5m2, i32, u32, i8, u4;
    f64 => f32, f16, bf16, i32;
    tf32 => f32;
    f16 => f32, e4m3, e5m2;
    bf16 => f32, f16;
    e4m3 => f16, f32;
    e5m2 => f16, f32;
    i32 => f32, s4;
    u32 => f32;
    i16 => u8;
    u16 => bf16;
    i8 => f16;
    u8 => e4m3;
    s4 => i8;
    u4 => f16;
    b1 => f32;
}

kernel! {
    /// Converts with Turing's instructions.
    pub static CONVERT_SM75: Kernel<Conversion> {
        body: convert, resources: Resources::new(Arch::Sm75, 32),
    }

    /// Converts with Ampere's instructions.
    pub static CONVERT_SM80: Kernel<Conversion> {
        body: convert, resources: Resources::new(Arch::Sm80, 32),
    }

    /// Converts with Hopper's instructions.
    pub static CONVERT_SM90A: Kernel<Conversion> {
        body: convert, resources: Resources::new(Arch::Sm90a, 32),
    }
}
