//! nvdisasm's listing of a kernel, read as a control-flow graph.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

/// A kernel's machine code without its padding. The first instruction is the entry.
pub struct Listing {
    pub instructions: Vec<Instruction>,
}

pub struct Instruction {
    /// The name without its modifiers, such as `HGMMA`.
    pub opcode: String,
    /// The indices of the instructions that may run next.
    pub successors: Vec<usize>,
}

impl Listing {
    pub fn parse(text: &str) -> Result<Self> {
        let (mut lines, mut labels) = (Vec::new(), HashMap::new());
        for line in text.lines().map(str::trim) {
            if let Some(label) = line.strip_suffix(':') {
                labels.insert(label, lines.len());
            } else if let Some((_, code)) =
                line.strip_prefix("/*").and_then(|it| it.split_once("*/"))
            {
                lines.push(code.trim_matches([' ', '\t', ';']));
            }
        }
        while lines.pop_if(|line| *line == "NOP").is_some() {}
        ensure!(!lines.is_empty(), "nvdisasm listed no instructions");

        let instruction = |(index, line): (usize, &&str)| {
            let (opcode, targets, may_continue) = decode(line);
            let find = |label| labels.get(label).copied();
            let mut successors = (targets.into_iter().map(find).collect::<Option<Vec<_>>>())
                .with_context(|| format!("`{line}` names a label that the listing lacks"))?;
            successors.extend(may_continue.then_some(index + 1));
            successors.retain(|&next| next < lines.len());
            Ok(Instruction { opcode: opcode.to_owned(), successors })
        };
        Ok(Self { instructions: lines.iter().enumerate().map(instruction).collect::<Result<_>>()? })
    }
}

/// An instruction's opcode, the labels that it may jump to, and whether the next instruction may follow it.
fn decode(line: &str) -> (&str, Vec<&str>, bool) {
    let guarded = line.strip_prefix('@').and_then(|rest| rest.split_once(' '));
    let code = guarded.map_or(line, |(_, code)| code.trim_start());
    let (name, operands) = code.split_once(' ').unwrap_or((code, ""));
    let opcode = name.split('.').next().unwrap_or(name);
    let between = |start, end| Some(operands.split_once(start)?.1.split_once(end)?.0);
    let label = between("`(", ')');
    let (targets, may_continue) = match opcode {
        // Further operands are conditions, as in `BRA.DIV UR4, …` and `BRA P1, …`.
        "BRA" => (Vec::from_iter(label), !operands.starts_with('`')),
        "BRX" | "BRXU" => {
            let list = between("BRANCH_TARGETS ", '"');
            (list.into_iter().flat_map(|list| list.split(',')).collect(), false)
        }
        // ptxas also leaves a long loop by a call to a local label, which does not return.
        "CALL" => (Vec::from_iter(label), !label.is_some_and(|label| label.starts_with(".L"))),
        "EXIT" | "RET" => (Vec::new(), operands.starts_with(['P', '!'])),
        _ => (Vec::new(), true),
    };
    (opcode, targets, may_continue || guarded.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_jump_has_its_successors() {
        let text = r#"
            .global kernel
            kernel:
                /*0000*/     BSSY B0, `(.L_x_1) ;
            .L_x_0:
                /*0010*/ @P0 BRA `(.L_x_1) ;
                /*0020*/     BRA.DIV UR4, `(.L_x_0) ;
                /*0030*/     BRXU UR20 -0x40 (*"BRANCH_TARGETS .L_x_0,.L_x_1"*);
                /*0040*/     BRA `(.L_x_0);
            .L_x_1:
                /*0050*/     CALL.REL.NOINC `($divide) ;
                /*0060*/     CALL.REL.NOINC `(.L_x_0) ;
                /*0070*/ @!P1 EXIT ;
                /*0080*/     EXIT ;
            $divide:
                /*0090*/     RET.REL.NODEC R2 `(kernel) ;
                /*00a0*/     NOP;
        "#;
        let instructions = Listing::parse(text).unwrap().instructions;
        let successors = Vec::from_iter(instructions.iter().map(|it| &it.successors[..]));
        let expected: [&[usize]; _] =
            [&[1], &[5, 2], &[1, 3], &[1, 5], &[1], &[9, 6], &[1], &[8], &[], &[]];
        assert_eq!(successors, expected);
        assert_eq!([&instructions[2].opcode, &instructions[7].opcode], ["BRA", "EXIT"]);
    }
}
