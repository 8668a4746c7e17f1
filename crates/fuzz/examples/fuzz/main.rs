//! The fuzz targets, in one program. `scripts/fuzz` builds it and names a target in `FUZZ_TARGET`.
#![no_main]
#![allow(clippy::unwrap_used)]

mod checks;
mod commands;
mod edits;
mod growth;
mod replies;
mod settings;
mod texts;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

type Target = fn(&Input<'_>);

/// Each has a file of seeds under its name.
const TARGETS: [(&str, Target); 11] = [
    ("calls", replies::calls),
    ("commands", commands::commands),
    ("edits", edits::edits),
    ("front-matter", texts::front_matter),
    ("output", checks::output),
    ("patches", texts::patches),
    ("redaction", texts::redaction),
    ("replies", replies::replies),
    ("rules", commands::rules),
    ("settings", settings::settings),
    ("weakening", checks::weakening),
];

/// One byte that chooses among a target's variants, then fields with `\x01` between them.
struct Input<'a> {
    choice: usize,
    bytes: &'a [u8],
}

impl Input<'_> {
    fn texts<const N: usize>(&self) -> [String; N] {
        let mut fields = self.bytes.splitn(N, |byte| *byte == 1);
        std::array::from_fn(|_| String::from_utf8_lossy(fields.next().unwrap_or_default()).into())
    }

    fn pick<T: Copy>(&self, variants: &[T]) -> T {
        variants[self.choice % variants.len()]
    }
}

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());
/// The script makes and removes it, because libFuzzer exits without dropping anything.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| std::env::var_os("FUZZ_FOLDER").unwrap().into());
static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap();
    TARGETS.iter().find(|target| target.0 == name).unwrap().1
});
static GROWING: LazyLock<bool> = LazyLock::new(|| std::env::var_os("FUZZ_GROWTH").is_some());

fn put(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    let path = FOLDER.join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some((choice, bytes)) = data.split_first() {
        let input = Input { choice: usize::from(*choice), bytes };
        if *GROWING { growth::stays_linear(*TARGET, &input) } else { (*TARGET)(&input) }
    }
});
