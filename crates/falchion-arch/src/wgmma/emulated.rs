//! The meaning of `wgmma`.
//!
//! While products are in flight the tensor cores hold the accumulator, and the threads' registers
//! hold a NaN that says which one it is. So reading them early gives NaN, and writing them is noticed.

use std::panic::Location;

use falchion_core::Float;
use falchion_emulator::collective::execute;
use falchion_emulator::queue::Queue;
use falchion_emulator::thread::group_state;
use falchion_emulator::{FaultKind, Site, fail_at};

use super::{Descriptor, Input, Major};
use crate::shared::swizzled;

const THREADS: usize = 128;
const M: usize = 64;
const K: usize = 16;
const QUEUE: Queue = Queue::WarpgroupProducts;

/// The NaN of the first accumulator in flight. The others count up from it.
///
/// It is signalling, so that arithmetic on it, which keeps a payload, sets [`QUIET`] and shows.
const FIRST_TICKET: u32 = 0x7f91_4200;
const QUIET: u32 = 1 << 22;

#[derive(Default)]
struct TensorCores {
    is_fenced: bool,
    /// By ticket.
    in_flight: Vec<Option<Accumulator>>,
}

struct Accumulator {
    /// Row-major.
    values: Vec<f32>,
    last_group: u32,
}

/// A thread's registers, which outlive the collective call that they are lent to.
struct Lent(*mut [f32]);

#[derive(Clone, Copy)]
pub(super) struct Operand {
    descriptor: [u32; 2],
    is_k_major: bool,
    widen: fn([u8; 16]) -> [f32; 8],
}

#[track_caller]
pub(super) fn fence() {
    execute("wgmma.fence", THREADS, (), |_| {
        group_state::<TensorCores>(THREADS).borrow_mut().is_fenced = true;
    });
}

#[track_caller]
pub(super) fn commit() {
    execute("wgmma.commit_group", THREADS, (), |_| QUEUE.commit());
}

#[track_caller]
pub(super) fn wait(pending: u32) {
    execute("wgmma.wait_group", THREADS, (), |_| QUEUE.wait(pending));
}

#[track_caller]
pub(super) fn multiply_add(d: &mut [f32], a: Operand, b: Operand) {
    let (site, n) = (Location::caller(), 2 * d.len());
    execute("wgmma", THREADS, (Lent(d), [a.descriptor, b.descriptor]), |threads| {
        if threads.iter().any(|thread| thread.1 != threads[0].1) {
            fail_at(site, FaultKind::Divergence, "the warpgroup's threads give different operands");
        }
        let mut registers: Vec<_> = threads.iter_mut().map(|thread| thread.0.borrow()).collect();
        let cores = group_state::<TensorCores>(THREADS);
        let mut cores = cores.borrow_mut();
        let ticket =
            cores.find(&registers, site).unwrap_or_else(|| cores.take(&mut registers, site));
        let accumulator = cores.in_flight[ticket].as_mut().expect("the ticket is in use");
        accumulator.last_group = QUEUE.open_group();

        let (a, b) = (a.read(M, site), b.read(n, site));
        for (m, row) in accumulator.values.chunks_exact_mut(n).enumerate() {
            for (k, b) in b.chunks_exact(n).enumerate() {
                let a = a[k * M + m];
                row.iter_mut().zip(b).for_each(|(d, b)| *d += a * b);
            }
        }
    });
}

#[track_caller]
pub(super) fn settle(d: &mut [f32]) {
    let site = Location::caller();
    execute("the end of a wgmma", THREADS, Lent(d), |threads| {
        let mut registers: Vec<_> = threads.iter_mut().map(|thread| thread.borrow()).collect();
        let cores = group_state::<TensorCores>(THREADS);
        let mut cores = cores.borrow_mut();
        cores.is_fenced = false;
        let Some(ticket) = cores.find(&registers, site) else { return };
        let accumulator = cores.in_flight[ticket].take().expect("the ticket is in use");
        if !QUEUE.is_complete(accumulator.last_group) {
            fail_at(
                site,
                FaultKind::Race,
                "the accumulator is used before a wait for its last wgmma",
            );
        }
        for_each_register(&mut registers, |register, element| {
            *register = accumulator.values[element]
        });
    });
}

