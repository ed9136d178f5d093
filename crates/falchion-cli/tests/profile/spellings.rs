//! The aliases, values and further flags of today's `cutlass_profiler`.

use std::collections::BTreeSet;

use crate::Folder;
use crate::sweeps::SMALL;

/// The different values that these columns have in a dry run.
#[track_caller]
fn listed(flags: &str, columns: &str) -> Vec<String> {
    let folder = Folder::new();
    folder.saves(&format!("--mode=dry_run {flags}"));
    BTreeSet::from_iter(folder.cells(columns)).into_iter().collect()
}

#[test]
fn an_alias_means_the_same_as_its_flag() {
    let flags = [
        ("m", "problem-size::m", "8"),
        ("n", "problem-size::n", "16"),
        ("k", "problem-size::k", "256"),
        ("alpha", "epilogue::alpha", "-2"),
        ("beta", "epilogue::beta", "3"),
        ("split_k_mode", "split-k-mode", "Parallel"),
        ("split_k_slices", "split-k-slices", "2"),
        ("batch_count", "batch-count", "5"),
        ("op_class", "opcode-class", "TensorOp"),
        ("accum", "accumulator-type", "F32"),
        ("cta_m", "threadblock-shape::m", "128"),
        ("cta_n", "threadblock-shape::n", "128"),
        ("cta_k", "threadblock-shape::k", "64"),
        ("cluster_m", "cluster-shape::m", "1"),
        ("cluster_n", "cluster-shape::n", "1"),
        ("cluster_k", "cluster-shape::k", "1"),
        ("cluster_m_fallback", "cluster-shape-fallback::m", "0"),
        ("cluster_n_fallback", "cluster-shape-fallback::n", "0"),
        ("cluster_k_fallback", "cluster-shape-fallback::k", "0"),
        ("stages", "threadblock-stages", "3"),
        ("warps_k", "warp-count::k", "1"),
        ("inst_m", "instruction-shape::m", "16"),
        ("inst_n", "instruction-shape::n", "8"),
        ("inst_k", "instruction-shape::k", "16"),
        ("min_cc", "minimum-compute-capability", "80"),
        ("max_cc", "maximum-compute-capability", "1024"),
        ("raster_order", "raster-order", "H"),
        ("use_pdl", "use-pdl", "false"),
        ("runtime_input_datatype_a", "runtime-input-datatype::a", "static"),
        ("runtime_input_datatype_b", "runtime-input-datatype::b", "static"),
        ("enable_sm90_mixed_dtype_shuffle_test", "enable-sm90-mixed-dtype-shuffle-test", "false"),
        ("operation", "function", "Gemm"),
        ("kernels", "operation_names", "_f16_f32_tn"),
        ("device", "devices", "emulator"),
    ];
    let folder = Folder::new();
    let run = |flags: &[String]| {
        folder.saves(&flags.join(" "));
        folder.read("out.csv")
    };
    let with_names = run(&flags.map(|(name, _, value)| format!("--{name}={value}")));
    assert_eq!(run(&flags.map(|(_, alias, value)| format!("--{alias}={value}"))), with_names);
    assert_eq!(
        folder.cells("Operation m n k alpha beta split_k_mode batch_count Disposition"),
        ["sm80_f16_f32_tn_128x128 8 16 256 -2.0 3.0 parallel 5 passed"]
    );
}

#[test]
fn a_flag_that_describes_what_is_done_anyway_changes_nothing_and_a_stand_in_is_announced() {
    let folder = Folder::new();
    let run = |flags: &str| {
        let outcome = folder.saves(format!("{SMALL} --batch_count=2 {flags}").trim_end());
        (folder.read("out.csv"), outcome.error.matches("note: ").count())
    };
    let (plain, _) = run("");
    for (flags, notes) in [
        ("--gemm_kind=batched --raster_order=heuristic --use_pdl=true --use-cuda-graphs", 0),
        ("--gemm_kind=universal,gemm --providers=CUTLASS,cudnn --mode=Profile", 0),
        ("--initialization=true --initialization-provider=device --save-workspace=Never", 0),
        ("--verification-required --error-on-no-match --error-if-nothing-is-profiled", 0),
        ("--verification-providers=reference_host,device --library-algo-mode=default", 0),
        ("--profiling-iterations=0 --profiling-duration=5 --workspace-count=2", 0),
        ("--dist=gaussian,stddev:2,integer,pnzA:100 --epsilon=0 --C=void --D=f32", 0),
        ("--dist=sequential,start:0,delta:0.5,scale:1 --op_class=wmma,tensorop", 0),
        ("--verification-providers=cublas --swizzle_size=1", 2),
        ("--enable-best-kernel-for-fixed-shape --sort-results-flops-per-sec", 1),
    ] {
        assert_eq!(run(flags), (plain.clone(), notes), "{flags}");
    }
    folder.saves(&format!("{SMALL} --verification-providers=none"));
    assert_eq!(folder.cells("Disposition"), ["not_verified"]);
}

