//! Finds the functions that a small model should write anew, and asks it for each rewrite.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use capstan_core::{Evidence, Input, Rewrite, Rewriting, Stage, Suspect, prompt};
use capstan_index::Source;
use capstan_model::{Begun, Failure};
use capstan_text::tokens;

use super::asking::{ask_funded, budget_left, spent, user, warned, wasted};
use super::{Sight, World};
use crate::Error;
use crate::files::named;
use crate::splice::{Cut, gist};

const FILES: usize = 5;
/// Of each such run of samples, the likeliest function gets three quarters. A change of function costs the server its cache.
const RUN: usize = 16;
const CONTEXT_TOKENS: usize = 500;
const MOST_OUTPUT: usize = 500;
const LARGEST_FILE: u64 = 1 << 20;
const CHECKING_TIME: Duration = Duration::from_secs(600);
const UNKNOWN_TRIAL_TIME: Duration = Duration::from_secs(60);
const LEAST_TRIAL_TIME: Duration = Duration::from_secs(3);

/// What this process knows of the rewrites so far.
#[derive(Default)]
pub(super) struct Trials {
    tried: BTreeSet<String>,
    /// Of the checks that have come to an end.
    longest_check: Option<Duration>,
    checking_time: Duration,
    timeouts: u32,
    /// The rewrite on trial.
    latest: String,
}

impl Trials {
    /// A rewrite may never return, so its checks get little more time than checks have needed. But a check that fails
    /// early says little of how long a pass takes, so each time-out doubles that.
    pub fn time_limit(&self) -> Duration {
        let usual = self.longest_check.map_or(UNKNOWN_TRIAL_TIME, |longest| LEAST_TRIAL_TIME + 10 * longest);
        usual.saturating_mul(2_u32.saturating_pow(self.timeouts))
    }

    pub fn checked(&mut self, time: Duration, timed_out: bool, is_trial: bool) {
        if is_trial {
            self.checking_time += time;
            self.timeouts += u32::from(timed_out && self.tried.remove(&self.latest));
        } else if !timed_out {
            self.longest_check = self.longest_check.max(Some(time));
        }
    }
}

fn text(bytes: &[u8]) -> String {
    capstan_checks::text(bytes).unwrap_or_default().into_owned()
}

impl World {
    pub(super) fn locate(&mut self, sight: Sight<'_>, evidence: &Evidence) -> Result<Vec<Input>, Error> {
        self.trials = Trials { longest_check: self.trials.longest_check, ..Trials::default() };
        let failures = evidence.at_start.iter().chain([&evidence.failure]).map(|ran| ran.excerpt.as_str());
        let request = evidence.anywhere.then(|| sight.conversation.latest_request());
        let words = request.into_iter().chain(failures).collect::<Vec<_>>().join("\n");
        let changes = self.workspace()?.workspace.changes(&named(&sight.state.tree))?;
        let texts =
            changes.iter().map(|it| [&it.before, &it.after].map(|side| text(side.as_deref().unwrap_or_default())));
        let texts: Vec<_> = texts.collect();
        let found = evidence.anywhere.then(|| self.around.index.candidates(&self.root(), &words, FILES).ok()).flatten();
        let mut sources: Vec<Source<'_>> = found.iter().flat_map(|found| found.sources()).collect();
        for (change, [before, now]) in changes.iter().zip(&texts) {
            match sources.iter_mut().find(|source| source.path == change.path) {
                Some(source) => (source.before, source.now) = (before, now),
                None => sources.push(Source { path: &change.path, before, now, line: None }),
            }
        }
        let suspects =
            capstan_index::suspects(&sources, &words, |it| evidence.anywhere || (it.is_changed && it.is_named));
        let ours = |it: capstan_index::Suspect| Suspect {
            path: it.path,
            name: it.function.name,
            place: it.function.place,
            is_new: it.is_new,
        };
        Ok(vec![Input::Located(suspects.into_iter().map(ours).collect())])
    }

