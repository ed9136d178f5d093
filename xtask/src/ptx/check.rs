//! `cargo xtask check-ptx`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use falchion_build::internal::{Module, Report, Target};
use rayon::prelude::*;

use super::assembler::Assembler;
use super::compile::{Built, build};
use super::mainloop;
use super::snapshot::{Costs, Snapshot};
use super::variants::{Constants, Variant, covering_sample};
use crate::layers::FAMILY;
use crate::tools;
use crate::workspace::Workspace;

/// The later GPUs that run the sm_80 kernels. The driver compiles for each with another register allocation.
const AFTER_SM80: [&str; 4] = ["sm_86", "sm_89", "sm_100", "sm_120"];

/// What a variant may spill outside its mainloop. Among the hundreds of an entry that needs all its registers, ptxas
/// always leaves some a few short.
const MOST_SPILLED_BYTES: u32 = 64;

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
    let assembler =
        Assembler::new(tools::ptxas(workspace)?, workspace.target_dir.join("ptxas-cache"))?;
    // This fills the assembler's cache on the cores that the slowest crate leaves idle.
    let crates = build(workspace, &options.packages, |built| {
        let assemble = |job: &Job| job.assemble(&assembler, &built.folder).map(drop);
        jobs(&built.modules, options).par_iter().try_for_each(assemble)
    })?;
    let (mut kernels, mut runs, mut flawed, mut changed) = (0, 0, Vec::new(), 0);
    let (nvdisasm, mut spilling) = (tools::nvdisasm(workspace)?, 0);
    for built in &crates {
        let jobs = jobs(&built.modules, options);
        let assemble = |job: &Job| job.assemble(&assembler, &built.folder);
        let reports = jobs.par_iter().map(assemble).collect::<Result<Vec<_>>>()?;
        let results = Vec::from_iter(jobs.iter().zip(&reports));
        let name = &built.package.name;
        let has_snapshot = name.starts_with(FAMILY) || name == "falchion-examples";
        for (job, report) in results.iter().inspect(|(job, report)| job.print(report)) {
            let is_strict = has_snapshot && job.is_primary();
            if !is_strict && job.spills_little(report, &assembler, &nvdisasm)? {
                spilling += 1;
            } else if !report.flaws().is_empty() {
                flawed.push((job.module.name.clone(), job.label()));
            }
        }
        kernels += jobs.iter().filter(|job| job.is_primary()).count();
        runs += jobs.len();

        if has_snapshot {
            let measured = measure(&assembler, &nvdisasm, &built.folder, &results)?;
            changed += review_snapshot(built, measured, options.bless)?;
        }
    }
    ensure!(kernels > 0, "no kernel matches");
    ensure!(flawed.is_empty() && changed == 0, "{}", failure(flawed, changed));
    println!(
        "{kernels} kernels assemble in {runs} variants and targets. {spilling} of those spill up to \
         {MOST_SPILLED_BYTES} bytes outside the mainloop, and none has another flaw"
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
        let variants = BTreeSet::from_iter(variants.into_iter().map(Variant::into_launched));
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

    /// Whether the only flaw is a small spill outside the mainloop.
    fn spills_little(
        &self,
        report: &Report,
        assembler: &Assembler,
        nvdisasm: &Path,
    ) -> Result<bool> {
        let [flaw] = report.flaws()[..] else { return Ok(false) };
        let frame = flaw.split_once(" bytes stack frame").and_then(|(it, _)| it.parse().ok());
        if flaw.contains(" 0 bytes spill stores")
            || frame.is_none_or(|it: u32| it > MOST_SPILLED_BYTES)
        {
            return Ok(false);
        }
        let (ptx, cubin) = (self.variant.apply(&self.module.text), tempfile::NamedTempFile::new()?);
        assembler.assemble(&ptx, self.gpu, Some(cubin.path()))?;
        Ok(mainloop::stays_in_registers(&assembler.disassemble(nvdisasm, cubin.path())?))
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
