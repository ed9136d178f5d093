//! A tile shared among threads, as a layout.

use falchion_layout::{Layout, Leaf, expect, layout};

use super::TileCoord;

/// How threads share a tile, so that each element belongs to exactly one access of one thread.
///
/// It is a [`Layout`] from (thread, access) to the position `w + W·(h + H·d)` of the access's first
/// element. The access mode is three nested loops, called w, h and d from the innermost out. Each
/// usually steps along the axis of its name, but may step along any.
///
/// Constructors panic with the rule that is broken, which in a constant stops compilation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partition {
    tile: TileCoord,
    vector: u32,
    threads: Layout,
    accesses: Layout,
    iterations: TileCoord,
    delta: [TileCoord; 3],
}

impl Partition {
    /// The partition that `layout` describes, with `vector` neighbouring elements in an access.
    ///
    /// ```
    /// use falchion_layout::layout;
    /// use falchion_threadblock::thread_map::{Partition, TileCoord};
    ///
    /// // Each of 8×2 threads takes two adjacent rows, in each half of the tile.
    /// const PAIRS: Partition = Partition::new(
    ///     TileCoord::new(1, 8, 32),
    ///     layout!(((8, 2), (1, 2, 2)) : ((4, 64), (0, 32, 128))),
    ///     4,
    /// );
    /// assert_eq!([0, 1, 2, 3].map(|access| PAIRS.offset(access).h), [0, 1, 4, 5]);
    /// ```
    pub const fn new(tile: TileCoord, layout: Layout, vector: u32) -> Self {
        assert!(
            layout.rank() == 2 && layout.mode(1).leaves().len() == 3,
            "a thread map's layout must be (threads, (w, h, d)), with one leaf for each loop"
        );
        let (threads, accesses) = (layout.mode(0), layout.mode(1));
        assert!(threads.size() <= 1024, "a thread map has at most 1024 threads");
        let elements = tile.d as u128 * tile.h as u128 * tile.w as u128;
        assert!(elements <= 1 << 24, "a tile has at most 2^24 elements");
        exact_quotient(tile.w, vector, "the tile's rows must be whole vectors");

        let every_element = expect(Layout::tuple(&[layout!(vector : 1), layout]));
        assert!(
            every_element.size() as u128 == elements
                && matches!(every_element.right_inverse(), Ok(inverse) if inverse.size() as u128 == elements),
            "a thread map must reach every element of its tile exactly once"
        );

        let [w, h, d] = *accesses.leaves() else { unreachable!() };
        let iterations = TileCoord::new(d.size as u32, h.size as u32, w.size as u32);
        let delta = [step(tile, d), step(tile, h), step(tile, w)];
        let partition = Self { tile, vector, threads, accesses, iterations, delta };

        let (reach, mut thread) = (partition.offset(partition.accesses() - 1), 0);
        while thread < partition.threads() {
            assert!(
                tile.contains(partition.start(thread).stepped(1, reach)),
                "a thread's steps must not wrap round the end of a row or a slice"
            );
            thread += 1;
        }
        partition
    }

    /// The layout from (thread, access) to position.
    pub const fn layout(&self) -> Layout {
        expect(Layout::tuple(&[self.threads, self.accesses]))
    }

    /// The tile's extent, with `w` in elements.
    #[inline(always)]
    pub const fn tile(&self) -> TileCoord {
        self.tile
    }

    /// The elements in one access.
    #[inline(always)]
    pub const fn vector(&self) -> u32 {
        self.vector
    }

    /// The number of threads.
    #[inline(always)]
    pub const fn threads(&self) -> u32 {
        self.tile.d * self.tile.h * self.tile.w / self.fragment_len()
    }

    /// The lengths of each thread's three loops.
    #[inline(always)]
    pub const fn iterations(&self) -> TileCoord {
        self.iterations
    }

    /// The steps of the d, h and w loops. A loop that runs once has a step of zero.
    #[inline(always)]
    pub const fn delta(&self) -> [TileCoord; 3] {
        self.delta
    }

    /// The accesses that each thread makes.
    #[inline(always)]
    pub const fn accesses(&self) -> u32 {
        self.iterations.d * self.iterations.h * self.iterations.w
    }

    /// The elements that each thread moves.
    #[inline(always)]
    pub const fn fragment_len(&self) -> u32 {
        self.accesses() * self.vector
    }

    /// Where the first access of `thread` lies. The index is taken modulo the number of threads.
    #[inline(always)]
    pub const fn start(&self, thread: u32) -> TileCoord {
        self.tile.position(self.threads.at32(thread % self.threads()))
    }

    /// How far any thread's access number `access` lies from its first.
    #[inline(always)]
    pub const fn offset(&self, access: u32) -> TileCoord {
        let ([d, h, w], index) = (self.delta, self.iterations.position(access));
        TileCoord::new(0, 0, 0).stepped(index.d, d).stepped(index.h, h).stepped(index.w, w)
    }
}

const fn step(tile: TileCoord, leaf: Leaf) -> TileCoord {
    tile.position(if leaf.size > 1 { leaf.stride as u32 } else { 0 })
}

/// `whole / part`, which `rule` requires to be exact and not zero.
#[track_caller]
pub(super) const fn exact_quotient(whole: u32, part: u32, rule: &str) -> u32 {
    assert!(whole > 0 && whole.is_multiple_of(part), "{}", rule);
    whole / part
}
