//! Operands that are known to fit together.

use anyhow::{Result, bail, ensure};
use falchion::gemm::MAX_EXTENT;

use super::operand::Operand;
use super::stored::StoredType;
use super::{Arguments, InputType};

const PASS_TYPE: &str = "pass --type bf16 or --type f16 to convert them";

pub struct Problem {
    pub a: Operand,
    pub b: Operand,
    pub c: Option<Operand>,
    pub beta: f32,
    pub input_type: InputType,
}

impl Problem {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let beta = arguments.beta.unwrap_or(if arguments.c.is_some() { 1.0 } else { 0.0 });
        ensure!(beta == 0.0 || arguments.c.is_some(), "--beta {beta} needs a matrix: pass --c");

        let (a, b) = (Operand::open("A", &arguments.a)?, Operand::open("B", &arguments.b)?);
        let c = arguments.c.as_deref().map(|c| Operand::open("C", c)).transpose()?;
        let ([m, k], [b_rows, n]) = (a.extent, b.extent);
        ensure!(k == b_rows, "{a} is {m}×{k}, so {b} needs {k} rows, but it is {b_rows}×{n}");
        if let Some(c @ Operand { extent: [rows, columns], .. }) = &c {
            ensure!(c.extent == [m, n], "{c} is {rows}×{columns}, but A·B is {m}×{n}");
        }
        ensure!(
            m.max(n).max(k) <= MAX_EXTENT,
            "m×n×k is {m}×{n}×{k}, but none may be more than {MAX_EXTENT}"
        );

        let input_type = match (arguments.input_type, a.array.stored_type, b.array.stored_type) {
            (Some(chosen), ..) => chosen,
            (None, StoredType::F16, StoredType::F16) => InputType::F16,
            (None, StoredType::Bf16, StoredType::Bf16) => InputType::Bf16,
            (None, of_a, of_b) if of_a == of_b => {
                bail!("A and B are {of_a}, for which there is no kernel yet; {PASS_TYPE}")
            }
            (None, of_a, of_b) => bail!("A is {of_a} but B is {of_b}; {PASS_TYPE}"),
        };
        Ok(Self { a, b, c, beta, input_type })
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        [&self.a, &self.b].into_iter().chain(&self.c)
    }
}
