//! Products in every type, on every architecture.

use falchion_core::c64;
use falchion_reference::fill;
use safetensors::Dtype;

use crate::Folder;
use crate::files::{Saved, checkpoint, npy, npy_with, parts};
use crate::products::small_operands;

/// Too many rows for the tiny kernels, which would serve every architecture.
const M: usize = 13;
const N: usize = 7;
const K: usize = 19;

/// Small integers that every type holds, negative too unless the type is unsigned.
fn values(descr: &str, [rows, columns]: [usize; 2], seed: u64) -> Vec<f64> {
    let least = match &descr[1..2] {
        "u" => 0,
        _ => -3,
    };
    fill::integers(rows * columns * parts(descr), least..=3, seed)
}

fn numbers(descr: &str, values: &[f64]) -> Vec<c64> {
    let number = |parts: &[f64]| c64::new(parts[0], parts.get(1).copied().unwrap_or(0.0));
    values.chunks(parts(descr)).map(number).collect()
}

fn product(a: &[c64], b: &[c64]) -> Vec<c64> {
    let dot = |row, column| (0..K).map(|i| a[row * K + i] * b[i * N + column]).sum();
    (0..M * N).map(|i| dot(i / N, i % N)).collect()
}

fn saved(descr: &str, elements: &[c64]) -> Saved {
    let parts = |element: &c64| [element.re, element.im].into_iter().take(parts(descr));
    let values = elements.iter().flat_map(parts).collect();
    Saved { descr: descr.to_owned(), shape: vec![M as u64, N as u64], values }
}

/// Writes the files `a` and `b`, and returns their elements.
fn write_operands(folder: &Folder, descrs: [&str; 2], is_fortran: bool) -> [Vec<c64>; 2] {
    [(0, "a", [M, K]), (1, "b", [K, N])].map(|(i, name, extent)| {
        let values = values(descrs[i], extent, i as u64);
        folder.write(name, npy_with(1, descrs[i], is_fortran, extent, &values));
        numbers(descrs[i], &values)
    })
}

#[test]
fn files_keep_their_type_or_are_promoted_on_every_architecture() {
    let folder = Folder::new();
    let cases = [
        (["<f2", ">f2"], "<f2"),
        (["<f4", ">f4"], "<f4"),
        (["<f8", ">f8"], "<f8"),
        (["<c8", ">c8"], "<c8"),
        (["<c16", ">c16"], "<c16"),
        (["|i1", "|i1"], "<i4"),
        (["|u1", "|u1"], "<i4"),
        (["|i1", "|u1"], "<i4"),
        (["|u1", "|i1"], "<i4"),
        (["|u1", "<f2"], "<f2"),
        (["<f2", "<f4"], "<f4"),
        (["<f2", "<i2"], "<f4"),
        (["<i4", "<f4"], "<f8"),
        (["<f4", "<c8"], "<c8"),
        (["<c8", "<f8"], "<c16"),
    ];
    for (index, (descrs, result)) in cases.into_iter().enumerate() {
        for (turn, arch) in ["sm_75", "sm_80", "sm_90a"].into_iter().enumerate() {
            let [a, b] = write_operands(&folder, descrs, (index + turn) % 2 == 1);
            let got = folder.product(&format!("a b --arch {arch} --verify"));
            assert_eq!(got, saved(result, &product(&a, &b)), "{descrs:?} on {arch}");
        }
    }
}

#[test]
fn tensors_keep_their_type_or_are_promoted() {
    use Dtype::*;
    let folder = Folder::new();
    for (dtypes, descr, result) in [
        ([F16, F16], "<f2", "f16"),
        ([BF16, BF16], "<f4", "bf16"),
        ([F32, F32], "<f4", "f32"),
        ([F64, F64], "<f8", "f64"),
        ([C64, C64], "<c8", "c32"),
        ([I8, U8], "<i4", "s32"),
        ([F8_E4M3, F8_E4M3], "<f4", "f32"),
        ([F8_E5M2, F8_E5M2], "<f4", "f32"),
        ([F8_E4M3, F8_E5M2], "<f4", "f32"),
        ([F8_E5M2, BF16], "<f4", "bf16"),
        ([F16, BF16], "<f4", "f32"),
    ] {
        let (a, b) = (values(descr, [M, K], 0), values(descr, [K, N], 1));
        let b = Vec::from_iter(b.into_iter().map(f64::abs));
        folder.write(
            "m",
            checkpoint(&[("a", dtypes[0], &[M, K], &a), ("b", dtypes[1], &[K, N], &b)]),
        );
        let expected = saved(descr, &product(&numbers(descr, &a), &numbers(descr, &b)));
        for arch in ["sm_75", "sm_80", "sm_90a"] {
            let outcome = folder.run(&format!("m:a m:b --arch {arch} --verify"));
            let summary = format!("saved: d.npy ({M}×{N} {result}");
            assert!(outcome.out.contains(&summary), "{dtypes:?} on {arch}: {}", outcome.error);
            assert_eq!(Saved::read(&folder.path("d.npy")), expected, "{dtypes:?} on {arch}");
        }
    }
}

