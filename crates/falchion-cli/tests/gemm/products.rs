//! Commands that succeed.

use falchion_reference::fill;
use proptest::prelude::*;
use safetensors::Dtype;

use crate::files::{Saved, checkpoint, header, npy, npy_with, raw_npy};
use crate::{Folder, seeded};

/// A folder where A·B is [[4, 5], [10, 11]].
pub fn small_operands() -> Folder {
    let folder = Folder::new();
    folder.write("a.npy", npy("<f2", [2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]));
    folder.write("b.npy", npy("<f2", [3, 2], &[1.0, 0.0, 0.0, 1.0, 1.0, 1.0]));
    folder.write("c.npy", npy("<f8", [2, 2], &[10.0, 20.0, 30.0, 40.0]));
    folder.write("one.npy", npy("<f2", [1, 1], &[1.0]));
    folder
}

/// A version, a type and whether the order is Fortran's.
fn storage() -> impl Strategy<Value = (u8, &'static str, bool)> {
    const TYPES: &[&str] = &["<f2", ">f2", "<f4", ">f4", "<f8", ">f8", "|i1", ">i2", "<i4", "<i8"];
    (1..=3u8, prop::sample::select(TYPES), any::<bool>())
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn any_size_order_and_stored_type_gives_the_exact_product(
        m in 1..40usize, n in 1..40usize, k in 1..80usize,
        storages in [storage(), storage(), storage()],
        input_type in "f16|bf16",
    ) {
        let folder = Folder::new();
        let [a, b, c] = [(0, "a", [m, k]), (1, "b", [k, n]), (2, "c", [m, n])].map(|(i, name, extent)| {
            let (version, descr, is_fortran) = storages[i];
            let values = fill::integers::<f64>(extent[0] * extent[1], -9..=9, i as u64);
            folder.write(name, npy_with(version, descr, is_fortran, extent, &values));
            values
        });
        let dot = |row, column| (0..k).map(|i| a[row * k + i] * b[i * n + column]).sum::<f64>();
        let values = (0..m * n).map(|i| -0.5 * dot(i / n, i % n) - 3.0 * c[i]).collect();

        let options = format!("--alpha -.5 --beta -3e0 --type {input_type} --out-type f32 --verify");
        let saved = folder.product(&format!("a b --c c {options}"));
        prop_assert_eq!(saved, Saved { descr: "<f4".into(), shape: vec![m as u64, n as u64], values });
    }
}

#[test]
fn the_report_names_the_device_the_kernel_and_the_file() {
    let folder = small_operands();
    let out = folder.run("a.npy b.npy --device emulator --type bf16 --verify").out;
    let lines = Vec::from_iter(out.lines().filter(|line| !line.starts_with("repacked: ")));
    let [device, kernel, split, verified, saved] = lines[..] else { panic!("{out}") };
    assert_eq!([device, split], ["device: emulator", "split-k: none"]);
    assert!(kernel.starts_with("kernel: ") && kernel.to_lowercase().contains("bf16"), "{kernel}");
    assert_eq!(
        verified,
        "verified: 4 of 4 elements right; the largest error is 0.000 of its bound"
    );
    assert_eq!(saved, "saved: d.npy (2×2 bf16, widened to f32)");

    let out = folder.run("a.npy b.npy").out;
    assert!(out.starts_with("device: emulator (no usable GPU: "), "{out}");
}

#[test]
fn the_result_has_the_input_type_unless_told_otherwise() {
    let folder = small_operands();
    folder.write("x.npy", npy("<f2", [1, 2], &[2048.0, 7.0]));
    folder.write("ones.npy", npy("<f2", [2, 1], &[1.0, 1.0]));
    for (options, descr, value) in [
        ("--verify", "<f2", 2056.0),
        ("--out-type f32", "<f4", 2055.0),
        ("--out-type bf16", "<f4", 2048.0),
        ("--type bf16", "<f4", 2048.0),
        ("--type bfloat16 --out-type float16", "<f2", 2056.0),
    ] {
        let saved = folder.product(&format!("x.npy ones.npy {options}"));
        assert_eq!((&saved.descr[..], saved.values), (descr, vec![value]), "{options}");
    }
}

#[test]
fn conversion_rounds_once() {
    // Each lies just above a tie, which a first rounding to `f32` or `f64` would land on.
    let folder = small_operands();
    let convert = |file, input_type| {
        folder.write("x.npy", file).product(&format!("x.npy one.npy --type {input_type}")).values[0]
    };
    assert_eq!(convert(npy("<f8", [1, 1], &[2049.0 + 1e-9]), "f16"), 2050.0);
    assert_eq!(convert(npy(">f8", [1, 1], &[257.0 + 1e-9]), "bf16"), 258.0);
    let integer = (-(257i64 << 54) - 1).to_le_bytes();
    let file = raw_npy(1, &header("<i8", false, "(1, 1)"), &integer);
    assert_eq!(convert(file, "bf16"), -258.0 * 2f64.powi(54));
    let file = raw_npy(1, &header("<u8", false, "(1, 1)"), &((1u64 << 53) + 1).to_le_bytes());
    assert_eq!(convert(file, "f64"), 2f64.powi(53));
    assert_eq!(convert(npy("<f8", [1, 1], &[17.0 + 1e-9]), "e4m3"), 18.0);
    assert_eq!(convert(npy("|u1", [1, 1], &[200.0]), "f16"), 200.0);
}

