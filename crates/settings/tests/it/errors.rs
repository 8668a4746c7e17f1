//! What a wrong file says.

use capstan_settings::load_under;

use crate::Machine;

#[test]
fn a_mistake_names_the_file_the_line_and_the_way_out() {
    for (text, place, hint) in [
        (b"auto = true\nbugdet = 5".as_slice(), ":2: unknown key `bugdet`", "nearest is `budget`"),
        (b"[model]\n\nBaseUrl = 'x'", ":3: unknown key `BaseUrl`", "nearest is `base_url`"),
        (b"[permission]", ":1: unknown key `permission`", "nearest is `permissions`"),
        (b"\nbudget = '5'", ":2: budget: invalid type", "a whole number"),
        ("budget\u{a0}= 5".as_bytes(), ":1: ", "retype the spaces"),
        (b"[prices.x]\ninput = 1", ":1: missing field `output`", "add that key"),
        (b"budget = 0", ":1: budget: 0 is too small", "larger"),
        (b"checks = 'make'", ":1: checks: invalid type", "a list"),
        (b"checks = ['']", ":1: checks: a check is empty", "a command"),
        (b"model = 5", ":1: model: invalid type", "PROVIDER/NAME"),
        (b"model = openai/x", ":1: model: ", "quotes"),
        (b"tool_calls = 'shema'", ":1: tool_calls: unknown value", "nearest is `schema`"),
        (b"[sandbox]\nbackend = 'None'", ":2: backend: no setting switches the sandbox off", "--no-sandbox"),
        (b"[permissions]\ndeny = [\n'delete_file',\n'Bash(rm)']", ":2: deny: the rule `Bash(rm)`", "TOOL(PATTERN)"),
        (b"[permissions]\ndeny_paths = ['{a']", ":2: deny_paths: a denied path", ".gitignore"),
        (br"permissions.deny_paths = ['secrets\prod']", ":1: permissions.deny_paths: a path has a back", "put /"),
        (br#"sandbox.files = ["C:\data"]"#, ":1: sandbox.files: ", "'single quotes'"),
        (b"```toml\nauto = true\n```", ":1: this is a Markdown fence", "remove"),
        (b"[permissions]\ndeny = ['run_comand']", ":2: deny: no tool is named", "nearest is `run_command`"),
        (b"[permissions]\nask = ['edit_file(db\\old)']", ":2: ask: a path has a backslash", "put /"),
        (b"[[hooks]]\ntools = ['edit_fiel']", ":2: tools: no tool is named", "nearest is `edit_file`"),
        (b"[[hooks]]\ntools = ['mcp__wiki__save']", ":2: tools: no tool is named", "write `wiki__save`"),
        (b"[[hooks]]\ncommand = ' '", ":2: command: the hook is empty", "a command"),
        (b"[prices.x]\ninput = -1\noutput = 1", ":2: input: this is not a price", "million"),
        (b"[cheap_model]\nproxy = 'x'", ": [cheap_model] names no model", "name ="),
        (b"\n# \xd6\xd0", " is not valid UTF-8 (byte 0xd6 on line 2)", "UTF-8"),
    ] {
        let machine = Machine::new("", "");
        let path = machine.write("config/capstan.toml", text);
        let error = load_under(&machine.folders, &machine.repository, None).unwrap_err().to_string();
        let (cause, next) = error.split_once("\n hint: ").unwrap();
        assert!(cause.starts_with(&format!("{}{place}", path.display())) && next.contains(hint), "{error}");
    }
}

#[test]
fn a_link_to_a_device_is_refused_unread() {
    let machine = Machine::new("", "");
    std::os::unix::fs::symlink("/dev/zero", machine.root.path().join("capstan.toml")).unwrap();
    let error = load_under(&machine.folders, machine.root.path(), None).unwrap_err();
    assert!(error.to_string().contains("it is not a file"), "{error}");
}
