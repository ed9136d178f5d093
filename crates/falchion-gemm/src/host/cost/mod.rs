//! How long a kernel takes on a problem, in nanoseconds of a Hopper GPU. Only comparisons matter.
//!
//! A [`Demand`] counts what a launch does, and its kernel's [`Model`] makes a time of that with the constants of a
//! [`Calibration`]. `cargo xtask calibrate` fits those.

mod calibration;
mod compressed;
mod demand;
mod fitted;
mod fitted_compressed;
mod fitted_grouped;
mod groups;
mod launch;
mod machine;
mod synchronous;
mod untiled;
mod wgmma;

use std::fmt::Debug;

use falchion_core::GemmCoord;
use falchion_runtime::Device;

pub use self::calibration::{Calibration, Card, Compressed, Constants, Correction, Grouped};
pub use self::demand::Demand;
pub use self::fitted::CARDS;
pub use self::groups::Likely;
use self::launch::Launch;
pub(super) use self::machine::{Machine, band_rows};
pub use self::synchronous::{Clustered, Synchronous};
pub use self::untiled::{MatrixVector, Tiny};
pub use self::wgmma::{Compact, Persistent};
use super::Description;

/// What a kernel declares about its own speed.
pub trait Model: Debug + Sync {
    /// The time of `launch`, without its copies.
    fn nanoseconds(&self, launch: &Launch) -> f64;

    /// How the kernel ranks for a product of this `size` before any time counts, if an input `is_widened` or not.
    fn standing(&self, _size: GemmCoord, _is_widened: bool) -> Standing {
        Standing::General
    }

    /// Whether the kernel's blocks can start before the previous launch has ended.
    fn is_dependent(&self) -> bool {
        true
    }

    /// The blocks that an SM of `device` holds.
    fn resident_blocks(&self, kernel: &Description, _device: &Device) -> u32 {
        kernel.resources.resident_blocks
    }

    /// The waves beyond which stream-K is not worth a look.
    fn most_streamed_waves(&self) -> u32 {
        u32::MAX
    }
}

/// A class of kernels for one problem. Times are compared only within a class, and the first class wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The problem is a batch of tiny products, and the kernel is made for those.
    ForTinyProducts,
    /// D is a vector, and the kernel reads the matrix once at full speed.
    ForVectors,
    /// The kernel is made for any problem. Among these, Turing's come last.
    General,
    /// The kernel is made for other problems.
    LastResort,
}
