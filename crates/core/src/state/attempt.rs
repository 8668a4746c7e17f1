//! What a step has tried so far.

use std::collections::VecDeque;

use crate::{Rewriting, Tree};

/// What starts afresh with each step and each new instruction.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Attempt {
    pub from: Tree,
    pub calls: usize,
    pub calls_at_stock: usize,
    /// Fingerprints of the latest calls, each with the tree that it ran on.
    pub recent: VecDeque<u64>,
    /// The most often that a call of the last reply has been made.
    pub repeats: usize,
    pub told_of_repeats: bool,
    pub rounds: usize,
    /// The tree that last failed its checks, and how much it broke.
    pub failed: Option<(Tree, usize)>,
    /// What the model was told of that failure.
    pub account: String,
    /// How often in a row the tree changed while it was being verified.
    pub unsettled: usize,
    pub rolled_back: bool,
    pub own_test_failed: bool,
    pub told_to_plan: bool,
    /// How many calls in a row replaced a text with itself.
    pub idle_edits: usize,
    /// Calls that failed, were repeats or changed nothing.
    pub wasted_calls: usize,
    pub edits: usize,
    /// The request is to make the checks pass.
    pub wants_a_pass: bool,
    pub rewriting: Option<Rewriting>,
    pub has_rewritten: bool,
    pub is_edited_by_hand: bool,
}

impl Attempt {
    pub(super) fn from(tree: &Tree) -> Self {
        Self {
            from: tree.clone(),
            calls: 0,
            calls_at_stock: 0,
            recent: VecDeque::new(),
            repeats: 0,
            told_of_repeats: false,
            rounds: 0,
            failed: None,
            account: String::new(),
            unsettled: 0,
            rolled_back: false,
            own_test_failed: false,
            told_to_plan: false,
            idle_edits: 0,
            wasted_calls: 0,
            edits: 0,
            wants_a_pass: false,
            rewriting: None,
            has_rewritten: false,
            is_edited_by_hand: false,
        }
    }
}
