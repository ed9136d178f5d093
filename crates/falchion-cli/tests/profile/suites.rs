//! `--suite`.

use crate::Folder;

const HEADER: &str = "group,type,layout,m,n,k,batch,epilogue";

fn with_suite(rows: &str) -> Folder {
    let folder = Folder::new();
    folder.write("suite.csv", format!("{HEADER}\n{rows}\n"));
    folder
}

#[test]
fn every_type_layout_and_epilogue_is_verified_with_no_speed_from_the_emulator() {
    let types = ["f16", "bf16", "e4m3", "e5m2", "s8", "u8", "tf32", "f32", "f64", "c32", "c64"];
    let layouts = ["TN", "NN", "NT", "TT"].into_iter().cycle();
    let plain = types
        .iter()
        .zip(layouts)
        .map(|(name, layout)| format!("types,{name},{layout},19,21,35,2,none"));
    let fused = [
        "bf16,TN,17,24,40,2,bias_gelu",
        "bf16,TN,17,24,40,1,bias",
        "f16,TT,17,24,40,1,bias_relu",
        "bf16,NN,17,24,40,2,residual",
        "bf16,TN,17,24,40,2,swiglu",
        "e4m3,TN,17,24,48,1,row_col_scale",
    ];
    let rows = Vec::from_iter(plain.chain(fused.map(|row| format!("fused,{row}"))));
    let folder = with_suite(&rows.join("\n"));

    let outcome = folder.saves("--suite suite.csv");
    let report = folder.read("out.csv");
    let (header, lines) = report.split_once('\n').unwrap();
    assert_eq!(
        header,
        format!("{HEADER},kernel,falchion_us,cublas_us,ratio,verified,cublas_verified")
    );
    assert_eq!(lines.lines().count(), rows.len());
    for (line, row) in lines.lines().zip(&rows) {
        assert!(line.starts_with(&format!("{row},sm")) && line.ends_with(",,,,true,"), "{line}");
    }
    for words in ["device: emulator", "17 of 17 rows", "ratios: none", "interleaved beforehand"] {
        assert!(outcome.out.contains(words), "{}", outcome.out);
    }
    assert!(outcome.error.ends_with("[17/17] fused/e4m3-TN-17x24x48-row_col_scale\n"));
}

#[test]
fn a_row_that_fails_loses_no_other() {
    let folder = with_suite(
        "a,f64,TN,8,8,8,1,bias_gelu\nb,f32,TN,8192,8192,8192,1,none\nc,f32,TN,8,8,8,1,none",
    );
    let outcome = folder.run("--suite suite.csv --output out.csv --plot chart.svg");
    assert_eq!(outcome.code, Some(1));
    assert!(
        outcome
            .error
            .contains("2 of 3 rows failed; first, a/f64-TN-8x8x8-bias_gelu: there is no kernel")
    );
    assert!(outcome.out.contains("FAILED: it needs a GPU"));
    assert_eq!(folder.cells("group verified"), ["a false", "b false", "c true"]);
    assert!(folder.read("chart.svg").contains("f32-TN-8x8x8"));
}

#[test]
fn a_seed_draws_rows_whose_report_is_a_suite() {
    let rows = falchion_profiler::Suite::draw(7).rows;
    let least = rows.iter().min_by_key(|row| row.problem.operations() as u64).unwrap();
    let folder = Folder::new();
    let outcome = folder.saves(&format!("--draw 7 --apart --rows {least}"));
    assert!(outcome.out.contains("with calls apart"), "{}", outcome.out);
    let [m, n, k] = least.problem.size;
    assert_eq!(folder.cells("m n k verified"), [format!("{m} {n} {k} true")]);

    let report = folder.read("out.csv");
    folder.write("suite.csv", &report);
    folder.saves("--suite suite.csv");
    assert_eq!(folder.read("out.csv"), report);

    folder.refuses("--draw 7 --suite suite.csv", "cannot be used with");
    folder.refuses("--draw 7 --m=8", "cannot be used with");
    folder.refuses("--apart", "--draw");
}

