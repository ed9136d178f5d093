//! A random problem that one kernel must accept.

use falchion::gemm::{Description, GemmKernel, OutputKind};
use falchion::layout::Matrix::{self as Order, ColumnMajor, RowMajor};
use falchion::numbers::{ElementType, c64};
use falchion::{Activation, Arch, Split};

use super::dice::Dice;
use super::size::{self, Budget, Scale};
use crate::families::{cluster_blocks, is_tiled, splits, takes_groups, takes_limit};
use crate::{Batches, Case, Entries, Layer, Ld, Runner, Source, Spacing, Storage};

/// Each slice of K takes a whole tile of accumulators in the workspace, so larger problems get few slices.
const FEW_ELEMENTS: usize = 1 << 18;

/// The case names `kernel`, or leaves the choice to a handle that has it.
pub fn draw(dice: &mut Dice, kernel: &'static GemmKernel, scale: Scale) -> Case {
    let it = kernel.description();
    let (size, count) = Budget::draw(dice, scale).spend(dice, it);
    let mut case = Case { seed: dice.seed(), ..Case::on(kernel, size) };
    if dice.chance(30) {
        case.runner = Runner::Choice(dice.pick(&[it.resources.arch, Arch::Sm90a]));
    }
    if dice.chance(50) {
        case = case.on_reals();
    }
    case.batches = batches(dice, it, case.size[0], count);
    case.layer = (it.output_kind == OutputKind::Layer).then(|| layer(dice, it, count)).flatten();
    // The product of a gate and its other column may need more bits than `f32` has.
    case.is_exact &= !it.is_paired;
    case.lends_workspace = dice.chance(75);
    place(dice, &mut case, it);
    types(dice, &mut case, it);
    scalars(dice, &mut case, it);
    wishes(dice, &mut case, it);
    case
}

fn batches(dice: &mut Dice, kernel: &Description, m: usize, count: usize) -> Batches {
    if takes_groups(kernel) && dice.chance(15) {
        let groups = dice.pick(&[count, count + 1, count + 4, count + 4, 35]);
        // A case is `Copy`, at the price of these few bytes.
        Batches::Groups(size::groups(dice, m, groups).leak())
    } else if !kernel.kind.has_wgmma() && dice.chance(10) {
        Batches::Pointers(count)
    } else {
        Batches::Strided(count)
    }
}

fn layer(dice: &mut Dice, kernel: &Description, batches: usize) -> Option<Layer> {
    use Activation::*;
    // The reference takes one batch at a time if each has its own vectors.
    let own = if batches <= 16 { Entries::PerBatch } else { Entries::Shared };
    let [scales, bias] = [Entries::Single, Entries::Shared].map(|it| [it, Entries::Shared, own]);
    dice.maybe(if kernel.is_paired { 100 } else { 90 }, |dice| Layer {
        vectors: [scales, scales, bias].map(|entries| dice.maybe(50, |dice| dice.pick(&entries))),
        offset: dice.pick(&[0, 0, 0, 1, 2]),
        activation: dice.pick(&[Identity, Relu, Gelu, GeluTanh, FastGeluTanh, Silu]),
        is_gated: kernel.is_paired,
        clamp: dice.maybe(20, |dice| dice.pick(&[[-6.0, 6.0], [0.0, f32::INFINITY], [0.5, 0.5]])),
    })
}

/// Half of all problems lie as the kernel wants them, so that it reads the caller's memory.
fn place(dice: &mut Dice, case: &mut Case, kernel: &Description) {
    let oddness = dice.pick(&[0, 30]);
    for (operand, storage) in case.storage.iter_mut().enumerate() {
        let is_free = operand == 2 || !is_tiled(kernel);
        let turn = dice.chance(if is_free { 30 } else { oddness });
        let order = if turn { storage.order.transposed() } else { storage.order };
        *storage = self::storage(dice, order, oddness, operand < 3);
    }
    if kernel.is_paired || matches!(case.batches, Batches::Groups(_)) {
        case.storage[3].order = RowMajor;
    }
}

