//! The pass over rustc's PTX: one module per kernel, with what Rust cannot say about it.
//!
//! `kernel!` declares an entry with no parameters and opens its body with a marker comment. From
//! the marker this pass writes the parameter, the launch bounds and the cluster size.

use std::collections::HashMap;
use std::fmt::Write;

use crate::compiler::Target;
use crate::error::{Error, Result};
use crate::instructions;
use crate::symbols::{self, Symbols};

const ENTRY: &str = ".visible .entry ";
const MARKER: &str = "// falchion-kernel ";
/// How the comment before a load-time constant starts. Its id follows.
const CONSTANT: &str = "/*falchion-constant ";
const PARAMETER: &str = "falchion_params";

/// The PTX of one kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Module {
    /// The kernel's name, which is also that of the entry.
    pub name: String,
    /// The GPU architecture that it was declared for.
    pub target: Target,
    /// A complete PTX module.
    pub text: String,
    /// Where the kernel is declared, as `file:line:column`. A package's PTX does not say.
    pub(crate) place: String,
    /// The size and alignment of the parameter struct, as the device sees it.
    pub(crate) parameter: (u32, u32),
}

impl Module {
    /// Reads back what the marker in a finished module says.
    pub(crate) fn from_text(name: &str, text: String) -> Result<Self> {
        let number = |key| marked(&text, key)?.parse::<u32>().ok();
        let target = number("capability").and_then(Target::from_capability);
        match target.zip(number("size").zip(number("align"))) {
            Some((target, parameter)) => {
                Ok(Self { name: name.to_owned(), target, text, place: String::new(), parameter })
            }
            None => Err(Error::UnknownEntry(name.to_owned())),
        }
    }

    /// Refuses a module that needs what its GPU lacks.
    fn checked(self) -> Result<Self> {
        let lacking = || instructions::first_lacking(&self.text, self.target);
        let reason = if let Some(function) = symbols::unresolved(&self.text) {
            format!("calls `{function}`, which does not exist on the GPU")
        } else if let Some((instruction, needs)) = lacking() {
            let (needs, declared) = (needs.name(), self.target.name());
            format!("uses `{instruction}`, which needs {needs}, but its `Resources` say {declared}")
        } else {
            return Ok(self);
        };
        Err(Error::Lacking { place: self.place, kernel: self.name, reason })
    }
}

/// Splits the PTX of a crate by kernel. A module gets only the functions and the data that its entry uses.
pub(crate) fn split(ptx: &str) -> Result<Vec<Module>> {
    let mut parts = ptx.split(ENTRY);
    let mut common = parts.next().unwrap_or_default().to_owned();
    let mut entries = Vec::new();
    for part in parts {
        let (entry, rest) = part.split_once("\n}\n").unwrap_or((part, ""));
        entries.push(entry);
        common += rest;
    }
    let symbols = Symbols::parse(&common);
    let complete = |entry| {
        let (name, _) = str::split_once(entry, '(').unwrap_or_default();
        let text = module_text(name, entry, &symbols.used_by(entry));
        let module =
            Module::from_text(name, text.ok_or_else(|| Error::UnknownEntry(name.to_owned()))?)?;
        let place = symbols.string(&format!("{name}_falchion_place")).unwrap_or_default();
        Module { place, ..module }.checked()
    };
    entries.into_iter().map(complete).collect()
}

/// The value of `key` in the marker of an `entry`.
fn marked<'a>(entry: &'a str, key: &str) -> Option<&'a str> {
    let marker = entry.lines().find_map(|line| line.trim().strip_prefix(MARKER))?;
    marker.split(' ').find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
}

fn module_text(name: &str, entry: &str, common: &str) -> Option<String> {
    let (_, body) = entry.split_once('{')?;
    let field = |key| marked(body, key);
    let (size, align) = (field("size")?.parse::<u32>().ok()?, field("align")?);

    // PTX has no empty arrays.
    let parameter = format!(".param .align {align} .b8 {PARAMETER}[{}]", size.max(1));
    let mut text = format!("{common}\n{ENTRY}{name}({parameter})\n");
    writeln!(text, ".maxntid {}\n.minnctapersm {}", field("block")?, field("resident")?).ok()?;
    if field("cluster")? != "1,1,1" {
        writeln!(text, ".reqnctapercluster {}", field("cluster")?).ok()?;
    }
    writeln!(text, "{{{}\n}}", load_parameters_directly(body, field("params")?)).ok()?;
    Some(with_least_version(without_idle_markers(&with_leaving_traps(&text))))
}

