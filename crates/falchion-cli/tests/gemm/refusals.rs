//! Commands that fail: each with one line, and with every file as it was.

use std::fs;

use safetensors::Dtype;

use crate::files::{checkpoint, header, npy, npy_with, raw_npy};
use crate::products::small_operands;

#[test]
fn options_that_make_no_sense() {
    let folder = small_operands();
    folder.refuses("a.npy b.npy --beta -2", "--beta -2.0 needs a matrix: pass --c");
    folder.refuses("a.npy b.npy --alpha 1e39", "--alpha 1e39 is outside the range of f32");
    folder
        .refuses("a.npy b.npy --c c.npy --beta 1e-60", "--beta 1e-60 is outside the range of f32");
    for factor in ["inf", "NaN", "1e999", "1+1e999i"] {
        folder.refuses(&format!("a.npy b.npy --type c64 --alpha {factor}"), "it must be finite");
    }
    for factor in ["", "1+", "1+2", "1i+2i", "(1", "é", "-"] {
        folder.refuses(&format!("a.npy b.npy --alpha={factor}"), "expected a number like 0.5");
    }
    folder
        .refuses("a.npy b.npy --alpha 1-2j", "--alpha 1.0-2.0i is complex, but the result is f16");
    folder.refuses("a.npy b.npy --c c.npy --beta i", "--beta 0.0+1.0i is complex");
    folder.refuses("a.npy b.npy --arch sm_70", "[possible values: sm_75, sm_80, sm_90a]");
    folder.refuses("a.npy b.npy --out-type e4m3", "invalid value 'e4m3' for '--out-type <T>'");
    folder.refuses("a.npy b.npy --alpha two", "invalid value 'two' for '--alpha <X>'");
    folder.refuses("a.npy b.npy --type s4", "[possible values: f16, bf16, tf32, ");
    folder.refuses("a.npy b.npy --device cuda", "no usable GPU: ");
}

#[test]
fn shapes_that_do_not_fit() {
    let folder = small_operands();
    folder.refuses("a.npy c.npy", "A (a.npy) is 2×3, so B (c.npy) needs 3 rows, but it is 2×2");
    folder.refuses("a.npy b.npy --c b.npy --beta 0", "C (b.npy) is 3×2, but A·B is 2×2");
    for (shape, shown) in [("()", "[]"), ("(3,)", "[3]"), ("(1, 1, 3, 1)", "[1, 1, 3, 1]")] {
        folder.write("x", raw_npy(1, &header("<f2", false, shape), &[0; 6]));
        let rule = "(x) needs 2 axes, or 3 for a batch";
        folder.refuses("a.npy x", &format!("cannot multiply [2, 3] by {shown}: B {rule}"));
        folder.refuses("x b.npy", &format!("cannot multiply {shown} by [3, 2]: A {rule}"));
        folder.refuses("a.npy b.npy --c x", &format!("cannot add {shown} to [2, 2]: C {rule}"));
    }
    folder
        .write("tall", npy("<f2", [1 << 30, 0], &[]))
        .write("wide", npy("<f2", [0, 1 << 30], &[]));
    folder.refuses("tall wide", "the result is too large: 1073741824×1073741824 f16 takes");
    folder.write("taller", npy("<f2", [(1 << 30) + 1, 0], &[]));
    folder.refuses("taller wide", "but none may be more than 1073741824");
}

#[test]
fn types_without_a_kernel() {
    let folder = small_operands();
    folder.write("int.npy", npy("<i8", [1, 1], &[1.0]));
    folder
        .write("byte.npy", npy("|i1", [1, 1], &[1.0]))
        .write("bool.npy", npy("|b1", [1, 1], &[1.0]));
    let cure = "; pass --type to convert them";
    for (operands, cause) in [
        ("int.npy int.npy", "A and B are int64, for which there is no kernel"),
        ("bool.npy bool.npy", "A and B are bool, for which there is no kernel"),
        ("byte.npy int.npy", "A is int8 and B is int64, for which there is no kernel"),
        ("int.npy one.npy", "A is int64 and B is f16, and no type holds both exactly"),
    ] {
        folder.refuses(operands, &format!("{cause}{cure}"));
    }
    let cause =
        "there is no kernel for s8 × s8 → f64; --out-type may be: f16, bf16, f32, s8, u8, s32";
    assert_eq!(folder.refuses("byte.npy byte.npy --out-type f64", cause).out, "");
    folder.refuses("one.npy one.npy --type tf32 --arch sm_75", "tf32 × tf32 → f32 up to sm_75");
    for (descr, cause) in [("<f16", "'<f16' is not float16"), ("|O", "is not"), ("|V3", "is not")] {
        folder.write("x", raw_npy(1, &header(descr, false, "(1, 1)"), &[0; 8]));
        folder.refuses("x one.npy --type f16", cause);
    }
}

