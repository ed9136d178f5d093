//! Reading suites, and contests on the emulator.

mod contests;
mod suites;
