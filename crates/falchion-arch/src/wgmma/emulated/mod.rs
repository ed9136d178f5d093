//! The meaning of `wgmma`.
//!
//! While products are in flight the tensor cores hold the accumulator, and the threads' registers
//! hold a NaN that says which one it is. So reading them early gives NaN, and writing them is noticed.
//! Registers of integers hold the same bits.

mod operand;

use std::panic::Location;

use falchion_emulator::collective::execute;
use falchion_emulator::queue::Queue;
use falchion_emulator::thread::group_state;
use falchion_emulator::{FaultKind, Site, fail_at};

pub(super) use self::operand::Operand;
use crate::accumulate;
use crate::sparsity;

const THREADS: usize = 128;
const M: usize = 64;
const QUEUE: Queue = Queue::WarpgroupProducts;

/// The NaN of the first accumulator in flight. The others count up from it.
///
/// It is signalling, so that arithmetic on it, which keeps a payload, sets [`QUIET`] and shows.
const FIRST_TICKET: u32 = 0x7f91_4200;
const QUIET: u32 = 1 << 22;
const SIGN: u32 = 1 << 31;

#[derive(Default)]
struct TensorCores {
    is_fenced: bool,
    /// By ticket.
    in_flight: Vec<Option<Accumulator>>,
}

struct Accumulator {
    /// The bits of each element, row-major.
    values: Vec<u32>,
    last_group: u32,
}

/// A thread's registers, which outlive the collective call that they are lent to.
struct Lent(*mut [u32]);

#[track_caller]
pub(super) fn fence() {
    if falchion_emulator::mutation::is_omitted("wgmma::fence", Location::caller()) {
        return;
    }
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
    let site = Location::caller();
    execute("wgmma.wait_group", THREADS, (), |_| QUEUE.wait_at(pending, site));
}

#[track_caller]
pub(super) fn start(d: &mut [u32], [a, b]: [Operand; 2], adds: bool) {
    let (site, n) = (Location::caller(), 2 * d.len());
    let elements = [a.element, b.element];
    let instruction = (a.descriptor, b.descriptor, elements, n, adds);
    execute("wgmma", THREADS, (Lent(d), instruction), |threads| {
        if threads.iter().any(|thread| thread.1 != threads[0].1) {
            let message = "the warpgroup's threads give different operands: all 128 must pass the \
                           same descriptors";
            fail_at(site, FaultKind::Divergence, message);
        }
        let mut registers: Vec<_> = threads.iter_mut().map(|thread| thread.0.borrow()).collect();
        let cores = group_state::<TensorCores>(THREADS);
        let mut cores = cores.borrow_mut();
        let d = cores.begin(&mut registers, adds, site);
        accumulate::add(d, M, [&a.read(M, 1, site), &b.read(n, 1, site)], elements);
    });
}

/// `words` are the calling thread's part of a 64×16 operand, in the order of an accumulator's.
#[track_caller]
pub(super) fn start_from_registers(
    d: &mut [u32],
    words: [u32; 4],
    [a, b]: [Operand; 2],
    adds: bool,
) {
    let (site, n) = (Location::caller(), 2 * d.len());
    let instruction = (b.descriptor, b.element, n, adds);
    execute("wgmma", THREADS, (Lent(d), instruction, words), |threads| {
        if threads.iter().any(|thread| thread.1 != threads[0].1) {
            fail_at(site, FaultKind::Divergence, "the warpgroup's threads give different operands");
        }
        let columns = a.gather(threads.iter().map(|thread| thread.2));
        let mut registers: Vec<_> = threads.iter_mut().map(|thread| thread.0.borrow()).collect();
        let cores = group_state::<TensorCores>(THREADS);
        let mut cores = cores.borrow_mut();
        let d = cores.begin(&mut registers, adds, site);
        accumulate::add(d, M, [&columns, &b.read(n, 1, site)], [a.element, b.element]);
    });
}

/// `fragment` is the calling thread's values and metadata. A row whose metadata is undefined gets NaN's bits.
#[track_caller]
pub(super) fn start_sparse(
    d: &mut [u32],
    fragment: ([u32; 4], u32),
    [a, b]: [Operand; 2],
    adds: bool,
) {
    let (site, n) = (Location::caller(), 2 * d.len());
    let instruction = (b.descriptor, b.element, n, adds);
    execute("wgmma.sp", THREADS, (Lent(d), instruction, fragment), |threads| {
        if threads.iter().any(|thread| thread.1 != threads[0].1) {
            fail_at(site, FaultKind::Divergence, "the warpgroup's threads give different operands");
        }
        let kept = a.gather(threads.iter().map(|thread| thread.2.0));
        let metadata = Vec::from_iter(threads.iter().map(|thread| thread.2.1));
        let mut registers: Vec<_> = threads.iter_mut().map(|thread| thread.0.borrow()).collect();
        let cores = group_state::<TensorCores>(THREADS);
        let mut cores = cores.borrow_mut();
        let (d, dense) = (cores.begin(&mut registers, adds, site), b.read(n, 2, site));
        for (row, d) in d.chunks_exact_mut(n).enumerate() {
            let of_warp = &metadata[row / 16 * 32..];
            let Some(positions) = sparsity::positions(of_warp, row % 16, a.element.bits()) else {
                d.fill(f32::NAN.to_bits());
                continue;
            };
            let values = Vec::from_iter(kept[row..].iter().step_by(M).copied());
            let met = Vec::from_iter(positions.iter().map(|k| &dense[k * n..][..n])).concat();
            accumulate::add(d, 1, [&values, &met], [a.element, b.element]);
        }
    });
}

