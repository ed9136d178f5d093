//! The fault tests that need a GPU to themselves: what other threads do can break a capture, or wait
//! for a kernel that never ends by itself.

mod captures;
#[path = "../common/mod.rs"]
mod common;
mod contexts;
mod enqueue;
mod graphs;
mod occupied;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn take_the_gpu() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}
