//! A sweep's results as a JUnit report, for continuous integration.

use std::io::{self, Write};

use super::record::{Disposition, Record};
use crate::xml::escape;

pub fn write(records: &[Record], out: &mut dyn Write) -> io::Result<()> {
    let count = |element| records.iter().filter(|it| outcome(it) == Some(element)).count();
    let (tests, [failures, errors, skipped]) =
        (records.len(), ["failure", "error", "skipped"].map(count));
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<testsuite name="falchion profile" tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}">"#
    )?;
    for record in records {
        let (class, [a, b, c], point) = (record.name(), record.operation.tensors, record.point);
        let name = format!("{}: {point} A={a} B={b} C={c}", point.number);
        write!(out, r#"<testcase classname="{class}" name="{name}">"#)?;
        if let Some(element) = outcome(record) {
            let cause = record.disposition.cause().unwrap_or(record.disposition.cells()[0]);
            write!(out, "<{element}>{}</{element}>", escape(cause))?;
        }
        writeln!(out, "</testcase>")?;
    }
    writeln!(out, "</testsuite>")
}

/// The element that says why a test did not pass.
fn outcome(record: &Record) -> Option<&'static str> {
    match record.disposition {
        Disposition::Passed => None,
        Disposition::Incorrect(_) => Some("failure"),
        Disposition::Failed(_) => Some("error"),
        _ => Some("skipped"),
    }
}