#[test]
fn options_convert_to_every_type() {
    let folder = Folder::new();
    let [a, b] = write_operands(&folder, ["<u2", ">u8"], false);
    for (input_type, results) in [
        ("f16", &["f16", "bf16", "f32"][..]),
        ("bf16", &["f16", "bf16", "f32"]),
        ("tf32", &["f16", "bf16", "f32"]),
        ("f32", &["f16", "bf16", "f32"]),
        ("e4m3", &["f16", "bf16", "f32"]),
        ("e5m2", &["f16", "bf16", "f32"]),
        ("f64", &["f64"]),
        ("c32", &["c32"]),
        ("complex128", &["c64"]),
        ("s8", &["s8", "s32"]),
        ("u8", &["u8", "int32"]),
    ] {
        for result in results {
            let descr = match *result {
                "f16" => "<f2",
                "bf16" | "f32" => "<f4",
                "f64" => "<f8",
                "c32" => "<c8",
                "c64" => "<c16",
                "s8" => "|i1",
                "u8" => "|u1",
                _ => "<i4",
            };
            let arguments = format!("a b --type {input_type} --out-type {result} --verify");
            assert_eq!(folder.product(&arguments), saved(descr, &product(&a, &b)), "{arguments}");
        }
    }
}

#[test]
fn complex_operands_take_complex_factors_and_conjugation() {
    let folder = Folder::new();
    for descr in ["<c8", "<c16"] {
        let ([a, b], c) = (write_operands(&folder, [descr; 2], false), values(descr, [M, N], 2));
        folder.write("c", npy_with(1, descr, true, [M, N], &c));
        for flags in ["", " --conjugate-a", " --conjugate-b", " --conjugate-a --conjugate-b"] {
            let [a, b] = [(&a, "-a"), (&b, "-b")].map(|(elements, flag)| {
                Vec::from_iter(
                    elements.iter().map(|z| if flags.contains(flag) { z.conj() } else { *z }),
                )
            });
            let terms = product(&a, &b).into_iter().zip(numbers(descr, &c));
            let (alpha, beta) = (c64::new(1.0, 2.0), c64::new(-0.5, -3.0));
            let expected = Vec::from_iter(terms.map(|(sum, c)| alpha * sum + beta * c));
            let arguments = format!("a b --c c --alpha 1+2i --beta (-5e-1-3j) --verify{flags}");
            assert_eq!(folder.product(&arguments), saved(descr, &expected), "{arguments}");
        }
    }
}

#[test]
fn nothing_is_narrowed_unasked() {
    let folder = small_operands();
    let [single, double] = [1.0 + f64::from(f32::EPSILON), 1.0 + f64::EPSILON];
    folder.write("single", npy("<f4", [1, 1], &[single]));
    folder.write("double", npy("<f8", [1, 1], &[double]));
    assert_eq!(folder.product("single one.npy --verify").values, [single]);
    assert_eq!(folder.product("single one.npy --verify --type tf32").values, [1.0]);
    assert_eq!(folder.product("double one.npy --verify").values, [double]);
    assert_eq!(folder.product("one.npy one.npy --type f64 --alpha 0.1 --verify").values, [0.1]);
    assert_eq!(folder.product("one.npy one.npy --type f64 --alpha 1e300").values, [1e300]);

    // An odd sum above 2²⁴, which no `f32` holds.
    folder.write("row", npy("|u1", [1, 601], &[255.0; 601]));
    folder.write("column", npy("|i1", [601, 1], &[-127.0; 601]));
    assert_eq!(folder.product("row column --verify").values, [601.0 * 255.0 * -127.0]);
}

#[test]
fn verification_follows_the_kernels_arithmetic() {
    let folder = Folder::new();
    let fractions = |seed| fill::integers(16 * 256, 1..=1 << 20, seed).into_iter();
    let [a, b] = [0, 1].map(|seed| Vec::from_iter(fractions(seed).map(|x: f64| x / 1e6)));
    folder.write("a", npy("<f8", [16, 256], &a)).write("b", npy("<f8", [256, 16], &b));
    let exact: f64 = (0..256).map(|i| 0.1 * a[i] * b[i * 16]).sum();
    for input_type in ["tf32", "f32", "c32", "f64", "e4m3", "e5m2"] {
        let got =
            folder.product(&format!("a b --type {input_type} --alpha 0.1 --verify")).values[0];
        assert!((got / exact - 1.0).abs() < 0.05, "{input_type}: {got} for {exact}");
    }

    // Midway between two `tf32` numbers, where the architectures differ.
    let (tie, step) = (1.0 + 2f64.powi(-11), 2f64.powi(-10));
    folder.write("ties", npy("<f4", [2, 2], &[tie, 0.0, 0.0, tie]));
    for (arch, rounded) in [("sm_90a", 1.0), ("sm_80", 1.0 + step)] {
        let got = folder.product(&format!("ties ties --type tf32 --arch {arch} --verify"));
        assert_eq!(got.values[0], rounded * rounded, "{arch}");
    }
}
