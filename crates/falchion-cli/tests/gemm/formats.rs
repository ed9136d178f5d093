//! Archives, sharded checkpoints, the types of `ml_dtypes`, and files that only stand for data.

use std::fs;
use std::io::{Cursor, Write};

use proptest::prelude::*;
use proptest::sample::Index;
use safetensors::Dtype;
use serde_json::json;
use zip::CompressionMethod::{self, Deflated, Stored};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::files::{Saved, checkpoint, header, npy, npy_with, raw_npy};
use crate::products::small_operands;
use crate::seeded;

const POINTER: &str = "version https://git-lfs.github.com/spec/v1\n\
    oid sha256:0000000000000000000000000000000000000000000000000000000000000000\nsize 548105171\n";

/// An archive with 64-bit sizes, as NumPy writes them.
fn archive(method: CompressionMethod, members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(method).large_file(true);
    for (name, bytes) in members {
        writer.start_file(name, options).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn the_arrays_of_a_npz_file_are_read_stored_or_compressed() {
    let folder = small_operands();
    let members = [
        ("x.npy", npy("<f4", [1, 2], &[1.0, 10.0])),
        ("layer/w.npy", npy_with(2, ">f4", true, [2, 2], &[1.0, 2.0, 3.0, 4.0])),
        ("bias.npy", npy("<f4", [2], &[100.0, 200.0])),
    ];
    for method in [Stored, Deflated] {
        folder.write("m.npz", archive(method, &members));
        let saved = folder.product("m.npz:x m.npz:layer/w --bias m.npz:bias --verify");
        assert_eq!(saved.values, [131.0, 242.0]);
        folder.write("lone", archive(method, &members[..1]));
        assert_eq!(folder.product("one.npy lone").values, [1.0, 10.0]);
    }
    folder.refuses("one.npy m.npz", "the file holds 3 tensors; name one as FILE:TENSOR");
    folder.refuses("one.npy m.npz:layer.w", "the nearest names are: layer/w");
    folder.refuses("one.npy m.npz:x --out m.npz", "the result is a .npy file, not a .npz file");
}

#[test]
fn archives_without_the_array_are_refused_with_the_cause() {
    let (folder, array) = (small_operands(), npy("<f4", [1, 1], &[1.0]));
    let whole = archive(Deflated, &[("w.npy", array.clone())]);
    for (file, cause) in [
        (archive(Stored, &[]), "the file holds no tensors"),
        (archive(Stored, &[("model/data.pkl", vec![0x80, 2])]), "it is a PyTorch pickle; save"),
        (archive(Stored, &[("w.npy", vec![1; 20])]), "it is not a .npy file"),
        (archive(Deflated, &[("w.npy", array[..array.len() - 1].to_vec())]), "is cut off"),
        (whole[..whole.len() / 2].to_vec(), "the archive is cut off or damaged"),
    ] {
        folder.write("x", file).refuses("one.npy x", cause);
    }
}

#[test]
fn an_index_leads_to_the_shard_beside_it() {
    let folder = small_operands();
    fs::create_dir(folder.path("m")).unwrap();
    let map = json!({ "h.w": "1", "h.b": "2", "absent": "3", "unfetched": "4", "moved": "1" });
    let index = json!({ "metadata": { "total_size": 16 }, "weight_map": map });
    folder.write("m/1", checkpoint(&[("h.w", Dtype::BF16, &[1, 2], &[3.0, 5.0])]));
    folder.write("m/2", checkpoint(&[("h.b", Dtype::F32, &[2], &[10.0, 20.0])]));
    folder.write("m/4", POINTER);
    for text in [format!("{index}"), format!("{index:#}")] {
        let saved = folder.write("m/index", text).product("one.npy m/index:h.w --bias m/index:h.b");
        assert_eq!(saved.values, [13.0, 25.0]);
    }
    for (rest, cause) in [
        ("", "the file holds 5 tensors"),
        (":h.ww", "the nearest names are: h.w, "),
        (":absent", "its shard m/3: "),
        (":unfetched", "its shard m/4: it is a Git LFS pointer"),
        (":moved", "its shard m/1: there is no such tensor"),
        (":h.w --out m/1", "not a safetensors file"),
        (":h.w --out m/index", "not a safetensors file"),
    ] {
        folder.refuses(&format!("one.npy m/index{rest}"), cause);
    }
    folder.write("config.json", r#"{"meta":{}}"#).refuses("one.npy config.json", "no weight_map");
    folder.write("cut.json", r#"{"weight_map": {"#).refuses("one.npy cut.json", "not valid JSON");
}

#[test]
fn a_git_lfs_pointer_is_refused_with_the_cure() {
    let folder = small_operands();
    for (name, tensor) in [("m.safetensors", ":w"), ("x.npy", ""), ("x.npz", ":w")] {
        let cause =
            "it is a Git LFS pointer, and the data has not been downloaded; run `git lfs pull`";
        folder.write(name, POINTER).refuses(&format!("one.npy {name}{tensor}"), cause);
    }
}

/// The types are as NumPy 2.4 saves those of ml_dtypes 0.7. It writes `|V2` once it has loaded `<V2`.
#[test]
fn the_types_of_ml_dtypes_are_read_where_they_can_be_told() {
    let folder = small_operands();
    let write =
        |descr, data: &[u8]| folder.write("x", raw_npy(1, &header(descr, false, "(1, 1)"), data));
    for (descr, data, options, result, values) in [
        ("<V2", &[0x40, 0x40][..], "", "bf16", &[9.0][..]),
        ("|V2", &[0xc0, 0x3f], "", "bf16", &[2.25]),
        ("<f1", &[0x42], "", "f32", &[9.0]),
        ("<V1", &[0x44], " --raw-type float8_e4m3fn", "f32", &[9.0]),
        ("|V1", &[0x44], " --raw-type e5m2", "f32", &[16.0]),
        ("<c4", &[0, 0x3c, 0, 0x40], "", "c32", &[-3.0, 4.0]),
        ("<V4", &[0x80, 0x3f, 0, 0x40], "", "c32", &[-3.0, 4.0]),
    ] {
        let outcome = write(descr, data).run(&format!("x x --verify{options}"));
        assert!(outcome.out.contains(&format!("(1×1 {result}")), "{descr}: {}", outcome.error);
        assert_eq!(Saved::read(&folder.path("d.npy")).values, values, "{descr}");
    }
    write("<V1", &[0x44]).refuses("x x --type e4m3", "pass --raw-type e4m3 if it is float8_e4m3fn");
    write("|V4", &[0; 4]).refuses("x x", "its type '|V4' is not");
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_damaged_archive_is_refused_or_gives_the_same_array(
        is_stored: bool, place: Index, flips in 1..=255u8,
    ) {
        let values = Vec::from_iter((0..40).map(f64::from));
        let members = [("w.npy", npy("<f4", [1, 40], &values))];
        let mut file = archive(if is_stored { Stored } else { Deflated }, &members);
        *place.get_mut(&mut file) ^= flips;

        let folder = small_operands();
        if folder.write("x", file).run("one.npy x").code == Some(0) {
            prop_assert_eq!(Saved::read(&folder.path("d.npy")).values, values);
        } else {
            folder.refuses("one.npy x", "B (x)");
        }
    }
}