#[test]
fn values_that_overflow_their_type() {
    let folder = small_operands();
    folder.write("x", npy_with(1, "<f8", true, [2, 2], &[65519.0, -65520.0, 0.0, 1e39]));
    folder.refuses("x a.npy --type f16", "A (x): -6.552e4 at (0, 1) overflows f16");
    folder.refuses("b.npy x --type bf16", "B (x): 1e39 at (1, 1) overflows bf16");
    folder.refuses("a.npy b.npy --c x --out-type f32", "C (x): 1e39 at (1, 1) overflows f32");
    for (value, input_type, cause) in [
        (465.0, "e4m3", "4.65e2 at (0, 0) overflows e4m3"),
        (f64::INFINITY, "e4m3", "inf at (0, 0) overflows e4m3"),
        (61440.0, "e5m2", "overflows e5m2"),
        (1e39, "c32", "overflows c32"),
        (128.0, "s8", "1.28e2 at (0, 0) overflows s8"),
        (-1.0, "u8", "-1e0 at (0, 0) overflows u8"),
        (0.5, "s8", "0.5 at (0, 0) is not an integer, so it cannot be s8"),
        (f64::NAN, "u8", "NaN at (0, 0) is not an integer"),
    ] {
        folder.write("x", npy("<f8", [1, 1], &[value]));
        folder.refuses(&format!("x one.npy --type {input_type}"), cause);
    }
    folder.write("x", npy("<f8", [1, 1], &[2.5]));
    folder.refuses("one.npy one.npy --type s8 --c x", "C (x): 2.5 at (0, 0) is not an integer");
}

#[test]
fn complex_numbers_never_become_real() {
    let folder = small_operands();
    folder.write("z", npy("<c16", [1, 1], &[1.0, -1e39]));
    for (arguments, cause) in [
        ("z one.npy --type f64", "A (z) is complex128, and f64 has no imaginary part"),
        ("one.npy z --type s8", "B (z) is complex128, and s8 has no imaginary part"),
        ("one.npy one.npy --c z", "C (z) is complex128, and f16 has no imaginary part"),
        ("z z --out-type f64", "no kernel for c64 × c64 → f64; --out-type may be: c64"),
    ] {
        assert_eq!(folder.refuses(arguments, cause).out, "");
    }
    folder.refuses("z z --type c32", "A (z): -1e39 at (0, 0) overflows c32");
}

#[test]
fn files_that_are_missing_or_of_another_kind() {
    let folder = small_operands();
    folder
        .write("text", "1,2\n3,4\n")
        .write("pointer.safetensors", "version 1, a pointer to a file");
    folder.refuses("a.npy missing.npy", "cannot read B (missing.npy): ");
    folder.refuses("missing.safetensors:w b.npy", "cannot read A (missing.safetensors:w): ");
    folder.refuses(". b.npy", "it is not a regular file");
    folder.refuses("text b.npy", "it is not a .npy, .npz or safetensors file");
    folder.refuses("pointer.safetensors:w b.npy", "it is not a safetensors file");
    folder.refuses("a.npy:w b.npy", "a .npy file holds one array, which takes no name");
}

#[test]
fn files_cut_off_anywhere() {
    let folder = small_operands();
    let array = npy_with(2, "<f2", false, [1, 1], &[1.0]);
    let tensors = checkpoint(&[("w", Dtype::F16, &[1, 1], &[1.0])]);
    for (name, whole, magic) in [("x.npy", array, 6), ("x.safetensors", tensors, 1)] {
        for length in 0..whole.len() {
            let cause = if length < magic { "cannot read A" } else { "the file is cut off" };
            folder.write(name, &whole[..length]).refuses(&format!("{name} one.npy"), cause);
        }
    }
}

