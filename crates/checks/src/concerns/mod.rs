//! Finds the ways in which a change could pass its checks by changing them.

mod compare;
mod declaration;
mod doctests;
mod facts;
mod files;
mod outline;
mod settings;
mod vocabulary;

use std::collections::HashSet;

use crate::{Change, Project};

pub fn find(project: &Project, changed: &[Change<'_>]) -> Vec<String> {
    let changed: Vec<_> = changed.iter().filter(|change| !is_same_text(change)).copied().collect();
    let added: HashSet<_> =
        changed.iter().filter(|change| change.before.is_none()).filter_map(|change| change.after).collect();
    let (mut found, mut rest) = (Vec::new(), Vec::new());
    for change in &changed {
        let is_moved = change.after.is_none() && change.before.is_some_and(|before| added.contains(before));
        let concern = settings::concern(project, change)
            .or_else(|| files::steers_checks(project, change))
            .or_else(|| files::hides_sources(project, change, &changed))
            .or_else(|| files::alters_expected_output(change).filter(|_| !is_moved));
        match concern {
            Some(concern) => found.push(concern),
            None => rest.push((*change, is_moved)),
        }
    }
    found.extend(compare::weakened_tests(project, &rest));
    found
}

/// Whether only line ends, a BOM or the file's mode differ. Files too large to be read arrive empty, and are not the same.
fn is_same_text(change: &Change<'_>) -> bool {
    let (before, after) = (change.before.and_then(crate::text), change.after.and_then(crate::text));
    before.as_ref().is_some_and(|text| !text.is_empty()) && before == after
}

/// Both texts of a change, a missing file being empty. `None` if either does not decode.
fn texts(change: &Change<'_>) -> Option<(String, String)> {
    let read = |bytes: Option<&[u8]>| Some(crate::text(bytes.unwrap_or_default())?.into_owned());
    Some((read(change.before)?, read(change.after)?))
}
