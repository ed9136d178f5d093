//! Mutation tests: each barrier, wait and fence is left out in turn, and the emulator must notice.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::thread;

use falchion_emulator::mutation::{Mutation, Synchronization};

/// Launches kernels on [`device_with`](crate::device_with), and panics with the text of any fault.
pub type Scene = Box<dyn Fn() + Sync>;

/// A place whose omission no scene notices: the end of its file's path, and what it does.
pub type Survivor = (&'static str, &'static str);

thread_local! {
    pub(crate) static MUTATION: Cell<Option<&'static Mutation>> = const { Cell::new(None) };
}

/// Leaves out each place that `scenes` reach in the files that `is_tested` accepts. Only those that are
/// `needless` may go unnoticed. Returns how many places there are.
pub fn check(scenes: &[Scene], is_tested: impl Fn(&str) -> bool, needless: &[Survivor]) -> usize {
    let mut places = BTreeMap::<Synchronization, Vec<&Scene>>::new();
    let unchanged = side_by_side(scenes.iter(), |scene| run(scene, Mutation::default()));
    for (scene, (met, failure)) in scenes.iter().zip(unchanged) {
        assert_eq!(failure, None, "a scene fails with nothing left out");
        let met = met.into_iter().filter(|(site, _)| is_tested(site.file()));
        met.for_each(|place| places.entry(place).or_default().push(scene));
    }
    let (mut needless, mut flaws) = (needless.to_vec(), Vec::new());
    let failures = side_by_side(places.iter(), |(&place, scenes)| {
        scenes.iter().find_map(|scene| run(scene, Mutation::omitting(place)).1)
    });
    for (&(site, what), failure) in places.keys().zip(failures) {
        let excuse = |&(file, kind): &Survivor| site.file().ends_with(file) && kind == what;
        match failure {
            Some(failure) if names(what, &failure) => println!("{site} {what}: {failure}"),
            Some(failure) => flaws.push(format!("{site}: without {what}: {failure}")),
            None => match needless.iter().position(excuse) {
                Some(index) => _ = needless.swap_remove(index),
                None => flaws.push(format!("{site}: nothing misses {what}")),
            },
        }
    }
    assert!(flaws.is_empty(), "{}", flaws.join("\n"));
    assert_eq!(needless, [], "these are needed, or no scene reaches them");
    places.len()
}

/// What `work` makes of each of the `items`, in their order. Each has a thread to itself while it runs, as
/// [`MUTATION`] needs.
fn side_by_side<T, R: Send>(
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let (items, results) = (Mutex::new(items.enumerate()), Mutex::new(BTreeMap::new()));
    let next = || items.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(|| {
                while let Some((index, item)) = next() {
                    let result = work(item);
                    results.lock().unwrap().insert(index, result);
                }
            });
        }
    });
    results.into_inner().unwrap().into_values().collect()
}

/// The places that `scene` reaches, and why it failed.
fn run(scene: &Scene, mutation: Mutation) -> (Vec<Synchronization>, Option<String>) {
    let mutation = &*Box::leak(Box::new(mutation));
    MUTATION.set(Some(mutation));
    let panic = panic::catch_unwind(AssertUnwindSafe(scene)).err();
    MUTATION.set(None);
    let failure = panic.map(|panic| *panic.downcast::<String>().expect("the panic has no text"));
    (Vec::from_iter(mutation.met()), failure)
}

/// Whether `failure` is a fault with source lines, which speaks of the kind of `what`.
fn names(what: &str, failure: &str) -> bool {
    let words: &[&str] = match what {
        _ if what.contains("fence") => &["fence"],
        _ if what.contains("previous kernel") => &["previous kernel"],
        _ => &["wait", "barrier", "sync"],
    };
    failure.contains(".rs:") && words.iter().any(|word| failure.contains(word))
}
