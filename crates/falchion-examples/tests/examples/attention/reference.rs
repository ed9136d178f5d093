//! Causal attention in `f64`, and how far from it a result may be.

use falchion::bf16;
use falchion_examples::attention::Shape;

/// The relative error of rounding to `bf16`, and of one `f32` operation that may truncate.
const BF16_ERROR: f64 = 1.0 / 256.0;
const F32_ERROR: f64 = f32::EPSILON as f64;

/// Checks the output of one query, counted through all heads and batches.
///
/// An element is Σ pⱼ·vⱼ. If each weight pⱼ is off by a fraction e at most, it is off by e·Σ pⱼ·|vⱼ|.
/// Three things make up e: the weights' rounding to `bf16`; the error of a score, which the exponential
/// turns into a fraction; and the sums over the keys. The last two count again in the divisor.
/// Then the element itself is rounded.
pub fn check_query(shape: Shape, [q, k, v, o]: [&[bf16]; 4], query: usize) -> Result<(), String> {
    let (size, keys) = (shape.head_size, query - query % shape.length..=query);
    let row = |tensor: &[bf16], index: usize| -> Vec<f64> {
        tensor[index * size..][..size].iter().map(|x| x.to_f64()).collect()
    };

    let (q, scale) = (row(q, query), 1.0 / (size as f64).sqrt());
    let (mut scores, mut score_error) = (Vec::new(), 0.0_f64);
    for key in keys.clone() {
        let terms: Vec<_> = row(k, key).iter().zip(&q).map(|(k, q)| k * q * scale).collect();
        let magnitude: f64 = terms.iter().map(|term| term.abs()).sum();
        scores.push(terms.iter().sum::<f64>());
        score_error = score_error.max((size + 8) as f64 * F32_ERROR * magnitude);
    }
    let sum_error = (scores.len() + 8) as f64 * F32_ERROR;
    let weight_error = BF16_ERROR + (2.0 * (score_error + sum_error)).exp_m1();

    let largest = scores.iter().copied().fold(f64::MIN, f64::max);
    let total: f64 = scores.iter().map(|score| (score - largest).exp()).sum();
    let (mut exact, mut magnitudes) = (vec![0.0; size], vec![0.0; size]);
    for (key, score) in keys.zip(scores) {
        let weight = (score - largest).exp() / total;
        for (column, value) in row(v, key).into_iter().enumerate() {
            exact[column] += weight * value;
            magnitudes[column] += weight * value.abs();
        }
    }

    for (column, found) in row(o, query).into_iter().enumerate() {
        let (exact, before_rounding) = (exact[column], weight_error * magnitudes[column]);
        let bound = before_rounding + BF16_ERROR * (exact.abs() + before_rounding);
        if found.is_nan() || (found - exact).abs() > bound {
            return Err(format!(
                "{shape:?}: ({query}, {column}) is {found}, not {exact} ± {bound}"
            ));
        }
    }
    Ok(())
}
