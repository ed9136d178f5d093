//! The types that the catalogue multiplies, and values for them.

use std::collections::BTreeSet;
use std::ptr;

use falchion::Handle;
use falchion::gemm::{Description, Problem, RawMatrix};
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::numbers::{ElementType, Stored};
use falchion_reference::fill::Pattern;

use crate::case::{Case, Runner};

/// The bytes of `len` stored units: small integers if `is_exact`, and otherwise values that use the
/// type's precision. Elements of less than a byte take any value.
pub fn sample(element: ElementType, len: usize, is_exact: bool, seed: u64) -> Vec<u8> {
    let normal = |deviation| Pattern::Gaussian { mean: 0.0, deviation, scale: None };
    let pattern = match element {
        _ if element.is_packed() => Pattern::Uniform { min: 0.0, max: 255.0, scale: None },
        _ if is_exact => Pattern::Uniform { min: -2.5, max: 2.5, scale: Some(0) },
        _ if element.is_integer() => normal(if element.bits() < 32 { 100.0 } else { 1e6 }),
        _ => normal(1.0),
    };
    let unit = if element.is_packed() { ElementType::U8 } else { element };
    pattern.bytes(unit, 1, len, seed).unwrap()
}

pub trait Sample: Stored {
    /// A [`sample`] of this type.
    fn values(len: usize, is_exact: bool, seed: u64) -> Vec<Self> {
        let bytes = sample(Self::ELEMENT, len, is_exact, seed);
        bytes.chunks(size_of::<Self>()).map(bytemuck::pod_read_unaligned).collect()
    }
}

impl<T: Stored> Sample for T {}

/// The types of A, B and D for which `handle` finds a kernel with the standard arithmetic, whether or not
/// it has to widen the inputs. B has A's type, or its sibling if that takes a byte.
pub fn triples(handle: &Handle) -> Vec<[ElementType; 3]> {
    let outputs = BTreeSet::from_iter(handle.kernels().map(|kernel| kernel.description().output));
    let pairs = ElementType::ALL.iter().flat_map(|&a| {
        let sibling = a.sibling().filter(|sibling| sibling.bits() == 8);
        [a].into_iter().chain(sibling).map(move |b| [a, b])
    });
    let has_kernel = |types: &[ElementType; 3]| {
        let [a, b, d] = [(0, RowMajor), (1, ColumnMajor), (2, RowMajor)].map(|(index, order)| {
            RawMatrix::new(types[index], ptr::without_provenance(256), [64, 64], order, 64)
        });
        // SAFETY: it is only planned.
        handle.choose(&unsafe { Problem::from_raw([a, b], None, d, 1) }).is_ok()
    };
    pairs.flat_map(|[a, b]| outputs.iter().map(move |&d| [a, b, d])).filter(has_kernel).collect()
}

/// The check for a kernel's own types. Kernels for `tf32` get `f32`, which they must round.
pub fn check_for(
    kernel: &Description,
) -> impl Fn(Case, Runner) -> &'static Description + Copy + use<> {
    let ([a, b], d) = (kernel.inputs.map(ElementType::unrounded), kernel.output);
    move |case, runner| case.run_in([a, b, d], runner)
}
