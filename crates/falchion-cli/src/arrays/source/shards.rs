//! The index of a checkpoint that is cut into several safetensors files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};

use anyhow::{Context, Result};
use serde_json::Value;

use super::checkpoint::MAX_HEADER_BYTES;
use super::lookup;

/// Whether a file that begins with `start` can be JSON. A safetensors file may begin with the same
/// byte, but its header's length has zeros in it.
pub fn is_plausible(start: &[u8]) -> bool {
    start.trim_ascii_start().starts_with(b"{") && !start.contains(&0)
}

/// The tensor's full name, and the file that holds it, relative to the index.
pub fn find(index: &File, name: Option<&str>) -> Result<(String, String)> {
    let mut index: Value = serde_json::from_reader(BufReader::new(index.take(MAX_HEADER_BYTES)))
        .context("it begins like an index of shards, but is not valid JSON")?;
    let map = index.get_mut("weight_map").map(Value::take);
    let map = map.context("it is JSON, but no index of shards: it has no weight_map")?;
    let map: BTreeMap<String, String> =
        serde_json::from_value(map).context("its weight_map is damaged")?;
    lookup::find(map.into_iter().map(|entry| (entry.0.clone(), entry)), name, |_| true)
}
