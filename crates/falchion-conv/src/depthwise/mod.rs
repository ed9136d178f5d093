//! Convolutions in which each channel has a filter of its own, and so nothing for tensor cores to share.
//!
//! Lanes lie along the channels, two each. A thread works on *strips* of neighbouring pixels along W, and holds the pixels
//! of one row of their windows in registers while all taps of that row pass over them. Square windows have [a faster way](column).

mod column;
mod forward;
mod strip;
mod weights;

use bytemuck::Pod;
use falchion_core::{FastDivmod, Real, Stored};
use falchion_epilogue::format::Format;
use falchion_epilogue::{LinearLayer, Scaled};

use crate::Geometry;

falchion_arch::constants! {
    /// The neighbouring taps along W that a thread takes at once, and the stride. With one tap, any stride and dilation do.
    pub const WINDOW: [u32; 2] = [[3, 1], [1, 0], [4, 1], [5, 1], [7, 1], [3, 2], [5, 2], [7, 2]];
    /// The side of the window, if threads take columns in place of strips.
    pub const SQUARE: u32 = [0, 3, 5, 7];
    /// What the launch computes.
    pub const STEP: Step = [Step::Pixels, Step::PartialWeights, Step::Weights];
}

/// The pixels of a strip, and those across a column.
pub const STRIP: u32 = 8;
pub const COLUMN: u32 = 4;
/// The most taps along W that a thread takes.
const MOST_TAPS: u32 = 7;

/// A launch of the depthwise kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The forward pass or the data gradient.
    Pixels,
    /// The weight gradient of each slice of the pixels.
    PartialWeights,
    /// The sum of those.
    Weights,
}

/// The elements of all three tensors.
pub trait DepthwiseElement: Scaled<Scalar = f32> + Real + Pod + Stored {}

impl<T: Scaled<Scalar = f32> + Real + Pod + Stored> DepthwiseElement for T {}

/// A depthwise convolution of elements `T` in the format `F`. Its geometry has one group, which has all channels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Depthwise<T: Scaled, F> {
    pub(crate) geometry: Geometry,
    pub(crate) op: LinearLayer<T, f32, false, F>,
    pub(crate) shares: Shares,
    /// For each slice and each tap, the partial sums of all pairs of channels.
    pub(crate) partials: *mut [f32; 2],
}

/// How the threads share the work. Those that are close to each other share pixels through L1.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Shares {
    pub threads: u32,
    /// The pairs of channels: in all, in a chunk that neighbouring lanes take, and the number of those chunks.
    pub pairs: u32,
    pub lanes: FastDivmod,
    pub chunks: FastDivmod,
    /// The strips or columns in a row and down a plane, and the rows of a column.
    pub strips: FastDivmod,
    pub rows: FastDivmod,
    pub height: u32,
    /// The classes, or for the weight gradient the runs of taps that a thread takes.
    pub kinds: FastDivmod,
    /// For the weight gradient, the strips or columns in all, those in a slice, and the slices.
    pub all_strips: u32,
    pub slice: u32,
    pub slices: u32,
}

/// Calls `$self.$columns::<TAPS>()` with the running kernel's [`SQUARE`], or else `$self.$body::<TAPS, STRIDE>()` with its [`WINDOW`].
macro_rules! with_window {
    ($self:ident, $columns:ident, $body:ident) => {
        match WINDOW.get() {
            _ if SQUARE.get() == 3 => $self.$columns::<3>(),
            _ if SQUARE.get() == 5 => $self.$columns::<5>(),
            _ if SQUARE.get() == 7 => $self.$columns::<7>(),
            [3, 1] => $self.$body::<3, 1>(),
            [4, 1] => $self.$body::<4, 1>(),
            [5, 1] => $self.$body::<5, 1>(),
            [7, 1] => $self.$body::<7, 1>(),
            [3, 2] => $self.$body::<3, 2>(),
            [5, 2] => $self.$body::<5, 2>(),
            [7, 2] => $self.$body::<7, 2>(),
            _ => $self.$body::<1, 0>(),
        }
    };
}

impl<T: DepthwiseElement, F: Format<T, f32>> Depthwise<T, F> {
    /// The shared memory of a block.
    pub const SHARED_BYTES: u32 =
        MOST_TAPS * falchion_arch::short::THREADS * size_of::<[f32; 2]>() as u32;

    /// The kernel's body.
    #[inline(always)]
    pub fn main(&self) {
        match STEP.get() {
            Step::Weights => self.add_slices(),
            _ if falchion_arch::thread::index_1d() >= self.shares.threads => {}
            Step::Pixels => with_window!(self, pixels_of_column, pixels),
            Step::PartialWeights => with_window!(self, partial_weights_of_columns, partial_weights),
        }
    }
}
