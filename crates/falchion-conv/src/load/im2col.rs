//! Loading the windows of an image with TMA's im2col mode.

use core::marker::PhantomData;

use falchion_arch::mbarrier::Mbarrier;
use falchion_arch::shared::SharedPtr;
use falchion_arch::thread;
use falchion_arch::tma::{self, Column, TensorMap};
use falchion_arch::wgmma::{Input, Major};
use falchion_threadblock::load::{Origin, StageLoad};
use falchion_warp::{OperandTile, SharedOperand, SwizzledTile};

use super::Sharers;
use crate::geometry::Windows;

/// The most lines of 128 bytes that a tile has side by side.
const MOST_PANELS: usize = 4;

/// Loads tiles `T` of the matrix that has a row for each window of an image, and a column for each channel of each tap.
///
/// As a row-major A it is the forward pass or the data gradient, and as a row-major B the weight gradient. Each copy
/// brings 128 bytes of channels of one tap, for the share of the tile's windows that falls to one of the `S` blocks.
#[derive(Debug)]
#[repr(C)]
#[doc(alias = "MainloopSm90TmaGmmaWarpSpecializedImplicitGemm")]
pub struct Im2col<T, S> {
    map: TensorMap,
    pub(crate) windows: Windows,
    group_pitch: u32,
    types: PhantomData<(T, S)>,
}

impl<T: OperandTile<Element: Input>, S: Sharers> Im2col<T, S> {
    /// The channels and the windows of one copy.
    const COLUMN: [u32; 2] = {
        let layout = SharedOperand::<T>::LAYOUT;
        assert!(!T::Major::CAN_TURN, "`Im2col` needs a fixed order");
        assert!(
            !T::Major::IS_K || T::K == layout.line_elements(),
            "a k-tile of `Im2col` as A is 128 bytes deep"
        );
        assert!(
            T::EXTENT.strided.is_multiple_of(S::U32 * SwizzledTile::GROUP_LINES),
            "the cluster must divide the windows of a tile into multiples of 8"
        );
        assert!(
            Self::PANELS as usize <= MOST_PANELS,
            "a tile of `Im2col` as B has at most four lines of 128 bytes"
        );
        [layout.line_elements(), T::EXTENT.strided / S::U32]
    };

    /// The copies that make a block's share of a tile, each with 128 bytes of channels.
    const PANELS: u32 = T::EXTENT.contiguous / SharedOperand::<T>::LAYOUT.line_elements();

    /// The channels that start `further` from the `first` of a class with these `short_axes`.
    #[inline(always)]
    fn panel(&self, first: Panel, short_axes: u32, further: u32) -> Panel {
        let (tap, channel) = self.windows.tap(short_axes, further);
        let offsets = packed(|axis| tap[axis].wrapping_mul(self.windows.axes[axis].step));
        Panel { channel: first.channel + channel, offsets: first.offsets + offsets }
    }

    /// Where the window with this `number` starts, and its image.
    #[inline(always)]
    fn start(&self, number: u32) -> ([i32; 3], u32) {
        let (position, axes) = (self.windows.position(number), &self.windows.axes);
        let along = |axis: usize| {
            axes[axis].lower.wrapping_add(position[axis] * axes[axis].stride).cast_signed()
        };
        ([along(0), along(1), along(2)], position[3])
    }
}

/// Some channels of one tap.
#[derive(Clone, Copy, Debug)]
struct Panel {
    channel: u32,
    /// The tap's offsets, [`packed`] since the producer has few registers.
    offsets: u32,
}

/// The offsets `along` W, H and D in 16, 8 and 8 bits, which is at least what TMA takes.
#[inline(always)]
fn packed(along: impl Fn(usize) -> u32) -> u32 {
    along(0) + (along(1) << 16) + (along(2) << 24)
}

/// A block's share of the next k-tile.
#[derive(Debug)]
pub struct Cursor {
    /// The first channel of the first tap for A, and each panel of the tile for B. Other entries take no registers.
    panels: [Panel; MOST_PANELS],
    short_axes: u32,
    /// The first window, and the first term.
    window: u32,
    pub(crate) term: u32,
    first_line: u32,
    ranks: u16,
}

