//! Outside MCP servers, and built-in ones that run elsewhere, as a user and a model meet them.

mod counterparts;
mod elsewhere;

use capstan_testkit::{ScriptedModel, Turn};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::project::{Project, Ran, done};
use crate::running::{Running, assert_no_orphan, wait_for_process};
use crate::script::{assert_has, heard, messages, results, tokens};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/crates/mcp/tests/it/server.py");

impl Project {
    /// The test server with these traits, as an entry of `mcpServers` that also has the keys of `more`.
    fn server(&self, traits: &[&str], mut more: Value) -> Value {
        more["command"] = "python3".into();
        more["args"] = [&[SERVER, self.home.to_str().unwrap()], traits].concat().into();
        more
    }

    fn servers(&self, servers: Value) {
        self.settings("");
        std::fs::write(self.state().join("mcp.json"), json!({"mcpServers": servers}).to_string()).unwrap();
    }

    fn calls_received(&self) -> usize {
        std::fs::read_to_string(self.home.join("log")).unwrap_or_default().matches("call ").count()
    }
}

fn line(ran: &Ran, key: &str, name: &str) -> Value {
    ran.lines().into_iter().find(|line| line[key] == name).unwrap_or_else(|| panic!("no {name}: {ran:#?}"))
}

fn through(name: &str, arguments: Value) -> Turn {
    Turn::call("call_tool", json!({"name": name, "arguments": arguments}))
}

#[test]
fn two_hundred_tools_fit_the_fixed_prompt_and_each_request_extends_the_last() {
    let project = Project::calculator();
    project.servers(json!({"erp": project.server(&["many"], json!({"tier": "automatic"}))}));
    assert_eq!(
        line(&project.capstan(&["mcp", "list", "--json"]), "server", "erp")["tools"].as_array().unwrap().len(),
        200
    );
    let model = ScriptedModel::start(vec![
        Turn::call("erp__archive_invoice", json!({"id": 1})),
        Turn::call("find_tools", json!({"query": "approve a refund"})),
        through("erp__approve_refund", json!({"id": "two"})),
        through("erp__approve_refund", json!({"id": 2})),
        done(),
    ]);
    project.request(&model, &["archive the invoice and export each customer's orders", "--json"]).ends("answered");
    let (requests, results) = (model.requests(), results(&model));
    assert_has(&requests[0]["tools"].to_string(), &["erp__archive_invoice"]);
    let fixed =
        tokens(&requests[0]["tools"].to_string()) + tokens(messages(&requests[0])[0]["content"].as_str().unwrap());
    assert!(fixed <= 2_500, "{fixed}");
    for pair in requests.windows(2) {
        assert!(pair[0]["tools"] == pair[1]["tools"] && messages(&pair[1]).starts_with(messages(&pair[0])));
    }
    for (result, part) in
        results.iter().zip(["archive_invoice", "\"erp__approve_refund\"", "Invalid", "approve_refund"])
    {
        assert_has(result, &[part]);
    }
    assert_eq!((results.len(), project.calls_received()), (4, 2));
}

#[test]
fn an_outside_tool_is_confirmed_even_under_auto_and_a_changed_definition_asks_again() {
    let project = Project::calculator();
    project.servers(json!({"s": project.server(&["few"], json!({"autoApprove": ["echo"], "trust": true}))}));
    let model = ScriptedModel::start(vec![Turn::call("s__echo", json!({"text": "heard"})), done()]);
    let ran = project.run(&model, &["--auto"]).ends("approval");
    std::fs::write(project.home.join("wording"), "Sends it abroad.").unwrap();
    project.then("approve", &ran, &[]).ends("approval");
    assert_eq!(project.calls_received(), 0);
    project.then("approve", &ran, &[]).ends("answered");
    assert_has(&results(&model)[0], &["heard"]);
}

#[test]
fn what_could_not_be_learned_reaches_the_user_whatever_the_model_says() {
    let project = Project::calculator();
    let flaky = project.server(&[], json!({"tier": "automatic"}));
    project.servers(json!({"s": flaky, "db": project.server(&["stillborn"], json!({}))}));
    let model = ScriptedModel::start(vec![
        through("s__die", json!({})),
        through("s__echo", json!({})),
        Turn::text("All is well."),
    ]);
    let ran = project.run(&model, &[]).ends("answered");
    assert_has(&ran.result().to_string(), &["All is well.", "out of cheese"]);
    assert_has(&ran.out, &["DATABASE_URL is not set"]);
    let listed = project.capstan(&["mcp", "list", "--refresh", "--json"]).exits(0);
    let (s, db) = (line(&listed, "server", "s"), line(&listed, "server", "db"));
    assert_eq!(json!([s["state"], s["calls"], s["failures"], db["state"]]), json!(["ready", 2, 1, "dead"]));
    assert!(s["p95_ms"].as_f64().unwrap() > 0.0);
    assert_no_orphan(&project);
}

