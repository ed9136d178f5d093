//! The kernels that load-time constants make of one entry.

use falchion_arch::Kernel;
use falchion_arch::sibling::SIBLING_INPUTS;
use falchion_epilogue::format::SIBLING_OUTPUT;
use falchion_threadblock::tile_iterator::{A_IS_COLUMN_MAJOR, B_IS_ROW_MAJOR};

use super::{Description, Features, OutputKind};

/// What an entry leaves to load-time constants. Each pair is for A and B.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Open {
    pub inputs: bool,
    pub orders: [bool; 2],
    pub output: bool,
    /// Whether the entry also serves as a kernel without fused linear options.
    pub options: bool,
}

impl Open {
    pub const NOTHING: Self =
        Self { inputs: false, orders: [false; 2], output: false, options: false };
}

impl Description {
    /// The descriptions of all variants of this entry, itself first, still with its name.
    pub(super) fn variants(&self) -> Vec<Self> {
        let sibling = |element: falchion_core::ElementType| element.sibling().unwrap_or(element);
        let mut variants = vec![Self { open: Open::NOTHING, ..*self }];
        let mut double = |is_open: bool, change: &dyn Fn(&mut Self)| {
            let mut changed = if is_open { variants.clone() } else { Vec::new() };
            changed.iter_mut().for_each(change);
            variants.append(&mut changed);
        };
        for operand in [1, 0] {
            double(self.open.orders[operand], &|variant| variant.turn(operand));
        }
        double(self.open.output, &|variant| variant.output = sibling(variant.output));
        let can_mix = self.inputs[0].bits() == 8;
        double(self.open.inputs, &|variant| variant.inputs = variant.inputs.map(sibling));
        double(self.open.inputs && can_mix, &|variant| {
            variant.inputs[1] = sibling(variant.inputs[1])
        });
        double(self.open.options, &|variant| {
            variant.output_kind = OutputKind::LinearCombination;
            variant.supports = variant.supports.without(Features::FUSED_LINEAR.and(Features::BIAS));
        });
        variants
    }

    /// Gives A or B the other order.
    fn turn(&mut self, operand: usize) {
        if let Some(layouts) = &mut self.layouts {
            layouts[operand] = layouts[operand].transposed();
        }
        *self = self.with_suited_groups();
    }

    /// `kernel`, which is the entry that this describes, with the constants that make it `variant`.
    pub(super) fn specialize<P: Copy>(
        &self,
        kernel: &Kernel<P>,
        variant: &Self,
    ) -> falchion_runtime::Result<Kernel<P>> {
        let [a, b] = [0, 1].map(|operand| variant.inputs[operand] != self.inputs[operand]);
        let is_turned = |operand: usize| {
            variant.layouts.map(|it| it[operand]) != self.layouts.map(|it| it[operand])
        };
        // Only an instruction's A can be sparse.
        let is_exchanged = self.is_swapped || self.packed.is_some_and(|room| room.is_sparse);
        kernel
            .with(SIBLING_INPUTS, if is_exchanged { [b, a] } else { [a, b] })?
            .with(SIBLING_OUTPUT, variant.output != self.output)?
            .with(A_IS_COLUMN_MAJOR, is_turned(0))?
            .with(B_IS_ROW_MAJOR, is_turned(1))
    }
}
