//! What a launch asks of the GPU, in counts that no constant of the model enters.

use falchion_core::GemmCoord;
use falchion_packed::Format;
use falchion_threadblock::scheduler::{Schedule, Triangular};

use super::groups::{self, Likely};
use super::launch::Launch;
use super::{Card, Constants, Correction, Machine, Model};
use crate::host::checks::RawProblem;
use crate::host::copies::Copies;
use crate::{Description, OutputKind, Split};

/// The length of a line of L2.
const LINE_BYTES: usize = 128;

/// The factor on the time of a kernel for fused options that is given none. This is a policy and no measurement:
/// such a kernel takes far longer to compile, so it runs a plain product only where no other has as good a tile.
const IDLE_OPTIONS: f64 = 1.2;

/// All that the time of one way to run a problem depends on, beside the card.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    /// The kernel.
    pub kernel: &'static Description,
    /// The kernel's model.
    pub model: &'static dyn Model,
    /// The SMs that the launch may use.
    pub sms: u32,
    /// The blocks that each SM holds.
    pub resident: u32,
    /// The size of one product.
    pub size: GemmCoord,
    /// The format of B, if it is a packed weight.
    pub weight: Option<Format>,
    /// The number of matrices D, and of matrices B that are read. Groups of rows share one D.
    pub batches: [u32; 2],
    /// The patches, or pieces of them, that clusters take in turn.
    pub items: u32,
    /// The items that groups of rows are likely to have, and the most that they can have.
    pub groups: Option<(Likely, u32)>,
    /// The matrix that shapes the schedule.
    pub triangular: Option<Triangular>,
    /// The patches of one D.
    pub patches: u32,
    /// How K is cut.
    pub split: Split,
    /// The most slices of a tile.
    pub slices: u32,
    /// The patches that are cut, and their pieces.
    pub cut: [u32; 2],
    /// The bytes that the lines of A, B and D start at a multiple of, up to 128.
    pub alignments: [u32; 3],
    /// The bytes of A and of B that are repacked first.
    pub copied: [u64; 2],
    /// The bytes of A that are gathered first.
    pub gathered: u64,
    /// The most bytes that memory holds of A and of B. Their elements may repeat, as those of a gather do.
    pub stored: [f64; 2],
    /// The times that a tile multiplies each element of A which it loads.
    pub uses_of_a: u32,
    /// Whether the problem has fused linear options.
    pub has_layer: bool,
    /// Whether the epilogue has an activation that takes longer than its stores.
    pub is_heavy: bool,
}

impl Demand {
    /// The demand of a kernel without tiles.
    pub(in crate::host) fn new(machine: &Machine, problem: &RawProblem, copies: &Copies) -> Self {
        let (kernel, d) = (machine.kernel, problem.d);
        let [a, b] = match kernel.layouts {
            Some(_) => copies.pitches(kernel, problem),
            None => problem.inputs.map(|it| {
                if it.has_whole_vectors() || it.t().has_whole_vectors() { LINE_BYTES } else { 1 }
            }),
        };
        let d = if d.has_aligned_rows() {
            d.ld().unwrap_or(0).wrapping_mul(d.element.unit_bytes())
        } else {
            1
        };
        let (size, batches) = groups::as_batches(problem);
        Self {
            kernel,
            model: machine.model,
            sms: machine.sms,
            resident: machine.resident,
            size,
            weight: problem.weight.map(|layout| layout.format()),
            batches,
            items: 0,
            groups: None,
            triangular: problem.triangular(kernel),
            patches: 0,
            split: Split::None,
            slices: 1,
            cut: [0; 2],
            alignments: [a, b, d].map(|pitch| 1 << (pitch | LINE_BYTES).trailing_zeros()),
            copied: copies.input_bytes().map(|bytes| bytes as u64),
            gathered: problem.stand_ins.gathered_bytes() as u64,
            stored: [
                match problem.gathered.filter(|_| problem.reads_indices) {
                    Some(a) => a.span(1) as f64 * a.element.unit_bytes() as f64,
                    None => f64::INFINITY,
                },
                f64::INFINITY,
            ],
            uses_of_a: 1,
            has_layer: problem.has_layer,
            is_heavy: problem.has_heavy_activation(),
        }
    }

    /// The demand of the same launch with a `schedule` for `problem`.
    pub(in crate::host) fn tiled(
        self,
        problem: &RawProblem,
        split: Split,
        schedule: &Schedule,
    ) -> Self {
        let (slices, cut) =
            schedule.pieces().map_or((1, [0; 2]), |it| (it.most, [it.patches, it.slots]));
        let likely =
            groups::likely_patches(problem, self.kernel.patch()).map(|it| it.times(slices.into()));
        let items = schedule.items().min(likely.map_or(u32::MAX, |it| it.mean.round() as u32));
        let patches = schedule.order().patches();
        Self {
            items,
            patches,
            groups: likely.map(|it| (it, schedule.items())),
            split,
            slices,
            cut,
            ..self
        }
    }

    /// The expected time on `card`, with the `correction` of the kernel's entry.
    pub fn nanoseconds(&self, constants: &Constants, card: &Card, correction: Correction) -> f64 {
        let launch = Launch::new(self, constants, card, correction);
        let has_idle_options = self.kernel.output_kind == OutputKind::Layer && !self.has_layer;
        let product = self.model.nanoseconds(&launch) + correction.nanoseconds;
        launch.copying()
            + launch.gathering()
            + launch.idle_blocks()
            + product.max(1.0) * if has_idle_options { IDLE_OPTIONS } else { 1.0 }
    }
}
