//! Typing, pasting, completing, and the history.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::Engine;
use capstan_testkit::ScriptedModel;

use super::pane::{Pane, model_flags};
use crate::database::stored::every_format;
use crate::project::{Project, done};
use crate::script::{assert_has, heard, listing};

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

#[test]
fn lines_and_pastes_arrive_whole_in_one_message() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![done()]));
    let pane = Pane::chat(&project, &model, "");
    pane.types("第一行");
    pane.press("C-j");
    pane.enter("second\\");
    pane.types("third");
    pane.press("M-Enter");
    pane.paste("a\tb\nc\n");
    pane.paste(&listing(20));
    pane.press("BSpace");
    pane.paste(&listing(300));
    pane.sees("› 第一行\n  second\n  third\n  a   b\n  c\n  [paste 2: 300 lines]");
    assert_eq!(model.count(), 0);
    pane.press("Enter");
    pane.sees("answered:");
    assert_has(&heard(&model), &[&format!("第一行\nsecond\nthird\na\tb\nc\n{}", listing(300).trim_end())]);
}

#[test]
fn the_cursor_counts_chinese_as_two_columns() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![done()]));
    let pane = Pane::chat(&project, &model, "");
    pane.types("报价单ab");
    pane.press("Left Left BSpace");
    pane.sees("› 报价ab");
    assert_eq!(pane.tmux(&["display", "-p", "#{cursor_x}"]).trim(), "6");
}

#[test]
fn the_history_outlives_the_process_and_holds_no_secret() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![done()]));
    project.settings("[model]\nkey_command = 'echo plain-words-of-a-key'\n");
    let pane = Pane::chat(&project, &model, "");
    for (round, message) in ["about apples", "use plain-words-of-a-key here"].iter().enumerate() {
        pane.enter(message);
        pane.sees_times("answered:", round + 1);
    }
    pane.press("C-c C-c");
    pane.is_back_at_the_shell(0);
    let file = fs::read_dir(project.state().join("history")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!fs::read_to_string(file).unwrap().contains("plain-words"));
    pane.launch(&model_flags(&model));
    pane.sees("Ask anything");
    pane.types("draft");
    for (key, shown) in [("Up", "› use "), ("Up", "› about apples"), ("Down", "› use "), ("Down", "› draft")] {
        pane.press(key);
        pane.sees(shown);
    }
    pane.press("C-r");
    pane.sees("Earlier messages");
    pane.enter("appl");
    pane.sees("› about apples");
}

#[test]
fn files_complete_unless_they_are_ignored_or_denied() {
    let files = [(".gitignore", "notes.log\n"), ("docs/my notes 报价.md", ""), ("notes.key", ""), ("notes.log", "")];
    let (project, model) = (Project::committed(&files), ScriptedModel::start(vec![done()]));
    let pane = Pane::chat(&project, &model, "");
    pane.types("看看@notes");
    let screen = pane.sees("▸ docs/my notes 报价.md");
    assert!(!screen.contains("notes.key") && !screen.contains("notes.log"), "{screen}");
    pane.press("Enter");
    pane.enter("please");
    pane.sees("answered:");
    assert_has(&heard(&model), &["看看@\"docs/my notes 报价.md\" please"]);
}

#[test]
fn a_dropped_or_mentioned_image_is_attached_and_a_broken_one_loses_no_text() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![done()]));
    let png = base64::prelude::BASE64_STANDARD.decode(PNG).unwrap();
    fs::write(project.home.join("a shot.PNG"), &png).unwrap();
    project.write("logo.png", &png);
    project.write("broken.png", "text");
    let pane = Pane::chat(&project, &model, "");
    pane.enter("see @broken.png here");
    pane.sees("is not a PNG");
    pane.sees("› see @broken.png here");
    pane.press("C-u");
    pane.types("compare @logo.png, and");
    pane.paste(&format!("'{}'", project.home.join("a shot.PNG").display()));
    pane.press("Enter");
    assert_has(&pane.sees("answered:"), &["with 2 images"]);
    assert_eq!(model.requests()[0].to_string().matches(PNG).count(), 2);
}

#[test]
fn the_draft_goes_to_the_users_editor_and_back() {
    let (project, model) = (Project::calculator(), ScriptedModel::start(vec![done()]));
    let pane = Pane::shell(&project, 100, 30);
    pane.enter("export EDITOR='sed -i s/apples/pears/'");
    pane.launch(&model_flags(&model));
    pane.sees("Ask anything");
    pane.types("about apples");
    pane.press("C-g");
    pane.sees("› about pears");
    pane.types(" too");
    pane.sees("› about pears too");
}

#[test]
fn a_history_stored_by_an_earlier_version_is_recalled() {
    for stored in every_format() {
        let model = ScriptedModel::start(vec![done()]);
        let chat = stored.command(&["--model=compatible/scripted", "--base-url", &model.url()]);
        let pane = Pane::shell(&stored.project, 100, 40);
        pane.enter(&format!("bwrap {}", shlex::try_join(chat.get_args().filter_map(|word| word.to_str())).unwrap()));
        pane.sees("tokens · context");
        pane.press("Up");
        pane.sees("› about apples");
    }
}
