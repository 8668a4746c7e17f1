//! The default tiers. Rules and commands are not read yet, so whatever they could decide asks.

use crate::{Act, Basis, Policy, Verdict};

impl Policy {
    pub fn judge(&self, tool: &str, act: &Act<'_>) -> Verdict {
        match act {
            Act::Read { .. } => Verdict::Allow(Basis::Automatic),
            Act::Write { undoable: true, .. } if !self.read_only => Verdict::Allow(Basis::Logged),
            _ => Verdict::Ask { why: format!("{tool} is confirmed"), always: Vec::new() },
        }
    }
}
