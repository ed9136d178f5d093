//! A kernel on the SMs that it may use: how many blocks run at once, and the splits of K that could fill them.

use falchion_core::MatrixCoord;
use falchion_runtime::Device;

use super::{CARDS, Card, Constants, Correction, Demand, Model};
use crate::host::checks::RawProblem;
use crate::host::split::CLUSTER_BLOCKS;
use crate::{Description, Features, Split};

/// K is split in clusters only while their blocks make at most this many waves.
const MOST_SPLIT_WAVES: u32 = 3;

/// Stream-K is tried only on tiles with at least this many k-tiles.
const LEAST_STREAMED_DEPTH: u32 = 16;

/// A kernel on the SMs that it may use.
pub struct Machine {
    pub(super) kernel: &'static Description,
    pub(super) model: &'static dyn Model,
    pub(super) sms: u32,
    /// The blocks on each SM.
    pub(super) resident: u32,
    card: &'static Card,
    correction: Correction,
}

impl Machine {
    pub fn new(
        kernel: &'static Description,
        model: &'static dyn Model,
        device: &Device,
        problem: &RawProblem,
    ) -> Self {
        let of_groups =
            problem.groups.map_or(Correction::NONE, |_| Correction::for_groups(kernel.entry));
        let limit = problem.multiprocessors.filter(|&limit| limit < device.multiprocessors());
        Self {
            kernel,
            model,
            sms: limit.unwrap_or(device.multiprocessors()),
            // Under a limit there are no more blocks than SMs.
            resident: if limit.is_some() {
                1
            } else {
                model.resident_blocks(kernel, device).max(1)
            },
            card: &CARDS[Card::index_for(device)],
            correction: Correction::of(kernel.entry).and(of_groups),
        }
    }

    /// The patches that run at once.
    pub fn workers(&self) -> u32 {
        (self.sms * self.resident / self.kernel.patch_blocks()).max(1)
    }

    pub fn kernel(&self) -> &'static Description {
        self.kernel
    }

    /// The ways to cut K that are worth a look, for a problem with this many patches and this `k`.
    pub fn splits(&self, patches: u32, k: u32) -> impl Iterator<Item = Split> + use<> {
        let (supports, workers) = (self.kernel.supports, self.workers());
        let (patches, depth) = (patches.max(1), k.div_ceil(self.kernel.tile.k));
        // Another number of slices may come to the same share of K, and then gives no new plan.
        let is_new =
            move |&slices: &u32| slices > 1 && depth.div_ceil(depth.div_ceil(slices)) == slices;
        let most =
            (CLUSTER_BLOCKS / self.kernel.patch_blocks()).min(MOST_SPLIT_WAVES * workers / patches);
        let clustered = (2..=most.min(depth)).filter(is_new).map(Split::Cluster);

        let [full, on_sms] =
            [workers, workers / self.resident].map(|it| (it / patches).min(depth / 2));
        let fewer = if on_sms < full { on_sms } else { full / 2 };
        let sliced = [full, fewer].into_iter().filter(|&slices| slices > 1);
        let sliced = sliced.flat_map(move |slices| {
            let parallel = supports
                .contains(Features::SPLIT_IN_TWO_LAUNCHES)
                .then_some(Split::Parallel(slices));
            parallel.into_iter().chain([Split::Serial(slices)])
        });
        let is_short = patches / workers < self.model.most_streamed_waves();
        let streamed = (depth >= LEAST_STREAMED_DEPTH && is_short).then_some(Split::Stream);

        let has = move |way: Features| move |_: &Split| supports.contains(way);
        let in_workspace = sliced.chain(streamed).filter(has(Features::SPLIT_IN_WORKSPACE));
        clustered.filter(has(Features::SPLIT_IN_CLUSTER)).chain(in_workspace)
    }

    pub fn nanoseconds(&self, demand: &Demand) -> f64 {
        demand.nanoseconds(&Constants::FITTED, self.card, self.correction)
    }
}

/// The rows in a band of the tiles' order, for a D with these `rows`.
///
/// The patches that the `workers` have at one time need least of A and B if they form a square. So bands
/// are as near to its side as they can be while all are alike.
pub fn band_rows(rows: u32, patch: MatrixCoord, workers: u32) -> u32 {
    let side = (f64::from(workers) * f64::from(patch.row * patch.column)).sqrt();
    let bands = (f64::from(rows) / side).round().max(1.0);
    rows.div_ceil(bands as u32).next_multiple_of(patch.row)
}
