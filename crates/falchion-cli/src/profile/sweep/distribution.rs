//! `--dist`.

use anyhow::{Context, Result, bail, ensure};
use falchion_reference::fill::Pattern;

/// Reads a name and its parameters, such as `gaussian,mean:0,stddev:3,scale:-1`.
pub fn parse(text: &str) -> Result<Pattern> {
    let mut parts = text.split(',').map(str::trim);
    let name = parts.next().unwrap_or_default();
    let mut parameters: Vec<(&str, f64)> = parts.map(parameter).collect::<Result<_>>()?;
    let mut take = |key: &str, default| {
        let place = parameters.iter().position(|(given, _)| *given == key);
        place.map_or(default, |place| parameters.remove(place).1)
    };
    let pattern = match name {
        "uniform" => {
            let (min, max) = (take("min", -4.0), take("max", 4.0));
            Pattern::Uniform { min, max, scale: fraction_bits(take("scale", -1.0))? }
        }
        "gaussian" => {
            let (mean, deviation) = (take("mean", 0.0), take("stddev", 1.0));
            for key in ["pnzA", "pnzB", "pnzC"] {
                ensure!(take(key, 100.0) == 100.0, "inputs are dense, so {key} must be 100");
            }
            Pattern::Gaussian { mean, deviation, scale: fraction_bits(take("scale", -1.0))? }
        }
        "sequential" => {
            let (start, delta) = (take("start", 0.0), take("delta", 1.0));
            if let Some(bits) = fraction_bits(take("scale", -1.0))? {
                let fits = |value: f64| (value * f64::from(bits.min(64)).exp2()).fract() == 0.0;
                ensure!(
                    fits(start) && fits(delta),
                    "start and delta must fit {bits} fraction bits"
                );
            }
            Pattern::Sequential { start, delta }
        }
        "identity" => Pattern::Identity,
        _ => bail!("expected uniform, gaussian, sequential or identity, found {name:?}"),
    };
    if let Some((key, _)) = parameters.first() {
        bail!("{name} takes no {key:?}, or has it twice");
    }
    // An empty matrix checks the parameters.
    pattern.matrix::<f32>(0, 0, 0)?;
    Ok(pattern)
}

fn parameter(text: &str) -> Result<(&str, f64)> {
    if text == "integer" {
        return Ok(("scale", 0.0));
    }
    let (key, value) = text.split_once(':').unwrap_or((text, ""));
    let value = value.trim().parse().ok().filter(|value: &f64| value.is_finite());
    Ok((key.trim(), value.with_context(|| format!("expected NAME:NUMBER, found {text:?}"))?))
}

/// A negative scale keeps them all.
fn fraction_bits(scale: f64) -> Result<Option<u32>> {
    ensure!(scale.fract() == 0.0, "the scale must be a whole number");
    Ok((scale >= 0.0).then_some(scale as u32))
}
