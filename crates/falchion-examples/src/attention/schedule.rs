//! Which block computes which queries.

use falchion::arch::thread;

/// Tile number `tile` of one head's queries. It sees `tile + 1` tiles of keys.
#[derive(Clone, Copy)]
pub struct Work {
    pub head: u32,
    pub tile: u32,
}

/// Pairs the longest tile of a head with its shortest, the second longest with the second shortest,
/// and so on. All pairs then take the same time, and blocks that run together share few heads, whose
/// keys and values stay in the cache.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Schedule {
    /// The heads of all batches together.
    pub heads: u32,
    /// The tiles of queries in each head.
    pub tiles: u32,
}

impl Schedule {
    /// The most blocks that have work.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn pairs(self) -> u32 {
        self.heads * self.tiles.div_ceil(2)
    }

    /// The calling block's work, the longer tile of each pair first.
    #[inline(always)]
    pub fn worklist(self) -> Worklist {
        Worklist { schedule: self, pair: thread::block_idx_x(), is_half_done: false }
    }
}

/// The blocks take the pairs in turn.
pub struct Worklist {
    schedule: Schedule,
    pair: u32,
    is_half_done: bool,
}

impl Iterator for Worklist {
    type Item = Work;

    #[inline(always)]
    fn next(&mut self) -> Option<Work> {
        let Schedule { heads, tiles } = self.schedule;
        let pairs_per_head = tiles.div_ceil(2).max(1);
        let (head, short) = (self.pair / pairs_per_head, self.pair % pairs_per_head);
        if head >= heads {
            return None;
        }
        let tile = if self.is_half_done { short } else { tiles - 1 - short };
        // The middle one of an odd number of tiles is a pair by itself.
        self.is_half_done = tile != short;
        if !self.is_half_done {
            self.pair += thread::grid_dim_x();
        }
        Some(Work { head, tile })
    }
}
