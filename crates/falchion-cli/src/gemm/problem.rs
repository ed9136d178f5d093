//! Operands and options that are known to fit together.

use anyhow::{Context, Result, ensure};
use falchion::gemm::{Description, GemmKernel, MAX_EXTENT};
use falchion_core::c64;

use super::Arguments;
use super::factor::Factor;
use super::operand::Operand;
use super::types::{INPUTS, Types};

pub struct Problem {
    pub a: Operand,
    pub b: Operand,
    c: Option<Operand>,
    pub alpha: c64,
    pub beta: c64,
    /// Whether to conjugate A, and whether B.
    pub conjugate: [bool; 2],
    pub types: Types,
    /// The kernel, if the user named one.
    pub kernel: Option<&'static GemmKernel>,
    pub verify: bool,
}

impl Problem {
    /// Reads the files' headers, and no more of them.
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let has_c = arguments.c.is_some();
        let beta = arguments.beta.unwrap_or(if has_c { Factor::ONE } else { Factor::ZERO });
        ensure!(beta == Factor::ZERO || has_c, "--beta {beta} needs a matrix: pass --c");
        let kernel = arguments.kernel.as_deref().map(|name| named(name, arguments)).transpose()?;

        let (a, b) = (Operand::open("A", &arguments.a)?, Operand::open("B", &arguments.b)?);
        let c = arguments.c.as_deref().map(|c| Operand::open("C", c)).transpose()?;
        check_extents(&a, &b, c.as_ref())?;

        let stored = [&a, &b].map(|operand| operand.array.stored_type);
        let types = Types::new(arguments, kernel.map(GemmKernel::description), stored)?;
        let problem = Self {
            a,
            b,
            c,
            alpha: arguments.alpha.for_result(types.output, "--alpha")?,
            beta: beta.for_result(types.output, "--beta")?,
            conjugate: [arguments.conjugate_a, arguments.conjugate_b],
            types,
            kernel,
            verify: arguments.verify,
        };
        problem.a.check_target(types.inputs[0])?;
        problem.b.check_target(types.inputs[1])?;
        problem.addend().map_or(Ok(()), |c| c.check_target(types.output))?;
        Ok(problem)
    }

    /// The rows and columns of the result.
    pub fn extent(&self) -> [usize; 2] {
        [self.a.extent[0], self.b.extent[1]]
    }

    /// C, if it is to be read.
    pub fn addend(&self) -> Option<&Operand> {
        self.c.as_ref().filter(|_| self.beta != c64::ZERO)
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        [&self.a, &self.b].into_iter().chain(&self.c)
    }
}

fn named(name: &str, arguments: &Arguments) -> Result<&'static GemmKernel> {
    let kernel = falchion::kernels::find(name).with_context(|| {
        match falchion::kernels::descriptions().any(|kernel| kernel.name == name) {
            true => format!("{name} takes interleaved matrices, which only the library offers"),
            false => format!("there is no kernel named {name:?}; `falchion kernels` lists them"),
        }
    })?;
    let Description { inputs: [input, _], resources, .. } = kernel.description();
    ensure!(INPUTS.contains(input), "{name} takes packed {input}, which only the library offers");
    if let Some(newest) = arguments.arch {
        let needed = resources.arch;
        ensure!(needed <= newest, "{name} is for {needed}, which is newer than --arch {newest}");
    }
    Ok(kernel)
}

fn check_extents(a: &Operand, b: &Operand, c: Option<&Operand>) -> Result<()> {
    let ([m, k], [b_rows, n]) = (a.extent, b.extent);
    ensure!(k == b_rows, "{a} is {m}×{k}, so {b} needs {k} rows, but it is {b_rows}×{n}");
    if let Some(c @ Operand { extent: [rows, columns], .. }) = c {
        ensure!(c.extent == [m, n], "{c} is {rows}×{columns}, but A·B is {m}×{n}");
    }
    ensure!(
        m.max(n).max(k) <= MAX_EXTENT,
        "m×n×k is {m}×{n}×{k}, but none may be more than {MAX_EXTENT}"
    );
    Ok(())
}
