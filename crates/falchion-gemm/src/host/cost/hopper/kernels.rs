//! The terms of the model in which the persistent and the compact kernel differ.

use falchion_core::GemmCoord;

use super::calibration::{compact, persistent};
use super::{Candidate, Launch, Machine, Overheads};
use crate::Split;
use crate::host::cost::{Model, Standing};

pub(in crate::host) struct Persistent;

impl Model for Persistent {
    fn cycles(&self, machine: &Machine, candidate: Candidate) -> f64 {
        let launch = Launch::new(machine, candidate);
        let between = match launch.kernel.is_ping_pong {
            true => persistent::BETWEEN_IN_PING_PONG,
            false => persistent::BETWEEN.at(launch.area()),
        };
        let end = persistent::LAST_STORE * launch.area() + adding_pieces(&launch);
        launch.cycles(Overheads { setup: persistent::SETUP, between, end })
    }
}

/// The time to add the pieces of a split K through the workspace.
fn adding_pieces(launch: &Launch) -> f64 {
    let Some(pieces) = launch.candidate.schedule.pieces() else { return 0.0 };
    let tiles = f64::from(pieces.slots) * f64::from(launch.kernel.patch_blocks());
    let traffic = persistent::PIECE_TRAFFIC * tiles * launch.area();
    if let Split::Parallel(_) = launch.candidate.split {
        return persistent::SECOND_LAUNCH + traffic;
    }
    let is_hidden = launch.kernel.is_ping_pong && launch.waves > 2.0;
    let exposed = if is_hidden { persistent::SERIAL_SUM_IN_PING_PONG } else { 1.0 };
    exposed * (traffic + persistent::SERIAL_SUM.at(f64::from(launch.slices) * launch.area()))
}

pub(in crate::host) struct Compact;

impl Model for Compact {
    fn cycles(&self, machine: &Machine, candidate: Candidate) -> f64 {
        let launch = Launch::new(machine, candidate);
        let inside = launch.lines[0] * launch.lines[1];
        let (turning, store) = match launch.kernel.is_swapped {
            true => (compact::TURNING, compact::SWAPPED_STORE),
            false => (0.0, compact::STORE),
        };
        let unaligned =
            if candidate.problem.d.has_aligned_rows() { 0.0 } else { compact::UNALIGNED_STORE };
        let storing = match launch.slices {
            1 => (store + unaligned) * inside,
            slices => compact::CLUSTER_SUM.at(inside) + compact::PER_SLICE * f64::from(slices),
        };
        let between = compact::BETWEEN.at(launch.area()) / launch.resident;
        launch.cycles(Overheads { setup: 0.0, between, end: turning + storing })
    }

    fn standing(&self, size: GemmCoord, is_widened: bool) -> Standing {
        if size.m.min(size.n) == 1 && !is_widened {
            Standing::ForVectors
        } else {
            Standing::General
        }
    }
}
