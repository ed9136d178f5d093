//! A launch, as the driver takes it.

use cudarc::driver::sys::{self, CUlaunchAttributeID as Id, CUlaunchAttributeValue as Value};

use super::driver::Driver;
use crate::backend::Properties;
use crate::launch::RawKernel;

/// Room for a launch's attributes, and how many it has.
pub(super) struct Attributes([sys::CUlaunchAttribute; 2], u32);

pub(super) fn attributes(kernel: &RawKernel, is_early: bool) -> Attributes {
    let [x, y, z] = kernel.cluster;
    let cluster = sys::CUlaunchAttribute {
        id: Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        pad: [0; 4],
        value: Value { clusterDim: sys::CUlaunchAttributeValue_union__bindgen_ty_1 { x, y, z } },
    };
    let early = sys::CUlaunchAttribute {
        id: Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
        pad: [0; 4],
        value: Value { programmaticStreamSerializationAllowed: 1 },
    };
    match kernel.cluster {
        [1, 1, 1] => Attributes([early, cluster], is_early.into()),
        _ => Attributes([cluster, early], 1 + u32::from(is_early)),
    }
}

/// The result points to `attributes`.
pub(super) fn new(
    kernel: &RawKernel,
    grid: [u32; 3],
    stream: sys::CUstream,
    attributes: &mut Attributes,
) -> sys::CUlaunchConfig {
    sys::CUlaunchConfig {
        gridDimX: grid[0],
        gridDimY: grid[1],
        gridDimZ: grid[2],
        blockDimX: kernel.block[0],
        blockDimY: kernel.block[1],
        blockDimZ: kernel.block[2],
        sharedMemBytes: kernel.shared_bytes,
        hStream: stream,
        attrs: attributes.0.as_mut_ptr(),
        numAttrs: attributes.1,
    }
}

/// Whether a launch may be dependent. A driver before CUDA 12.3's cannot capture such a launch in a graph.
pub(super) fn can_start_early(driver: &Driver, device: &Properties) -> bool {
    device.capability >= 90 && driver.version >= 12030
}
