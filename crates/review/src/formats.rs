//! A review as people, code scanners and CI services read it.

use std::collections::BTreeMap;
use std::str::FromStr;

use capstan_text::{digest, printable};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{Finding, Review, Severity, code, inert};

const IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Markdown,
    Json,
    Sarif,
    /// The workflow commands of GitHub Actions, which become annotations.
    GitHub,
    /// GitLab's Code Quality report.
    GitLab,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Ok(match name.to_lowercase().as_str() {
            "markdown" | "md" => Self::Markdown,
            "json" => Self::Json,
            "sarif" => Self::Sarif,
            "github" => Self::GitHub,
            "gitlab" => Self::GitLab,
            _ => return Err("use markdown, json, sarif, github or gitlab"),
        })
    }
}

impl Review {
    pub fn written(&self, format: Format) -> String {
        match format {
            Format::Markdown => self.markdown(),
            Format::Json => format!("{}\n", json!(self)),
            Format::Sarif => format!("{}\n", self.sarif()),
            Format::GitHub => self.annotations(),
            Format::GitLab => format!("{}\n", self.code_quality()),
        }
    }

    fn markdown(&self) -> String {
        let finding = |Finding { severity, path, line, message, deleted }: &Finding| {
            let (place, gone) = (code(&format!("{path}:{line}")), if *deleted { " (deleted)" } else { "" });
            format!("- **{severity}** {place}{gone}: {}\n", inert(message))
        };
        let mut failed: BTreeMap<&str, String> = BTreeMap::new();
        for it in &self.failed {
            *failed.entry(&it.why).or_default() +=
                &format!("  - {}, lines {} to {}\n", code(&it.path), it.start_line, it.end_line);
        }
        let failed = failed
            .iter()
            .map(|(why, lines)| format!("- Failed: {}\n{lines}", inert(&why.replace("\n hint:", "; hint:"))));
        let skipped = self.skipped.iter().map(|it| format!("- {}: {}\n", code(&it.path), it.why));
        let rules = self.rules.iter().map(|path| code(path)).collect::<Vec<_>>().join(", ");
        let rules = (!rules.is_empty()).then(|| format!("- Rules: {rules}\n"));
        let notes = self.notes.iter().map(|note| format!("- Note: {}\n", inert(note)));
        let sections: [(&str, String); 3] = [
            ("Findings", self.findings.iter().map(finding).collect()),
            ("Not reviewed", failed.chain(skipped).collect()),
            (
                "Basis",
                [format!("- Drafted by the model {}\n", code(&self.model))]
                    .into_iter()
                    .chain(rules)
                    .chain(notes)
                    .collect(),
            ),
        ];
        let sections =
            sections.iter().filter(|(_, list)| !list.is_empty()).map(|(title, list)| format!("\n## {title}\n\n{list}"));
        format!("# Review of {}\n\n{}\n{}", inert(&self.of), self.summary, sections.collect::<String>())
    }

    fn sarif(&self) -> Value {
        // Square brackets make links in a message, and braces placeholders.
        let message = |text: &str| {
            let text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
            json!({"text": text.replace('{', "{{").replace('}', "}}")})
        };
        let place = |path: &str, first: usize, last: usize| {
            let (uri, region) =
                (utf8_percent_encode(path, IN_URI).to_string(), json!({"startLine": first, "endLine": last}));
            json!([{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}])
        };
        let level = |severity| by(severity, ["error", "error", "warning", "note"]);
        let rules = Severity::ALL.map(|severity| {
            let about = json!({"text": format!("A model's finding of {severity} severity")});
            json!({"id": severity, "shortDescription": about, "defaultConfiguration": {"level": level(severity)}})
        });
        let results = self.findings.iter().map(|it| {
            let locations = place(&it.path, it.line, it.line);
            json!({"ruleId": it.severity, "level": level(it.severity), "message": message(&it.message), "locations": locations})
        });
        let failed = self.failed.iter().map(|it| {
            let locations = place(&it.path, it.start_line, it.end_line);
            json!({"level": "error", "message": message(&format!("Not reviewed: {}", it.why)), "locations": locations})
        });
        let notes = [&self.summary]
            .into_iter()
            .chain(&self.notes)
            .map(|note| json!({"level": "note", "message": message(note)}));
        let run = json!({
            "tool": {"driver": {"name": "Capstan", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": self.complete, "toolExecutionNotifications": failed.chain(notes).collect::<Value>()}],
            "results": results.collect::<Value>(),
        });
        json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
    }

    /// The findings, after one for each span that was not reviewed: these formats have no other way to tell it.
    fn remarks(&self) -> impl Iterator<Item = (Severity, &str, usize, String)> {
        let failed = self.failed.iter().map(|it| {
            let text = format!("Lines {} to {} were not reviewed: {}", it.start_line, it.end_line, it.why);
            (Severity::High, it.path.as_str(), it.start_line, text)
        });
        failed.chain(self.findings.iter().map(|it| (it.severity, it.path.as_str(), it.line, it.message.clone())))
    }

    fn annotations(&self) -> String {
        let data = |text: &str| printable(text).replace('%', "%25").replace('\n', "%0A");
        let command = |(severity, path, line, text): (Severity, &str, usize, String)| {
            let level = by(severity, ["error", "error", "warning", "notice"]);
            let path = data(path).replace(':', "%3A").replace(',', "%2C");
            format!("::{level} file={path},line={line},title=Capstan ({severity})::{}\n", data(&text))
        };
        self.remarks().map(command).collect()
    }

    fn code_quality(&self) -> Value {
        let issue = |(severity, path, line, text): (Severity, &str, usize, String)| {
            json!({
                "fingerprint": digest(format!("{path}\n{line}\n{text}").as_bytes()),
                "description": text,
                "check_name": "capstan-review",
                "severity": by(severity, ["critical", "major", "minor", "info"]),
                "location": {"path": path, "lines": {"begin": line}},
            })
        };
        self.remarks().map(issue).collect()
    }
}

fn by(severity: Severity, words: [&'static str; 4]) -> &'static str {
    words[severity as usize]
}
