//! The files that a sweep writes.

use crate::Folder;
use crate::sweeps::SMALL;

const COMPLEX: &str =
    "--mode=dry_run --kernels=sm75_c32_c32_tiny --A=*:t --B=*:n --m=2 --n=3 --k=4";

/// A file of version 1, as it was written for [`COMPLEX`], with `--tags=split_k_mode:serial`.
const VERSION_1: &str = "\
    split_k_mode,Problem,Provider,Operation,Disposition,Status,Gemm_kind,m,n,k,A,B,C,alpha,beta,\
    split_k_slices,batch_count,op_class,accum,cta_m,cta_n,cta_k,stages,warps_m,warps_n,warps_k,\
    inst_m,inst_n,inst_k,min_cc,max_cc,Bytes,Flops,Runtime,GB/s,GFLOPs\n\
    serial,1,Falchion,sm75_c32_c32_tiny,not_run,success,gemm,2,3,4,c32:row,c32:column,c32:row,\
    1.0,0.0,1,1,simt,c32,16,16,1,0,,,1,1,1,1,75,1024,256,60,,,\n";

#[test]
fn flops_count_a_complex_term_four_times_and_bytes_count_c_only_if_it_is_read() {
    let folder = Folder::new();
    folder.saves(&format!("{COMPLEX} --beta=0,1 --batch_count=10"));
    assert_eq!(
        folder.cells("Bytes Flops Flops/Byte"),
        ["2080 2400 1.153846", "2560 2400 0.937500"]
    );
}

#[test]
fn rows_that_are_appended_to_version_1_have_its_columns_and_their_meanings() {
    let (folder, flags) = (Folder::new(), format!("{COMPLEX} --tags=split_k_mode:serial --append"));
    let outcome = folder.write("out.csv", VERSION_1).saves(&flags);
    let (_, row) = VERSION_1.split_once('\n').unwrap();
    assert_eq!(folder.read("out.csv"), format!("{VERSION_1}{row}"));
    assert!(outcome.error.contains("note: the file's format is version 1"), "{}", outcome.error);

    folder.write("out.csv", "").saves(&flags);
    folder.saves(&flags);
    assert_eq!(folder.cells("split_k_mode Flops version"), ["serial 240 2"; 2]);
    assert_eq!(folder.read("out.csv").matches("split_k_mode").count(), 1);

    folder.write("out.csv", folder.read("out.csv").replace(",2\n", ",3\n"));
    folder.refuses(&format!("{flags} --output=out.csv"), "its format is version \"3\"");
}

#[test]
fn rows_can_be_sorted_by_flops_per_byte() {
    let folder = Folder::new();
    for flag in ["--sort-results", "--sort-results-flops-per-byte=true"] {
        folder
            .saves(&format!("--mode=dry_run --kernels=sm80_f16_f32_tn_128x128 --m=64,8,16 {flag}"));
        assert_eq!(folder.cells("Problem m"), ["2 8", "3 16", "1 64"]);
    }
}

#[test]
fn a_junit_report_has_a_test_for_each_result() {
    let folder = Folder::new();
    let flags = format!("{SMALL} --alpha=0,1 --dist=gaussian --epsilon=0 --junit-output=junit.xml");
    assert_eq!(folder.run(&flags).code, Some(1));
    let report = folder.read("junit.xml");
    let lines = Vec::from_iter(report.lines());
    assert!(lines[1].ends_with(r#"tests="2" failures="1" errors="0" skipped="0">"#), "{report}");
    assert!(lines[2].ends_with(r#"A=f16:row B=f16:column C=f32:row"></testcase>"#), "{report}");
    assert!(lines[3].contains("<failure>sm80_f16_f32_tn_128x128 is wrong: "), "{report}");
    assert_eq!(lines[4..], ["</testsuite>"]);
}
