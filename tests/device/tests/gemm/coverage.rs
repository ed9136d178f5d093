//! Every type, order and epilogue has tiles for few rows, for some and for many. These tests only plan.

use std::collections::BTreeSet;
use std::ptr;

use falchion::gemm::{Description, Operand, OutputKind, Plan, Problem, RawMatrix};
use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use falchion::numbers::ElementType::{self, *};
use falchion::runtime::EmulatorOptions;
use falchion::{Activation, Arch, Device, Handle, Math};

const SMS: u32 = 132;
const N: usize = 4096;
const K: usize = 4096;
const TN: [Matrix; 2] = [RowMajor, ColumnMajor];
const ORDERS: [[Matrix; 2]; 4] =
    [TN, [RowMajor, RowMajor], [ColumnMajor, ColumnMajor], [ColumnMajor, RowMajor]];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Epilogue {
    Linear,
    Fused,
    Gated,
}

/// All of a problem but its size and its orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Operation {
    inputs: [ElementType; 2],
    output: ElementType,
    epilogue: Epilogue,
    math: usize,
}

const MATHS: [Math; 5] = [Math::Standard, Math::Tf32, Math::F16Sums, Math::Xor, Math::SplitF32];

impl Operation {
    fn of(kernel: &Description) -> Self {
        let epilogue = match kernel.output_kind {
            _ if kernel.is_paired => Epilogue::Gated,
            OutputKind::Layer => Epilogue::Fused,
            _ => Epilogue::Linear,
        };
        let math = MATHS.iter().position(|&math| math == kernel.math).unwrap();
        Self { inputs: kernel.inputs, output: kernel.output, epilogue, math }
    }

    fn choose(
        self,
        handle: &Handle,
        m: usize,
        [a, b]: [Matrix; 2],
    ) -> (&'static Description, Plan) {
        let matrix = |element, extent: [usize; 2], order| {
            let ld = extent[usize::from(order == RowMajor)].next_multiple_of(16);
            RawMatrix::new(element, ptr::without_provenance(256), extent, order, ld)
        };
        let (k, is_gated) = (K / self.inputs[0].unit_elements(), self.epilogue == Epilogue::Gated);
        let inputs = [matrix(self.inputs[0], [m, k], a), matrix(self.inputs[1], [k, N], b)];
        let d = matrix(self.output, [m, N >> u32::from(is_gated)], RowMajor);
        // SAFETY: it is only planned.
        let problem = unsafe { Problem::from_raw(inputs, None, d, 1) }.math(MATHS[self.math]);
        let problem = match self.epilogue {
            Epilogue::Linear => problem,
            Epilogue::Fused => problem.activation(Activation::Relu),
            Epilogue::Gated => problem.gated(Activation::Silu),
        };
        let (kernel, plan) =
            handle.choose(&problem).unwrap_or_else(|error| panic!("{self:?}: {error}"));
        (kernel.description(), plan)
    }
}

fn handle(arch: Arch) -> Handle {
    let device = Device::emulator_with(EmulatorOptions::default().multiprocessors(SMS));
    Handle::new(&device).unwrap().up_to(arch)
}

/// Each operation of `wgmma` that the catalogue must have.
fn hopper_operations() -> Vec<Operation> {
    let pairs = |first, second| [[first; 2], [first, second], [second, first], [second; 2]];
    let floats = |inputs, outputs: &[ElementType], math| {
        let epilogues = [Epilogue::Linear, Epilogue::Fused, Epilogue::Gated];
        let with = |&output| epilogues.map(|epilogue| Operation { inputs, output, epilogue, math });
        Vec::from_iter(outputs.iter().flat_map(with))
    };
    let mut all = [
        floats([F16; 2], &[F16, F32], 0),
        floats([Bf16; 2], &[Bf16, F32], 0),
        floats([Tf32; 2], &[F32], 1),
    ]
    .concat();
    for inputs in [pairs(E4m3, E5m2), pairs(S8, U8)].concat() {
        all.extend(floats(inputs, &[F16, Bf16, F32], 0));
    }
    for inputs in pairs(S8, U8) {
        all.extend([S32, S8, U8].map(|output| Operation {
            inputs,
            output,
            epilogue: Epilogue::Linear,
            math: 0,
        }));
    }
    all
}

