//! Finds what became of one statement of a test.

use std::collections::{HashMap, VecDeque};

use super::outline::Fact;
use super::vocabulary;
use crate::syntax::tokens::only_adds;

/// How many like-named tests or like-started statements are tried for one that has no exact match.
pub const MAX_CANDIDATES: usize = 256;

/// The assertions that no old one has been matched with, by their tokens. A list is made when it is first needed.
pub type Unmatched<'a> = HashMap<&'a [String], VecDeque<&'a Fact>>;

/// Statements after the change, indexed to find what became of one from before it.
pub struct Facts<'a> {
    exact: HashMap<&'a [String], Vec<&'a Fact>>,
    by_start: HashMap<Option<&'a String>, Vec<&'a Fact>>,
}

impl<'a> Facts<'a> {
    pub fn new(all: impl IntoIterator<Item = &'a Fact>) -> Self {
        let mut facts = Facts { exact: HashMap::new(), by_start: HashMap::new() };
        for fact in all {
            facts.exact.entry(&fact.tokens).or_default().push(fact);
            facts.by_start.entry(fact.tokens.first()).or_default().push(fact);
        }
        facts
    }

    /// An assertion must stay as it is. Any other statement may grow, as a table does by a row.
    pub fn loss(&self, old: &'a Fact, unmatched: &mut Unmatched<'a>) -> Option<&'static str> {
        let same = self.exact.get(&*old.tokens).map_or(&[][..], Vec::as_slice);
        if !old.asserts {
            let mut alike = self.by_start.get(&old.tokens.first()).into_iter().flatten().take(MAX_CANDIDATES);
            let is_kept = !same.is_empty() || alike.any(|new| vocabulary::only_grows(&old.tokens, &new.tokens));
            return (!is_kept).then_some("has changed inputs, set-up or expected values");
        }
        let mut first = None;
        let left = unmatched.entry(&old.tokens).or_insert_with(|| same.iter().copied().collect());
        for (at, &new) in left.iter().enumerate().take(MAX_CANDIDATES) {
            let has_same_inputs =
                old.inputs.iter().all(|old| new.inputs.iter().any(|new| vocabulary::only_grows(old, new)));
            let how = match () {
                () if !only_adds(&new.guards, &old.guards) => {
                    "now has an assertion under a condition or an exception handler"
                }
                () if new.exits > old.exits => "can now return before an assertion",
                () if !has_same_inputs => "has changed inputs, set-up or expected values",
                () => {
                    left.remove(at);
                    return None;
                }
            };
            first = first.or(Some(how));
        }
        first.or(Some("had an assertion removed or altered"))
    }
}
