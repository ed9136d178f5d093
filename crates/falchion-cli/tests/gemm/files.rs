//! The files that the tests write and read.

use std::fs::File;
use std::path::Path;

use falchion_core::{Float, bf16, f16};
use npyz::NpyFile;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

/// A `.npy` file of this version with any header and data.
pub fn raw_npy(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let length = (header.len() as u32 + 1).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), b"\n", data].concat()
}

pub fn header(descr: &str, is_fortran: bool, shape: &str) -> String {
    let order = if is_fortran { "True" } else { "False" };
    format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}")
}

/// A `.npy` file in C order.
pub fn npy(descr: &str, extent: [usize; 2], values: &[f64]) -> Vec<u8> {
    npy_with(1, descr, false, extent, values)
}

/// A `.npy` file of `values`, which are given row after row in either order.
pub fn npy_with(
    version: u8,
    descr: &str,
    is_fortran: bool,
    [rows, columns]: [usize; 2],
    values: &[f64],
) -> Vec<u8> {
    let index = |i: usize| if is_fortran { i % rows * columns + i / rows } else { i };
    let data = Vec::from_iter((0..values.len()).flat_map(|i| encode(descr, values[index(i)])));
    raw_npy(version, &header(descr, is_fortran, &format!("({rows}, {columns})")), &data)
}

fn encode(descr: &str, value: f64) -> Vec<u8> {
    let mut bytes = match &descr[1..] {
        "f2" => f16::from_f64(value).to_le_bytes().to_vec(),
        "f4" => (value as f32).to_le_bytes().to_vec(),
        "f8" => value.to_le_bytes().to_vec(),
        integer => (value as i64).to_le_bytes()[..integer[1..].parse().unwrap()].to_vec(),
    };
    if descr.starts_with('>') {
        bytes.reverse();
    }
    bytes
}

/// A safetensors file of tensors that are BF16, F16 or F32.
pub fn checkpoint(tensors: &[(&str, Dtype, &[usize], &[f64])]) -> Vec<u8> {
    let encode = |dtype, value| match dtype {
        Dtype::BF16 => bf16::from_f64(value).to_le_bytes().to_vec(),
        Dtype::F16 => encode("<f2", value),
        _ => encode("<f4", value),
    };
    let data = Vec::from_iter(tensors.iter().map(|&(_, dtype, _, values)| {
        Vec::from_iter(values.iter().flat_map(|&value| encode(dtype, value)))
    }));
    let views = tensors.iter().zip(&data).map(|(&(name, dtype, shape, _), data)| {
        (name, TensorView::new(dtype, shape.to_vec(), data).unwrap())
    });
    safetensors::serialize(views, None).unwrap()
}

/// A result, with its values row after row.
#[derive(Debug, PartialEq)]
pub struct Saved {
    pub descr: String,
    pub shape: Vec<u64>,
    pub values: Vec<f64>,
}

impl Saved {
    pub fn read(path: &Path) -> Self {
        let file = NpyFile::new(File::open(path).unwrap()).unwrap();
        assert_eq!(file.order(), npyz::Order::C);
        let (descr, shape) = (file.dtype().descr().replace('\'', ""), file.shape().to_vec());
        let values = match &descr[..] {
            "<f2" => file.into_vec::<f16>().unwrap().into_iter().map(Float::to_f64).collect(),
            _ => file.into_vec::<f32>().unwrap().into_iter().map(f64::from).collect(),
        };
        Self { descr, shape, values }
    }
}
