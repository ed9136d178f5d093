//! Convolutions.

use crate::Folder;

#[test]
fn each_pass_is_run_with_each_size() {
    let folder = Folder::new();
    folder.saves("--operation=Conv2d --conv_kind=fprop,wgrad --Activation=bf16:nhwc --h=5 --w=4,6 --c=8 --k=8 --s=1 --stride_h=2");
    assert_eq!(
        folder.cells("pass type input filter stride pad version"),
        [
            "fprop bf16 5x4 3x1 2x1 1x0 1",
            "fprop bf16 5x6 3x1 2x1 1x0 1",
            "wgrad bf16 5x4 3x1 2x1 1x0 1",
            "wgrad bf16 5x6 3x1 2x1 1x0 1"
        ]
    );
    folder.saves("--operation conv3d --d=2 --h=3 --w=4 --c=4 --k=4 --g=4 --kernels=sm75*depthwise");
    assert_eq!(folder.cells("input kernel"), ["2x3x4 sm75_f16_conv_f16_depthwise"]);
}

#[test]
fn what_cannot_run_is_refused() {
    let folder = Folder::new();
    for (flags, cause) in [
        ("--d=4", "conv2d has no depth"),
        (
            "--w=2 --s=5 --pad_w=1",
            "along the width the filter spans 5 pixels, but the padded input has 4",
        ),
        ("--h=1:200 --w=1:200", "the limit is 10000 problems"),
        ("--h=100000 --w=100000", "too many"),
        ("--Activation=f16:nchw", "nhwc"),
        ("--kernels=nothing", "no kernel matches"),
    ] {
        folder.refuses(&format!("--operation=conv2d {flags}"), cause);
    }
}