#[test]
fn types_and_tensors_select_as_in_cutlass() {
    assert_eq!(listed("--A=f8:row", "A"), ["e4m3:row", "e5m2:row"]);
    assert_eq!(listed("--A=f8:t --runtime_input_datatype_a=e5m2", "A"), ["e5m2:row"]);
    assert_eq!(listed("--A=FE4M3 --D=bf16", "C D"), ["bf16:row bf16:row"]);
    assert_eq!(listed("--A=f16 --C=void --D=f32:column", "C D"), ["f32:column f32:column"]);
    assert_eq!(listed("--A=f32:t", "A"), ["f32:row"]);
    assert_eq!(listed("--A=f32:t --op_class=tensorop", "A"), ["f32:row", "tf32:row"]);
    Folder::new().refuses("--C=f16 --D=f32", "no kernel matches");
}

#[test]
fn clusters_and_compute_capabilities_select_kernels() {
    let kernels = || falchion::kernels::catalogue().map(|kernel| kernel.description());
    let cluster_of = |name: &str| kernels().find(|it| it.name == name).unwrap().cluster;
    let names = listed("--cluster_m=2", "Operation");
    assert!(!names.is_empty() && names.iter().all(|name| cluster_of(name).row == 2), "{names:?}");
    assert_eq!(listed("--cluster_m=2", "cluster_m cluster_k"), ["2 1"]);

    assert_eq!(listed("--min_cc=80", "min_cc"), ["80", "90"]);
    assert_eq!(listed("--min_cc=50 --max_cc=89", "min_cc"), ["75", "80"]);
    assert_eq!(listed("--min_cc=90 --max_cc=90", "min_cc max_cc"), ["90 90"]);
}

#[test]
fn names_come_from_globs_and_files_and_can_be_ignored() {
    let (tn, nt) = ("sm80_f16_f32_tn_128x128", "sm80_f16_f32_nt_128x128");
    assert_eq!(listed("--kernels=80_f16*f32_tn_128x12", "Operation"), [tn]);
    let whole = listed("--kernels=sm90*128", "Operation");
    assert!(whole.iter().all(|name| name.ends_with("128")), "{whole:?}");
    assert!(whole.len() < listed("--kernels=90*128", "Operation").len());

    let folder = Folder::new();
    folder.write("names.txt", format!("{nt}\r\n\r\nsm80_f16_f32_tt\r\n")).write("blank.txt", "\n");
    folder.saves(&format!("{SMALL} --kernels-file=names.txt --ignore-kernels=_tt_"));
    let names = BTreeSet::from_iter(folder.cells("Operation"));
    assert_eq!(Vec::from_iter(names), [nt, tn]);
    folder.refuses("--kernels-file=blank.txt", "names no kernel");
}

#[test]
fn a_dry_run_needs_no_gpu_whatever_its_size_and_its_providers() {
    let large = "--kernels=sm80_f16_f32_tn_128x128 --m=16384 --n=16384 --k=16384";
    let rows = listed(&format!("{large} --providers=cutlass,cublas"), "Provider Disposition Flops");
    assert_eq!(rows, ["Falchion not_run 8796629893120", "cuBLAS not_run 8796629893120"]);
    Folder::new().saves(&format!("{large} --mode=dry"));
}

#[test]
fn split_k_modes_are_a_list_and_sizes_can_be_drawn() {
    let modes = listed("--A=f16 --split_k_slices=2 --split_k_mode=serial,parallel", "split_k_mode");
    assert_eq!(modes, ["parallel", "serial"]);
    let sizes = listed("--kernels=sm80_f16_f32_tn --m=rand:10:40:50:16,randlg2:64:64:1", "m");
    assert_eq!(sizes, ["16", "32", "64"]);
}

#[test]
fn a_test_list_runs_each_kernel_on_its_own_problem() {
    let (folder, header) = (Folder::new(), "operation_name,m,n,problem-size::k,beta,raster_order");
    let rows = "sm80_f16_f32_tn_128x128,8,16,32,1,heuristic\nsm80_f16_f32_nt_128x128,24,8,8,,";
    folder.write("list.csv", format!("{header}\n{rows}\n"));
    let outcome = folder.saves("--testlist-file=list.csv --print-kernel-before-running");
    assert_eq!(
        folder.cells("Problem Operation m n k beta Disposition"),
        [
            "1 sm80_f16_f32_tn_128x128 8 16 32 1.0 passed",
            "2 sm80_f16_f32_nt_128x128 24 8 8 0.0 passed"
        ]
    );
    assert!(outcome.error.ends_with("running sm80_f16_f32_nt_128x128\n"), "{}", outcome.error);

    for flag in ["--m=8", "--kernels=sm80", "--swizzle_size=1", "--suite=list.csv"] {
        folder.refuses(&format!("--testlist-file=list.csv {flag}"), "cannot be used with");
    }
    for (row, cause) in [
        ("sm80_f16_f32_tn_128x128,x,8,8,,", "list.csv: line 4: invalid value 'x' for '--m"),
        ("sm80_f16_f32,8,8,8,,", "line 4 of --testlist-file: no kernel matches"),
        ("sm80_f16_f32_tn_128x128,8", "line: 4"),
    ] {
        folder.write("list.csv", format!("{header}\n{rows}\n{row}\n"));
        folder.refuses("--testlist-file=list.csv", cause);
    }
}
