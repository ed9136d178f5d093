//! The constants of the model. Their values are in the files whose names start with `fitted`.
//!
//! They are fitted together so as to rank kernels well, and each alone is only roughly what its name says. A name ends
//! in its unit: `ns` for nanoseconds, `rate` for so many in a nanosecond, and `share` or `factor` for a pure number.

use falchion_runtime::Device;

use super::{fitted, fitted_compressed, fitted_grouped};

/// Declares a struct of positive constants, each with the guess from which a fit starts.
macro_rules! constants {
    ($(#[$doc:meta])* $struct:ident { $($(#[$field_doc:meta])* $name:ident = $guess:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $struct {
            $($(#[$field_doc])* pub $name: f64,)*
        }

        impl $struct {
            /// The values from which a fit starts.
            pub const GUESS: Self = Self { $($name: $guess,)* };

            /// Each constant with its name.
            pub fn fields(&mut self) -> Vec<(&'static str, &mut f64)> {
                vec![$((stringify!($name), &mut self.$name),)*]
            }
        }
    };
}

constants! {
    /// The constants in which cards differ.
    Card {
        /// Bytes that memory delivers.
        read_rate = 3100.0,
        /// Bytes that memory takes.
        write_rate = 3000.0,
        /// Bytes that all of L2 delivers.
        cache_rate = 12_000.0,
        /// Bytes that one SM gets from memory, for each KiB that it has in flight.
        in_flight_rate = 1.2,
        /// The part of a launch's time for memory that prefetching hides, if its blocks start early.
        prefetched_share = 0.075,
    }
}

constants! {
    /// The constants that all cards share.
    Calibration {
        // Any kernel with tiles.

        /// The power in the smooth maximum of a launch's limits. The lower it is, the more they add up.
        overlap_factor = 3.0,
        /// The extra requests to L2 for a line that crosses one of L2's own.
        crossing_share = 2.0,
        /// The extra requests for one that also starts inside a sector.
        split_sector_share = 0.9,
        /// The part of those extra requests that also occupies the SM's link to L2.
        crossing_on_link_share = 0.24,
        /// What memory loses where a k-tile has 128 bytes of a line. Longer runs lose less.
        short_run_share = 0.09,
        /// What memory loses if no SM is busy.
        idle_share = 0.03,
        /// The part of an operand that memory delivers again if K is sliced and several patches need it.
        sliced_miss_share = 0.09,
        /// The part that it delivers again for each such patch, in a single wave of stream-K.
        streamed_miss_share = 0.3,
        /// The waves that stream-K loses for each wave of pieces.
        streamed_delay_share = 0.55,
        /// What memory loses with clusters of more than six blocks, which load its paths unevenly.
        uneven_share = 0.07,
        /// What it loses at most if only some blocks start early, which leaves some GPCs with more.
        misplaced_share = 0.3,
        /// The part of an SM's free places that the busiest one fills: if all blocks start early.
        early_crowding_share = 0.3,
        /// The same if only some do.
        mixed_crowding_share = 0.5,
        /// The same behind a copy.
        copy_crowding_share = 0.5,
        /// The same in the second round of blocks.
        late_crowding_share = 0.5,
        /// The same for `wgmma`: if all or some blocks start early.
        wgmma_crowding_share = 0.3,
        /// The same behind a copy.
        wgmma_copy_crowding_share = 0.5,
        /// The same in the second round.
        wgmma_late_crowding_share = 0.5,
        /// The factor on those for clusters.
        cluster_crowding_factor = 1.0,
        /// The factor on the requests to L2 if K is sliced.
        sliced_cache_factor = 1.2,
        /// What a launch gains at most if some of its blocks are ready before the previous one has ended.
        partly_early_ns = 200.0,
        /// What a launch gains if its blocks are ready before the previous one has ended.
        early_ns = 440.0,
        /// The most time for memory to which prefetching applies.
        most_prefetched_ns = 17_000.0,

        // The power limit.

        /// Bytes of terms that the tensor cores of all SMs multiply.
        powered_tensor_rate = 1.2e6,
        /// Bytes that they read from shared memory.
        powered_shared_rate = 3e5,
        /// Bytes that L2 delivers.
        powered_cache_rate = 6e4,

        // Repacking.

        /// The launch of a copy.
        copy_ns = 2000.0,
        /// What a large copy takes to reach its full speed.
        copy_ramp_ns = 1000.0,
        /// Bytes that it copies.
        copy_rate = 1500.0,
        /// The part of a copy's result that L2 still holds when the product reads it, if it is small.
        copy_cached_share = 0.5,

        // Adding slices of K.

        /// Adding slices in a cluster.
        cluster_sum_ns = 500.0,
        /// So much more for each slice.
        cluster_slice_ns = 50.0,
        /// Bytes of accumulators that a block reads from others.
        cluster_rate = 30.0,
        /// Bytes of accumulators that all pieces send through the workspace.
        workspace_rate = 4700.0,
        /// The second launch of parallel split-K.
        second_launch_ns = 1500.0,
        /// Clearing the counts of serial split-K and stream-K, and the trips of the last piece.
        serial_sum_ns = 5000.0,
        /// Bytes of accumulators that the last piece's block adds up.
        serial_sum_rate = 150.0,

        // The mainloop of `wgmma`.

        /// Bytes of terms that an SM multiplies.
        wgmma_rate = 7000.0,
        /// The same with promoted sums.
        promoted_rate = 5500.0,
        /// Bytes through its shared memory.
        shared_rate = 270.0,
        /// Bytes that TMA brings it from L2.
        link_rate = 160.0,
        /// From a stage's release until it is full again.
        refill_ns = 1100.0,
        /// The least time of one `wgmma` in a chain.
        instruction_ns = 13.0,
        /// The barriers of a k-tile.
        handshake_ns = 17.0,
        /// The wait for other blocks' shares of a k-tile.
        multicast_ns = 5.0,
        /// The part of the first k-tile's time that nothing overlaps.
        first_k_tile_share = 0.8,
        /// The time of a line that TMA fills with zeros, over that of one that it loads.
        zero_fill_factor = 2.0,
        /// The meeting of a cluster at the start.
        meeting_ns = 100.0,

        // The persistent kernel.

        /// From the launch until the first loads.
        persistent_start_ns = 2200.0,
        /// Between two tiles of a block.
        between_tiles_ns = 400.0,
        /// Bytes of D that are stored there.
        between_tiles_rate = 90.0,
        /// The part of `between_tiles_ns` that shows in ping-pong.
        ping_pong_share = 0.3,
        /// The part of the adding of stream-K's pieces that shows in ping-pong.
        hidden_sum_share = 0.5,
        /// Bytes of the last tile that are stored.
        last_tile_rate = 50.0,
        /// Elements of a tile that get a heavy activation.
        activation_rate = 17.0,
        /// Elements that threads store to rows that are not aligned.
        unaligned_tile_rate = 17.0,

        // The compact kernel.

        /// From the launch until the first loads.
        compact_start_ns = 1800.0,
        /// Between two blocks that take turns in one place on an SM.
        between_blocks_ns = 1800.0,
        /// Elements that the short epilogue stores.
        rounded_rate = 30.0,
        /// Elements that the general one stores.
        general_rate = 8.0,
        /// Elements that it stores to rows that are not aligned.
        unaligned_rate = 6.0,
        /// Elements that get a heavy activation.
        compact_activation_rate = 17.0,

        // The synchronous mainloop.

        /// Real multiply-adds of an SM's FMA units.
        fma_rate = 220.0,
        /// What a real operand with K contiguous adds to their k-tile. Its registers for one k all lie in one bank.
        k_major_fma_share = 0.04,
        /// Real multiply-adds of `f64` in Hopper's `mma.sync`.
        hopper_f64_rate = 230.0,
        /// The same in Ampere's.
        ampere_f64_rate = 115.0,
        /// Multiply-adds of `tf32`.
        tf32_rate = 1000.0,
        /// Bytes of the terms of any other `mma.sync`.
        mma_rate = 4500.0,
        /// What an SM loses that has one warp for each scheduler. With more it loses less.
        lone_warp_share = 0.3,
        /// Bytes that `cp.async` brings an SM from L2.
        copy_link_rate = 100.0,
        /// Elements that an SM copies one by one.
        element_rate = 15.0,
        /// The requests to L2 for a k-tile, beside those of TMA.
        copy_request_factor = 1.5,
        /// The part of the extra requests for crossing lines that `cp.async` has too.
        copy_crossing_share = 0.2,
        /// From a copy's start until its stage is full.
        copy_latency_ns = 700.0,
        /// The barrier of a k-tile.
        barrier_ns = 40.0,
        /// From the start of a block until its first stage is full.
        first_stage_ns = 900.0,
        /// Bytes of D that a block stores.
        store_rate = 40.0,
        /// The same to rows that are not aligned.
        unaligned_store_rate = 20.0,
        /// The part of a block's start and end that shows while other blocks share its SM.
        shared_ends_share = 0.3,
        /// The launch of a synchronous kernel.
        synchronous_start_ns = 2000.0,
        /// The second launch of its parallel split-K.
        synchronous_second_launch_ns = 2500.0,
        /// Each slice that the last piece's block adds in its serial split-K.
        synchronous_slice_ns = 400.0,
        /// The launch of a clustered kernel.
        clustered_start_ns = 1000.0,

        // Kernels without tiles.

        /// Their launch.
        untiled_start_ns = 3000.0,
        /// The factor on the time for memory, where a matrix is read in vectors.
        in_vectors_factor = 1.1,
        /// The same where it is read element by element.
        by_element_factor = 2.1,
        /// Bytes of one row that are read in vectors.
        in_vectors_row_rate = 7.6,
        /// The same element by element.
        by_element_row_rate = 1.1,
    }
}

constants! {
    /// The constants that only kernels for packed weights or block scales have. They are fitted after the others.
    Compressed {
        /// Bytes of terms that an SM multiplies with decoded weights.
        dequantized_rate = 6700.0,
        /// The same with block scales.
        block_scaled_rate = 5000.0,
        /// The same with a sparse weight, whose zeros count.
        sparse_rate = 10_000.0,
        /// The same with promoted sums too.
        promoted_sparse_rate = 7000.0,
        /// The factor on the terms that the power limit counts, for a sparse weight.
        sparse_power_factor = 0.6,
        /// Codes of `int4` without scales that an SM decodes.
        decode_rate = 90.0,
        /// The factor on that time for `e2m1`.
        e2m1_factor = 1.0,
        /// The same for `e4m3`.
        e4m3_factor = 1.2,
        /// The same for integers of 6 or 8 bits.
        wide_integer_factor = 1.4,
        /// What each group in a block adds to that factor.
        group_share = 0.06,
        /// What an SM loses that has one decoding warp for each scheduler. With more it loses less.
        lone_decoder_share = 1.0,
        /// The power in the smooth maximum of decoding and the rest of a k-tile.
        decode_overlap_factor = 2.0,
    }
}

constants! {
    /// The constants for groups of rows, and for gathers.
    Grouped {
        /// The deviation of the number of waves, beyond the one that the groups' sizes explain.
        wave_deviation_share = 0.1,
        /// The power of the share of rows inside their groups, which is the factor on a persistent kernel's arithmetic.
        skipped_share = 0.15,
        /// What a row past its group draws of the power of one inside.
        padded_power_share = 0.4,
        /// The factor on the power that L2 draws.
        cache_power_factor = 1.2,
        /// A block that finds no work.
        idle_block_ns = 500.0,
        /// The launch that gathers rows.
        gather_ns = 2000.0,
        /// Bytes that it writes.
        gather_rate = 2200.0,
    }
}

/// All constants but a card's.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub struct Constants {
    pub calibration: Calibration,
    pub compressed: Compressed,
    pub grouped: Grouped,
}

impl Constants {
    /// Those that the library was built with.
    pub const FITTED: Self = Self {
        calibration: fitted::CALIBRATION,
        compressed: fitted_compressed::COMPRESSED,
        grouped: fitted_grouped::GROUPED,
    };
}

/// What the timings of one entry show that the shared constants do not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Correction {
    /// The factor on the time that an SM needs for a k-tile.
    pub k_tile_factor: f64,
    /// The factor on the time that a tile takes outside its mainloop.
    pub tile_factor: f64,
    /// The time that is added to each launch.
    pub nanoseconds: f64,
    /// The blocks that an SM holds beyond those that the kernel declares, since the compiler decides its registers.
    pub more_resident: i32,
}

