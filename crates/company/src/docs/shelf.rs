//! Reads documents, and keeps them: in memory while a file is unchanged, and a PDF's text on disk by its bytes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use capstan_settings::{Durability, replace_file};
use capstan_text::{Redactor, counted, decode, digest};
use capstan_workspace::Stamp;
use futures::{StreamExt, stream};
use tokio::task::spawn_blocking;

use super::document::{Document, Extract};
use super::walk::{File, Format};
use super::{html, pdf};

pub const LARGEST_TEXT: u64 = 16 << 20;
const LARGEST_PDF: u64 = 128 << 20;
const AT_ONCE: usize = 4;
/// Longer than one PDF may take, so that each search gets further than the last.
const TIME_LIMIT: Duration = Duration::from_secs(90);
const KEPT_FOR: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Default)]
pub struct Shelf {
    documents: HashMap<PathBuf, (Stamp, Arc<Document>)>,
    is_tidy: bool,
}

impl Shelf {
    /// The documents as they are now, each under its name.
    pub async fn take(
        &mut self,
        files: Vec<File>,
        cache: &Path,
        redactor: &Redactor,
        missed: &mut Vec<String>,
    ) -> Vec<(String, Arc<Document>)> {
        let mut before = std::mem::take(&mut self.documents);
        let mut changed = Vec::new();
        for file in &files {
            match before.remove(&file.path).filter(|(stamp, _)| stamp.vouches_for(&file.stamp)) {
                Some(kept) => drop(self.documents.insert(file.path.clone(), kept)),
                None => changed.push(file.clone()),
            }
        }
        changed.sort_by_key(|file| (file.format == Format::Pdf, file.stamp.size));
        let mut left = changed.len();
        let reads: Vec<_> = changed.into_iter().map(|file| read(file, cache.to_owned(), redactor.clone())).collect();
        let reads = stream::iter(reads).buffer_unordered(AT_ONCE).take_until(tokio::time::sleep(TIME_LIMIT));
        let mut reads = std::pin::pin!(reads);
        while let Some((file, document)) = reads.next().await {
            left -= 1;
            match document {
                Ok(document) => drop(self.documents.insert(file.path, (file.stamp, Arc::new(document)))),
                Err(error) => missed.push(format!("{}: {error}", file.name)),
            }
        }
        missed.extend((left > 0).then(|| format!("{} not read in time; search again for more", counted(left, "file"))));
        if !std::mem::replace(&mut self.is_tidy, true) {
            let cache = cache.to_owned();
            spawn_blocking(move || tidy(&cache));
        }
        files.into_iter().filter_map(|file| Some((file.name, self.documents.get(&file.path)?.1.clone()))).collect()
    }
}

async fn read(file: File, cache: PathBuf, redactor: Redactor) -> (File, std::io::Result<Document>) {
    let File { path, format, stamp, .. } = file.clone();
    let document = async {
        let largest = if format == Format::Pdf { LARGEST_PDF } else { LARGEST_TEXT };
        let extract = match format {
            _ if stamp.size > largest => Some(Extract::failed(format!("it is larger than {} MiB", largest >> 20))),
            Format::Pdf => Some(of_pdf(&path, &cache).await?),
            _ => None,
        };
        spawn_blocking(move || {
            let extract = extract.map_or_else(|| std::fs::read(&path).map(|bytes| of_text(&bytes, format)), Ok)?;
            Ok(Document::new(&path.file_stem().unwrap_or_default().to_string_lossy(), extract, &redactor))
        })
        .await?
    };
    (file, document.await)
}

fn of_text(bytes: &[u8], format: Format) -> Extract {
    let label = (format == Format::Html).then(|| html::declared_encoding(bytes)).flatten();
    match (decode("it", bytes, label.as_deref()), format) {
        (Err(error), _) => {
            Extract::failed(format!("{}; save it as UTF-8", error.to_string().lines().next().unwrap_or_default()))
        }
        (Ok(decoded), Format::Markdown) => Extract::of_markdown(&decoded.text),
        (Ok(decoded), Format::Html) => html::extract(&decoded.text),
        (Ok(decoded), _) => Extract::of_text(&decoded.text),
    }
}

async fn of_pdf(path: &Path, cache: &Path) -> std::io::Result<Extract> {
    let (path, folder) = (path.to_owned(), cache.to_owned());
    let look = move || {
        let bytes = std::fs::read(path)?;
        // Another release may read it better.
        let entry = folder.join(format!("{}-{}.json", digest(&bytes), env!("CARGO_PKG_VERSION")));
        let kept = std::fs::read(&entry).ok().and_then(|json| serde_json::from_slice::<Extract>(&json).ok());
        std::io::Result::Ok((bytes, entry, kept))
    };
    let (bytes, entry, kept) = spawn_blocking(look).await??;
    if let Some(kept) = kept {
        return Ok(kept);
    }
    let extract = pdf::extract(&bytes).await?;
    // Without a cache, a search is only slower.
    let _ = keep(&extract, cache, &entry);
    Ok(extract)
}

fn keep(extract: &Extract, cache: &Path, entry: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(cache)?;
    replace_file(entry, &serde_json::to_vec(extract)?, Durability::Cache)
}

/// The text of a file that has changed or gone would otherwise stay for ever.
fn tidy(cache: &Path) {
    for entry in std::fs::read_dir(cache).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > KEPT_FOR) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}
