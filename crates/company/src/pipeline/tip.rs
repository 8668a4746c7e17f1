//! Which commit a build must be of to count as the current one.

use std::path::Path;

use super::{Pipeline, Target};
use crate::remote::git;

pub enum Tip<'a> {
    /// As the forge has it, or as the task pushed it.
    Known(String),
    /// As the checkout has it. Others may have pushed since.
    AtLeast {
        commit: String,
        checkout: &'a Path,
    },
    Unknown,
}

impl Pipeline {
    /// `on_forge` is the commit that the forge has for `target`, if one answered.
    pub(super) async fn tip(&self, target: &Target, on_forge: Option<String>) -> Tip<'_> {
        let pushed = self.0.pushed.as_ref().filter(|pushed| pushed.branch == target.name());
        if let Some(commit) = on_forge.or(pushed.map(|pushed| pushed.commit.clone())) {
            return Tip::Known(commit);
        }
        let (Target::Name(name), checkout) = (target, &*self.0.checkout) else { return Tip::Unknown };
        for name in [format!("{name}@{{push}}"), format!("refs/remotes/origin/{name}"), name.clone()] {
            let wanted = format!("{name}^{{commit}}");
            if let Some(commit) = git(checkout, &["rev-parse", "--verify", "--end-of-options", &wanted]).await {
                return Tip::AtLeast { commit, checkout };
            }
        }
        Tip::Unknown
    }
}

impl Tip<'_> {
    /// Whether a build that names these commits is current. `None` if nothing tells.
    pub async fn is_among(&self, built: &[&str]) -> Option<bool> {
        let built: Vec<_> = built.iter().filter(|it| it.bytes().all(|byte| byte.is_ascii_hexdigit())).collect();
        match self {
            _ if built.is_empty() => None,
            Self::Unknown => None,
            Self::Known(commit) => Some(built.iter().any(|built| *built == commit)),
            Self::AtLeast { commit, checkout } => {
                let mut is_known = false;
                for built in built {
                    if git(checkout, &["merge-base", "--is-ancestor", commit, built]).await.is_some() {
                        return Some(true);
                    }
                    is_known |= git(checkout, &["cat-file", "-e", built]).await.is_some();
                }
                // A whole history holds every earlier commit, so one that it lacks came later.
                let is_whole = git(checkout, &["rev-parse", "--is-shallow-repository"]).await? == "false";
                if is_known { Some(false) } else { is_whole.then_some(true) }
            }
        }
    }
}