impl Card {
    /// The cards that have constants of their own.
    pub const NAMES: [&str; 2] = ["h100", "h200"];

    /// The place of `device` among those. An H200 has all 60 MiB of Hopper's L2, and other cards count as an H100.
    pub fn index_for(device: &Device) -> usize {
        usize::from(device.capability() == 90 && device.cache_bytes() >= 60 << 20)
    }
}

impl Correction {
    /// The correction of an entry that has no timings, such as a user's.
    pub const NONE: Self =
        Self { k_tile_factor: 1.0, tile_factor: 1.0, nanoseconds: 0.0, more_resident: 0 };

    /// The fitted correction of the `entry` with this name.
    pub fn of(entry: &str) -> Self {
        Self::listed(fitted::CORRECTIONS, entry)
            .and(Self::listed(fitted_compressed::CORRECTIONS, entry))
    }

    /// What groups add to that.
    pub fn for_groups(entry: &str) -> Self {
        Self::listed(fitted_grouped::CORRECTIONS, entry)
    }

    /// The correction of `entry` among some `rows`, which are sorted by name.
    pub fn listed(rows: &[(&str, f64, f64, f64, i32)], entry: &str) -> Self {
        rows.binary_search_by_key(&entry, |row| row.0).map_or(Self::NONE, |index| {
            let (_, k_tile_factor, tile_factor, nanoseconds, more_resident) = rows[index];
            Self { k_tile_factor, tile_factor, nanoseconds, more_resident }
        })
    }

    /// Both corrections together.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            k_tile_factor: self.k_tile_factor * other.k_tile_factor,
            tile_factor: self.tile_factor * other.tile_factor,
            nanoseconds: self.nanoseconds + other.nanoseconds,
            more_resident: self.more_resident + other.more_resident,
        }
    }
}
