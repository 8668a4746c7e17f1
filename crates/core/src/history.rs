//! What a person asks about a task's past, as a view of the journal: its request, its snapshots and its cost.

use std::collections::BTreeMap;

use crate::{CallId, Event, Stage, Tree, Usage};

#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub tree: Tree,
    pub cause: String,
    /// The snapshot that `undo` goes to from this one.
    pub previous: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct History {
    pub request: String,
    /// By number; 0 is the start.
    pub snapshots: Vec<Snapshot>,
    pub spending: BTreeMap<(String, Stage), Usage>,
    headlines: BTreeMap<CallId, String>,
    undoing: Option<usize>,
}

impl Default for History {
    fn default() -> Self {
        Self {
            request: String::new(),
            snapshots: vec![Snapshot { tree: Tree::start(), cause: "the start".into(), previous: None }],
            spending: BTreeMap::new(),
            headlines: BTreeMap::new(),
            undoing: None,
        }
    }
}

impl History {
    pub fn apply(&mut self, event: &Event) {
        if let Some(spent) = event.spent() {
            *self.spending.entry((spent.model.clone(), spent.stage)).or_default() += spent.usage;
        }
        let latest = Some(self.snapshots.len() - 1);
        match event {
            Event::Said { text, .. } if self.request.is_empty() => self.request = text.clone(),
            Event::Replied { calls, .. } => self.headlines = calls.iter().map(|call| (call.id, call.headline())).collect(),
            Event::Snapshot { tree, call } => {
                let cause = call.and_then(|call| self.headlines.get(&call)).map_or("a change from outside", String::as_str);
                self.snapshots.push(Snapshot { tree: tree.clone(), cause: cause.into(), previous: latest });
            }
            Event::Undoing { number, .. } => self.undoing = Some(*number),
            Event::NotRestored { .. } => self.undoing = None,
            Event::Restored { tree, .. } => {
                // A second undo goes further back instead of undoing the first.
                let (cause, previous) = match self.undoing.take() {
                    Some(number) => (format!("undo to {number}"), self.snapshots.get(number).and_then(|to| to.previous)),
                    None => ("a roll-back".into(), latest),
                };
                self.snapshots.push(Snapshot { tree: tree.clone(), cause, previous });
            }
            _ => {}
        }
    }
}
