//! The instructions against their emulation, the runtime, and the emulator's checks.

mod banks;
mod faults;
mod instructions;
mod runtime;
mod support;
