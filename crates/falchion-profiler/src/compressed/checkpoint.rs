//! Seeded weights in each format, whose magnitudes are near 1.

use falchion::numbers::{ElementType, Float, bf16, e4m3, f16, with_element};
use falchion::packed::{GgufKind, GlobalScale, Gptq, GptqVersion, PackedWeight, Table};
use fastrand::Rng;

use super::{Problem, Weights};
use crate::error::Result;
use crate::values::{encode, random_values};

impl Problem {
    /// Seeded weights of the problem's shape, unless they are a plain matrix.
    pub fn random_weight(&self, seed: u64) -> Result<Option<PackedWeight>> {
        let random = &mut Rng::with_seed(seed);
        match self.scales {
            ElementType::F16 => self.with_scales::<f16>(random),
            ElementType::Bf16 => self.with_scales::<bf16>(random),
            _ => self.with_scales::<f32>(random),
        }
    }

    fn with_scales<S: Float>(&self, random: &mut Rng) -> Result<Option<PackedWeight>> {
        let [_, n, k] = self.size;
        let weight = match self.weights {
            Weights::DenseFp8 { .. } | Weights::Plain(_) => return Ok(None),
            Weights::Integers { bits, group, has_zeros, is_reordered } => {
                let (count, size) = (32 / bits as usize, group.unwrap_or(k).max(1));
                let (groups, across) = (k.div_ceil(size), n.div_ceil(count));
                let middle = if bits == 4 { 0x8888_8888 } else { 0x8080_8080u32 }.cast_signed();
                let zeros =
                    filled(groups * across, || if has_zeros { random.i32(..) } else { middle });
                let (words, scales) = (
                    filled(k / count * n, || random.i32(..)),
                    scales::<S>(groups * n, bits, random),
                );
                let mut indices = Vec::from_iter((0..k).map(|column| (column / size) as i32));
                random.shuffle(&mut indices);
                PackedWeight::from_gptq(Gptq {
                    qweight: Table::new(&words, [k / count, n])?,
                    qzeros: Table::new(&zeros, [groups, across])?,
                    scales: Table::new(&scales, [groups, n])?,
                    g_idx: is_reordered.then_some(&indices),
                    bits,
                    group_size: group,
                    version: GptqVersion::V2,
                })
            }
            Weights::Fp8 { group } => {
                let size = group.unwrap_or(k).max(1);
                let codes =
                    filled(n * k, || e4m3::from_bits(random.u8(..0x7f) | random.u8(..) & 0x80));
                let (groups, codes) = (k.div_ceil(size), Table::new(&codes, [n, k])?);
                PackedWeight::from_fp8(
                    codes,
                    Table::new(&scales::<S>(n * groups, 8, random), [n, groups])?,
                    [1, size],
                )
            }
            Weights::Mxfp4 => {
                let (codes, groups) = (bytes(n * k / 2, random), k.div_ceil(32));
                let scales = filled(n * groups, || random.u8(122..128));
                PackedWeight::from_mxfp4(
                    Table::new(&codes, [n, k / 2])?,
                    Table::new(&scales, [n, groups])?,
                )
            }
            Weights::Nvfp4 => {
                let (codes, groups) = (bytes(n * k / 2, random), k.div_ceil(16));
                let scales = filled(n * groups, || e4m3::from_bits(random.u8(..0x7f)));
                let (codes, scales) =
                    (Table::new(&codes, [n, k / 2])?, Table::new(&scales, [n, groups])?);
                PackedWeight::from_nvfp4(codes, scales, GlobalScale::Divisor(300.0))
            }
            Weights::Gguf(kind) => {
                PackedWeight::from_gguf(&gguf_blocks(kind, n * k, random), kind, [n, k])
            }
            Weights::Sparse(element) => {
                let mut values = random_values(element, n * k, random);
                for four in values.chunks_mut(k.max(1)).flat_map(|row| row.chunks_mut(4)) {
                    let kept = [random.usize(..4), random.usize(..4)];
                    (0..)
                        .zip(four)
                        .filter(|(at, _)| !kept.contains(at))
                        .for_each(|(_, value)| *value = 0.0);
                }
                let values = encode(element, &values);
                with_element!(element, T => {
                    let values: Vec<T> = bytemuck::pod_collect_to_vec(&values);
                    PackedWeight::sparse(Table::new(&values, [n, k])?)
                })
            }
        };
        Ok(Some(weight?))
    }
}

fn filled<T>(len: usize, value: impl FnMut() -> T) -> Vec<T> {
    std::iter::repeat_with(value).take(len).collect()
}

fn bytes(len: usize, random: &mut Rng) -> Vec<u8> {
    let mut bytes = vec![0; len];
    random.fill(&mut bytes);
    bytes
}

/// Scales of either sign, which bring codes of so many `bits` near 1.
fn scales<S: Float>(len: usize, bits: u32, random: &mut Rng) -> Vec<S> {
    let unit = 0.5f32.powi(bits as i32 - 2);
    filled(len, || {
        S::from_f32((0.25 + random.f32()) * if random.u8(..8) == 0 { -unit } else { unit })
    })
}

/// Any bytes are valid in a block, but for its floats.
fn gguf_blocks(kind: GgufKind, values: usize, random: &mut Rng) -> Vec<u8> {
    let [per_block, len] = kind.block();
    let (places, bits): (&[usize], _) = match kind {
        GgufKind::Q4_0 => (&[0], 4),
        GgufKind::Q8_0 => (&[0], 8),
        GgufKind::Q4_K => (&[0, 2], 9),
        GgufKind::Q6_K => (&[208], 12),
        _ => (&[], 0),
    };
    let mut blocks = bytes(values / per_block * len, random);
    for block in blocks.chunks_mut(len) {
        for (&at, scale) in places.iter().zip(scales::<f16>(places.len(), bits, random)) {
            block[at..at + 2].copy_from_slice(&scale.to_le_bytes());
        }
        if kind == GgufKind::MXFP4 {
            block[0] = random.u8(122..128);
        }
    }
    blocks
}