/// Gives each `trap` a way out that is never taken. In a role with a dead end, ptxas may leave the registers of
/// `setmaxnreg` unused, and spill.
fn with_leaving_traps(text: &str) -> String {
    const TRAP: &str = "{ .reg .b32 sms; .reg .pred always; mov.u32 sms, %nsmid; \
                        setp.ne.u32 always, sms, 0; @always trap; } exit;";
    text.replace("trap; exit;", TRAP)
}

/// Removes the markers whose id is 0, which stand where an instruction could have had a load-time constant.
fn without_idle_markers(text: &str) -> String {
    let idle = format!("{CONSTANT}0 ");
    let mut parts = text.split(&idle);
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |kept, part| kept + part.split_once("*/").map_or(part, |(_, code)| code))
}

/// Only a kernel with a sparse `wgmma`, or one on integers of mixed signs, asks for the newer driver that it needs.
fn with_least_version(text: String) -> String {
    const OLDEST: &str = ".version 8.0";
    if [".s32.s8.u8 ", ".s32.u8.s8 "].iter().any(|types| text.contains(types)) {
        return text.replacen(OLDEST, ".version 8.4", 1);
    }
    let least = if text.contains("wgmma.mma_async.sp.") { "8.2" } else { "8.0" };
    let before_signs = text.split_once(" s8.s8|u8.s8|s8.u8|u8.u8*/wgmma");
    let marker = match before_signs.and_then(|(before, _)| before.rsplit_once(CONSTANT)) {
        Some((_, id)) => format!("{CONSTANT}{id} {least}|8.4|8.4|{least}*/"),
        None => String::new(),
    };
    text.replacen(OLDEST, &format!("{marker}.version {least}"), 1)
}

/// Turns loads at constant offsets from the parameter's address, in `base`, into `ld.param`.
///
/// A kernel sees its parameter in place, as CUDA's `__grid_constant__` does, so that it can point
/// TMA at a tensor map inside it. LLVM then reads the other fields through a generic
/// pointer, whereas `ld.param` becomes a constant-bank operand that costs no instruction.
fn load_parameters_directly(body: &str, base: &str) -> String {
    let offsets = pointers_into_parameter(body, base);
    let rewrite = |line: &str| {
        let (load, address) = line.strip_prefix("\tld.")?.split_once('[')?;
        let (address, end) = address.split_once(']')?;
        let (register, further) = address.split_once('+').unwrap_or((address, "0"));
        let offset = offsets.get(register)? + further.parse::<i64>().ok()?;
        let is_plain = !load.starts_with("volatile");
        is_plain.then(|| format!("\tld.param.{load}[{PARAMETER}+{offset}]{end}"))
    };
    body.split_inclusive('\n').map(|line| rewrite(line).unwrap_or_else(|| line.into())).collect()
}