#[test]
fn headers_that_claim_too_much_or_are_damaged() {
    let folder = small_operands();
    let shaped = |shape| raw_npy(1, &header("<f2", false, shape), &[0; 2]);
    let structured = "{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': (1, 1), }";
    for (file, cause) in [
        (
            shaped("(1000000, 1000000)"),
            "the file is cut off: it has 84 bytes and needs 2000000000082",
        ),
        (shaped("(4294967296, 4294967296)"), "a shape too large for any file"),
        (shaped("(0, 99999999999999999999999)"), "a shape too large for any file"),
        (shaped("(0xffffffffffff, 0xffffffffffff)"), "the header is damaged"),
        (shaped("(4_294_967_296, 4_294_967_296)"), "the header is damaged"),
        (shaped("(-1, 1)"), "the header is damaged"),
        (shaped(&"-".repeat(9000)), "the header is damaged"),
        (shaped(&"(".repeat(9000)), "not plain numbers"),
        (raw_npy(1, &format!("{{'shape': {}1}}", "-".repeat(9000)), &[]), "the header is damaged"),
        (raw_npy(1, structured, &[0; 4]), "its elements are not plain numbers"),
        (raw_npy(2, &" ".repeat(20_000), &[]), "the header is longer than 10000 bytes"),
        (raw_npy(4, "{}", &[]), "version 4.0 of the .npy format is unknown"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "the file is cut off"),
        (b"\0\0\0\0\0\x01\0\0{".to_vec(), "1099511627776 bytes, and the limit is 100000000"),
        (b"\x02\0\0\0\0\0\0\0{]".to_vec(), "the header is damaged"),
    ] {
        folder.write("x", file).refuses("x one.npy", cause);
    }
}

#[test]
fn a_missing_tensor_gets_suggestions() {
    let folder = small_operands();
    let tensor = |name, shape| (name, Dtype::F16, shape, &[1.0][..]);
    let (matrix, vector) = (&[1, 1][..], &[1][..]);
    let tensors = [
        tensor("h.0.bias", vector),
        tensor("h.0.weight", matrix),
        tensor("h.1.weight", matrix),
        tensor("model.embedding.tokens", matrix),
    ];
    folder.write("m.safetensors", checkpoint(&tensors)).write("none.safetensors", checkpoint(&[]));

    let nearest = "there is no such tensor; the nearest names are:";
    folder
        .refuses("one.npy m.safetensors:h.1.wieght", &format!("{nearest} h.1.weight, h.0.weight"));
    folder.refuses("one.npy m.safetensors:tokens", &format!("{nearest} model.embedding.tokens"));
    for argument in ["m.safetensors", "m.safetensors:"] {
        let cause = "the file holds 4 tensors; name one as FILE:TENSOR, such as: h.0.weight";
        folder.refuses(&format!("one.npy {argument}"), cause);
    }
    folder.refuses("one.npy m.safetensors:h.0.bias", "cannot multiply [1, 1] by [1]");
    folder.refuses("one.npy none.safetensors:w", "the file holds no tensors");
}

#[test]
fn a_bad_destination_is_found_before_a_device_is_opened() {
    let folder = small_operands();
    folder.write("blob", checkpoint(&[("w", Dtype::F16, &[1, 1], &[1.0])])).write("locked", "old");
    let mut permissions = fs::metadata(folder.path("locked")).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(folder.path("locked"), permissions).unwrap();

    for (destination, cause) in [
        ("nowhere/d.npy", "there is no directory"),
        ("a.npy/d.npy", "cannot write a.npy/d.npy: "),
        (".", "it names a directory"),
        ("new/", "it names a directory"),
        ("locked", "it is read-only"),
        ("./blob", "not a safetensors file"),
        ("d.safetensors", "not a safetensors file"),
    ] {
        let outcome = folder.refuses(&format!("one.npy blob:w --out {destination}"), cause);
        assert_eq!(outcome.out, "");
    }
}

#[test]
fn a_result_that_fails_verification_is_not_saved() {
    // The sum overflows the `f32` accumulator before α can bring it back.
    let folder = small_operands();
    folder.write("x", npy("<f4", [1, 1], &[1e30]));
    let cause =
        "verification failed, so nothing was saved: 1 of 1 elements wrong; first, (0, 0) is inf";
    let outcome = folder.refuses("x x --type bf16 --alpha 1e-30 --verify", cause);
    assert!(outcome.out.contains("kernel: "));

    let mut values = [1.0; 6];
    values[5] = 1e30;
    folder.write("y", npy("<f4", [3, 1, 2], &values));
    let cause = "1 of 6 elements wrong; first, in batch 2, (0, 1) is inf";
    assert_eq!(folder.refuses("x y --type bf16 --alpha 1e-30 --verify", cause).code, Some(1));
}
