//! The driver's encoding of a tensor map.

use cudarc::driver::sys::{self, CUtensorMapDataType as Type, CUtensorMapSwizzle as Swizzle};

use super::context::Context;
use super::driver::call;
use crate::error::Result;
use crate::im2col::Im2colBuilder;
use crate::tensor_map::TensorMapBuilder;

#[repr(C, align(128))]
struct Aligned([u64; 16]);

pub(super) fn encode(context: Context, map: &TensorMapBuilder) -> Result<[u64; 16]> {
    let mut encoded = Aligned([0; 16]);
    // SAFETY: the arrays have the lengths that a rank of 3 asks for, and the address is not followed.
    unsafe {
        call!(
            context,
            cuTensorMapEncodeTiled(
                (&raw mut encoded).cast(),
                data_type(map.element_bytes, map.rounds_to_tf32),
                map.rank,
                map.address as *mut _,
                [map.extent[0], map.extent[1], map.planes].as_ptr(),
                [map.pitch, map.plane_pitch].as_ptr(),
                [map.box_extent[0], map.box_extent[1], map.box_planes].as_ptr(),
                [1; 3].as_ptr(),
                sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle(map.swizzle_bytes),
                sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        )
    }?;
    Ok(encoded.0)
}

pub(super) fn encode_im2col(context: Context, map: &Im2colBuilder) -> Result<[u64; 16]> {
    // The driver takes the channels, the spatial axes from W on, and the images. Corners too start with W.
    let (mut extents, mut pitches, mut strides) = ([map.channels; 5], map.pitches(), [1; 5]);
    for (index, axis) in map.axes[..map.rank].iter().enumerate() {
        (extents[1 + index], strides[1 + index]) = (axis.extent as u64, axis.stride);
    }
    (extents[1 + map.rank], pitches[map.rank]) = (map.images, pitches[3]);
    let ([lower, upper], mut encoded) = (map.corners(), Aligned([0; 16]));
    // SAFETY: the arrays have the lengths that a rank of 5 asks for, and the address is not followed.
    unsafe {
        call!(
            context,
            cuTensorMapEncodeIm2col(
                (&raw mut encoded).cast(),
                data_type(map.element_bytes, map.rounds_to_tf32),
                map.rank as u32 + 2,
                map.address as *mut _,
                extents.as_ptr(),
                pitches.as_ptr(),
                lower.as_ptr(),
                upper.as_ptr(),
                map.column[0],
                map.column[1],
                strides.as_ptr(),
                sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle(map.swizzle_bytes),
                sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        )
    }?;
    Ok(encoded.0)
}

/// Unless it rounds, a copy only moves bits, so the size of an element is all that matters.
fn data_type(element_bytes: u32, rounds_to_tf32: bool) -> Type {
    match element_bytes {
        1 => Type::CU_TENSOR_MAP_DATA_TYPE_UINT8,
        2 => Type::CU_TENSOR_MAP_DATA_TYPE_UINT16,
        4 if rounds_to_tf32 => Type::CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        4 => Type::CU_TENSOR_MAP_DATA_TYPE_UINT32,
        _ => Type::CU_TENSOR_MAP_DATA_TYPE_UINT64,
    }
}

fn swizzle(bytes: u32) -> Swizzle {
    match bytes {
        32 => Swizzle::CU_TENSOR_MAP_SWIZZLE_32B,
        64 => Swizzle::CU_TENSOR_MAP_SWIZZLE_64B,
        128 => Swizzle::CU_TENSOR_MAP_SWIZZLE_128B,
        _ => Swizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
    }
}
