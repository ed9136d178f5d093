//! Random values that a type holds, and the reference's name for an activation.

use falchion::Activation;
use falchion::numbers::{ElementType, Saturation, c64};
use fastrand::Rng;

/// Values that `element` holds exactly: floats within ±2, or any integers.
pub fn random_values(element: ElementType, len: usize, random: &mut Rng) -> Vec<f32> {
    let mut bytes = [0; 4];
    let value = |_| {
        let value = match element.integer_range() {
            Some([least, most]) => random.i64(least.max(-128)..=most.min(255)) as f64,
            None => 2.0 * (random.f64() - random.f64()),
        };
        element.encode(c64::new(value, 0.0), Saturation::Clamp, &mut bytes[..element.unit_bytes()]);
        element.decode(&bytes[..element.unit_bytes()]).re as f32
    };
    (0..len).map(value).collect()
}

pub fn encode(element: ElementType, values: &[f32]) -> Vec<u8> {
    let mut bytes = vec![0; values.len() * element.unit_bytes()];
    for (bytes, &value) in bytes.chunks_mut(element.unit_bytes()).zip(values) {
        element.encode(c64::new(value.into(), 0.0), Saturation::Clamp, bytes);
    }
    bytes
}

pub fn for_reference(activation: Activation) -> falchion_reference::Activation {
    use falchion_reference::Activation as Its;
    match activation {
        Activation::Relu => Its::Relu,
        Activation::Gelu => Its::Gelu,
        Activation::GeluTanh => Its::GeluTanh,
        Activation::FastGeluTanh => Its::FastGeluTanh,
        Activation::Silu => Its::Silu,
        Activation::ClampedSwiglu => Its::ClampedSwiglu,
        _ => Its::Identity,
    }
}
