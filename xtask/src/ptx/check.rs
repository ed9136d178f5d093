//! `cargo xtask check-ptx`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use falchion_build::internal::{Module, Target};
use rayon::prelude::*;

use super::assembler::Assembler;
use super::compile::{Built, build};
use super::report::Report;
use super::snapshot::{Costs, Snapshot};
use super::variants::{Constants, Variant, covering_sample};
use crate::layers::FAMILY;
use crate::tools;
use crate::workspace::Workspace;

/// The later GPUs that run the sm_80 kernels. The driver compiles for each with another register allocation.
const AFTER_SM80: [&str; 4] = ["sm_86", "sm_89", "sm_100", "sm_120"];

#[derive(clap::Args, Default)]
pub struct Options {
    /// Only this crate's kernels. May be repeated
    #[arg(long = "package", short, value_name = "CRATE")]
    packages: Vec<String>,
    /// Only the kernels whose names contain this
    #[arg(long, value_name = "SUBSTRING")]
    kernel: Option<String>,
    /// Assemble every combination of each kernel's load-time constants, and not only a sample
    #[arg(long)]
    every_variant: bool,
    /// Rewrite the snapshots
    #[arg(long)]
    bless: bool,
}

/// Assembles the kernels, and fails if any has a flaw or differs from its snapshot.
pub fn check(workspace: &Workspace, options: &Options) -> Result<()> {
    let crates = build(workspace, &options.packages)?;
    let assembler =
        Assembler::new(tools::ptxas(workspace)?, workspace.target_dir.join("ptxas-cache"))?;
    let (mut kernels, mut runs, mut flawed, mut changed) = (0, 0, Vec::new(), 0);
    for built in &crates {
        let jobs = jobs(&built.modules, options);
        let assemble = |job: &Job| job.assemble(&assembler, &built.folder);
        let reports = jobs.par_iter().map(assemble).collect::<Result<Vec<_>>>()?;
        let results = Vec::from_iter(jobs.iter().zip(&reports));
        for (job, report) in &results {
            job.print(report);
            flawed.extend(
                (!report.flaws().is_empty()).then(|| (job.module.name.clone(), job.label())),
            );
        }
        kernels += jobs.iter().filter(|job| job.is_primary()).count();
        runs += jobs.len();

        let name = &built.package.name;
        if name.starts_with(FAMILY) || name == "falchion-examples" {
            let measured =
                measure(&assembler, &tools::nvdisasm(workspace)?, &built.folder, &results)?;
            changed += review_snapshot(built, measured, options.bless)?;
        }
    }
    ensure!(kernels > 0, "no kernel matches");
    ensure!(flawed.is_empty() && changed == 0, "{}", failure(flawed, changed));
    println!(
        "{kernels} kernels assemble with no spill, stack frame or note, in {runs} variants and targets"
    );
    Ok(())
}

/// One variant of a kernel, to be assembled for one GPU.
struct Job<'a> {
    module: &'a Module,
    variant: Variant,
    gpu: &'static str,
}

fn jobs<'a>(modules: &'a [Module], options: &Options) -> Vec<Job<'a>> {
    // The sample is drawn before the filter is applied, so that `--kernel` finds a flaw again.
    let constants = Vec::from_iter(modules.iter().map(|it| Constants::of(&it.name, &it.text)));
    let variants = match options.every_variant {
        true => constants.iter().map(Constants::every_variant).collect(),
        false => covering_sample(&constants),
    };
    let filter = options.kernel.as_deref().unwrap_or_default();
    let mut jobs = Vec::new();
    for (module, variants) in
        modules.iter().zip(variants).filter(|(it, _)| it.name.contains(filter))
    {
        let (default, gpu) = (variants[0].clone(), module.target.name());
        jobs.extend(variants.into_iter().map(|variant| Job { module, variant, gpu }));
        if module.target == Target::Sm80 {
            jobs.extend(AFTER_SM80.map(|gpu| Job { module, variant: default.clone(), gpu }));
        }
    }
    jobs
}

