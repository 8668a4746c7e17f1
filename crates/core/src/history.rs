//! What a person asks about a task's past, as a view of the journal: its request, its snapshots and its cost.

use std::collections::{BTreeMap, BTreeSet};

use crate::{CallId, Effect, Event, Stage, Tree, Usage};

/// The request of a relay, unless it is a draft and says of what.
const RELAYED: &str = "(tool calls with no model)";

#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub tree: Tree,
    pub cause: String,
    /// The snapshot that `undo` goes to from this one.
    previous: Option<usize>,
    /// A person changed the files, not the task.
    outside: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct History {
    pub request: String,
    /// By number; 0 is the start.
    pub snapshots: Vec<Snapshot>,
    pub spending: BTreeMap<(String, Stage), Usage>,
    /// The calls for which a child was to start.
    pub children: BTreeSet<CallId>,
    headlines: BTreeMap<CallId, String>,
    undoing: Option<usize>,
}

impl Default for History {
    fn default() -> Self {
        Self {
            request: String::new(),
            snapshots: vec![Snapshot {
                tree: Tree::start(),
                cause: "the start".into(),
                previous: None,
                outside: false,
            }],
            spending: BTreeMap::new(),
            children: BTreeSet::new(),
            headlines: BTreeMap::new(),
            undoing: None,
        }
    }
}

impl History {
    /// The snapshot before the task's own last change.
    pub fn before_last_change(&self) -> Option<usize> {
        let mut chain = std::iter::successors(self.snapshots.last(), |snapshot| self.snapshots.get(snapshot.previous?));
        chain.find(|snapshot| !snapshot.outside)?.previous
    }

    pub fn apply(&mut self, event: &Event) {
        if let Some(spent) = event.spent() {
            *self.spending.entry((spent.model.clone(), spent.stage)).or_default() += spent.usage;
        }
        let latest = Some(self.snapshots.len() - 1);
        match event {
            Event::Started { setup, .. } if setup.relay => self.request = RELAYED.into(),
            Event::Said { text, .. } if matches!(self.request.as_str(), "" | RELAYED) => self.request = text.clone(),
            Event::CallStarted { call, effect: Effect::Delegate, .. } => drop(self.children.insert(*call)),
            _ if !event.calls().is_empty() => {
                self.headlines = event.calls().iter().map(|call| (call.id, call.headline())).collect()
            }
            Event::Snapshot { tree, call } => {
                let headline =
                    |call| self.headlines.get(&call).map_or("a check, a hook or a background command", String::as_str);
                let cause = call.map_or("a change from outside", headline);
                self.snapshots.push(Snapshot {
                    tree: tree.clone(),
                    cause: cause.into(),
                    previous: latest,
                    outside: call.is_none(),
                });
            }
            Event::Undoing { number, .. } => self.undoing = Some(*number),
            Event::NotRestored { .. } => self.undoing = None,
            Event::Restored { tree, .. } => {
                // A second undo goes further back instead of undoing the first.
                let (cause, previous) = match self.undoing.take() {
                    Some(number) => {
                        (format!("undo to {number}"), self.snapshots.get(number).and_then(|to| to.previous))
                    }
                    None => ("a roll-back".into(), latest),
                };
                self.snapshots.push(Snapshot { tree: tree.clone(), cause, previous, outside: false });
            }
            _ => {}
        }
    }
}
