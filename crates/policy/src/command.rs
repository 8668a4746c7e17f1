//! The verdict on a shell command.

use std::cell::LazyCell;

use crate::judge::{ask_each_time, asked_by, denied_by, deny};
use crate::pattern::Match;
use crate::rule::{COMMAND_TOOL, Scope, trim};
use crate::shell::{MAX_BYTES, Part, Role, Script, excerpt, is_temporary};
use crate::{Basis, Policy, Rule, Verdict, always};

struct Command<'a, F> {
    tool: &'a str,
    text: &'a str,
    network: bool,
    /// Most verdicts under `auto` need no parse.
    script: LazyCell<Script, F>,
}

impl Policy {
    pub(crate) fn judge_command(&self, tool: &str, text: &str, network: bool) -> Verdict {
        if text.len() > MAX_BYTES {
            return deny("the command is longer than 128 KiB; put it in a file and run that");
        }
        let command = Command { tool, text: trim(text), network, script: LazyCell::new(|| Script::parse(text)) };
        let (denying, asking) = (command.strongest(&self.rules.deny), command.strongest(&self.rules.ask));
        if let Some((Match::Yes, rule)) = denying {
            denied_by(rule)
        } else if let Some(what) = self.read_only.then(|| command.plain_effect()).flatten() {
            deny(format!("the task is read-only, and {what}"))
        } else if let Some((Match::Yes, rule)) = asking {
            asked_by(rule)
        } else if let Some((_, rule)) = denying.or(asking) {
            ask_each_time(format!("the rule {rule} may apply, and the command's text does not settle that"))
        } else if command.may_push() {
            ask_each_time("it may push, and every push is confirmed")
        } else if !self.sandboxed {
            ask_each_time("there is no sandbox, so every command is confirmed")
        } else if self.auto && !network {
            Verdict::Allow(Basis::Auto)
        } else {
            command.by_allow_rules(&self.rules.allow)
        }
    }
}

impl<F: FnOnce() -> Script> Command<'_, F> {
    fn is_named_by(&self, rule: &Rule) -> bool {
        rule.names(self.tool) || rule.names(COMMAND_TOOL)
    }

    /// The ask or deny rule that applies most surely.
    fn strongest<'r>(&self, rules: &'r [Rule]) -> Option<(Match, &'r Rule)> {
        let matches = rules.iter().rev().map(|rule| (self.caught_by(rule), rule));
        matches.filter(|(found, _)| *found > Match::No).max_by_key(|(found, _)| *found)
    }

    fn caught_by(&self, rule: &Rule) -> Match {
        let surely = |yes| if yes { Match::Yes } else { Match::No };
        match &*rule.scope {
            Scope::Path(_) => surely(self.script.writes.iter().any(|path| rule.guards("write_file", &path.text))),
            _ if !self.is_named_by(rule) || (rule.network && !self.network) => Match::No,
            Scope::Everything => Match::Yes,
            Scope::Definition(_) => surely(false),
            Scope::Exactly(text) => surely(text == self.text),
            Scope::Words(words, _) if words.is_anything() => Match::Yes,
            Scope::Words(words, _) => {
                let floor = if self.hides_programs() { Match::Maybe } else { Match::No };
                self.script.parts.iter().map(|part| words.catches(part)).fold(floor, Match::max)
            }
        }
    }

    fn hides_programs(&self) -> bool {
        self.script.doubt.is_some() || self.script.parts.iter().any(|part| part.role == Role::Hidden)
    }

    fn plain_effect(&self) -> Option<String> {
        if self.network {
            return Some("the command asks for the network".into());
        }
        let mut targets = self.script.writes.iter();
        let target = targets.find(|path| !path.prefix().is_empty() && !is_temporary(path));
        let part = || self.script.parts.iter().find(|part| part.plainly_writes());
        let written = target.map(|path| format!("the command writes to {}", excerpt(&path.text)));
        written.or_else(|| part().map(|part| format!("{} writes", part.excerpt())))
    }

    fn may_push(&self) -> bool {
        let mut letters = self.text.replace(['\'', '"', '\\', '\n'], "");
        letters.make_ascii_lowercase();
        let (git, push) = (letters.contains("git"), letters.contains("push"));
        (git || push) && (self.script.parts.iter().any(Part::may_push) || (git && push && self.hides_programs()))
    }

    fn by_allow_rules(&self, rules: &[Rule]) -> Verdict {
        let usable = |rule: &&Rule| self.is_named_by(rule) && (rule.network || !self.network);
        let rules: Vec<_> = rules.iter().filter(usable).collect();
        if rules.iter().any(|rule| self.is_wholly_covered_by(rule)) {
            return Verdict::Allow(Basis::Rule);
        }
        let script = &*self.script;
        let covered = |part: &Part| rules.iter().any(|rule| rule.covers(part));
        let open: Vec<_> = script.parts.iter().filter(|part| !part.is_read_only() && !covered(part)).collect();
        let written = script.writes.first().map(|path| format!("it writes to {}", excerpt(&path.text)));
        let (why, parts) = match (script.doubt.clone().or(written), open.first()) {
            (Some(why), _) => (why, [].as_slice()),
            (None, Some(part)) => (format!("{} is not known to be read-only", part.excerpt()), open.as_slice()),
            (None, None) if !self.network && script.parts.iter().all(Part::is_read_only) => {
                return Verdict::Allow(Basis::ReadOnlyCommand);
            }
            (None, None) if script.parts.iter().any(covered) => return Verdict::Allow(Basis::Rule),
            (None, None) => (String::new(), [].as_slice()),
        };
        let why = if self.network { "it asks for the network".into() } else { why };
        Verdict::Ask { why, always: always::for_command(self.text, parts, self.network) }
    }

    fn is_wholly_covered_by(&self, rule: &Rule) -> bool {
        match &*rule.scope {
            Scope::Everything => true,
            Scope::Exactly(text) => text == self.text,
            Scope::Words(words, text) => text == self.text && !words.has_wildcard(),
            Scope::Path(_) | Scope::Definition(_) => false,
        }
    }
}

impl Rule {
    pub(crate) fn covers(&self, part: &Part) -> bool {
        matches!(&*self.scope, Scope::Words(words, _) if words.covers(part))
    }
}
