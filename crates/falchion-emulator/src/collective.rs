//! Instructions that a warp or a warpgroup executes as one.

use std::any::TypeId;
use std::ops::Range;
use std::panic::Location;

use crate::fault::{FaultKind, Site};
use crate::machine;
use crate::report::Report;
use crate::scheduler::{Wait, suspend};

/// The threads that have reached a collective instruction so far.
pub(crate) struct Meeting {
    instruction: (&'static str, Site, TypeId),
    /// By lane. Each points into the stack of a suspended thread.
    operands: Vec<*mut ()>,
    arrived: usize,
}

/// Waits until an aligned run of `width` threads has reached this call. One of them then runs
/// `meaning` on the operands of all, in lane order, and each thread gets its own operand back.
///
/// Meeting orders no memory access: only a barrier does that.
#[track_caller]
pub fn execute<T: 'static>(
    name: &'static str,
    width: usize,
    mut operand: T,
    meaning: impl FnOnce(&mut [&mut T]),
) -> T {
    let site = Location::caller();
    match arrive((name, site, TypeId::of::<T>()), width, (&raw mut operand).cast()) {
        Err(among) => suspend(Wait::Peers { name, among, needed: width }, site),
        Ok(operands) => {
            // SAFETY: every pointer is to a distinct `T`, as `arrive` compared the types, whose
            // thread cannot resume before this one next suspends.
            let borrow = |operand: *mut ()| unsafe { &mut *operand.cast::<T>() };
            meaning(&mut operands.into_iter().map(borrow).collect::<Vec<_>>());
            machine::with(|machine| machine.group(width).for_each(|thread| machine.wake(thread)));
        }
    }
    operand
}

/// Returns everyone's operands to the last thread to arrive, and the group to the others.
fn arrive(
    instruction: (&'static str, Site, TypeId),
    width: usize,
    operand: *mut (),
) -> Result<Vec<*mut ()>, Range<usize>> {
    let (name, site, _) = instruction;
    machine::with(|machine| {
        let group = machine.group(width);
        if group.len() < width {
            let cause = format!("{name} needs {width} threads, but has {}", group.len());
            let cure = format!("give the block a multiple of {width} threads");
            Report::new(FaultKind::Divergence, cause).at(site).help(cure).raise();
        }
        let meeting = machine.meetings.entry((group.start, width)).or_insert_with(|| Meeting {
            instruction,
            operands: vec![std::ptr::null_mut(); width],
            arrived: 0,
        });
        if meeting.instruction != instruction {
            let (other, other_site, _) = meeting.instruction;
            let team = if width == 32 { "warp" } else { "warpgroup" };
            let cause =
                format!("a {team} is split between instructions that it must execute as one");
            Report::new(FaultKind::Divergence, cause)
                .line(other_site, format!("some of its threads wait at {other}"))
                .line(site, format!("{} reaches {name}", machine.describe(machine.current)))
                .help("let all its threads make the same call, and branch only to choose the operands")
                .raise();
        }
        meeting.operands[machine.current - group.start] = operand;
        meeting.arrived += 1;
        if meeting.arrived < width {
            return Err(group);
        }
        machine.count_banks(group.clone());
        machine.meetings.remove(&(group.start, width)).map(|meeting| meeting.operands).ok_or(group)
    })
}
