//! Every word that a model reads about the built-in tools. Each request pays for them, so a test caps their size.

#[path = "skills.rs"]
pub mod skills;

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

use Kind::{Boolean, Integer, OneOf, Text};

pub const FILES: &[Definition] = &[
    Definition {
        name: "read_file",
        description: "Returns a file's text. Use before editing; not to find code (search_code).",
        effect: Effect::Reads,
        required: &[("path", Text, "e.g. src/app.py")],
        optional: &[
            ("start_line", Integer, "From 1, e.g. 40"),
            ("end_line", Integer, "Inclusive, e.g. 90"),
            ("encoding", Text, "If not UTF-8, e.g. gbk"),
        ],
    },
    Definition {
        name: "list_files",
        description: "Returns the paths under a folder, less ignored ones. Use to find files by name, not by content.",
        effect: Effect::Reads,
        required: &[],
        optional: &[("path", Text, "e.g. src"), ("glob", Text, "e.g. *.py")],
    },
    Definition {
        name: "edit_file",
        description: "Replaces text in a file. Use for changes, not new files. Returns the line changed, or the \
                      nearest text if none matches.",
        effect: Effect::Writes,
        required: &[
            ("path", Text, "e.g. src/app.py"),
            ("old_text", Text, "Exact and unique in the file, e.g. return x"),
            ("new_text", Text, "e.g. return x + 1"),
        ],
        optional: &[("all", Boolean, "Every match, e.g. true"), ("encoding", Text, "If not UTF-8, e.g. gbk")],
    },
    Definition {
        name: "write_file",
        description: "Writes a whole file. Use for new files, not small changes (edit_file). Returns its line count.",
        effect: Effect::Writes,
        required: &[("path", Text, "e.g. src/new.py"), ("content", Text, "All its text, e.g. x = 1")],
        optional: &[],
    },
    Definition {
        name: "delete_file",
        description: "Deletes a file. Use when it must go; not for folders. Returns its path.",
        effect: Effect::Writes,
        required: &[("path", Text, "e.g. old.py")],
        optional: &[],
    },
];

pub const SEARCH: &[Definition] = &[Definition {
    name: "search_code",
    description: "Searches file contents. Use to find code, not file names (list_files). Returns path:line:text.",
    effect: Effect::Reads,
    required: &[("query", Text, "e.g. def load_")],
    optional: &[
        (
            "mode",
            OneOf(&["regex", "symbol", "meaning"]),
            "Default regex; e.g. symbol for a name, meaning for a question",
        ),
        ("glob", Text, "e.g. *.py"),
    ],
}];

pub const SHELL: &[Definition] = &[
    Definition {
        name: "run_command",
        description: "Runs bash in a sandbox at the workspace root. Use to test and build, not to read or edit files. \
                      Returns output and exit code.",
        effect: Effect::Runs,
        required: &[("command", Text, "e.g. pytest -q")],
        optional: &[
            ("timeout_seconds", Integer, "Default 120, e.g. 600"),
            ("background", Boolean, "Return an id at once, e.g. true for a server"),
            ("network", Boolean, "e.g. true to install packages"),
        ],
    },
    Definition {
        name: "read_background",
        description: "Returns a background command's new output. Use to watch or stop one; not for other commands.",
        effect: Effect::Polls,
        required: &[("id", Integer, "e.g. 1")],
        optional: &[("stop", Boolean, "e.g. true")],
    },
];

pub struct Definition {
    pub name: &'static str,
    description: &'static str,
    effect: Effect,
    required: &'static [Parameter],
    optional: &'static [Parameter],
}

/// Name, type and description.
type Parameter = (&'static str, Kind, &'static str);

enum Kind {
    Text,
    Integer,
    Boolean,
    OneOf(&'static [&'static str]),
}

#[derive(PartialEq)]
enum Effect {
    Reads,
    /// Reads something that moves on by itself, so asking again is not a loop.
    Polls,
    Writes,
    Runs,
}

impl Definition {
    pub fn tool(&self) -> Tool {
        let properties = self.required.iter().chain(self.optional).map(|(name, kind, description)| {
            let mut schema = match kind {
                Text => json!({"type": "string"}),
                Integer => json!({"type": "integer"}),
                Boolean => json!({"type": "boolean"}),
                OneOf(values) => json!({"type": "string", "enum": values}),
            };
            schema["description"] = (*description).into();
            ((*name).to_owned(), schema)
        });
        let mut schema = JsonObject::new();
        schema.insert("type".into(), "object".into());
        schema.insert("properties".into(), Value::Object(properties.collect()));
        if !self.required.is_empty() {
            schema.insert("required".into(), self.required.iter().map(|(name, ..)| *name).collect());
        }
        let annotations = ToolAnnotations::new()
            .read_only(matches!(self.effect, Effect::Reads | Effect::Polls))
            .idempotent(self.effect == Effect::Reads)
            .open_world(self.effect == Effect::Runs);
        Tool::new(self.name, self.description, schema).annotate(annotations)
    }

    /// Such as `list_files(path?, glob?)`.
    pub fn signature(&self) -> String {
        let required = self.required.iter().map(|(name, ..)| (*name).to_owned());
        let names: Vec<String> = required.chain(self.optional.iter().map(|(name, ..)| format!("{name}?"))).collect();
        format!("{}({})", self.name, names.join(", "))
    }
}