impl<T: OperandTile<Element: Input>, S: Sharers> StageLoad for Im2col<T, S> {
    type View = SharedOperand<T>;
    type Cursor = Cursor;

    const STAGE_BYTES: u32 = SharedOperand::<T>::LAYOUT.bytes();
    const THREADS: u32 = 1;
    const IS_BUSY: bool = T::Major::IS_K;
    const SHARERS: u32 = S::U32;

    #[inline(always)]
    fn seek(&self, Origin { batch, mn, k, sharer, ranks, .. }: Origin) -> Cursor {
        let (windows, [channels, pixels]) = (&self.windows, Self::COLUMN);
        let class = if T::Major::IS_K { windows.class(batch) } else { windows.whole_class(batch) };
        let offsets = packed(|axis| {
            class.first_pixel[axis].wrapping_sub(windows.axes[axis].lower) * class.all_taps.min(1)
        });
        let (corner, first_line) = (T::pitch_linear(mn, k), sharer % S::U32 * pixels);
        let mut panels = [Panel { channel: class.group * self.group_pitch, offsets }; MOST_PANELS];
        if !T::Major::IS_K {
            // The results of columns past the last tap are dropped, but their offsets must still be valid.
            let last = windows.terms(&class) - channels;
            for (number, panel) in (0..).zip(&mut panels) {
                *panel = self.panel(*panel, 0, (mn + number * channels).min(last));
            }
        }
        let (window, term) = (corner.strided + first_line, corner.contiguous);
        Cursor { panels, short_axes: class.short_axes, window, term, first_line, ranks }
    }

    #[inline(always)]
    fn expected_bytes(&self, _: &Cursor) -> u32 {
        Self::STAGE_BYTES
    }

    #[inline(always)]
    #[track_caller]
    fn issue(&self, at: &mut Cursor, to: SharedPtr<u8>, full: Mbarrier) {
        let (position, image) = self.start(at.window);
        for number in 0..Self::PANELS {
            // Unless it is kept from doing so, the compiler holds the class's divisors and each offset in registers.
            let Panel { channel, offsets } = match T::Major::IS_K {
                true => self.panel(at.panels[0], thread::opaque(at.short_axes), at.term),
                false => at.panels[number as usize],
            };
            let offsets = thread::opaque(offsets);
            let offsets = [offsets as u16, (offsets >> 16) as u8 as u16, (offsets >> 24) as u16];
            let column = Column { axes: self.windows.rank, channel, position, image, offsets };
            let to =
                to.offset((number * T::EXTENT.strided + at.first_line) * SwizzledTile::LINE_BYTES);
            match S::U32 {
                1 => tma::load_im2col(to, &self.map, column, full),
                _ => tma::load_im2col_multicast(to, &self.map, column, full, at.ranks),
            }
        }
        *(if T::Major::IS_K { &mut at.term } else { &mut at.window }) += T::K;
    }

    #[inline(always)]
    fn prefetch_maps(&self) {
        self.map.prefetch();
    }
}

impl<T, S> Clone for Im2col<T, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, S> Copy for Im2col<T, S> {}

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use falchion_core::{Element, ElementType};
    use falchion_gemm::{Bind, BoundOperand, Error};

    use super::*;
    use crate::Geometry;

    // SAFETY: it is `#[repr(C)]`, and holds only a map of the geometry's image.
    unsafe impl<T: OperandTile<Element: Input>, S: Sharers> Bind for Im2col<T, S> {
        type Element = T::Element;
        type Arguments = Geometry;

        fn bind(
            operand: &BoundOperand<'_, T::Element>,
            geometry: &Geometry,
        ) -> Result<Self, Error> {
            let images = geometry.im2col_map::<T::Element>(Self::COLUMN);
            let images =
                if T::Element::TYPE == ElementType::Tf32 { images.round_to_tf32() } else { images };
            let (map, Geometry { windows, image, .. }) =
                (TensorMap::im2col(operand.device, &images)?, *geometry);
            Ok(Self { map, windows, group_pitch: image.group_pitch, types: PhantomData })
        }
    }
}