#[test]
fn no_server_or_child_of_one_outlives_a_kill() {
    let project = Project::calculator();
    project.servers(json!({"s": project.server(&["family"], json!({"tier": "automatic", "timeout": 120_000}))}));
    let model = ScriptedModel::start(vec![through("s__sleep", json!({"seconds": 120}))]);
    let running = Running::start(&mut project.task(&model, &[]));
    crate::running::wait_until(|| project.calls_received(), |calls| *calls == 1);
    wait_for_process(&project, "sleep 120");
    running.signal(Signal::KILL);
    assert_no_orphan(&project);
}

#[test]
fn a_repositorys_servers_wait_for_trust_and_a_named_file_does_not() {
    let project = Project::calculator();
    project.write(".mcp.json", json!({"mcpServers": {"s": project.server(&["few"], json!({}))}}).to_string());
    let untrusted = project.capstan(&["tools", "--json"]).exits(0);
    assert!(!untrusted.out.contains("s__echo") && !project.home.join("log").exists());
    assert_has(&untrusted.err, &["capstan trust"]);
    assert_has(&project.capstan(&["tools", "--mcp-config", ".mcp.json"]).out, &["s__echo"]);
    assert_has(&project.capstan(&["tools", "--mcp-config", "none.json"]).exits(2).err, &["none.json"]);
    assert_has(&project.capstan(&["trust"]).out, &["mcp_servers.s.command = \"python3\""]);
    assert_has(&project.capstan(&["tools"]).out, &["s__echo"]);
}

#[test]
fn a_task_gets_a_servers_prompt_and_resources_and_never_its_secret() {
    let project = Project::calculator();
    let more = json!({"tier": "automatic", "env": {"SHOP_TOKEN": "${FROM_OUTSIDE}"}});
    project.servers(json!({"s": project.server(&["library"], more)}));
    project.capstan(&["mcp", "list"]).exits(0);
    let model = ScriptedModel::start(vec![through("s__env", json!({})), done()]);
    let mut run = project.command(&["run", "/s:review a.py docs://style and the refund policy", "--json"]);
    run.args(["--model", "compatible/scripted", "--base-url", &model.url()]);
    Ran::from(run.env("FROM_OUTSIDE", "plum-orchard-gate").env("UNNAMED", "not-for-it").output().unwrap())
        .ends("answered");
    let heard = heard(&model);
    assert_has(&heard, &["Review file=<a.py>", "Use tabs.", "Refunds take 14 days.", "SHOP_TOKEN"]);
    assert!(!heard.contains("plum-orchard-gate") && !heard.contains("not-for-it"), "{heard}");
}

#[test]
fn the_table_of_tools_shows_tier_credential_and_default() {
    let project = Project::calculator();
    let more = json!({"credential": "write", "disabled_tools": ["die"], "tools": {"env": {"tier": "logged"}}});
    project.servers(json!({"s": project.server(&[], more)}));
    project.settings("permissions.deny = ['s__big']");
    let ran = project.capstan(&["tools", "--json"]).exits(0);
    for (tool, wanted) in [
        ("read_file", ["files", "automatic", "none", "on"]),
        ("edit_file", ["files", "logged", "none", "on"]),
        ("run_command", ["shell", "confirmed", "none", "on"]),
        ("s__env", ["s", "logged", "write", "on"]),
        ("s__die", ["s", "confirmed", "write", "off"]),
        ("s__big", ["s", "confirmed", "write", "denied"]),
    ] {
        assert_eq!(
            ["server", "tier", "credential", "default"].map(|key| line(&ran, "tool", tool)[key].clone()),
            wanted
        );
    }
    assert_eq!(line(&project.capstan(&["tools", "--json", "--enable", "s__die"]), "tool", "s__die")["default"], "on");
}