#[test]
fn rows_are_selected_by_parts_of_their_names() {
    let folder =
        with_suite("one,f32,TN,8,8,8,1,none\none,f32,NN,9,8,8,1,none\ntwo,f32,TN,7,8,8,1,none");
    let outcome =
        folder.saves("--suite suite.csv --rows Two/,-nn- --seconds 0.1 --trial-seconds 0");
    assert_eq!(folder.cells("m"), ["9", "7"]);
    assert!(!outcome.out.contains("SwiGLU"));
    folder.refuses("--suite suite.csv --rows one,three", "--rows \"three\" is in no row's name");
}

#[test]
fn a_spreadsheets_file_keeps_its_columns_as_text_and_its_report_is_a_suite() {
    let folder = Folder::new();
    let text = "\u{feff}Note;M;N;K;Type;Layout;Batch;Epilogue;Group\r\n\"a;b\"; 8 ;8;8;F32;tn;1;None;=<b>&\r\n;;;;;;;;\r\n";
    folder.write("suite.csv", text).saves("--suite suite.csv --plot chart.svg");
    assert_eq!(folder.cells("Note M Type Group verified"), ["a;b 8 F32 '=<b>& true"]);
    assert!(folder.read("chart.svg").contains(">=&lt;b&gt;&amp;: geometric mean<"));

    let report = folder.read("out.csv");
    folder.write("report.csv", &report).saves("--suite report.csv");
    assert_eq!(folder.read("out.csv"), report);
}

#[test]
fn a_report_without_the_last_column_opens_as_a_suite_and_takes_no_appended_rows() {
    let (folder, row) = (Folder::new(), "a,f32,TN,8,8,8,1,none");
    let header = format!("{HEADER},kernel,falchion_us,cublas_us,ratio,verified");
    folder.write("old.csv", format!("{header}\n{row},old,2.000,1.000,0.500,false\n"));
    folder.saves("--suite old.csv");
    assert!(folder.read("out.csv").starts_with(&format!("{header},cublas_verified\n{row},sm")));
    assert_eq!(folder.cells("ratio verified"), [" true"]);

    folder.refuses("--suite out.csv --append --output=old.csv", "--append");
    folder.refuses("--m=8 --n=8 --k=8 --append --output=old.csv", "it has other columns");
}

#[test]
fn a_users_column_with_the_name_of_a_result_is_kept() {
    let folder = Folder::new();
    folder.write("suite.csv", format!("{HEADER},Kernel,ratio\na,f32,TN,8,8,8,1,none,qkv,0.4"));
    folder.saves("--suite suite.csv");
    assert_eq!(folder.cells("suite_Kernel suite_ratio ratio verified"), ["qkv 0.4  true"]);
}

#[test]
fn a_file_past_the_limit_is_refused_as_such_wherever_the_limit_falls() {
    let folder = Folder::new();
    folder.write("huge.csv", "é".repeat(9 << 20));
    folder.refuses("--suite huge.csv", "cannot read huge.csv: the limit is 16 MiB");
}

#[test]
fn mistakes_are_refused_before_any_row_runs() {
    let folder = with_suite("a,f32,TN,8,8,8,1,none");
    folder.write("bad.csv", format!("{HEADER}\na,f32,TN,8,8,8,1,none\na,f32,TN,8,x,8,1,none"));
    folder.write("out.csv", "precious").write("utf-16.csv", b"\xff\xfeg\0");
    for (arguments, cause) in [
        (
            "bad.csv --output out.csv",
            "cannot read bad.csv: line 3, column n: expected a whole number",
        ),
        ("utf-16.csv", "it must be saved as CSV in UTF-8"),
        ("none.csv", "cannot read none.csv"),
        ("suite.csv --output ./suite.csv", "--output would replace the suite"),
        ("suite.csv --output new --plot ./new", "--plot would replace the report"),
        ("suite.csv --output out.csv --plot missing/chart.svg", "there is no directory"),
        ("suite.csv --m=8", "--m"),
        ("suite.csv --kernels=sm80", "--kernels"),
        ("suite.csv --verification-enabled=false", "--verification-enabled"),
        ("suite.csv --providers=cublas", "--providers"),
        ("suite.csv --seconds=nan", "--seconds"),
    ] {
        folder.refuses(&format!("--suite {arguments}"), cause);
    }
}
