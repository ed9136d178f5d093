//! A folder of results, each named by a hash of all that it depends on.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use tempfile::NamedTempFile;

/// A result that has not been used for this long is deleted.
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn open(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let last_use = entry.metadata().and_then(|metadata| metadata.modified());
            if last_use.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME)) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(Self { folder })
    }

    pub fn get(&self, key: impl Hash) -> Option<Vec<u8>> {
        let path = self.path(key);
        File::open(&path).ok()?.set_modified(SystemTime::now()).ok()?;
        fs::read(path).ok()
    }

    /// Stores `value` whole or not at all, so that an interrupted run leaves nothing wrong.
    pub fn put(&self, key: impl Hash, value: &[u8]) -> Result<()> {
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(value)?;
        file.persist(self.path(key))?;
        Ok(())
    }

    fn path(&self, key: impl Hash) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        self.folder.join(format!("{:016x}", hasher.finish()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_kept_for_its_key_while_it_is_used() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Cache::open(folder.path().into()).unwrap();
        let cache = open();
        for gpu in ["sm_80", "sm_86"] {
            cache.put(("text", gpu), gpu.as_bytes()).unwrap();
            let file = File::open(cache.path(("text", gpu))).unwrap();
            file.set_modified(SystemTime::now() - 2 * LIFETIME).unwrap();
        }
        assert_eq!(cache.get(("text", "sm_80")).unwrap(), b"sm_80");
        assert_eq!(cache.get(("other", "sm_80")), None);

        let cache = open();
        assert!(cache.get(("text", "sm_80")).is_some());
        assert_eq!(cache.get(("text", "sm_86")), None);
    }
}
