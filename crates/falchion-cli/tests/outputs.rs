//! Where each command's file can go: descriptors, pipes, devices and links, with others writing
//! there too, and with a signal on the way.

#![cfg(target_os = "linux")]

#[expect(dead_code, reason = "the other tests use the rest")]
#[path = "gemm/files.rs"]
mod files;
mod folder;

use std::fs;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

use self::folder::Folder;

const SWEEP: &str = "profile --kernels=sm80_f16_f32_tn_128x128 --m=8 --n=16 --k=32";

/// Every way to write a file. The path follows.
fn writers() -> [String; 6] {
    [
        "gemm x.npy x.npy --out".to_owned(),
        "layout 4:1 --svg".to_owned(),
        format!("{SWEEP} --output"),
        format!("{SWEEP} --append=true --output"),
        "profile --suite suite.csv --output".to_owned(),
        "profile --suite suite.csv --plot".to_owned(),
    ]
}

impl Folder {
    fn with_inputs() -> Self {
        let folder = Self::new();
        folder.write("x.npy", files::npy("<f4", [2, 2], &[1.0, 2.0, 3.0, 4.0]));
        folder
            .write("suite.csv", "group,type,layout,m,n,k,batch,epilogue\ng,f16,TN,8,8,8,1,none\n");
        folder
    }

    /// Runs a script in which `$falchion` is the program.
    fn script(&self, script: &str) -> Output {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-ec", script]).current_dir(self.path("")).env("CUDA_VISIBLE_DEVICES", "-1");
        shell.env("falchion", env!("CARGO_BIN_EXE_falchion")).output().unwrap()
    }

    #[track_caller]
    fn succeeds(&self, script: &str) -> Output {
        let output = self.script(script);
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        output
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }
}

/// Gives `check` each writer, with a folder of its own and the bytes that it puts in a plain file.
fn for_each_writer(check: impl Fn(&Folder, &str, &[u8])) {
    for writer in writers() {
        let folder = Folder::with_inputs();
        folder.succeeds(&format!("$falchion {writer} plain"));
        check(&folder, &writer, &folder.read("plain"));
    }
}

#[test]
fn standard_output_gets_the_file_alone_and_standard_error_the_summary() {
    for_each_writer(|folder, writer, expected| {
        for path in ["/dev/stdout", "/dev/fd/1", "/dev/fd/3 3>&1"] {
            let Output { stdout, stderr, .. } =
                folder.succeeds(&format!("$falchion {writer} {path}"));
            assert_eq!(stdout, expected, "{writer} {path}");
            let has_summary = String::from_utf8(stderr).unwrap().contains("saved: /dev/");
            assert_eq!(has_summary, !writer.starts_with("layout"), "{writer} {path}");
        }
    });
}

#[test]
fn a_file_that_the_shell_opened_keeps_what_comes_before_and_after() {
    for_each_writer(|folder, writer, expected| {
        // Only a file with the same columns is appended to.
        let before = if writer.contains("--append") { "" } else { "before" };
        for (path, number, redirect) in [
            ("/dev/stdout", 1, ">>"),
            ("/dev/stdout", 1, ">"),
            ("log", 1, ">>"),
            ("/dev/fd/3", 3, ">"),
        ] {
            folder.write("log", "").succeeds(&format!(
                "exec {number}{redirect}log; printf '{before}' >&{number}
                 $falchion {writer} {path}; printf after >&{number}"
            ));
            let whole = [before.as_bytes(), expected, b"after"].concat();
            assert_eq!(folder.read("log"), whole, "{writer} {path} {redirect}");
        }
    });
}

#[test]
fn pipes_and_devices_are_written_through() {
    for_each_writer(|folder, writer, expected| {
        folder.succeeds(&format!("mkfifo pipe; cat pipe > got & $falchion {writer} pipe; wait"));
        assert_eq!(folder.read("got"), expected, "{writer}");
        assert!(fs::metadata(folder.path("pipe")).unwrap().file_type().is_fifo());

        let quiet = folder.succeeds(&format!("$falchion {writer} /dev/null > /dev/null"));
        assert!(!String::from_utf8(quiet.stderr).unwrap().contains("saved"), "{writer}");
    });
    Folder::with_inputs()
        .succeeds("$falchion profile --suite suite.csv --output /dev/null --plot /dev/null");
}

#[test]
fn links_stay_links_whether_or_not_their_file_exists() {
    for_each_writer(|folder, writer, expected| {
        fs::create_dir(folder.path("inner")).unwrap();
        symlink("inner/second", folder.path("first")).unwrap();
        symlink("file", folder.path("inner/second")).unwrap();
        for _ in ["dangling", "live"] {
            folder.succeeds(&format!("$falchion {writer} first"));
            assert_eq!(folder.read("inner/file"), expected, "{writer}");
            assert!(folder.path("first").is_symlink() && folder.path("inner/second").is_symlink());
            folder.write("inner/file", "");
        }
    });
}

#[test]
fn what_cannot_be_written_through_is_refused() {
    let folder = Folder::with_inputs();
    for (link, target) in [("loop", "loop"), ("lost", "nowhere/file"), ("alias", "report")] {
        symlink(target, folder.path(link)).unwrap();
    }
    for (arguments, cause) in [
        ("gemm x.npy x.npy --out loop", "cannot write loop: "),
        ("gemm x.npy x.npy --out lost", "there is no directory"),
        ("gemm x.npy x.npy --out /dev/fd/99", "descriptor 99 is not open for writing"),
        ("gemm x.npy x.npy --out /dev/full", "No space left on device"),
        ("profile --suite suite.csv --output report --plot alias", "would replace the report"),
    ] {
        assert!(!folder.refused(folder.program(arguments), cause).out.contains("saved"));
    }
    let before = folder.contents();
    let output = folder.script("$falchion layout 4:1 --svg /dev/stdin < x.npy");
    assert!(String::from_utf8(output.stderr).unwrap().contains("0 is not open for writing"));
    assert_eq!(folder.contents(), before);
}

#[test]
fn runs_that_append_at_once_give_one_header_and_every_row() {
    for output in ["x.csv", "/dev/stdout >> x.csv"] {
        let folder = Folder::new();
        // The first round makes the file, and the second finds it.
        for rounds in 1..=2 {
            folder.succeeds(&format!(
                "for run in $(seq {} {}); do
                     $falchion {SWEEP} --mode=dry_run --tags=run:$run --append=true --output {output} &
                 done; wait",
                16 * rounds - 15,
                16 * rounds
            ));
            let text = String::from_utf8(folder.read("x.csv")).unwrap();
            let mut cells = text.lines().map(|line| line.split(',').next().unwrap());
            assert_eq!(cells.next(), Some("run"));
            let mut runs = Vec::from_iter(cells.map(|cell| cell.parse::<usize>().unwrap()));
            runs.sort();
            assert_eq!(runs, Vec::from_iter(1..=16 * rounds), "{output}");
        }
        assert_eq!(folder.contents().len(), 1);
    }
}

#[test]
fn a_signal_during_a_save_leaves_the_folder_as_it_was() {
    const SIGXFSZ: i32 = 25;
    for_each_writer(|folder, writer, _| {
        let before = folder.contents();
        for path in ["plain", "new"] {
            // The limit on a file's size sends the signal at the first write.
            let script = format!("ulimit -c 0; ulimit -f 0; exec $falchion {writer} {path}");
            assert_eq!(folder.script(&script).status.signal(), Some(SIGXFSZ), "{writer}");
            assert_eq!(folder.contents(), before, "{writer} {path}");
        }
    });
}
