//! α and β.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, anyhow, ensure};
use falchion_core::{ElementType, c64};

/// A finite number, which may be complex.
#[derive(Clone, Copy, PartialEq)]
pub struct Factor(c64);

impl Factor {
    pub const ZERO: Self = Self(c64::ZERO);
    pub const ONE: Self = Self(c64::ONE);

    pub fn magnitude(self) -> f64 {
        self.0.re.hypot(self.0.im)
    }

    /// The value as a kernel holds it whose result is `output`. `option` is what gave it.
    pub fn for_result(self, output: ElementType, option: &str) -> Result<c64> {
        ensure!(
            self.0.im == 0.0 || output.is_complex(),
            "{option} {self} is complex, but the result is {output}; pass --type c32 or --type c64"
        );
        if output.scalar().part() == ElementType::F64 {
            return Ok(self.0);
        }
        let round = |part: f64| {
            let rounded = f64::from(part as f32);
            ensure!(
                rounded.is_finite() && (rounded == 0.0) == (part == 0.0),
                "{option} {self} is outside the range of f32, in which {output} results are scaled"
            );
            Ok(rounded)
        };
        Ok(c64::new(round(self.0.re)?, round(self.0.im)?))
    }
}

impl FromStr for Factor {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        // Python prints a complex number in brackets.
        let text = text.strip_prefix('(').and_then(|text| text.strip_suffix(')')).unwrap_or(text);
        let value: c64 = text.parse().map_err(|_| anyhow!("expected a number like 0.5 or 1+2i"))?;
        ensure!(value.is_finite(), "it must be finite");
        Ok(Self(value))
    }
}

impl fmt::Display for Factor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let c64 { re, im } = self.0;
        if im == 0.0 { write!(f, "{re:?}") } else { write!(f, "{re:?}{im:+?}i") }
    }
}
