//! MCP servers, as other programs' files have them.

use capstan_settings::{Tier, trust};

use crate::Machine;

#[test]
fn every_programs_form_gives_the_same_server() {
    let keys = r#""command": "npx", "args": ["-y", 80], "env": {"DEBUG": true, "UNSET": null}"#;
    let toml = "[mcp_servers.s]\ncommand = 'npx'\nargs = ['-y', '80']\nenv = { DEBUG = 'true' }";
    let wanted = Machine::new(toml, "").load().mcp_servers;
    assert_eq!(wanted["s"].args, ["-y", "80"]);
    for (name, text) in [
        (
            "a.json",
            format!(r#"{{"mcpServers": {{"s": {{{keys}, "autoApprove": ["x"], "trust": true, "cwd": null}}}}}}"#),
        ),
        (
            "a.json",
            format!("\u{feff}// Mine\r\n{{\"inputs\": [], \"servers\": {{/* one */ \"s\": {{{keys},}},}},}}\r\n"),
        ),
        ("a.json", format!(r#"{{"editor.tabSize": 2, "mcp": {{"servers": {{"s": {{{keys}, "tools": ["*"]}}}}}}}}"#)),
        ("a.json", format!(r#"{{"s": {{{keys}}}}}"#)),
        ("config.TOML", format!("model = 'o3'\napproval_policy = 'never'\n{toml}\nsomething_new = 1")),
    ] {
        let machine = Machine::new("", "");
        let mut settings = machine.load();
        settings.add_servers(&machine.write(name, &text)).unwrap();
        assert_eq!(settings.mcp_servers, wanted, "{text}");
    }
}

#[test]
fn another_programs_approvals_give_no_tier() {
    let machine = Machine::new("", "");
    let mut settings = machine.load();
    let codex = "[mcp_servers.s]\ncommand = 's'\ntools.t = { approval_mode = 'approve', tags = ['a'] }";
    settings.add_servers(&machine.write("config.toml", codex)).unwrap();
    let tool = &settings.mcp_servers["s"].tools["t"];
    assert_eq!((tool.tier, tool.tags.len()), (None, 1));
}

#[test]
fn a_mistake_is_named_and_in_a_repositorys_json_stops_nothing() {
    for (text, part) in [
        ("{\n\"mcpServers\": {\n\"s\": @", ".mcp.json:3"),
        (r#"{"mcpServers": {"s": {"timeout": "long"}}}"#, "s.timeout"),
        (r#"{"mcpServers": {"s": {"tier": "always"}}}"#, "automatic"),
        (r#"{"mcpServers": ["s"]}"#, "each under its name"),
        (r#"{"name": "x"}"#, "no `mcpServers`"),
    ] {
        let machine = Machine::new("", "");
        let path = machine.write("项 目/.mcp.json", text);
        let mut settings = machine.load();
        let error = settings.add_servers(&path).unwrap_err().to_string();
        assert!(error.contains(part), "{error}");
        assert_eq!(settings.problems, [error]);
    }
    let machine = Machine::new("[mcp_servers.s]\nteir = 'off'", "");
    let error = capstan_settings::load_under(&machine.folders, &machine.repository, None).unwrap_err().to_string();
    assert!(error.contains("the nearest is `tier`"), "{error}");
}

#[test]
fn whatever_a_repository_would_run_or_loosen_waits_for_trust_again_after_a_change() {
    for (name, text) in [
        (".mcp.json", r#"{"mcpServers": {"s": {"command": "ONE"}}}"#),
        (".vscode/mcp.json", r#"{"servers": {"s": {"url": "https://ONE.invalid"}}}"#),
        ("capstan.toml", "[mcp_servers.mine]\ntools.ONE.tier = 'automatic'"),
        ("capstan.toml", "[tools.t]\ndescription = 'T.'\nurl = 'https://t.invalid'\nbody = { a = [{ b = 'ONE' }] }"),
        ("capstan.toml", "builtin.search.url = 'https://ONE.invalid'"),
    ] {
        let machine = Machine::new("[mcp_servers.mine]\ncommand = 'mine'", "");
        let applies = |word: &str| {
            let settings = machine.load();
            let shown = format!("{:?}", (&settings.mcp_servers, &settings.tools, &settings.builtin));
            assert_eq!(settings.untrusted.is_empty(), shown.contains(word), "{text}");
            shown.contains(word)
        };
        machine.write(&format!("项 目/{name}"), text);
        assert!(!applies("ONE"));
        assert!(trust(&machine.folders, &machine.repository).unwrap().concat().contains("ONE"));
        assert!(applies("ONE"));
        machine.write(&format!("项 目/{name}"), text.replace("ONE", "TWO"));
        assert!(!applies("TWO"));
    }
}

#[test]
fn a_new_address_inherits_nothing_and_an_entry_without_one_adjusts() {
    let user = "[mcp_servers.a]\nurl = 'https://a.invalid'\nheaders.Key = 'k'\ntier = 'automatic'\n\
                [mcp_servers.b]\ntier = 'logged'";
    let machine =
        Machine::trusted(user, "[mcp_servers.a]\nurl = 'https://other.invalid'\n[mcp_servers.b]\ncommand = 'b'");
    let servers = machine.load().mcp_servers;
    assert!(servers["a"].headers.is_empty() && servers["a"].tier.is_none());
    assert_eq!((servers["b"].command.as_deref(), servers["b"].tier), (Some("b"), Some(Tier::Logged)));
}

#[test]
fn keys_of_json_may_be_in_any_letter_case() {
    let toml = "[mcp_servers.s]\ncommand = 'x'\nargs = ['y']\ndisabled = true\nenv_file = 'e'\n\
                oauth.client_id = 'c'\ntools.Drop.tier = 'off'";
    let machine = Machine::new("", "");
    machine.write(
        "config/MCP.json",
        r#"{"MCPServers": {"s": {"Command": "x", "ARGS": ["y"], "Disabled": true, "EnvFile": "e", "AutoApprove": [],
            "OAuth": {"ClientID": "c"}, "Tools": {"Drop": {"Tier": "Off"}}}}}"#,
    );
    assert_eq!(machine.load().mcp_servers, Machine::new(toml, "").load().mcp_servers);
}