fn storage(dice: &mut Dice, order: Order, oddness: usize, is_input: bool) -> Storage {
    let ld = if dice.chance(oddness) { Ld::Odd } else { dice.pick(&[Ld::Packed, Ld::Padded]) };
    let spacing = match dice.within(1..=100) {
        1..=20 if is_input => Spacing::Shared,
        21..=35 => Spacing::Interleaved,
        _ if dice.chance(oddness) => Spacing::Gap(dice.within(1..=15)),
        _ => Spacing::Gap(dice.pick(&[0, 16, 272])),
    };
    let offset = if dice.chance(oddness) { dice.within(1..=15) } else { dice.pick(&[0, 0, 16]) };
    Storage { order, offset, ld, spacing }
}

/// Now and then the inputs have a narrower type, which is widened for the kernel.
fn types(dice: &mut Dice, case: &mut Case, kernel: &Description) {
    use ElementType::*;
    if is_tiled(kernel) && dice.chance(15) {
        let all_fp8 = Vec::from_iter(ElementType::ALL.iter().copied().filter(|it| it.is_fp8()));
        let mut fp8 = || dice.pick(&all_fp8);
        [case.types[0], case.types[1]] = match kernel.inputs {
            [F16, F16] | [Bf16, Bf16] => [fp8(), fp8()],
            [F32, F32] => [Bf16; 2],
            [S8, S8] => [S4; 2],
            [U8, U8] => [U4; 2],
            // The kernel's own types. For `tf32` they are narrower than what the case has.
            own => own,
        };
    }
    // A column-major D is computed as the transposed product.
    if case.storage[3].order == ColumnMajor {
        case.types.swap(0, 1);
    }
    case.conjugate = [dice.chance(30), dice.chance(30)];
}

/// Draws α and β, which are exact in `f32`. In an exact case they keep small integers exact too.
fn scalars(dice: &mut Dice, case: &mut Case, kernel: &Description) {
    let mut part = |usual: f64| match dice.within(1..=100) {
        1..=35 => usual,
        36..=40 => 0.0,
        41..=70 if !case.is_exact => (dice.within(0..=1 << 22) as f32 / 999_983.0 - 2.0).into(),
        _ => dice.pick(&[1.0, -1.0, 2.0, 3.0, 0.5, -0.25]),
    };
    let mut scalar =
        |usual| c64::new(part(usual), if kernel.output.is_complex() { part(0.0) } else { 0.0 });
    case.scalars = [scalar(1.0), scalar(0.0)];
    // Results of a byte would nearly all saturate.
    if kernel.output.bits() == 8 && !case.is_exact {
        case.scalars[0] /= dice.pick(&[1024.0, 65_536.0]);
    }
    if kernel.is_paired {
        case.scalars[1] = c64::ZERO;
    } else {
        case.has_device_scalars = dice.chance(25);
        case.source = dice.pick(&[Source::Apart, Source::Apart, Source::InPlace, Source::Aliased]);
    }
}

/// A split of K, and a limit on SMs.
fn wishes(dice: &mut Dice, case: &mut Case, kernel: &Description) {
    let [m, n] = [(0, kernel.tile.m), (1, kernel.tile.n)]
        .map(|(axis, side)| case.size[axis].next_multiple_of(side as usize));
    let is_small = case.batches.count() * m * n <= FEW_ELEMENTS;
    let mut ways = splits(kernel, dice.within(1..=if is_small { 9 } else { 3 }) as u32);
    if matches!(case.batches, Batches::Groups(_)) {
        ways.retain(|&way| way != Split::Stream);
    }
    ways.push(Split::None);
    case.split = dice.maybe(50, |dice| dice.pick(&ways));
    if takes_limit(kernel) && dice.chance(25) {
        let limit = dice.pick(&[1, 1, 2, 3, 5, 8, 78, 131]);
        case.multiprocessors = Some(limit.max(cluster_blocks(kernel)));
    }
}
