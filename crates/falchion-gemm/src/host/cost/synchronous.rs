//! The time of the kernels in which every warp both copies and multiplies.

use falchion_arch::{Arch, warp};
use falchion_core::ElementType;
use falchion_runtime::Device;

use super::launch::bytes;
use super::{Launch, Model};
use crate::{Alignment, Description, Kind, Split};

/// The registers of an SM, and those that a thread needs beside its accumulators.
const SM_REGISTERS: u32 = 65_536;
const OTHER_REGISTERS: u32 = 104;
/// An SM has this many warp schedulers, and a warp runs on one.
const SCHEDULERS: f64 = 4.0;

/// The model of the synchronous kernel.
#[derive(Debug)]
pub struct Synchronous;

impl Model for Synchronous {
    fn nanoseconds(&self, launch: &Launch) -> f64 {
        let constants = launch.constants;
        let adding = launch.workspace_sum(constants.synchronous_second_launch_ns);
        let in_turn = match launch.demand.split {
            Split::Serial(_) | Split::Stream => {
                f64::from(launch.demand.slices) * constants.synchronous_slice_ns
            }
            _ => 0.0,
        };
        constants.synchronous_start_ns + blocks(launch, storing(launch)) + adding + in_turn
    }

    fn is_dependent(&self) -> bool {
        false
    }

    fn resident_blocks(&self, kernel: &Description, device: &Device) -> u32 {
        let Description { tile, partitions, sum, resources, .. } = *kernel;
        let threads = resources.block[0];
        let accumulators = tile.m * tile.n * partitions * sum.bits() / 32 / threads;
        let by_registers = SM_REGISTERS / (threads * (accumulators + OTHER_REGISTERS));
        by_registers.min(device.shared_bytes_per_block() / resources.shared_bytes.max(1))
    }

    fn most_streamed_waves(&self) -> u32 {
        8
    }
}

/// The model of the clustered kernel.
#[derive(Debug)]
pub struct Clustered;

impl Model for Clustered {
    fn nanoseconds(&self, launch: &Launch) -> f64 {
        let end = storing(launch) / f64::from(launch.demand.slices) + launch.cluster_sum();
        let work = blocks(launch, end);
        launch.constants.clustered_start_ns + work - launch.head_start(launch.memory())
    }
}

/// The time of all blocks, each of which takes so long at its `end`.
fn blocks(launch: &Launch, end: f64) -> f64 {
    let (constants, waves, together) = (launch.constants, launch.waves, launch.together);
    let ends = launch.correction.tile_factor * (constants.first_stage_ns + end);
    let exposed = if together > 1.0 { constants.shared_ends_share } else { 1.0 };
    let later_ends = (waves / together - 1.0).max(0.0) * ends * exposed;
    let crowding = launch.crowding([
        constants.early_crowding_share,
        constants.mixed_crowding_share,
        constants.copy_crowding_share,
        constants.late_crowding_share,
    ]);
    let busiest_sm = (waves + crowding) * launch.depth * k_tile(launch) + later_ends;

    let ahead = f64::from(launch.kernel.stages - 1);
    let refills =
        (waves / together).max(1.0) * (launch.depth - ahead).max(0.0) * constants.copy_latency_ns
            / ahead;
    let requests =
        constants.copy_request_factor * launch.cache_bytes(constants.copy_crossing_share);
    let limits = [
        busiest_sm.max(refills),
        requests / launch.card.cache_rate,
        launch.memory(),
        launch.in_flight(),
    ];
    launch.slowest(limits) + ends
}

/// The time of one k-tile of one tile, while the SM's other blocks work too.
fn k_tile(launch: &Launch) -> f64 {
    let (constants, kernel) = (launch.constants, launch.kernel);
    let warps = launch.together * f64::from(kernel.resources.block[0] / warp::THREADS) / SCHEDULERS;
    let share = warps.min(1.0) / (1.0 + constants.lone_warp_share / warps.max(1.0).powi(2));
    let arithmetic = launch.area() * f64::from(kernel.tile.k) / (rate(launch) * share);
    let elements =
        (launch.lines[0] + launch.lines[1] * launch.weight_share()) * f64::from(kernel.tile.k);
    let copying = match kernel.alignment {
        Alignment::Elements => elements / constants.element_rate,
        _ => elements * bytes(kernel.inputs[0]) / constants.copy_link_rate,
    };
    let both = match kernel.kind {
        // Turing has no `cp.async`, so its copies take the warps' time.
        Kind::DoubleBuffered => arithmetic + copying,
        _ => arithmetic.hypot(copying),
    };
    let is_real_fma = kernel.instruction.m == 1 && !kernel.inputs[0].is_complex();
    let stalled = kernel.is_k_major().iter().flatten().filter(|&&it| it && is_real_fma).count();
    (launch.with_decoding(both) + constants.barrier_ns / launch.together)
        * launch.correction.k_tile_factor
        * (1.0 + constants.k_major_fma_share * stalled as f64)
}

/// The multiply-adds of one SM in a nanosecond.
fn rate(launch: &Launch) -> f64 {
    let (constants, Description { inputs: [input, _], instruction, resources, .. }) =
        (launch.constants, *launch.kernel);
    let real = match input.part() {
        ElementType::F64 if resources.arch == Arch::Sm90a => constants.hopper_f64_rate,
        ElementType::F64 => constants.ampere_f64_rate,
        _ if instruction.m == 1 => constants.fma_rate,
        ElementType::Tf32 => constants.tf32_rate,
        input => constants.mma_rate / bytes(input),
    };
    if input.is_complex() { real / 4.0 } else { real }
}

/// The time to store a tile.
fn storing(launch: &Launch) -> f64 {
    let is_coalesced =
        launch.has_aligned_result() || launch.kernel.alignment == Alignment::Elements;
    let rate = if is_coalesced {
        launch.constants.store_rate
    } else {
        launch.constants.unaligned_store_rate
    };
    launch.inside() * launch.result_bytes() / rate
}