/// Why the choice for `m` rows does not fit, if it does not.
fn misfit(m: usize, kernel: &Description) -> Option<&'static str> {
    let (rows, bytes) = (kernel.tile.m as usize, kernel.sum.bits().max(32) / 8);
    // A complex term is four real ones, in twice the bytes.
    let bytes = bytes << u32::from(kernel.sum.is_complex());
    match m {
        8 if rows > 64 => Some("few rows get a tall tile"),
        200 if m.next_multiple_of(rows) > 256 => {
            Some("more than a quarter of the tiles' rows are idle")
        }
        4096 if kernel.tile.m * kernel.tile.n * bytes < 64 * 64 * 4 => {
            Some("a large product gets a small tile")
        }
        _ => None,
    }
}

#[test]
fn every_type_order_and_epilogue_gets_a_tile_that_fits_its_rows() {
    let mut misfits = Vec::new();
    for arch in [Arch::Sm75, Arch::Sm80, Arch::Sm90a] {
        let handle = handle(arch);
        let tiled =
            handle.kernels().map(|kernel| kernel.description()).filter(|it| it.layouts.is_some());
        let mut operations = BTreeSet::from_iter(tiled.map(Operation::of));
        operations.extend(hopper_operations().into_iter().filter(|_| arch == Arch::Sm90a));
        for operation in operations {
            // Elements of less than a byte are packed along K.
            let orders = &ORDERS[..if operation.inputs[0].is_packed() { 1 } else { 4 }];
            for (&orders, m) in orders.iter().flat_map(|orders| [8, 200, 4096].map(|m| (orders, m)))
            {
                let (kernel, _) = operation.choose(&handle, m, orders);
                let report = |flaw| {
                    format!("{flaw}: {} for {m} rows of {operation:?} in {orders:?}", kernel.name)
                };
                misfits.extend(misfit(m, kernel).map(report));
            }
        }
    }
    assert!(misfits.is_empty(), "{}", misfits.join("\n"));
}

#[test]
fn wgmma_serves_each_of_its_operations_with_all_three_kinds_of_tile() {
    let handle = handle(Arch::Sm90a);
    for operation in hopper_operations() {
        let [few, some, many] = [8, 200, 4096].map(|m| operation.choose(&handle, m, TN).0);
        assert!(few.tile.m <= 32 && few.is_swapped, "{operation:?}: {}", few.name);
        assert!(
            (64..=128).contains(&some.tile.m) && some.tile.m * some.tile.n <= 128 * 128,
            "{operation:?}: {}",
            some.name
        );
        assert!(many.tile.m * many.tile.n >= 128 * 128, "{operation:?}: {}", many.name);
    }
}

#[test]
fn what_wgmma_can_read_is_neither_widened_nor_repacked() {
    let handle = handle(Arch::Sm90a);
    let rows = (1..=17).chain([31, 33, 63, 64, 65, 127, 129, 200, 257, 1000, 4096, 50_000]);
    for (operation, m) in
        hopper_operations().into_iter().flat_map(|it| rows.clone().map(move |m| (it, m)))
    {
        let (kernel, plan) = operation.choose(&handle, m, TN);
        let is_copied = plan.is_widened() || plan.repacks(Operand::A) || plan.repacks(Operand::B);
        // One row may be computed as its transpose.
        let [a, b] = operation.inputs;
        assert!(
            !is_copied && (kernel.inputs == [a, b] || m == 1 && kernel.inputs == [b, a]),
            "{m} rows of {operation:?}: {}",
            kernel.name
        );

        // A few columns of A take less time to repack than a taller tile does to multiply.
        for orders in
            ORDERS.into_iter().filter(|_| operation.inputs[0].bits() == 16 && m % 100 == 0)
        {
            let (kernel, plan) = operation.choose(&handle, m, orders);
            assert!(
                !plan.repacks(Operand::B),
                "{m} rows of {operation:?} in {orders:?}: {}",
                kernel.name
            );
        }
    }
}
