//! What `ptxas --verbose` says about a kernel.

pub struct Report {
    /// Whether ptxas produced machine code.
    pub is_accepted: bool,
    pub text: String,
}

impl Report {
    /// The registers of each thread.
    pub fn registers(&self) -> Option<u32> {
        let (_, rest) = self.text.split_once("Used ")?;
        rest.split_once(" registers")?.0.parse().ok()
    }

    /// The lines that mean slow code, or every line if ptxas rejected the kernel.
    ///
    /// With a C75xx note ptxas says that it serialised `wgmma`, added a fence or ignored `setmaxnreg`.
    pub fn flaws(&self) -> Vec<&str> {
        const CLEAN: &str = "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads";
        let is_flaw = |line: &&str| {
            !self.is_accepted
                || line.contains("(C75")
                || line.contains("warning")
                || line.contains("stack frame") && *line != CLEAN
        };
        self.text.lines().map(str::trim).filter(is_flaw).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "ptxas info    : Used 168 registers, used 16 barriers\n    \
                         0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n";

    #[test]
    fn spills_frames_and_notes_are_flaws() {
        let clean = Report { is_accepted: true, text: CLEAN.into() };
        assert_eq!((clean.flaws().len(), clean.registers()), (0, Some(168)));
        for line in [
            "40 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads",
            "0 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads",
            "ptxas info    : (C7510) Potential Performance Loss",
        ] {
            let report = Report { is_accepted: true, text: format!("{CLEAN}    {line}\n") };
            assert_eq!(report.flaws(), [line]);
        }
    }

    #[test]
    fn a_rejection_is_a_flaw() {
        let line = "ptxas fatal   : Ptx assembly aborted due to errors";
        assert_eq!(Report { is_accepted: false, text: line.into() }.flaws(), [line]);
    }
}
