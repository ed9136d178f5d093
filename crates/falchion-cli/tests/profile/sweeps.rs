//! The flags of `cutlass_profiler`.

use falchion::gemm::OutputKind;

use crate::Folder;

pub const SMALL: &str = "--kernels=sm80_f16_f32_tn_128x128 --m=8 --n=16 --k=32";

#[test]
fn a_row_has_cutlasss_columns_and_no_speed_from_the_emulator() {
    let outcome = Folder::new().run(&format!("--operation=Gemm {SMALL} --alpha=-0.5 --beta 2"));
    assert_eq!(outcome.code, Some(0), "{}", outcome.error);
    let expected = "CSV Results:\n\n\
        Problem,Provider,Operation,Disposition,Status,Gemm_kind,m,n,k,A,B,C,alpha,beta,\
        split_k_slices,batch_count,op_class,accum,cta_m,cta_n,cta_k,stages,warps_m,warps_n,warps_k,\
        inst_m,inst_n,inst_k,min_cc,max_cc,Bytes,Flops,Runtime,GB/s,GFLOPs,\
        D,split_k_mode,cluster_m,cluster_n,cluster_k,Flops/Byte,version\n\
        1,Falchion,sm80_f16_f32_tn_128x128,passed,success,gemm,8,16,32,f16:row,f16:column,f32:row,\
        -0.5,2.0,1,1,tensorop,f32,128,128,64,3,,,1,16,8,16,80,1024,2560,8448,,,,\
        f32:row,serial,1,1,1,3.300000,2\n";
    assert!(outcome.out.ends_with(expected), "{}", outcome.out);
    assert!(outcome.out.starts_with("device: emulator ("));
    assert!(outcome.error.starts_with("[1/1] m=8 n=16 k=32"));
}

#[test]
fn every_combination_runs_with_m_varying_fastest() {
    let folder = Folder::new();
    folder.saves("--kernels=sm80_f16_f32_tn_128x128 --m=8:17:8 --n=3 --k=200 --split_k_slices=1,2 --batch_count=1,3");
    let expected = [
        "1 8 1 1", "2 16 1 1", "3 8 2 1", "4 16 2 1", "5 8 1 3", "6 16 1 3", "7 8 2 3", "8 16 2 3",
    ];
    assert_eq!(folder.cells("Problem m split_k_slices batch_count"), expected);
    assert_eq!(folder.cells("Disposition"), ["passed"; 8]);
}

#[test]
fn every_plain_kernel_of_whole_bytes_passes() {
    let folder = Folder::new();
    folder.saves("--m=9 --n=1 --k=24 --beta=1 --batch_count=2 --epsilon=0");
    let results = folder.cells("Operation Disposition");
    for kernel in falchion::kernels::catalogue().map(|kernel| kernel.description()) {
        let is_run =
            kernel.output_kind == OutputKind::LinearCombination && kernel.inputs[0].bits() >= 8;
        assert_eq!(results.contains(&format!("{} passed", kernel.name)), is_run, "{kernel}");
    }
}

