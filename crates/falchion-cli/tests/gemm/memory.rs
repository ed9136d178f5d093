//! How much the program holds and reads, as Linux counts it.
//!
//! With `--alpha 0` the emulator is spared the arithmetic, but every matrix is still read.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::files::{header, raw_checkpoint, raw_npy};
use crate::{Folder, Outcome};

/// A row this long needs padding, and as a result is more than a pipe holds.
const N: usize = 30_001;

/// What a run has used, in bytes.
struct Usage {
    peak: usize,
    read: usize,
}

impl Folder {
    /// Writes `start` and then `zeros` bytes, which take no room on the disk.
    fn write_sparse(&self, name: &str, start: &[u8], zeros: usize) -> &Self {
        let file = File::options().write(true).open(self.write(name, start).path(name)).unwrap();
        file.set_len((start.len() + zeros) as u64).unwrap();
        self
    }

    /// Writes a `.npy` file of float32.
    fn write_zeros(&self, name: &str, is_fortran: bool, shape: &[usize]) -> &Self {
        let start = raw_npy(1, &header("<f4", is_fortran, &format!("{shape:?}")), &[]);
        self.write_sparse(name, &start, 4 * shape.iter().product::<usize>())
    }

    /// Catches the program as it saves its result, which must be more than a pipe holds.
    fn usage(&self, arguments: &str) -> Usage {
        let mut command = self.command(&format!("{arguments} --out /dev/stdout"));
        command.env("RAYON_NUM_THREADS", "1").stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut out = BufReader::new(child.stdout.take().unwrap());
        out.skip_until(b'\x93').unwrap();

        let count = |file: &str, key: &str| -> usize {
            let text = fs::read_to_string(format!("/proc/{}/{file}", child.id())).unwrap();
            let mut words = text.split_whitespace().skip_while(|&word| word != key);
            words.nth(1).expect("the program is still running").parse().unwrap()
        };
        let usage = Usage { peak: count("status", "VmHWM:") << 10, read: count("io", "rchar:") };
        io::copy(&mut out, &mut io::sink()).unwrap();
        let ended = child.wait_with_output().unwrap();
        assert!(ended.status.success(), "{arguments}: {}", String::from_utf8_lossy(&ended.stderr));
        usage
    }
}

/// Gives `run` a scale of 1, at which its matrices take `bytes`, and then of 10. The peak may grow
/// `multiple` times as much as they do.
#[track_caller]
fn assert_growth(bytes: usize, multiple: f64, run: impl Fn(&Folder, usize) -> Usage) {
    let [small, large] = [1, 10].map(|scale| run(&Folder::new(), scale).peak as f64);
    let growth = (large - small) / (9 * bytes) as f64;
    assert!((1.0..multiple + 0.3).contains(&growth), "{small} bytes became {large}: {growth:.2}");
}

#[test]
fn an_operand_is_held_twice_in_the_type_that_it_is_converted_to() {
    for (input_type, bytes) in [("f32", 4), ("bf16", 2)] {
        let arguments = format!("a b --type {input_type} --out-type f32 --alpha 0");
        assert_growth(16 * N * bytes, 2.0, |folder, scale| {
            folder.write_zeros("a", false, &[1, 16 * scale]);
            folder.write_zeros("b", false, &[16 * scale, N]).usage(&arguments)
        });
    }
}

#[test]
fn a_batch_is_held_twice_in_either_order() {
    for is_fortran in [false, true] {
        assert_growth(16 * N * 4, 2.0, |folder, scale| {
            folder.write_zeros("a", false, &[1, 8 * scale]);
            folder.write_zeros("b", is_fortran, &[2, 8 * scale, N]).usage("a b --alpha 0")
        });
    }
}

#[test]
fn the_result_is_held_twice() {
    assert_growth(2 * N * 8, 2.0, |folder, scale| {
        folder.write_zeros("a", false, &[2 * scale, 1, 1]);
        folder.write_zeros("b", false, &[1, N]).usage("a b --type f64 --alpha 0")
    });
}

#[test]
fn verification_widens_only_a_part_of_b() {
    assert_growth(16 * N * 4, 3.0, |folder, scale| {
        folder.write_zeros("a", false, &[1, 16 * scale]);
        folder.write_zeros("b", false, &[16 * scale, N]).usage("a b --verify")
    });
}

#[test]
fn only_the_named_tensor_of_a_large_checkpoint_is_read() {
    let (mut tensors, mut end) = (json!({}), 0);
    for (name, rows) in [("before", 20_000), ("w", 16), ("after", 20_000)] {
        let offsets = [end, end + rows * N * 4];
        tensors[name] = json!({ "dtype": "F32", "shape": [rows, N], "data_offsets": offsets });
        end = offsets[1];
    }
    let folder = Folder::new();
    folder.write_sparse("model", &raw_checkpoint(&tensors.to_string()), end);
    folder.write_zeros("a", false, &[1, 16]).write_zeros("w", false, &[16, N]);

    let [alone, among_others] = ["a w", "a model:w"].map(|arguments| folder.usage(arguments));
    assert!(alone.read > 16 * N * 4 && among_others.read < alone.read + 4096);
    assert!(among_others.peak < alone.peak + (2 << 20));
}

#[test]
fn a_matrix_past_the_limit_is_refused_from_its_header() {
    let folder = Folder::new();
    folder.write_zeros("row", false, &[1, 1 << 17]).write_zeros("wide", false, &[1 << 17, 1 << 18]);
    let Outcome { code, out, error } = folder.run("row wide --type c64");
    let cause = "B (wide) is too large: 131072×262144 c64 takes 512 GiB, and the limit is 256 GiB";
    assert_eq!((code, &out[..], error), (Some(1), "", format!("error: {cause}\n")));
}