impl TensorCores {
    /// The ticket that the registers hold, if they are in flight.
    fn find(&self, registers: &[&mut [f32]], site: Site) -> Option<usize> {
        let ticket = |d: &f32| (d.abs().to_bits() & !QUIET).wrapping_sub(FIRST_TICKET) as usize;
        let is_live = |&ticket: &usize| self.in_flight.get(ticket).is_some_and(Option::is_some);
        let found = registers[0].iter().map(ticket).find(is_live)?;
        let bits = FIRST_TICKET + found as u32;
        let is_intact =
            |thread: &&mut [f32]| thread.iter().fold(true, |all, d| all & (d.to_bits() == bits));
        if !registers.iter().all(is_intact) {
            fail_at(
                site,
                FaultKind::Race,
                "the accumulator was changed while a wgmma was in flight",
            );
        }
        Some(found)
    }

    /// Moves an accumulator out of the registers, and returns its ticket.
    fn take(&mut self, registers: &mut [&mut [f32]], site: Site) -> usize {
        if !self.is_fenced {
            fail_at(
                site,
                FaultKind::InvalidUse,
                "a wgmma.fence must precede the accumulator's first wgmma",
            );
        }
        let ticket = self.in_flight.iter().position(Option::is_none).unwrap_or_else(|| {
            self.in_flight.push(None);
            self.in_flight.len() - 1
        });
        let mut values = vec![0.0; THREADS * registers[0].len()];
        let poison = f32::from_bits(FIRST_TICKET + ticket as u32);
        for_each_register(registers, |register, element| {
            values[element] = std::mem::replace(register, poison)
        });
        self.in_flight[ticket] = Some(Accumulator { values, last_group: 0 });
        ticket
    }
}

/// Visits each register with the row-major index of the element that it holds.
fn for_each_register(registers: &mut [&mut [f32]], mut visit: impl FnMut(&mut f32, usize)) {
    for (t, thread) in registers.iter_mut().enumerate() {
        let n = 2 * thread.len();
        for (i, register) in thread.iter_mut().enumerate() {
            let row = t / 32 * 16 + t % 32 / 4 + i / 2 % 2 * 8;
            let column = i / 4 * 8 + t % 4 * 2 + i % 2;
            visit(register, row * n + column);
        }
    }
}

impl Lent {
    fn borrow(&mut self) -> &mut [f32] {
        // SAFETY: the lender is inside the collective call, and holds its borrow until that returns.
        unsafe { &mut *self.0 }
    }
}

impl Operand {
    pub fn of<T: Input, Order: Major>(descriptor: Descriptor<T, Order>) -> Self {
        let widen = |bytes| bytemuck::cast::<_, [T; 8]>(bytes).map(Float::to_f32);
        Self { descriptor: descriptor.bits(), is_k_major: Order::IS_K, widen }
    }

    /// Reads the operand as K rows of `mn` elements, by the PTX manual's canonical layouts.
    fn read(self, mn: usize, site: Site) -> Vec<f32> {
        let [low, high] = self.descriptor;
        let [start, leading, stride] = [low, low >> 16, high].map(|field| (field & 0x3fff) * 16);
        let span = [16, 128, 64, 32][high as usize >> 30];
        let offset = |i: u32, k: u32| match (self.is_k_major, span) {
            (true, 16) => i % 8 * 16 + i / 8 * stride + k / 8 * leading,
            (true, _) => i % 8 * span + i / 8 * stride + k * 2,
            (false, 16) => i / 8 * stride + k % 8 * 16 + k / 8 * leading,
            (false, _) => i * 2 % span + i * 2 / span * leading + k % 8 * span + k / 8 * stride,
        };
        // Eight elements along the major direction always stay together.
        let (step_i, step_k, neighbour) = if self.is_k_major { (1, 8, mn) } else { (8, 1, 1) };
        let mut values = vec![0.0; K * mn];
        for i in (0..mn).step_by(step_i) {
            for k in (0..K).step_by(step_k) {
                let mut bytes = [0; 16];
                QUEUE.read(swizzled(start + offset(i as u32, k as u32), span), &mut bytes, site);
                for (element, value) in (self.widen)(bytes).into_iter().enumerate() {
                    values[k * mn + i + element * neighbour] = value;
                }
            }
        }
        values
    }
}
