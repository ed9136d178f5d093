//! The normal equations of a linear least-squares problem.

/// The derivatives of one residual that are not 0, each with its unknown's number.
pub type Gradient = [(usize, f64)];

/// JᵀWJ and JᵀWr, as sums over the residuals r.
#[derive(Clone, Debug)]
pub struct NormalEquations {
    matrix: Vec<Vec<f64>>,
    vector: Vec<f64>,
}

impl NormalEquations {
    pub fn new(unknowns: usize) -> Self {
        Self { matrix: vec![vec![0.0; unknowns]; unknowns], vector: vec![0.0; unknowns] }
    }

    /// Adds `weight` times the square of a residual.
    pub fn add(&mut self, weight: f64, residual: f64, gradient: &Gradient) {
        for &(row, down) in gradient {
            self.vector[row] += weight * down * residual;
            let row = &mut self.matrix[row];
            gradient.iter().for_each(|&(column, across)| row[column] += weight * down * across);
        }
    }

    /// Adds the residuals of `other`.
    pub fn join(&mut self, other: &Self) {
        let ours = self.matrix.iter_mut().flatten().chain(&mut self.vector);
        ours.zip(other.matrix.iter().flatten().chain(&other.vector))
            .for_each(|(sum, it)| *sum += it);
    }

    /// The step in the unknowns that minimises the sum, where its own square costs `damping`.
    pub fn solve(&self, damping: f64) -> Vec<f64> {
        let dot = |first: &[f64], second: &[f64]| -> f64 {
            first.iter().zip(second).map(|(x, y)| x * y).sum()
        };
        // Cholesky's factor L, row by row, and with it the solution y of L·y = −vector.
        let (mut factor, mut step) = (Vec::<Vec<f64>>::new(), Vec::new());
        for (index, given) in self.matrix.iter().enumerate() {
            let mut row = Vec::with_capacity(index + 1);
            for (column, above) in factor.iter().enumerate() {
                row.push((given[column] - dot(&row, above)) / above[column]);
            }
            let diagonal = (given[index] + damping - dot(&row, &row)).sqrt();
            step.push((-self.vector[index] - dot(&row, &step)) / diagonal);
            row.push(diagonal);
            factor.push(row);
        }
        for (index, row) in factor.iter().enumerate().rev() {
            step[index] /= row[index];
            (0..index).for_each(|earlier| step[earlier] -= row[earlier] * step[index]);
        }
        step
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parabola_is_found_from_its_points() {
        let mut equations = NormalEquations::new(3);
        for x in [-2.0, 0.0, 1.0, 3.0] {
            equations.add(1.0, -(5.0 - 2.0 * x + 0.5 * x * x), &[(0, 1.0), (1, x), (2, x * x)]);
        }
        for (found, expected) in equations.solve(0.0).into_iter().zip([5.0, -2.0, 0.5]) {
            assert!((found - expected).abs() < 1e-9, "{found} for {expected}");
        }
    }
}
