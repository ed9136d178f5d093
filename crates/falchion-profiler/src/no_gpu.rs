//! What stands in for the driver and cuBLASLt without the `cuda` feature. None of it can be made.

use std::ffi::c_void;

use falchion::Stream;

use crate::error::{Error, Result};
use crate::problem::Problem;
use crate::vectors::VectorAddresses;

#[derive(Clone, Debug)]
pub enum Context {}

pub enum Graph {}

pub enum Peer {}

impl Context {
    pub fn new(_: u32) -> Result<Self> {
        Err(Error::NoGpu)
    }

    pub fn make_current(&self) -> Result<()> {
        match *self {}
    }
}

impl Graph {
    pub fn capture(_: &Stream, _: usize, _: impl FnMut(usize) -> Result<()>) -> Result<Self> {
        Err(Error::NoGpu)
    }

    pub unsafe fn launch(&self, _: &Stream) -> Result<()> {
        match *self {}
    }

    pub unsafe fn time(&self, _: &Stream) -> Result<f64> {
        match *self {}
    }

    pub unsafe fn time_replay(&self, _: &Stream) -> Result<f64> {
        match *self {}
    }
}

impl Peer {
    pub fn version() -> Result<String> {
        Err(Error::NoGpu)
    }

    pub fn new(_: &Stream, _: &Problem, _: VectorAddresses) -> Result<Self> {
        Err(Error::NoGpu)
    }

    pub fn choices(&self) -> usize {
        match *self {}
    }

    pub unsafe fn run(
        &mut self,
        _: usize,
        _: [*const c_void; 2],
        _: *mut c_void,
        _: &Stream,
    ) -> Result<()> {
        match *self {}
    }

    pub unsafe fn gate_bandwidth(&self, _: &[*mut c_void], _: &Stream) -> Result<Option<f64>> {
        match *self {}
    }
}