#[track_caller]
pub(super) fn settle(d: &mut [u32]) {
    let site = Location::caller();
    execute("the end of a wgmma", THREADS, Lent(d), |threads| {
        let mut registers: Vec<_> = threads.iter_mut().map(|thread| thread.borrow()).collect();
        let cores = group_state::<TensorCores>(THREADS);
        let mut cores = cores.borrow_mut();
        cores.is_fenced = false;
        let Some(ticket) = cores.find(&registers, site) else { return };
        let accumulator = cores.in_flight[ticket].take().expect("the ticket is in use");
        QUEUE.require_complete(accumulator.last_group, site);
        for_each_register(&mut registers, |register, element| {
            *register = accumulator.values[element]
        });
    });
}

impl TensorCores {
    /// The values that a product into these registers adds to, as part of the open group.
    fn begin(&mut self, registers: &mut [&mut [u32]], adds: bool, site: Site) -> &mut [u32] {
        let ticket = self.find(registers, site).unwrap_or_else(|| self.take(registers, site));
        let accumulator = self.in_flight[ticket].as_mut().expect("the ticket is in use");
        accumulator.last_group = QUEUE.open_group();
        if !adds {
            accumulator.values.fill(0);
        }
        &mut accumulator.values
    }

    /// The ticket that the registers hold, if they are in flight.
    fn find(&self, registers: &[&mut [u32]], site: Site) -> Option<usize> {
        let ticket = |d: &u32| (d & !(SIGN | QUIET)).wrapping_sub(FIRST_TICKET) as usize;
        let is_live = |&ticket: &usize| self.in_flight.get(ticket).is_some_and(Option::is_some);
        let found = registers[0].iter().map(ticket).find(is_live)?;
        let bits = FIRST_TICKET + found as u32;
        let is_intact = |thread: &&mut [u32]| thread.iter().fold(true, |all, d| all & (*d == bits));
        if !registers.iter().all(is_intact) {
            fail_at(
                site,
                FaultKind::Race,
                "the accumulator was changed while a wgmma was in flight: leave it alone \
                 until `wgmma::wait` and `wgmma::settle`",
            );
        }
        Some(found)
    }

    /// Moves an accumulator out of the registers, and returns its ticket.
    fn take(&mut self, registers: &mut [&mut [u32]], site: Site) -> usize {
        if !self.is_fenced {
            fail_at(
                site,
                FaultKind::InvalidUse,
                "a fence is missing: call `wgmma::fence` before an accumulator's first wgmma",
            );
        }
        let ticket = self.in_flight.iter().position(Option::is_none).unwrap_or_else(|| {
            self.in_flight.push(None);
            self.in_flight.len() - 1
        });
        let mut values = vec![0; THREADS * registers[0].len()];
        let poison = FIRST_TICKET + ticket as u32;
        for_each_register(registers, |register, element| {
            values[element] = std::mem::replace(register, poison)
        });
        self.in_flight[ticket] = Some(Accumulator { values, last_group: 0 });
        ticket
    }
}

/// Visits each register with the row-major index of the element that it holds.
fn for_each_register(registers: &mut [&mut [u32]], mut visit: impl FnMut(&mut u32, usize)) {
    for (t, thread) in registers.iter_mut().enumerate() {
        let n = 2 * thread.len();
        for (i, register) in thread.iter_mut().enumerate() {
            let (row, column) = place(t, i);
            visit(register, row * n + column);
        }
    }
}

/// The row and column of value `i` of thread `t`.
fn place(t: usize, i: usize) -> (usize, usize) {
    (t / 32 * 16 + t % 32 / 4 + i / 2 % 2 * 8, i / 4 * 8 + t % 4 * 2 + i % 2)
}

impl Lent {
    fn borrow(&mut self) -> &mut [u32] {
        // SAFETY: the lender is inside the collective call, and holds its borrow until that returns.
        unsafe { &mut *self.0 }
    }
}