#[test]
fn a_column_major_c_takes_the_kernel_of_the_transposed_product() {
    let folder = Folder::new();
    folder.saves("--kernels=sm80_f16_f32 --A=f16:column --B=*:n --C=f32:col,f32:t --m=24 --n=8 --k=16 --beta=1");
    let mut rows = folder.cells("Operation A B C Disposition");
    rows.sort();
    let expected = [
        "sm80_f16_f32_nn_128x128 f16:column f16:column f32:row passed",
        "sm80_f16_f32_tt_128x128 f16:column f16:column f32:column passed",
        "sm80_f16_f32_tt_16x128 f16:column f16:column f32:column passed",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn filters_keep_only_the_kernels_that_they_describe() {
    let folder = Folder::new();
    let filters =
        "--A=cf32,f32:t --op_class=simt --accum=f32 --cta_k=1:8 --stages=2 --compute-capability=75";
    folder.saves(&format!("--mode=dry_run {filters}"));
    let rows = folder.cells("A op_class accum cta_k min_cc Disposition");
    assert!(
        !rows.is_empty() && rows.iter().all(|row| row == "f32:row simt f32 8 75 not_run"),
        "{rows:?}"
    );
    let listed = folder.run("--mode=enumerate --kernels=sm80_f16_f32_tn_128x128").out;
    assert_eq!(listed, "sm80_f16_f32_tn_128x128 f16:row f16:column f32:row\n");
}

#[test]
fn a_kernel_is_skipped_where_it_cannot_run_but_must_run_somewhere() {
    let folder = Folder::new();
    let flags = "--kernels=sm75_f32_f32_gemv --A=f32:t --B=f32:n --m=2,1 --n=8 --k=8";
    let outcome = folder.saves(flags);
    assert_eq!(folder.cells("Problem m"), ["2 1"]);
    assert!(outcome.error.contains("note: no kernel can run problem 1: "), "{}", outcome.error);
    folder.saves(&format!("{flags} --report-not-run"));
    let rows = folder.cells("m Disposition Status");
    assert_eq!(rows, ["2 not_run error_invalid_problem", "1 passed success"]);
    for (flags, cause) in [("--m=2", "needs m or n to be 1"), ("--m=1 --alpha=1+2i", "is complex")]
    {
        let outcome = folder.run(&format!("--kernels=sm75_f32_f32_gemv --n=8 --k=8 {flags}"));
        assert!(outcome.code == Some(1) && outcome.error.contains(cause), "{}", outcome.error);
    }
}

#[test]
fn a_wrong_result_fails_the_command_and_is_saved_with_the_others() {
    // Sums of 64 normal values are not exact in f32, but a single product is.
    let (folder, flags) =
        (Folder::new(), "--kernels=sm80_f16_f32_tn_128x128 --m=8 --n=8 --k=64,1 --dist=gaussian");
    let outcome = folder.run(&format!("{flags} --epsilon=0 --verbose=false --output=out.csv"));
    assert!(outcome.code == Some(1) && outcome.error.contains("1 of 2 results are wrong"));
    assert!(outcome.out.contains("incorrect") && !outcome.out.contains("passed"));
    assert_eq!(folder.cells("Disposition"), ["incorrect", "passed"]);

    for (more, disposition) in [
        ("--verification-providers=device", "passed"),
        ("--epsilon=0 --verification-enabled=false", "not_verified"),
        ("--epsilon=0 --mode=trace", "not_verified"),
    ] {
        folder.saves(&format!("{flags} {more}"));
        assert_eq!(folder.cells("Disposition"), [disposition; 2]);
    }
}

#[test]
fn appending_adds_rows_under_the_same_columns_and_tags_stay_text() {
    let folder = Folder::new();
    folder.saves(&format!("{SMALL} --append --tags=run:-1,@note:a\"b:c"));
    folder.write("out.csv", folder.read("out.csv").trim_end());
    folder.saves(&format!("{SMALL} --append=true --tags=run:2,@note:=1+1"));
    assert_eq!(folder.cells("run '@note Problem"), ["-1 a\"b:c 1", "2 '=1+1 1"]);
    folder.refuses(&format!("{SMALL} --append --output=out.csv"), "it has other columns or tags");
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let folder = Folder::new();
    folder.write("out.csv", "precious");
    for (flag, cause) in [
        ("--providers=cutlass,cublas", "--providers=cublas: cuBLASLt needs a GPU"),
        ("--providers=cudnn", "nobody with a GEMM"),
        ("--library-algo-mode=matching", "--library-algo-mode"),
        ("--library-algos=0:7", "--library-algos"),
        ("--allocations=C:1", "--allocations"),
        ("--devices=0,1", "--device"),
        ("--use-cuda-graphs=false", "always timed in a CUDA graph"),
        ("--enable-kernel-performance-search", "--enable-kernel-performance-search"),
        ("--gemm_kind=planar_complex", "--gemm_kind"),
        ("--swizzle_size=2", "--swizzle_size"),
        ("--C=void --beta=0,1", "--beta must be 0"),
        ("--D=void", "only C can be void"),
        ("--A=f6", "--A"),
        ("--dist=gaussian,pnzA:50", "pnzA must be 100"),
        ("--dist=sequential,delta:0.25,scale:1", "must fit 1 fraction bits"),
        ("--batch_count=rand:1:4", "expected a draw"),
        ("--kernels-file=none.txt", "cannot read --kernels-file none.txt"),
        ("--junit-output=./out.csv", "--junit-output would replace the CSV"),
        ("--epsilon=0.05", "--epsilon=0.05"),
        ("--nonzero-floor=0.01", "--nonzero-floor"),
        ("--save-workspace=always", "--save-workspace"),
        ("--initialization-enabled=false", "--initialization-enabled"),
        ("--operation=trmm", "--operation"),
        ("--warps_n=2", "--warps_n"),
        ("--raster_order=along_m", "a heuristic of its own, so it must be heuristic"),
        ("--A=f16:diagonal", "--A"),
        ("--A=s4", "no kernel matches"),
        ("--batch_count=0", "--batch_count"),
        ("--batch_count=4:2", "ends before it starts"),
        ("--batch_count=1:4:0", "a step of 0"),
        ("--dist=uniform,min:2,max:1", "min ≤ max"),
        ("--dist=gaussian,sigma:1", "takes no \"sigma\""),
        ("--tags=m:1", "a second column \"m\""),
        ("--plot=chart.svg", "--plot"),
    ] {
        folder.refuses(&format!("{SMALL} {flag} --output=out.csv"), cause);
    }
    folder.refuses("--kernels=sm90 --use_pdl=false", "always has a programmatic dependent launch");
    folder.refuses("--seconds=1", "--suite");
    folder.refuses(&format!("{SMALL} --append"), "--output");
    folder.refuses(&format!("{SMALL} --output=missing/out.csv"), "there is no directory");
}

#[test]
fn a_sweep_past_a_limit_is_refused_before_its_first_problem() {
    let folder = Folder::new();
    folder.refuses("--m=1:1000000000 --n=1:1000000000 --k=1:1000000000", "the sweep is too long");
    folder.refuses("--m=8,2000000000", "the limit is 1073741824");
    folder.refuses("--m=8,1000000 --n=1000000 --k=8", "the limit is 64 GiB");
    folder.refuses("--m=8,4096 --n=4096 --k=4096", "it needs a GPU");
}
