//! Whether the result stayed within the range of its type.

use anyhow::{Result, ensure};
use falchion_core::{ElementType, c64};

use super::multiply::Product;
use super::problem::Problem;
use super::survey::Class;
use crate::arrays::number::{Precision, as_result, magnitude};

/// Refuses a result of which underflow left nothing, and gives warnings about lesser losses.
pub fn judge(problem: &Problem, product: &Product) -> Result<Vec<String>> {
    let surveys = product.factors.iter().chain(&product.c);
    let mut warnings = Vec::from_iter(surveys.filter_map(|survey| survey.warning.clone()));
    match Precision::of(problem.types.output) {
        Some(precision) => {
            warnings.extend(overflow(problem, product));
            warnings.extend(underflow(problem, product, precision)?);
        }
        None => warnings.extend(saturation(problem, product)),
    }
    Ok(warnings)
}

/// Counts the integers that are at a limit other than 0.
fn saturation(problem: &Problem, product: &Product) -> Option<String> {
    let (output, all) = (problem.types.output, problem.shape.elements());
    let limits = output.integer_range()?.map(|limit| limit as f64);
    let count = product.values().filter(|it| it.re != 0.0 && limits.contains(&it.re)).count();
    let cure = wider(output);
    (count > 0).then(|| {
        format!(
            "{count} of {all} elements are at a limit of {output}, where results saturate{cure}"
        )
    })
}

/// Counts the floats that are not finite, and do not have that from their own operands.
fn overflow(problem: &Problem, product: &Product) -> Option<String> {
    let (output, all, [m, n]) =
        (problem.types.output, problem.shape.elements(), problem.shape.extent);
    let has_overflowed = |&(index, value): &(usize, c64)| {
        if as_result(value, output).is_finite() {
            return false;
        }
        let position = [index / n / m, index / n % m, index % n];
        let is_read = problem.alpha != c64::ZERO;
        if is_read && product.factors.iter().any(|it| it.class_for(position) != Class::Finite) {
            return false;
        }
        let addends = [&product.c, &product.bias];
        match addends.map(|it| it.as_ref().map_or(Class::Finite, |it| it.class_for(position))) {
            [Class::Finite, Class::Finite] => true,
            // One infinite addend gives NaN only with a sum that overflowed the other way, unless
            // an activation or a complex factor makes NaN of it.
            [Class::Infinite, Class::Finite] | [Class::Finite, Class::Infinite] => {
                value.is_nan() && problem.activation.is_none() && !output.is_complex()
            }
            _ => false,
        }
    };
    let count = product.values().enumerate().filter(has_overflowed).count();
    (count > 0).then(|| format!("{count} of {all} elements overflowed {output}{}", wider(output)))
}

/// Objects if even the largest finite element has lost half of its digits.
fn underflow(problem: &Problem, product: &Product, precision: Precision) -> Result<Option<String>> {
    let (output, floor) = (problem.types.output, precision.floor());
    let magnitudes = product.values().filter(|value| value.is_finite()).map(magnitude);
    let Some(largest) = magnitudes.reduce(f64::max).filter(|&largest| largest < floor) else {
        return Ok(None);
    };
    // Zeros are the true result if there are no terms, or if they were large enough and cancelled.
    let exponent = largest_term_exponent(problem, product);
    if largest == 0.0 && (exponent == f64::NEG_INFINITY || exponent >= floor.log2()) {
        return Ok(None);
    }
    let cure = format!("; scale it up, as with --alpha{}", wider(output));
    ensure!(
        as_result(largest.into(), output) != c64::ZERO,
        "the whole result underflows {output} to zero, so nothing was saved{cure}"
    );
    Ok(Some(format!("the whole result is below {floor:.1e}, where {output} underflows{cure}")))
}

/// The binary logarithm of the largest term that a sum can have, which itself may not fit in f64.
fn largest_term_exponent(problem: &Problem, product: &Product) -> f64 {
    let Product { factors: [a, b], c, bias, .. } = product;
    let [c, bias] = [c, bias].map(|addend| addend.as_ref().map_or(0.0, |addend| addend.largest));
    let terms: [&[f64]; 3] =
        [&[magnitude(problem.alpha), a.largest, b.largest], &[magnitude(problem.beta), c], &[bias]];
    let exponents = terms.map(|factors| factors.iter().map(|factor| factor.log2()).sum());
    exponents.into_iter().fold(f64::NEG_INFINITY, f64::max)
}

/// The end of a message that names a type with a wider range than `output`, if there is one.
fn wider(output: ElementType) -> &'static str {
    match output {
        ElementType::F16 => "; --out-type f32 has a wider range",
        _ if output.is_integer() && output.bits() < 32 => "; --out-type s32 has a wider range",
        _ => "",
    }
}