    pub(super) async fn rewrite(&mut self, sight: Sight<'_>, rewriting: &Rewriting) -> Vec<Input> {
        let (suspect, sample) = turn(rewriting);
        let file = self.source(&suspect.path);
        let function = capstan_index::functions(&suspect.path, &file)
            .into_iter()
            .find(|it| (&it.name, it.place) == (&suspect.name, suspect.place));
        let cut = function.map(|function| Cut::new(&file, function, sample));
        // The model would not see a secret, and so could not keep it.
        let Some(cut) = cut.filter(|cut| sight.redactor.redact(&cut.old_text()) == cut.old_text()) else {
            return vec![Rewrite::Barren.into()];
        };
        let (filling, mut inputs) = self.fill(sight, &cut, (suspect, &rewriting.failure.excerpt), sample).await;
        let Some(filling) = filling else { return [inputs, vec![Rewrite::Over.into()]].concat() };
        let (old_text, new_text) = (cut.old_text(), cut.new_text(&filling));
        let after = cut.new_file(&new_text);
        let change = capstan_checks::Change {
            path: &suspect.path,
            before: Some(file.as_bytes()),
            after: Some(after.as_bytes()),
        };
        self.trials.latest = gist(&new_text);
        let differs = !filling.is_empty() && self.trials.latest != gist(&old_text);
        let is_new = differs && self.trials.tried.insert(self.trials.latest.clone());
        inputs.push(if is_new && capstan_checks::syntax_errors(&[change]).is_empty() {
            Input::Rewrote { suspect: suspect.clone(), old_text, new_text }
        } else {
            Rewrite::Barren.into()
        });
        inputs
    }

    /// Empty unless it is a plain file of a size that people write.
    fn source(&self, path: &str) -> String {
        let path = self.root().join(path);
        let is_plain = path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_FILE);
        is_plain.then(|| std::fs::read(path).ok()).flatten().map(|bytes| text(&bytes)).unwrap_or_default()
    }

    /// The model's lines for the gap, and the inputs that record their cost. `None` if no more can be asked for.
    async fn fill(
        &self,
        sight: Sight<'_>,
        cut: &Cut<'_>,
        (suspect, failure): (&Suspect, &str),
        sample: usize,
    ) -> (Option<String>, Vec<Input>) {
        let question = prompt::rewrite(&suspect.name, &cut.old_body(), &sight.redactor.redact(failure));
        let ((above, head), reader) = (cut.above(), cut.reader());
        let above = sight.redactor.redact(&above);
        let text = prompt::rewrite_begun(&suspect.path, &[tokens::tail(&above, CONTEXT_TOKENS), &head].concat());
        let cost = (tokens::estimate(&question) + tokens::estimate(&text)) as u64;
        let max_output = MOST_OUTPUT.min(100 + 2 * tokens::estimate(&cut.old_body()));
        let has_room = sight.state.budget_left_after(cost + max_output as u64).is_some()
            && self.trials.checking_time < CHECKING_TIME;
        let Some(model) = self.around.models.main.as_ref().filter(|model| model.is_small() && has_room) else {
            return (None, Vec::new());
        };
        let mut conversation = model.conversation(prompt::REWRITER, &[]);
        conversation.push(&user(&question));
        // The likeliest text comes first. After that, only what differs from it is of use.
        let temperature = if sample == 0 { 0.0 } else { 1.0 };
        let is_enough = Arc::new(move |reply: &str| reader.filling(reply).is_some());
        conversation.begin_reply(Begun { text, temperature, is_enough });
        let funds = (budget_left(sight.state), self.around.purse.as_ref());
        let Ok(outcome) = ask_funded(model, (&conversation, cost), max_output, funds, &mut |_| {}).await else {
            return (None, Vec::new());
        };
        let usage = outcome.as_ref().map_or_else(Failure::usage, |reply| reply.usage);
        let mut inputs = Vec::from_iter(wasted(spent(model, Stage::Reflect, usage)));
        match outcome {
            Ok(reply) => (Some(reader.filling(&reply.text).unwrap_or_default()), inputs),
            Err(failure) => {
                inputs.push(warned(format!("Going on without rewrites: {failure}")));
                (None, inputs)
            }
        }
    }
}

/// Whose turn it is, and how many that function has had.
fn turn(Rewriting { suspects, samples, .. }: &Rewriting) -> (&Suspect, usize) {
    let (run, at, most) = (samples / RUN, samples % RUN, RUN * 3 / 4);
    match suspects.len() - 1 {
        0 => (&suspects[0], *samples),
        _ if at < most => (&suspects[0], run * most + at),
        others => (&suspects[1 + run % others], run / others * (RUN - most) + at - most),
    }
}