/// The registers that are written once, with `base` or `base` plus a constant, and that constant.
fn pointers_into_parameter<'a>(body: &'a str, base: &'a str) -> HashMap<&'a str, i64> {
    let (mut offsets, mut writes) = (HashMap::from([(base, 0)]), HashMap::<&str, u32>::new());
    for line in body.lines().filter(|line| !line.trim_start().starts_with("//")) {
        let words = line.split([' ', '\t', ',', ';']).filter(|word| !word.is_empty());
        let words: Vec<&str> = words.skip_while(|word| word.starts_with('@')).collect();
        let [operation, destination, ref sources @ ..] = words[..] else { continue };
        *writes.entry(destination).or_default() += 1;
        if let ("add.s64", [source, constant]) = (operation, sources)
            && let (true, Ok(constant)) = (*source == base, constant.parse())
        {
            offsets.insert(destination, constant);
        }
    }
    offsets.retain(|register, _| writes.get(register) == Some(&1) && writes.get(base) == Some(&1));
    offsets
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(name: &str, cluster: &str, body: &str) -> String {
        format!(
            "\t// .globl\t{name}\n{ENTRY}{name}()\n{{\n\t{MARKER}capability=90 block=384,1,1 \
             resident=1 cluster={cluster} size=192 align=64 params=%rd1\n\
             \tmov.b64 %rd1, {PARAMETER}; cvta.param.u64 %rd1, %rd1;\n{body}\tret;\n\n}}\n"
        )
    }

    #[test]
    fn each_kernel_gets_a_module_with_its_own_directives() {
        let (first, second) =
            (entry("first", "2,1,1", "\tcall helper;\n"), entry("second", "1,1,1", ""));
        let modules = split(&format!(".version 8.0\n{first}.func helper()\n{{\n}}\n{second}"));
        let [first, second] = &modules.unwrap()[..] else { panic!("two kernels") };
        assert!(first.text.contains(
            "first(.param .align 64 .b8 falchion_params[192])\n\
             .maxntid 384,1,1\n.minnctapersm 1\n.reqnctapercluster 2,1,1\n{"
        ));
        assert!(first.text.contains(".func helper") && !first.text.contains("second"));
        assert!(second.text.starts_with(".version") && !second.text.contains(".reqnctapercluster"));
        assert!(!second.text.contains("helper"));
        assert_eq!((&*second.name, second.target), ("second", Target::Sm90a));
    }

    #[test]
    fn only_wgmma_of_mixed_signs_raises_the_version() {
        let mixed = entry("mixed", "1,1,1", "\twgmma.m64n8k32.s32.s8.u8 {%r1};\n");
        let plain = entry("plain", "1,1,1", "\tmma.m8n8k16.s32.s8.u8.s32 {%r1};\n");
        let modules = split(&format!(".version 8.0\n{mixed}{plain}")).unwrap();
        assert!(modules[0].text.starts_with(".version 8.4"));
        assert!(modules[1].text.starts_with(".version 8.0"));
    }

    #[test]
    fn a_constant_that_can_mix_signs_also_chooses_the_version() {
        let product =
            |id| format!("\t{CONSTANT}{id} s8.s8|u8.s8|s8.u8|u8.u8*/wgmma.s32.s8.s8 %r1;\n");
        let (open, fixed) =
            (entry("open", "1,1,1", &product(7)), entry("fixed", "1,1,1", &product(0)));
        let modules = split(&format!(".version 8.0\n{open}{fixed}")).unwrap();
        assert!(modules[0].text.starts_with("/*falchion-constant 7 8.0|8.4|8.4|8.0*/.version 8.0"));
        assert!(
            modules[1].text.contains("\twgmma.s32.s8.s8") && !modules[1].text.contains(CONSTANT)
        );
    }

    #[test]
    fn only_loads_from_the_parameter_are_rewritten() {
        let loads = "\tld.b32 \t%r1, [%rd1+8];\n\tld.b32 \t%r2, [%rd12];\n";
        let text = &split(&entry("k", "1,1,1", loads)).unwrap()[0].text;
        assert!(
            text.contains("ld.param.b32 \t%r1, [falchion_params+8];\n\tld.b32 \t%r2, [%rd12];")
        );

        let hoisted = format!("\tadd.s64 \t%rd12, %rd1, 64;\n{loads}");
        let text = &split(&entry("k", "1,1,1", &hoisted)).unwrap()[0].text;
        assert!(text.contains("ld.param.b32 \t%r2, [falchion_params+64];"));

        let walking = format!("{loads}\tadd.s64 \t%rd1, %rd1, 4;\n");
        assert!(!split(&entry("k", "1,1,1", &walking)).unwrap()[0].text.contains("ld.param"));
    }

    #[test]
    fn unresolved_functions_and_foreign_entries_are_named() {
        let symbols = ".extern .func  (.param .b32 func_retval0) fmodf\n(\n)\n;\n\
                       .visible .global .align 1 .b8 k_falchion_place[3] = {97, 58, 55};\n";
        let error =
            split(&(symbols.to_owned() + &entry("k", "1,1,1", "\tcall fmodf;\n"))).unwrap_err();
        assert_eq!(
            error.to_string(),
            "a:7: the kernel `k` calls `fmodf`, which does not exist on the GPU"
        );
        let error = split(".visible .entry bare()\n{\n\tret;\n}\n").unwrap_err();
        assert!(matches!(error, Error::UnknownEntry(name) if name == "bare"));
    }
}
