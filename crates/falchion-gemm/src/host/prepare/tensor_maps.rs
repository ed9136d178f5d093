//! The copy engine's views of a problem's matrices.

use falchion_arch::tma::TensorMap;
use falchion_arch::wgmma::Major;
use falchion_core::{Element, ElementType};
use falchion_runtime::{Device, TensorMapBuilder};
use falchion_threadblock::tile_iterator::GemmOperand;
use falchion_threadblock::tma_mainloop::{self, TmaConfig, TmaMainloop};
use falchion_warp::{SwizzledTile, TiledMma};

use super::{RawMatrix, RawProblem};
use crate::Error;
use crate::host::matrix::Batching;

/// What the mainloop needs to multiply the lines of `a` and `b`.
pub(super) fn mainloop<C: TmaConfig>(
    device: &Device,
    &RawProblem { size, batches, groups, .. }: &RawProblem,
    lines: [RawMatrix; 2],
) -> Result<tma_mainloop::Params, Error> {
    if size.k == 0 {
        return Ok(tma_mainloop::Params::default());
    }
    let maps = [map::<<C::Mma as TiledMma>::ElementA>, map::<<C::Mma as TiledMma>::ElementB>];
    let boxes = [TmaMainloop::<C>::BOX_A, TmaMainloop::<C>::BOX_B];
    let map = |operand: usize, box_lines| {
        maps[operand](device, lines[operand], batches, [boxes[operand][0], box_lines])
    };
    let is_shared = lines.map(|lines| lines.batching == Batching::Stride(0));
    let mut params =
        tma_mainloop::Params::new(map(0, boxes[0][1])?, map(1, boxes[1][1])?, is_shared);
    let is_k_major = [<C::A as GemmOperand>::Major::IS_K, <C::B as GemmOperand>::Major::IS_K];
    // A group's rows of A start anywhere.
    for operand in usize::from(groups.is_some())..2 {
        let end = lines[operand].extent[usize::from(!is_k_major[operand])] as u32;
        let edge = match end % boxes[operand][1] {
            left_over @ 1.. if is_k_major[operand] => map(operand, left_over)?,
            _ => TensorMap::default(),
        };
        params = params.trimmed(operand, end, edge);
    }
    Ok(params)
}

/// The map of a row-major matrix, with a slice for each batch, or one if they are all the same.
pub(super) fn map<T: Element>(
    device: &Device,
    lines: RawMatrix,
    batches: u32,
    box_extent: [u32; 2],
) -> Result<TensorMap, Error> {
    let ld = lines.ld().expect("a plan leaves the lines row-major");
    let (slices, stride) = match lines.batching {
        Batching::Stride(stride @ 1..) => (batches as usize, stride),
        _ => (1, ld),
    };
    let tensor = TensorMapBuilder::new(lines.start::<T>(), lines.t().extent, ld, box_extent)
        .slices(slices, stride)
        .swizzle_bytes(SwizzledTile::LINE_BYTES);
    let tensor = if T::TYPE == ElementType::Tf32 { tensor.round_to_tf32() } else { tensor };
    Ok(TensorMap::new(device, &tensor)?)
}
