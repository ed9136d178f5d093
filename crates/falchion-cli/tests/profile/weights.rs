//! Compressed weights, and layers of experts.

use crate::Folder;

#[test]
fn each_format_is_run_with_each_size() {
    let folder = Folder::new();
    folder.saves("--weights=int4_g32,sparse_bf16 --m=1,9 --n=16 --k=64");
    assert_eq!(
        folder.cells("weights m version"),
        ["int4_g32 1 1", "int4_g32 9 1", "sparse_bf16 1 1", "sparse_bf16 9 1"]
    );

    folder.saves("--weights=bf16,mxfp4 --experts=3 --top-k=2 --m=5 --n=32 --k=64");
    assert_eq!(
        folder.cells("weights tokens width hidden experts top_k version"),
        ["bf16 5 32 64 3 2 1", "mxfp4 5 32 64 3 2 1"]
    );
}

#[test]
fn a_layer_that_cannot_be_is_refused() {
    let (folder, size) = (Folder::new(), "--m=5 --n=32 --k=64");
    folder.refuses(
        &format!("--weights=bf16 --experts=3 --top-k=4 {size}"),
        "from 1 to all of the experts",
    );
    folder.refuses(&format!("--weights=bf16 --experts=2000 --top-k=1 {size}"), "1 to 1024");
    folder.refuses(&format!("--weights=e4m3 --experts=2 --top-k=1 {size}"), "use e4m3_block");
}