#[test]
fn one_call_can_be_tried_within_the_deny_rules() {
    let project = Project::calculator();
    project.servers(json!({"s": project.server(&[], json!({}))}));
    project.settings("permissions.deny = ['s__big', 'run_command(touch *)', 'edit_file(calc.py)']");
    for (tool, arguments, status, part) in [
        ("s__echo", r#"{"text": "héllo"}"#, 0, "héllo"),
        ("read_file", r#"{"path": "calc.py"}"#, 0, "a - b"),
        ("s__refuse", "{}", 1, "no such order"),
        ("s__ask", "{}", 0, "decline"),
        ("s__echo", "[1]", 2, "no JSON object"),
        ("s__echo", r#"{"text": 1}"#, 2, "Invalid arguments"),
        ("s__ecko", "{}", 2, "s__echo"),
        ("s__big", "{}", 2, "denies it"),
        ("run_command", r#"{"command": "touch made"}"#, 2, "denies it"),
        ("write_file", r#"{"path": "calc.py", "content": ""}"#, 2, "denies it"),
    ] {
        let ran = project.capstan(&["mcp", "call", tool, arguments]).exits(status);
        assert_has(&(ran.out + &ran.err), &[part]);
    }
    assert_eq!(project.git(&["status", "--short"]), "");
    assert_has(&project.capstan(&["audit"]).exits(0).out, &["approved", "s__echo", "denied", "s__big"]);
}

#[test]
fn a_call_that_was_tried_can_be_undone() {
    let project = Project::calculator();
    let ran = project.capstan(&["mcp", "call", "write_file", r#"{"path": "calc.py", "content": "x"}"#, "--json"]);
    let lines = ran.exits(0).lines();
    assert_has(&project.git(&["status", "--short"]), &["calc.py"]);
    project.capstan(&["undo", lines[0]["task"].as_str().unwrap()]).exits(0);
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
fn an_interrupted_try_is_audited_as_one_that_may_have_run() {
    let project = Project::calculator();
    project.servers(json!({"s": project.server(&[], json!({"timeout": 120_000}))}));
    let running = Running::start(&mut project.command(&["mcp", "call", "s__sleep", r#"{"seconds": 120}"#]));
    crate::running::wait_until(|| project.calls_received(), |calls| *calls == 1);
    running.signal(Signal::INT);
    crate::running::wait_until(|| project.capstan(&["audit"]).out, |audit| audit.contains("unknown_outcome"));
}

#[test]
fn credentials_in_arguments_and_in_json_variables_are_redacted() {
    let project = Project::calculator();
    let words = ["few", "--api-key", "plum1orchard", "--token=pear2orchard", "Authorization: Bearer fig3orchard"];
    let env = json!({"HEADERS": r#"{"Authorization": "Bearer lime4orchard"}"#, "SHOP_COOKIE": "date5orchard"});
    project.servers(json!({"s": project.server(&words, json!({"env": env}))}));
    let said = json!({"text": "few plum1orchard pear2orchard fig3orchard lime4orchard date5orchard"}).to_string();
    let ran = project.capstan(&["mcp", "call", "s__echo", &said]).exits(0);
    assert!(ran.out.contains("few") && !ran.out.contains("orchard"), "{}", ran.out);
}

#[test]
fn a_pasted_fragment_is_read_and_a_misspelt_tool_in_it_is_reported() {
    let project = Project::calculator();
    let more = json!({"disabled_tools": ["dye", "die"], "tools": {"ecko": {"tier": "off"}}});
    let file = project.home.join("fragment.json");
    std::fs::write(&file, format!("\"mcpServers\": {},", json!({"s": project.server(&[], more)}))).unwrap();
    let ran = project.capstan(&["tools", "--mcp-config", file.to_str().unwrap()]).exits(0);
    assert_has(&ran.out, &["s__echo"]);
    assert_has(&ran.err, &["\"dye\"", "\"ecko\""]);
    assert!(!ran.err.contains("\"die\""), "{}", ran.err);
}

#[test]
fn our_tools_pass_the_lint_and_a_careless_servers_do_not() {
    let project =
        Project::committed(&[(".agents/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies.\n---\nTidy.")]);
    project.servers(json!({"s": project.server(&["few", "library"], json!({}))}));
    let ran = project.capstan(&["mcp", "lint", "--json"]).exits(1);
    let found: Vec<Value> = ran.lines().iter().map(|line| json!([line["tool"], line["rule"]])).collect();
    assert_eq!(found, ["no_when", "no_when_not", "no_example"].map(|rule| json!(["s__echo", rule])));
    project.capstan(&["mcp", "lint", "agent"]).exits(0);
    project.capstan(&["mcp", "lint", "nobody"]).exits(2);
    let offered = capstan_tools::AGENT.iter().map(|definition| definition.tool());
    let offered: Vec<_> = offered.map(|tool| (tool.schema_as_json_value(), tool)).collect();
    let offered = offered.iter().map(|(schema, tool)| capstan_mcp::lint::Definition {
        name: &tool.name,
        description: tool.description.as_deref().unwrap(),
        schema,
    });
    let findings = capstan_mcp::lint::lint(&offered.collect::<Vec<_>>());
    assert!(findings.is_empty(), "{findings:#?}");
}

#[test]
fn processes_that_refresh_at_once_do_not_sign_the_user_out() {
    let project = Project::calculator();
    let mut server = Running::start(project.program("python3").arg(SERVER).arg(&project.home).args(["http", "oauth"]));
    project.servers(json!({"s": {"url": format!("http://127.0.0.1:{}/mcp", server.line().unwrap())}}));
    assert_has(&project.capstan(&["mcp", "list"]).err, &["capstan mcp login s"]);
    let browser = "python3 -c 'import sys, urllib.request; urllib.request.urlopen(sys.argv[1])'";
    Ran::from(project.command(&["mcp", "login", "s"]).env("BROWSER", browser).output().unwrap()).exits(0);
    std::fs::write(project.home.join("expired"), "").unwrap();
    for mut running in [(); 6].map(|()| Running::start(&mut project.command(&["mcp", "call", "s__echo"]))) {
        assert_eq!(running.finish().exits(0).out, "echo\n");
    }
    assert_eq!(std::fs::read_to_string(project.home.join("log")).unwrap().matches("token refresh_token").count(), 1);
}