#[test]
fn beta_is_1_with_c_and_0_leaves_c_unread() {
    let folder = small_operands();
    assert_eq!(folder.product("a.npy b.npy --c c.npy").values, [14.0, 25.0, 40.0, 51.0]);
    folder.write("c.npy", npy("<f8", [2, 2], &[f64::NAN, 1e300, 0.0, 0.0]));
    for options in ["--c c.npy --beta 0", "--beta 0"] {
        let saved = folder.product(&format!("a.npy b.npy --verify {options}"));
        assert_eq!(saved.values, [4.0, 5.0, 10.0, 11.0]);
    }
}

#[test]
fn the_result_may_replace_an_operand() {
    let folder = small_operands();
    folder.product("a.npy b.npy");
    assert_eq!(folder.product("a.npy b.npy --c d.npy").values, [8.0, 10.0, 20.0, 22.0]);
}

#[test]
fn matrices_may_be_empty() {
    let folder = small_operands();
    for extent @ [rows, columns] in [[0, 3], [2, 0], [0, 2]] {
        folder.write(&format!("{rows}x{columns}"), npy_with(1, "<f2", rows == 2, extent, &[]));
    }
    assert_eq!(folder.product("0x3 b.npy --verify").shape, [0, 2]);
    assert_eq!(folder.product("2x0 0x2 --verify").values, [0.0; 4]);
    assert_eq!(folder.product("2x0 0x2 --c c.npy --beta 2").values, [20.0, 40.0, 60.0, 80.0]);
    assert!(folder.run("0x3 b.npy").out.contains("kernel: none (the result is empty)\n"));
}

#[cfg(unix)]
#[test]
fn files_and_tensors_may_have_colons_and_dots() {
    let folder = small_operands();
    let tensors = checkpoint(&[
        ("h.0.weight", Dtype::BF16, &[1, 2], &[1.0, 2.0]),
        ("dense/kernel:0", Dtype::BF16, &[2, 1], &[3.0, 4.0]),
        ("wide", Dtype::F32, &[1, 1], &[0.5]),
    ]);
    folder.write("12:30.safetensors", &tensors).write("blob", &tensors).write("12", "");
    folder.write("x:y.npy", npy("<f4", [1, 1], &[3.0]));
    folder.write("lone.safetensors", checkpoint(&[("w", Dtype::F16, &[1, 1], &[7.0])]));

    let saved = folder.product("12:30.safetensors:h.0.weight 12:30.safetensors:dense/kernel:0");
    assert_eq!(saved.values, [11.0]);
    assert_eq!(folder.product("x:y.npy blob:wide --type f16 --c lone.safetensors").values, [8.5]);
}

#[test]
fn a_result_that_overflows_is_saved_with_a_warning() {
    let folder = small_operands();
    let outcome = folder.run("a.npy b.npy --alpha 1e4 --verify");
    let warning = "warning: 2 of 4 elements overflowed f16; --out-type f32 has a wider range\n";
    assert_eq!((outcome.code, &outcome.error[..]), (Some(0), warning));
    assert_eq!(Saved::read(&folder.path("d.npy")).values[2..], [f64::INFINITY; 2]);

    folder.write("infinite.npy", npy("<f4", [1, 1], &[f64::INFINITY]));
    assert_eq!(folder.product("infinite.npy one.npy --type f16").values, [f64::INFINITY]);
}

#[test]
fn integers_that_saturate_get_a_warning() {
    let folder = small_operands();
    let outcome = folder.run("a.npy b.npy --type s8 --out-type s8 --alpha -20 --verify");
    let warning = "warning: 2 of 4 elements are at a limit of s8, where results saturate; ";
    assert!(outcome.code == Some(0) && outcome.error.starts_with(warning), "{}", outcome.error);
    assert_eq!(Saved::read(&folder.path("d.npy")).values, [-80.0, -100.0, -128.0, -128.0]);

    let k = i32::MAX as usize / (255 * 255) + 1;
    let values = vec![255.0; k];
    folder.write("row", npy("|u1", [1, k], &values)).write("column", npy("|u1", [k, 1], &values));
    assert!(folder.run("row column").error.starts_with("warning: 1 of 1 elements are at a limit"));
    assert_eq!(Saved::read(&folder.path("d.npy")).values, [f64::from(i32::MAX)]);
}

#[test]
fn the_result_is_saved_when_nobody_reads_the_report() {
    let folder = small_operands();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(folder.command("a.npy b.npy").stdout(writer).status().unwrap().success());
    assert_eq!(Saved::read(&folder.path("d.npy")).values, [4.0, 5.0, 10.0, 11.0]);
}
