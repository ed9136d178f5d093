//! `falchion profile`, run on the emulator as a user runs it.

mod conv;
#[path = "../folder/mod.rs"]
mod folder;
mod formats;
mod spellings;
mod suites;
mod sweeps;
mod weights;

use std::fs;

use self::folder::{Folder, Outcome};

impl Folder {
    fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(self.program(&format!("profile {arguments}")))
    }

    /// Runs a command that must succeed, with `out.csv` for its output.
    #[track_caller]
    fn saves(&self, arguments: &str) -> Outcome {
        let outcome = self.run(&format!("{arguments} --output=out.csv"));
        assert_eq!(outcome.code, Some(0), "{arguments}: {}", outcome.error);
        outcome
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, cause: &str) {
        self.refused(self.program(&format!("profile {arguments}")), cause);
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// For each row of `out.csv`, its cells in these columns. Spaces separate both.
    fn cells(&self, columns: &str) -> Vec<String> {
        let mut reader = csv::Reader::from_path(self.path("out.csv")).unwrap();
        let header = reader.headers().unwrap().clone();
        let place = |name| header.iter().position(|column| column == name).expect(name);
        let cells = |row: csv::StringRecord| {
            Vec::from_iter(columns.split(' ').map(|name| &row[place(name)])).join(" ")
        };
        reader.records().map(|row| cells(row.unwrap())).collect()
    }
}
