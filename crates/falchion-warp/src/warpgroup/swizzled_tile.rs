//! How a tile lies in shared memory on Hopper.

use falchion_arch::shared::SwizzleMode;
use falchion_layout::{Layout, PitchLinearCoord, Swizzle, layout};

/// A tile cut along its contiguous direction into *panels* one 128-byte line wide. Panels follow
/// each other, and the 16-byte parts of each line are swizzled by the line's number.
///
/// TMA writes and reads this form, and `wgmma` reads it, all without bank conflicts. The tile starts
/// at a multiple of [`ALIGNMENT`](Self::ALIGNMENT). Use it as a constant, so that it folds away.
#[derive(Clone, Copy, Debug)]
pub struct SwizzledTile {
    extent: PitchLinearCoord,
    line_elements: u32,
    /// Maps a contiguous coordinate to a byte offset.
    along: Layout,
}

impl SwizzledTile {
    /// The swizzle, as instructions name it.
    pub const MODE: SwizzleMode = SwizzleMode::Bytes128;
    /// The length of a line.
    pub const LINE_BYTES: u32 = Self::MODE.bytes();
    /// The swizzle repeats after this many lines.
    pub const GROUP_LINES: u32 = 8;
    /// The alignment of the tile's start.
    pub const ALIGNMENT: u32 = Self::GROUP_LINES * Self::LINE_BYTES;

    const SWIZZLE: Swizzle = Swizzle::new(3, 4, 3);

    /// A tile of `T`.
    ///
    /// # Panics
    /// Unless the tile is made of whole lines, in whole groups.
    pub const fn new<T>(contiguous: u32, strided: u32) -> Self {
        let line_elements = Self::LINE_BYTES / size_of::<T>() as u32;
        assert!(
            contiguous > 0 && contiguous.is_multiple_of(line_elements),
            "a tile's contiguous extent must be a multiple of 128 bytes"
        );
        assert!(
            strided > 0 && strided.is_multiple_of(Self::GROUP_LINES),
            "a tile's strided extent must be a multiple of 8"
        );
        let (panels, panel_bytes) = (contiguous / line_elements, strided * Self::LINE_BYTES);
        let along = layout!((line_elements, panels) : ({ size_of::<T>() }, panel_bytes));
        Self { extent: PitchLinearCoord::new(contiguous, strided), line_elements, along }
    }

    /// The extent in elements.
    #[inline(always)]
    pub const fn extent(&self) -> PitchLinearCoord {
        self.extent
    }

    /// The elements in a line.
    #[inline(always)]
    pub const fn line_elements(&self) -> u32 {
        self.line_elements
    }

    /// The lines in all panels together.
    #[inline(always)]
    pub const fn lines(&self) -> u32 {
        self.extent.contiguous / self.line_elements * self.extent.strided
    }

    /// The tile's size in bytes.
    #[inline(always)]
    pub const fn bytes(&self) -> u32 {
        self.lines() * Self::LINE_BYTES
    }

    /// The first element of a line, counted through the panels.
    #[inline(always)]
    pub const fn line_start(&self, line: u32) -> PitchLinearCoord {
        let strided = self.extent.strided;
        PitchLinearCoord::new(line / strided * self.line_elements, line % strided)
    }

    /// The byte offset to give an instruction that applies the swizzle itself.
    #[inline(always)]
    pub const fn unswizzled_offset(&self, at: PitchLinearCoord) -> u32 {
        self.along.at32(at.contiguous) + at.strided * Self::LINE_BYTES
    }

    /// The byte offset at which an element lies.
    #[inline(always)]
    pub const fn offset(&self, at: PitchLinearCoord) -> u32 {
        Self::SWIZZLE.apply32(self.unswizzled_offset(at))
    }
}
