//! Lists of whole numbers, of inclusive ranges and of random draws.

use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use falchion::gemm::MAX_EXTENT;
use falchion_reference::fill::Pattern;

use crate::numbers::number;

const MOST_DRAWS: usize = 10_000;

/// Such as `1,16,128:512:128`. The ranges are kept as such, so that a huge one costs nothing.
#[derive(Clone, Debug)]
pub struct Ranges(Vec<Range>);

#[derive(Clone, Copy, Debug)]
struct Range {
    first: usize,
    step: usize,
    count: usize,
}

impl Ranges {
    /// How many values there are, which is at least 1.
    pub fn count(&self) -> usize {
        self.0.iter().map(|range| range.count).sum()
    }

    /// The value with this index, which is below the count.
    pub fn get(&self, mut index: usize) -> usize {
        for range in &self.0 {
            match index.checked_sub(range.count) {
                Some(rest) => index = rest,
                None => return range.get(index),
            }
        }
        panic!("the index is {index} past the end")
    }

    pub fn least(&self) -> usize {
        self.0.iter().map(|range| range.first).fold(usize::MAX, usize::min)
    }

    pub fn most(&self) -> usize {
        self.0.iter().map(Range::last).fold(0, usize::max)
    }

    pub fn contains(&self, value: usize) -> bool {
        self.0.iter().any(|range| {
            (range.first..=range.last()).contains(&value)
                && (value - range.first).is_multiple_of(range.step)
        })
    }
}

impl Range {
    fn get(&self, index: usize) -> usize {
        self.first + index * self.step
    }

    fn last(&self) -> usize {
        self.get(self.count - 1)
    }
}

impl FromStr for Ranges {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut ranges = Vec::new();
        for part in text.split(',') {
            match part.trim().split_once(':') {
                Some(("rand", numbers)) => ranges.extend(draw(numbers, false)?),
                Some(("randlg2", numbers)) => ranges.extend(draw(numbers, true)?),
                _ => ranges.push(part.parse()?),
            }
        }
        Ok(Self(ranges))
    }
}

/// Reads `MIN:MAX:COUNT[:DIVISOR]`, and draws that many multiples of the divisor. They are spread
/// evenly, or their logarithms are, and are the same in every run.
fn draw(text: &str, is_logarithmic: bool) -> Result<Vec<Range>> {
    let numbers: Vec<usize> = text.split(':').map(number).collect::<Result<_>>()?;
    let (min, max, count, divisor) = match numbers[..] {
        [min, max, count] => (min, max, count, 1),
        [min, max, count, divisor] if divisor > 0 => (min, max, count, divisor),
        _ => bail!("expected a draw MIN:MAX:COUNT, and perhaps :DIVISOR from 1, found {text:?}"),
    };
    ensure!(max <= MAX_EXTENT, "the limit is {MAX_EXTENT}");
    ensure!((1..=MOST_DRAWS).contains(&count), "a draw has from 1 to {MOST_DRAWS} values");
    let (least, most) = (min.div_ceil(divisor).max(1), max / divisor);
    ensure!(least <= most, "there is no positive multiple of {divisor} from {min} to {max}");
    let (start, end) = (least as f64, (most + 1) as f64);
    let value = |share: f64| match is_logarithmic {
        true => start * (end / start).powf(share),
        false => start + (end - start) * share,
    };
    let shares = Pattern::Uniform { min: 0.0, max: 1.0, scale: None }.matrix(1, count, 0)?;
    let values = shares.into_iter().map(|share| (value(share) as usize).min(most) * divisor);
    Ok(values.map(|first| Range { first, step: 1, count: 1 }).collect())
}

impl FromStr for Range {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers: Vec<usize> = text.split(':').map(number).collect::<Result<_>>()?;
        let (first, last, step) = match numbers[..] {
            [only] => (only, only, 1),
            [first, last] => (first, last, 1),
            [first, last, step] => (first, last, step),
            _ => bail!("expected a range FIRST:LAST or FIRST:LAST:STEP, found {text:?}"),
        };
        ensure!(first <= last, "the range {text} ends before it starts");
        ensure!(last <= MAX_EXTENT, "the limit is {MAX_EXTENT}");
        ensure!(step > 0, "the range {text} has a step of 0");
        Ok(Self { first, step, count: (last - first) / step + 1 })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::tests::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_list_of_ranges_has_the_values_of_their_loops(
            parts in prop::collection::vec((0..50usize, 0..50usize, 1..9usize), 1..4),
        ) {
            let (mut texts, mut values) = (Vec::new(), Vec::new());
            for (first, length, step) in parts {
                let last = first + length;
                texts.push(match (length, step) {
                    (0, _) => first.to_string(),
                    (_, 1) => format!("{first}:{last}"),
                    _ => format!("{first}:{last}:{step}"),
                });
                values.extend((first..=last).step_by(step));
            }
            let ranges: Ranges = texts.join(",").parse().unwrap();
            prop_assert_eq!(&Vec::from_iter((0..ranges.count()).map(|at| ranges.get(at))), &values);
            prop_assert_eq!(Some(&ranges.least()), values.iter().min());
            prop_assert_eq!(Some(&ranges.most()), values.iter().max());
            prop_assert!((0..100).all(|value| ranges.contains(value) == values.contains(&value)));
        }

        #[test]
        fn a_draw_has_its_count_of_multiples_within_its_ends(
            kind in "rand|randlg2", min in 1..99usize, length in 0..999usize, count in 1..30usize,
            divisor in 1..20usize,
        ) {
            let max = min + length;
            let multiples = Vec::from_iter((min..=max).filter(|it| it.is_multiple_of(divisor)));
            let drawn = format!("{kind}:{min}:{max}:{count}:{divisor}").parse::<Ranges>();
            prop_assert_eq!(drawn.is_err(), multiples.is_empty());
            if let Ok(drawn) = drawn {
                prop_assert_eq!(drawn.count(), count);
                prop_assert!((0..count).all(|at| multiples.contains(&drawn.get(at))));
            }
        }

        #[test]
        fn any_text_is_refused_or_stays_within_the_limit(text in "(rand:|randlg2:)?([0-9]{0,21}[:,-]?){0,5}") {
            let most = text.parse().map(|ranges: Ranges| ranges.most());
            prop_assert!(most.is_err() || most.unwrap() <= MAX_EXTENT);
        }
    }
}
