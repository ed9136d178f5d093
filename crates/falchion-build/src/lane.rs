//! The target directories of device builds.
//!
//! Cargo runs one build at a time in a target directory, so crates that shared one would be compiled one after
//! another. With one each, all would compile the layers again. So there are a few *lanes*: a crate takes the first
//! that is idle, and stays there.

use std::fs::{self, File};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::thread;

use crate::error::{Result, at, read, write};

/// Each lane compiles the layers for itself, and more than this many would gain little.
const MOST_LANES: usize = 4;

/// A target directory, which counts as busy until this is dropped.
pub(crate) struct Lane {
    pub directory: PathBuf,
    _busy: File,
}

impl Lane {
    /// The lane of `package` within the folder `root`.
    pub fn of(root: &Path, package: &str) -> Result<Self> {
        let records = root.join("lanes");
        fs::create_dir_all(&records).map_err(at(&records))?;
        let open = |name: String| {
            let path = records.join(name).with_extension("lock");
            File::create(&path).map_err(at(&path))
        };
        // Crates choose in turn, so that two never take one lane for idle.
        let choosing = open("choosing".to_owned())?;
        choosing.lock().map_err(at(&records))?;

        let lanes = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_LANES);
        let is_idle =
            |lane: &usize| open(lane.to_string()).is_ok_and(|file| file.try_lock().is_ok());
        let record = records.join(package);
        let earlier = read(&record).ok().and_then(|lane| lane.parse().ok());
        // If all are busy, the crates so far tell whose turn it is.
        let in_turn = || fs::read_dir(&records).map_or(0, Iterator::count) % lanes;
        let lane = earlier.or_else(|| (0..lanes).find(is_idle)).unwrap_or_else(in_turn);
        write(&record, &lane.to_string())?;

        let busy = open(lane.to_string())?;
        busy.lock_shared().map_err(at(&records))?;
        Ok(Self { directory: root.join(lane.to_string()), _busy: busy })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crate_takes_an_idle_lane_and_keeps_it() {
        let root = tempfile::tempdir().unwrap();
        let lane = |package| Lane::of(root.path(), package).unwrap();
        let (first, second) = (lane("first"), lane("second"));
        let has_cores = thread::available_parallelism().unwrap().get() > 1;
        assert_eq!(first.directory != second.directory, has_cores);

        let directories = [first, second].map(|lane| lane.directory);
        assert_eq!(lane("second").directory, directories[1]);
        assert_eq!(lane("third").directory, directories[0]);
    }
}
