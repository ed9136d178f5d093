//! Selecting kernels by their names.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use glob::Pattern;

use crate::kernels;

#[derive(clap::Args)]
#[group(skip)]
pub struct Names {
    /// Only those whose name holds one of these texts, or matches one of these globs
    #[arg(long, alias = "operation_names", value_name = "LIST", value_delimiter = ',', value_parser = pattern)]
    kernels: Vec<Pattern>,

    /// A file with more of these, one on each line
    #[arg(long, value_name = "FILE")]
    kernels_file: Option<PathBuf>,

    /// Leave out those that match one of these
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = pattern)]
    ignore_kernels: Vec<Pattern>,

    /// The whole name that a row of a test list gives.
    #[arg(skip)]
    pub only: Option<String>,
}

impl Names {
    /// What tells whether a name is selected.
    pub fn matcher(&self) -> Result<impl Fn(&str) -> bool> {
        let mut wanted = self.kernels.clone();
        if let Some(path) = &self.kernels_file {
            let context = || format!("cannot read --kernels-file {}", path.display());
            let text = fs::read_to_string(path).with_context(context)?;
            let lines = text.trim_start_matches('\u{feff}').lines();
            for line in lines.filter(|line| !line.trim().is_empty()) {
                wanted.push(pattern(line).with_context(context)?);
            }
            ensure!(!wanted.is_empty(), "--kernels-file {} names no kernel", path.display());
        }
        Ok(move |name: &str| {
            let is_in = |patterns: &[Pattern]| patterns.iter().any(|it| it.matches(name));
            (wanted.is_empty() || is_in(&wanted))
                && !is_in(&self.ignore_kernels)
                && self.only.as_ref().is_none_or(|only| only == name)
        })
    }
}

/// A glob that matches no kernel's whole name may match a part, as all do in `cutlass_profiler`.
fn pattern(text: &str) -> Result<Pattern> {
    let whole = kernels::pattern(text.trim())?;
    if falchion::kernels::catalogue().any(|kernel| whole.matches(kernel.description().name)) {
        return Ok(whole);
    }
    let parts = Vec::from_iter(text.trim().split('*').filter(|part| !part.is_empty()));
    Ok(Pattern::new(&format!("*{}*", parts.join("*")))?)
}
