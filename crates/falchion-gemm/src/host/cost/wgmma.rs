//! The time of the kernels that use `wgmma`: the slowest of an SM, L2, memory and the power limit, and two ends.

use falchion_core::GemmCoord;
use falchion_packed::Format;

use super::compressed::SPLIT_PRODUCTS;
use super::{Launch, Model, Standing};
use crate::{Description, Kind, Math, Split};

/// The rows or columns in a box of an operand whose M or N is contiguous.
const BOX: u32 = 64;

/// The model of Hopper's persistent kernel.
#[derive(Debug)]
pub struct Persistent;

impl Model for Persistent {
    fn nanoseconds(&self, launch: &Launch) -> f64 {
        let (constants, area) = (launch.constants, launch.area());
        let activation =
            if launch.demand.is_heavy { area / constants.activation_rate } else { 0.0 };
        let unaligned =
            if launch.has_aligned_result() { 0.0 } else { area / constants.unaligned_tile_rate };
        let (stored, slow) = (area * launch.result_bytes(), activation + unaligned);
        let epilogue = constants.between_tiles_ns + stored / constants.between_tiles_rate + slow;
        let (between, last) = match launch.kernel.is_ping_pong {
            // The other consumer's mainloop hides an epilogue that is no longer than itself.
            true => {
                let excess = (epilogue - launch.depth * k_tile(launch)).max(0.0);
                (constants.ping_pong_share * constants.between_tiles_ns + excess, 2.0 * slow)
            }
            false => (epilogue / launch.together, slow),
        };
        let last = last + stored / constants.last_tile_rate;
        let adding = launch.workspace_sum(constants.second_launch_ns);
        // In ping-pong, pieces are added during other tiles.
        let is_hidden = launch.kernel.is_ping_pong
            && launch.waves > 1.0
            && launch.demand.split == Split::Stream;
        let adding = if is_hidden { constants.hidden_sum_share * adding } else { adding };
        let factor = launch.correction.tile_factor;
        constants.persistent_start_ns + mainloops(launch, factor * between) + factor * last + adding
    }
}

/// The model of Hopper's compact kernel.
#[derive(Debug)]
pub struct Compact;

impl Model for Compact {
    fn nanoseconds(&self, launch: &Launch) -> f64 {
        let (constants, demand, kernel) = (launch.constants, launch.demand, launch.kernel);
        let is_rounded = demand.slices == 1
            && kernel.output.bits() == 16
            && !kernel.is_swapped
            && !kernel.is_paired;
        let own = launch.inside() / f64::from(demand.slices);
        let storing = match launch.has_aligned_result() {
            true if is_rounded => launch.area() / constants.rounded_rate,
            true => own / constants.general_rate,
            false => own / constants.unaligned_rate,
        };
        let activation =
            if demand.is_heavy { own / constants.compact_activation_rate } else { 0.0 };
        let end = launch.correction.tile_factor * (storing + activation + launch.cluster_sum());
        let between = (constants.between_blocks_ns + end) / launch.together.powi(2);
        constants.compact_start_ns + mainloops(launch, between) + end
    }

    fn standing(&self, size: GemmCoord, is_widened: bool) -> Standing {
        if size.m.min(size.n) == 1 && !is_widened {
            Standing::ForVectors
        } else {
            Standing::General
        }
    }
}

/// The time from the first load to the last product, where an SM spends so long `between` two tiles.
fn mainloops(launch: &Launch, between: f64) -> f64 {
    let (constants, waves, k_tile) = (launch.constants, launch.waves, k_tile(launch));
    let (once, late) = (constants.wgmma_crowding_share, constants.wgmma_late_crowding_share);
    let crowded = waves + launch.crowding([once, once, constants.wgmma_copy_crowding_share, late]);
    let busiest_sm = crowded * launch.depth * k_tile + (waves - 1.0).max(0.0) * between;
    // The first trip round the ring waits for no refill.
    let stages = f64::from(launch.kernel.stages);
    let refills =
        (waves * launch.depth / launch.together - stages).max(0.0) * constants.refill_ns / stages;
    let (cache, memory) = (launch.cache_bytes(1.0) / launch.card.cache_rate, launch.memory());
    let work = launch.slowest([
        busiest_sm.max(refills).max(powered(launch)),
        cache,
        memory,
        launch.in_flight(),
    ]);

    let meeting = if launch.kernel.patch_blocks() > 1 { constants.meeting_ns } else { 0.0 };
    meeting + constants.first_k_tile_share * k_tile + work - launch.head_start(memory)
}

