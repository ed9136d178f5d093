//! A thread's elements of a matrix, as short runs at constant distances.

use core::marker::PhantomData;

use bytemuck::Pod;
use falchion_core::{Array, Element, Length, MatrixCoord};

use crate::{Share, Source};

/// How the threads of a warp or warpgroup share a small block of a matrix.
pub(crate) trait Pattern {
    /// The elements that each thread has.
    type Len: Length;

    /// The extent of the block.
    const EXTENT: MatrixCoord;
    /// The neighbours in a row that one access moves.
    const RUN: u32;

    /// Where the calling thread's first element lies in the block.
    fn thread_offset() -> MatrixCoord;
    /// Where element number `index` lies, from the thread's first.
    fn offset(index: u32) -> MatrixCoord;
}

/// The calling thread's share of the block at `corner`.
pub(crate) struct Runs<'a, P, T> {
    c: &'a Source<T>,
    corner: MatrixCoord,
    pattern: PhantomData<P>,
}

impl<'a, P, T> Runs<'a, P, T> {
    #[inline(always)]
    pub fn new(c: &'a Source<T>, corner: MatrixCoord) -> Self {
        Self { c, corner, pattern: PhantomData }
    }
}

impl<P: Pattern, T: Element + Pod> Share<T> for Runs<'_, P, T> {
    type Len = P::Len;

    #[inline(always)]
    fn position(&self, index: u32) -> MatrixCoord {
        self.corner + P::thread_offset() + P::offset(index)
    }

    #[inline(always)]
    fn source(&self) -> Array<T, P::Len> {
        self.c.load::<P>(self.corner)
    }
}

/// Runs `$body` with `$Run` naming an array of `$bytes` bytes, which one instruction can move.
macro_rules! with_run {
    ($bytes:expr, |$Run:ident| $body:expr) => {
        with_run!($bytes, $Run, $body, 1 2 4 8 16)
    };
    ($bytes:expr, $Run:ident, $body:expr, $($size:literal)*) => {
        match const { $bytes } {
            $($size => {
                type $Run = [u8; $size];
                $body
            })*
            _ => unreachable!("a run has 1, 2, 4, 8 or 16 bytes"),
        }
    };
}
pub(crate) use with_run;

/// The runs that `values` are made of.
#[inline(always)]
pub(crate) fn runs_of<Run: Pod, T: Element, N: Length>(values: &Array<T, N>) -> &[Run] {
    bytemuck::cast_slice(bytemuck::bytes_of(values))
}

/// The runs that `values` are made of, to fill.
#[inline(always)]
pub(crate) fn runs_of_mut<Run: Pod, T: Element, N: Length>(values: &mut Array<T, N>) -> &mut [Run] {
    bytemuck::cast_slice_mut(bytemuck::bytes_of_mut(values))
}