impl Job<'_> {
    /// Whether this is the default variant, for the GPU that the kernel was declared for.
    fn is_primary(&self) -> bool {
        self.variant.is_default() && self.gpu == self.module.target.name()
    }

    /// Leaves in `folder` the machine code of a primary job, and the PTX of a variant that has a flaw.
    fn assemble(&self, assembler: &Assembler, folder: &Path) -> Result<Report> {
        let (ptx, path) = (self.variant.apply(&self.module.text), folder.join(&self.module.name));
        let cubin = self.is_primary().then(|| path.with_extension("cubin"));
        let report = assembler.assemble(&ptx, self.gpu, cubin.as_deref())?;
        if !self.variant.is_default() && !report.flaws().is_empty() {
            fs::write(path.with_extension(format!("{}.ptx", self.variant)), ptx)?;
        }
        Ok(report)
    }

    fn label(&self) -> String {
        match self.variant.is_default() {
            true => self.gpu.to_owned(),
            false => format!("{} [{}]", self.gpu, self.variant),
        }
    }

    /// Prints a line for a primary job, and for any that has a flaw.
    fn print(&self, report: &Report) {
        let flaws = report.flaws();
        if self.is_primary() || !flaws.is_empty() {
            let registers =
                report.registers().map_or("rejected".into(), |n| format!("{n} registers"));
            println!("{:<40} {:<7} {registers}", self.module.name, self.label());
        }
        flaws.iter().for_each(|line| println!("    {line}"));
    }
}

/// The costs of the primary jobs, whose machine code is in `folder`.
fn measure(
    assembler: &Assembler,
    nvdisasm: &Path,
    folder: &Path,
    results: &[(&Job, &Report)],
) -> Result<Snapshot> {
    let row = |(Job { module, .. }, report): &(&Job, &Report)| {
        let cubin = folder.join(&module.name).with_extension("cubin");
        let costs = (assembler.disassemble(nvdisasm, &cubin))
            .and_then(|listing| Costs::measure(&module.text, report, &listing))
            .with_context(|| format!("cannot measure {}", module.name))?;
        Ok((module.name.clone(), costs))
    };
    let primary = results.par_iter().filter(|(job, report)| job.is_primary() && report.is_accepted);
    primary.map(row).collect::<Result<_>>().map(Snapshot)
}

/// Prints how `measured` differs from the crate's snapshot, and returns how many changes are not accepted.
fn review_snapshot(built: &Built, measured: Snapshot, bless: bool) -> Result<usize> {
    let path = built.package.directory.join("snapshot.csv");
    let recorded = match path.exists().then(|| Snapshot::parse(&fs::read_to_string(&path)?)) {
        Some(Ok(recorded)) => recorded,
        Some(Err(error)) if !bless => {
            return Err(
                error.context(format!("cannot read {}, which `--bless` rewrites", path.display()))
            );
        }
        _ => Snapshot::default(),
    };
    // A kernel that was filtered out or rejected keeps its row.
    let mut current = recorded.clone();
    current.0.retain(|name, _| built.modules.iter().any(|module| module.name == *name));
    current.0.extend(measured.0);

    let changes = recorded.changes(&current);
    if !changes.is_empty() {
        println!("{} {}:", if bless { "Rewriting" } else { "Changes from" }, path.display());
    }
    for change in &changes {
        println!("  {} {}", if change.is_tolerated { ' ' } else { '!' }, change.text);
    }
    if bless && !changes.is_empty() {
        fs::write(&path, current.to_string())?;
    }
    Ok(changes.iter().filter(|change| !bless && !change.is_tolerated).count())
}

/// The summary of a failed check. `flawed` has a kernel's name and a job's label for each job with a flaw.
fn failure(flawed: Vec<(String, String)>, changed: usize) -> String {
    let mut labels = BTreeMap::<_, Vec<_>>::new();
    flawed.into_iter().for_each(|(kernel, label)| labels.entry(kernel).or_default().push(label));
    let mut lines = vec!["the kernels do not pass".to_owned()];
    lines.extend(
        labels.iter().map(|(kernel, it)| format!("{kernel} has a flaw on {}", it.join(", "))),
    );
    if changed > 0 {
        lines.push(format!(
            "{changed} differ from their snapshots, and are marked `!` above. \
             If that is intended, run `cargo xtask check-ptx --bless`"
        ));
    }
    lines.join("\n    ")
}
