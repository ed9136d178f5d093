//! The columns of a sweep's CSV, in each version of its format.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::record::Record;
use crate::profile::table::text_cell;

/// The columns of every version, which are CUTLASS 2.0's.
const COMMON: &str = "Problem,Provider,Operation,Disposition,Status,Gemm_kind,m,n,k,A,B,C,alpha,\
    beta,split_k_slices,batch_count,op_class,accum,cta_m,cta_n,cta_k,stages,warps_m,warps_n,warps_k,\
    inst_m,inst_n,inst_k,min_cc,max_cc,Bytes,Flops,Runtime,GB/s,GFLOPs";

/// The columns that follow them in version 2.
pub const ADDED: [&str; 7] =
    ["D", "split_k_mode", "cluster_m", "cluster_n", "cluster_k", "Flops/Byte", VERSION];

const VERSION: &str = "version";

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    /// Version 1 counts C's bytes twice even if C is not read, and a complex term as a real one.
    One,
    Two,
}

/// A column of the user's, and its value in every row.
#[derive(Clone)]
pub struct Tag {
    column: String,
    value: String,
}

pub fn tag(text: &str) -> Result<Tag> {
    let pair = text.split_once(':').filter(|(column, _)| !column.is_empty());
    let (column, value) = pair.context("expected COLUMN:VALUE")?;
    ensure!(!column.eq_ignore_ascii_case(VERSION), "that column is for the format's version");
    Ok(Tag { column: text_cell(column), value: text_cell(value) })
}

impl Version {
    /// The format of the rows to append to `path`. A file never mixes versions, since its columns would
    /// then have two meanings.
    pub fn to_append_to(path: &Path) -> Result<Self> {
        if !path.is_file() {
            return Ok(Self::Two);
        }
        let mut reader = csv::ReaderBuilder::new().flexible(true).from_path(path)?;
        let header = reader.byte_headers()?;
        let Some(place) = header.iter().position(|column| column == VERSION.as_bytes()) else {
            let is_sweep = header.iter().next_back() == Some(b"GFLOPs");
            return Ok(if is_sweep { Self::One } else { Self::Two });
        };
        if let Some(row) = reader.records().next().transpose()?
            && let Some(found) = row.get(place).filter(|cell| !matches!(*cell, "" | "2"))
        {
            bail!("its format is version {found:?}, and the newest known is 2");
        }
        Ok(Self::Two)
    }
}

pub struct Format<'a> {
    pub tags: &'a [Tag],
    pub version: Version,
}

impl Format<'_> {
    pub fn header(&self) -> Result<Vec<String>> {
        let tags = self.tags.iter().map(|tag| tag.column.as_str());
        let names = tags.chain(COMMON.split(',')).chain(self.added(ADDED));
        let header = Vec::from_iter(names.map(str::to_owned));
        for (place, Tag { column, .. }) in self.tags.iter().enumerate() {
            ensure!(
                !header[place + 1..].contains(column),
                "--tags gives a second column {column:?}"
            );
        }
        Ok(header)
    }

    pub fn row(&self, record: &Record) -> impl Iterator<Item = String> {
        let tags = self.tags.iter().map(|tag| tag.value.clone());
        tags.chain(record.cells(self.version)).chain(self.added(record.added_cells()))
    }

    /// The `cells` under [`ADDED`] that this format has. A tag takes the place of a column of
    /// its name, which it was free to have in version 1.
    fn added<T>(&self, cells: [T; ADDED.len()]) -> Vec<T> {
        let has = |name: &str| {
            self.version == Version::Two && self.tags.iter().all(|tag| tag.column != name)
        };
        ADDED.into_iter().zip(cells).filter(|(name, _)| has(name)).map(|(_, cell)| cell).collect()
    }
}
