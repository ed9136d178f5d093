//! The meaning of `mma.sync`.
//!
//! An `f64` holds every element, every product of narrower elements and every sum of integers
//! exactly. So one routine serves all instructions, and rounds or wraps once, at the end.

use std::panic::Location;

use bytemuck::{bytes_of, pod_read_unaligned};
use falchion_core::{Element, ElementType, Float, GemmCoord, bf16, f16, s4};
use falchion_emulator::collective::execute;
use falchion_emulator::{FaultKind, fail_at};

use super::{Mma, Operation};

/// What tells one instruction from another.
#[derive(Clone, Copy, PartialEq)]
struct Instruction {
    shape: GemmCoord,
    operation: Operation,
    /// Of A, B and C.
    elements: [ElementType; 3],
}

/// One lane's registers of one operand, with room for the largest.
#[derive(Clone, Copy)]
struct Fragment([u64; 8]);

#[inline]
#[track_caller]
pub(super) fn multiply_add<I: Mma>(
    a: I::RegistersA,
    b: I::RegistersB,
    c: I::RegistersC,
) -> I::RegistersC {
    let elements = [I::ElementA::TYPE, I::ElementB::TYPE, I::ElementC::TYPE];
    let instruction = Instruction { shape: I::SHAPE, operation: I::OPERATION, elements };
    let d = instruction.meet([bytes_of(&a), bytes_of(&b), bytes_of(&c)]);
    pod_read_unaligned(&bytes_of(&d.0)[..size_of_val(&c)])
}

impl Instruction {
    #[track_caller]
    fn meet(self, registers: [&[u8]; 3]) -> Fragment {
        let site = Location::caller();
        let (_, [_, _, d]) = execute("mma", 32, (self, registers.map(Fragment::new)), |lanes| {
            if lanes.iter().any(|lane| lane.0 != self) {
                fail_at(site, FaultKind::Divergence, "the warp's lanes reach different products");
            }
            let a = self.gather(self.shape.m, self.elements[0], |lane| &lanes[lane].1[0]);
            let b = self.gather(self.shape.n, self.elements[1], |lane| &lanes[lane].1[1]);
            for (lane, (_, [_, _, c])) in lanes.iter_mut().map(|lane| &mut **lane).enumerate() {
                *c = self.accumulate(lane, &a, &b, c);
            }
        });
        d
    }

    /// The rows of A or the columns of B, as `lines` runs of K values.
    fn gather<'a>(
        self,
        lines: u32,
        element: ElementType,
        fragment: impl Fn(usize) -> &'a Fragment,
    ) -> Vec<f64> {
        let (lines, depth) = (lines as usize, self.shape.k as usize);
        let (packed, eights) = (32u32.div_ceil(element.bits()) as usize, lines / 8);
        let mut values = vec![0.0; lines * depth];
        for lane in 0..32 {
            for register in 0..lines * depth / 32 / packed {
                let line = lane / 4 + 8 * (register % eights);
                let k = (4 * (register / eights) + lane % 4) * packed;
                for (i, value) in values[line * depth + k..][..packed].iter_mut().enumerate() {
                    *value = fragment(lane).get(element, register * packed + i);
                }
            }
        }
        values
    }

    /// One lane's share of the result.
    fn accumulate(self, lane: usize, a: &[f64], b: &[f64], c: &Fragment) -> Fragment {
        let (depth, element) = (self.shape.k as usize, self.elements[2]);
        let mut d = Fragment([0; 8]);
        for i in 0..self.shape.m as usize / 4 {
            let (row, column) = (lane / 4 + 8 * (i / 2), 2 * (lane % 4) + i % 2);
            let terms = a[row * depth..][..depth].iter().zip(&b[column * depth..]);
            let start = c.get(element, i);
            let sum = match (self.operation, element) {
                (Operation::Xor, _) => start + terms.filter(|(a, b)| a != b).count() as f64,
                (_, ElementType::F64) => terms.fold(start, |sum, (a, b)| a.mul_add(*b, sum)),
                _ => terms.fold(start, |sum, (a, b)| sum + a * b),
            };
            d.fill(element, i, sum);
        }
        d
    }
}

impl Fragment {
    fn new(registers: &[u8]) -> Self {
        let mut words = [0; 8];
        bytemuck::bytes_of_mut(&mut words)[..registers.len()].copy_from_slice(registers);
        Self(words)
    }

    fn get(&self, element: ElementType, index: usize) -> f64 {
        let bit = index * element.bits() as usize;
        let code = self.0[bit / 64] >> (bit % 64) & u64::MAX >> (64 - element.bits());
        match element {
            ElementType::F16 => Float::to_f64(f16::from_bits(code as u16)),
            ElementType::Bf16 => Float::to_f64(bf16::from_bits(code as u16)),
            ElementType::Tf32 => f32::from_bits(code as u32 & !0x1fff).into(),
            ElementType::F32 => f32::from_bits(code as u32).into(),
            ElementType::F64 => f64::from_bits(code),
            ElementType::S4 => s4::from_bits(code as u8).get().into(),
            ElementType::S8 => (code as i8).into(),
            ElementType::S32 => (code as i32).into(),
            ElementType::B1 | ElementType::U4 | ElementType::U8 => code as f64,
            _ => unreachable!("no instruction in the table reads {element}"),
        }
    }

    /// Writes an element whose bits are still zero.
    fn fill(&mut self, element: ElementType, index: usize, value: f64) {
        let code = match element {
            ElementType::F16 => <f16 as Float>::from_f64(value).to_bits().into(),
            ElementType::F32 => (value as f32).to_bits().into(),
            ElementType::F64 => value.to_bits(),
            ElementType::S32 => (value as i64 as u32).into(),
            _ => unreachable!("no instruction in the table accumulates in {element}"),
        };
        let bit = index * element.bits() as usize;
        self.0[bit / 64] |= code << (bit % 64);
    }
}
