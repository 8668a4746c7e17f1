//! Records the moves of a spell of rewrites.

use super::{Cause, Phase, Restoring, State};
use crate::{Rewrite, Rewriting};

impl State {
    pub(super) fn rewrote(&mut self, rewrite: &Rewrite) {
        self.phase = Phase::Rewrite;
        match (rewrite, &mut self.attempt.rewriting) {
            (Rewrite::Due { evidence }, _) => {
                (self.phase, self.attempt.has_rewritten) = (Phase::Locate(evidence.clone().into()), true);
            }
            (Rewrite::Begun { suspects, base, failure }, rewriting) => {
                let (suspects, base, failure) = (suspects.clone(), base.clone(), failure.clone());
                let afresh = base != self.tree;
                self.restoring = afresh.then(|| Restoring { to: base.clone(), cause: Cause::Afresh });
                *rewriting = Some(Rewriting { suspects, failure, samples: 0, base, afresh, trial: None });
            }
            (Rewrite::Barren, Some(rewriting)) => rewriting.samples += 1,
            (Rewrite::Proposed { suspect, call }, Some(rewriting)) => {
                (rewriting.samples, rewriting.trial) = (rewriting.samples + 1, Some(suspect.clone()));
                self.queue(call, None);
            }
            (Rewrite::TakenBack, Some(rewriting)) => {
                rewriting.trial = None;
                self.restoring = Some(Restoring { to: rewriting.base.clone(), cause: Cause::Trial });
            }
            (Rewrite::Kept { answer }, rewriting) => {
                (*rewriting, self.phase, self.answer) = (None, Phase::Concluded, answer.clone());
                self.attempt.has_rewritten = false;
            }
            _ => self.stop_rewriting(),
        }
    }

    /// Nothing may be taken back that would take a person's edit with it.
    pub(super) fn edited_by_hand(&mut self) {
        self.attempt.is_edited_by_hand = true;
        match &mut self.attempt.rewriting {
            // No rewrite is in the workspace yet.
            Some(rewriting) if self.phase == Phase::Rewrite => rewriting.base = self.tree.clone(),
            _ => self.stop_rewriting(),
        }
    }

    /// The checks then judge the workspace as it stands.
    pub(super) fn stop_rewriting(&mut self) {
        self.attempt.rewriting = None;
        if self.phase == Phase::Rewrite {
            self.phase = Phase::Concluded;
        }
    }
}
