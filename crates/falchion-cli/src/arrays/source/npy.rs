//! The header of a `.npy` file.

use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};
use falchion_core::ElementType::{Bf16, E5m2, F16, F32, F64};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use crate::arrays::stored::{StoredArray, StoredType, require_bytes};

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy has this limit too.
const MAX_HEADER_BYTES: u64 = 10_000;
const DAMAGED: &str = "the header is damaged";
const NOT_PLAIN: &str = "its elements are not plain numbers";

/// Types of `ml_dtypes` that `npyz` refuses, each with one of the same size for it to read instead.
const UNKNOWN_TO_NPYZ: [(&str, &str, StoredType); 2] =
    [("<f1", "|u1", StoredType::Float(E5m2)), ("<c4", "<u4", StoredType::Complex(F16))];

/// Reads the start of a file of `file_bytes`. `raw_type` is what single raw bytes stand for.
pub fn read_header(
    file: impl Read,
    file_bytes: u64,
    raw_type: Option<StoredType>,
) -> Result<StoredArray> {
    let (mut bytes, text_start) = read_prefix(file, file_bytes)?;
    screen(&String::from_utf8_lossy(&bytes[text_start..]))?;
    let offset = bytes.len() as u64;
    let renamed = UNKNOWN_TO_NPYZ.into_iter().find_map(|(descr, stand_in, stored_type)| {
        // The quotes tell `<f1` from the start of `<f16`.
        let quoted = ["'", "\""].map(|quote| format!("{quote}{descr}{quote}").into_bytes());
        let text = &mut bytes[text_start..];
        let at =
            text.windows(descr.len() + 2).position(|part| quoted.iter().any(|it| it == part))?;
        text[at + 1..][..descr.len()].copy_from_slice(stand_in.as_bytes());
        Some(stored_type)
    });
    // The parser's own message is a drawing of several lines.
    let header = NpyHeader::from_reader(&bytes[..]).map_err(|_| anyhow!(DAMAGED))?;

    let DType::Plain(element) = header.dtype() else { bail!(NOT_PLAIN) };
    let stored_type = match (element.type_char(), element.size_field()) {
        (TypeChar::Uint, _) if let Some(renamed) = renamed => renamed,
        (TypeChar::Float, 2) => StoredType::Float(F16),
        (TypeChar::Float, 4) => StoredType::Float(F32),
        (TypeChar::Float, 8) => StoredType::Float(F64),
        (TypeChar::Complex, 8) => StoredType::Complex(F32),
        (TypeChar::Complex, 16) => StoredType::Complex(F64),
        (TypeChar::Bool, 1) => StoredType::Bool,
        (TypeChar::Int, bytes @ 1..=8) => StoredType::Signed(bytes as usize),
        (TypeChar::Uint, bytes @ 1..=8) => StoredType::Unsigned(bytes as usize),
        // NumPy saves the other types of `ml_dtypes` as raw bytes. Of those, only bfloat16 has two,
        // and only bcomplex32 has four, which unlike true raw bytes come with a byte order.
        (TypeChar::RawData, 2) => StoredType::Float(Bf16),
        (TypeChar::RawData, 4) if element.endianness() == Endianness::Little => {
            StoredType::Complex(Bf16)
        }
        (TypeChar::RawData, 1) => raw_type.with_context(|| {
            format!(
                "its type '{element}' is raw bytes, which is how NumPy saves many types of \
                 ml_dtypes; pass --raw-type e4m3 if it is float8_e4m3fn, or save it as float32"
            )
        })?,
        _ => bail!(
            "its type '{element}' is not float16, float32, float64, complex64, complex128 or an integer"
        ),
    };
    require_bytes(file_bytes, offset, header.len().saturating_mul(stored_type.bytes() as u64))?;
    Ok(StoredArray {
        shape: header.shape().to_vec(),
        stored_type,
        is_big_endian: element.endianness() == Endianness::Big,
        is_column_major: header.order() == Order::Fortran,
        offset,
    })
}

/// All the bytes before the elements, and where among them the header's text starts. Its length is
/// checked here, since `npyz` would allocate whatever is claimed.
fn read_prefix(mut file: impl Read, file_bytes: u64) -> Result<(Vec<u8>, usize)> {
    let mut bytes = vec![0; 12];
    require_bytes(file_bytes, 0, bytes.len() as u64)?;
    file.read_exact(&mut bytes)?;
    ensure!(bytes.starts_with(MAGIC), "it is not a .npy file");
    let (start, length) = match bytes[MAGIC.len()..] {
        [1, 0, low, high, ..] => (10, u16::from_le_bytes([low, high]).into()),
        [2 | 3, 0, a, b, c, d] => (12, u32::from_le_bytes([a, b, c, d]).into()),
        _ => bail!("version {}.{} of the .npy format is unknown", bytes[6], bytes[7]),
    };
    require_bytes(file_bytes, start, length)?;
    ensure!(length <= MAX_HEADER_BYTES, "the header is longer than {MAX_HEADER_BYTES} bytes");
    file.take((start + length).saturating_sub(bytes.len() as u64)).read_to_end(&mut bytes)?;
    Ok((bytes, start as usize))
}

/// Refuses what `npyz` would trust: it takes exponential time over nested brackets, and multiplies
/// the extents unchecked.
fn screen(text: &str) -> Result<()> {
    ensure!(text.matches(['{', '[', '(']).count() <= 2, NOT_PLAIN);
    let (_, inside) = text.split_once(['(', '[']).unwrap_or_default();
    let (shape, _) = inside.split_once([')', ']']).unwrap_or_default();
    let mut elements = 1u64;
    for extent in shape.split(',').map(str::trim).filter(|extent| !extent.is_empty()) {
        ensure!(extent.bytes().all(|digit| digit.is_ascii_digit()), DAMAGED);
        let product = extent.parse().ok().and_then(|extent| elements.checked_mul(1.max(extent)));
        elements = product.context("the header claims a shape too large for any file")?;
    }
    Ok(())
}
