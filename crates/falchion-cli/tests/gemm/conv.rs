//! `falchion conv`.

use crate::files::{Saved, npy, npy_with};
use crate::{Folder, Outcome};

impl Folder {
    #[track_caller]
    fn convolved(&self, arguments: &str) -> Saved {
        let Outcome { code, error, .. } =
            Outcome::of(self.program(&format!("conv {arguments} --verify --out y.npy")));
        assert!(code == Some(0) && error.is_empty(), "{arguments}: {error}");
        Saved::read(&self.path("y.npy"))
    }
}

#[test]
fn each_pass_has_its_shape() {
    let folder = Folder::new();
    folder.write("x.npy", npy("<f4", [1, 1, 3], &[1.0, 2.0, 3.0]));
    folder.write("w.npy", npy("<f2", [1, 1, 2], &[1.0, 10.0]));
    folder.write("b.npy", npy("<f8", [1], &[-25.0]));
    let cases = [
        ("x.npy w.npy --padding 1 --padding-after 0", &[10.0, 21.0, 32.0][..]),
        ("x.npy w.npy --bias b.npy --activation relu", &[0.0, 7.0]),
        (
            "x.npy w.npy --pass dgrad --stride 3 --size 9",
            &[1.0, 10.0, 0.0, 2.0, 20.0, 0.0, 3.0, 30.0, 0.0],
        ),
        ("x.npy w.npy --pass wgrad --size 2 --c w.npy", &[22.0, 42.0]),
    ];
    for (arguments, values) in cases {
        let saved = folder.convolved(arguments);
        assert_eq!(
            (&saved.shape[..], &saved.values[..]),
            (&[1, 1, values.len() as u64][..], values),
            "{arguments}"
        );
    }
}

#[test]
fn every_order_of_a_file_gives_the_same_sums() {
    let folder = Folder::new();
    // Two channels of 2×3 pixels, and one 1×2 filter.
    let (x, w) = ([1, 2, 3, 4, 5, 6, 1, 0, 0, 0, 0, 2].map(f64::from), [1.0, 10.0, 100.0, 1000.0]);
    let pixels = Vec::from_iter((0..12).map(|at| x[at % 2 * 6 + at / 2]));
    for (is_fortran, descr) in [(false, "<f4"), (true, ">f2")] {
        folder.write("x.npy", npy_with(1, descr, is_fortran, [1, 2, 2, 3], &x));
        folder.write("w.npy", npy_with(1, descr, is_fortran, [1, 2, 1, 2], &w));
        folder.write("nhwc.npy", npy_with(1, descr, is_fortran, [1, 2, 3, 2], &pixels));
        folder.write(
            "krsc.npy",
            npy_with(1, descr, is_fortran, [1, 1, 2, 2], &[1.0, 100.0, 10.0, 1000.0]),
        );
        for arguments in ["x.npy w.npy", "nhwc.npy w.npy --nhwc", "x.npy krsc.npy --krsc"] {
            let saved = folder.convolved(&format!("{arguments} --out-type f32"));
            assert_eq!(saved.values, [121.0, 32.0, 54.0, 2065.0], "{arguments}");
        }
    }
}

#[test]
fn refusals_leave_the_old_result() {
    let folder = Folder::new();
    folder.write("x.npy", npy("<f2", [1, 1, 3], &[300.0; 3]));
    folder.write("wide.npy", npy("<f8", [1, 1, 3], &[1e9; 3]));
    folder.write("flat.npy", npy("<f2", [3], &[1.0; 3]));
    for (arguments, cause) in [
        ("x.npy x.npy", "overflows f16"),
        (
            "x.npy x.npy --dilation 2",
            "along the width the filter spans 5 pixels, but the padded input has 3",
        ),
        ("x.npy x.npy --stride 1,1", "the stride has 2 numbers"),
        ("x.npy x.npy --padding 9999999999", "limit"),
        ("x.npy x.npy --pass dgrad", "--size"),
        ("x.npy x.npy --bias flat.npy", "the result has 1 channels"),
        ("x.npy flat.npy", "both need 3, 4 or 5"),
        ("x.npy wide.npy", "pass --type"),
        ("x.npy wide.npy --type f16", "overflows f16"),
    ] {
        folder.write("y.npy", "precious");
        folder.refused(folder.program(&format!("conv {arguments} --out y.npy")), cause);
    }
}