/// The time of one k-tile of one tile, which waits for the tensor cores, shared memory or the SM's link to L2.
fn k_tile(launch: &Launch) -> f64 {
    let (constants, Description { tile, instruction, inputs, .. }) =
        (launch.constants, *launch.kernel);
    let plain_rate =
        if inputs[0].is_fp8() { constants.promoted_rate } else { constants.wgmma_rate };
    let tensor_rate = launch.compressed_rate().unwrap_or(plain_rate);
    let lines = [
        launch.lines[0] / f64::from(launch.demand.uses_of_a),
        launch.lines[1] * launch.weight_share(),
    ];
    let requests = [0, 1].map(|it| {
        let crossing = constants.crossing_on_link_share * launch.extra_requests(it);
        lines[it] * (1.0 + crossing) + constants.zero_fill_factor * zero_filled(launch, it)
    });
    // In the persistent kernel, a consumer whose rows all lie past its group multiplies nothing.
    let skips = launch.kernel.kind == Kind::WarpSpecialized && launch.kernel.patch().row > BOX;
    let busy = if skips { launch.fill.powf(launch.grouped.skipped_share) } else { 1.0 };
    let multiplying = busy
        * (launch.area() / tensor_rate)
            .max((operands(launch) + lines[0] + lines[1]) / constants.shared_rate);
    let for_each_byte = (multiplying.powi(4)
        + ((requests[0] + requests[1]) / constants.link_rate).powi(4))
    .sqrt()
    .sqrt();
    let chain = constants.instruction_ns * f64::from(tile.k / instruction.k) / launch.together;
    let multicast = if launch.kernel.patch_blocks() > 1 { constants.multicast_ns } else { 0.0 };
    let waiting = (constants.handshake_ns + multicast) / launch.together;
    (launch.with_decoding((for_each_byte * launch.k_tile_bytes()).max(chain)) + waiting)
        * launch.correction.k_tile_factor
}

/// The rows of A, or the columns of B, that TMA fills with zeros. It does so in the last box if M or N is contiguous.
fn zero_filled(launch: &Launch, operand: usize) -> f64 {
    let extent = [launch.demand.size.m, launch.demand.size.n][operand];
    match launch.kernel.is_k_major() {
        Some(is_k_major) if !is_k_major[operand] && extent < BOX => f64::from(BOX - extent),
        _ => 0.0,
    }
}

/// The time in which the card's power allows the launch's work.
fn powered(launch: &Launch) -> f64 {
    let (constants, [a, ..]) = (launch.constants, launch.least_bytes());
    let is_sparse = matches!(launch.demand.weight, Some(Format::Sparse(_)));
    let share = if is_sparse { launch.compressed.sparse_power_factor } else { 1.0 };
    let padded = 1.0 + launch.grouped.padded_power_share * (launch.fill.recip() - 1.0).min(1.0);
    let share = share
        * launch.computed
        * if launch.kernel.math == Math::SplitF32 { SPLIT_PRODUCTS } else { 1.0 };
    let terms = share * padded * a * f64::from(launch.demand.size.n);
    let shared = terms / launch.inside() * operands(launch);
    let of_groups = launch.demand.groups.map_or(1.0, |_| launch.grouped.cache_power_factor);
    terms / constants.powered_tensor_rate
        + shared / constants.powered_shared_rate
        + of_groups * launch.cache_bytes(1.0) / constants.powered_cache_rate
}

/// The lines that a tile's instructions read from shared memory.
fn operands(launch: &Launch) -> f64 {
    let instruction = launch.kernel.instruction;
    let lines = f64::from(instruction.m) * launch.weight_share() + f64::from(instruction.n);
    launch.area() / f64::from(instruction.m * instruction.n) * lines
}
