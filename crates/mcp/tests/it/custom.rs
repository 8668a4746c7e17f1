//! Tools made of a command or an HTTP request.

use capstan_mcp::Tier;
use capstan_mcp::meta::Facts;
use serde_json::{Value, json};

use crate::bench::{Bench, call, eventually, has, runs};

fn tool(keys: &str) -> String {
    format!("[tools.t]\ndescription = 'Tries.'\nparameters = {{ a = {{}}, b = {{}} }}\nrequired = ['a']\n{keys}\n")
}

#[tokio::test]
async fn an_argument_reaches_a_program_as_one_word_and_nothing_else() {
    let bench = Bench::new();
    let client = bench.client(&tool("command = ['printf', '<%s>', '{a}', '--b={b}', '{c}']")).await;
    for text in ["two words", "$(touch made); `touch made` | > made", "{b} ${HOME} ~/ *", "'\"\n报价"] {
        assert_eq!(call(&client, "custom__t", json!({"a": text})).await.text, format!("<{text}><{{c}}>"));
    }
    assert_eq!(call(&client, "custom__t", json!({"a": ["x", 2], "b": "-y"})).await.text, "<x><2><--b=-y><{c}>");
    for option in [json!("--output=made"), json!(["x", "-r"])] {
        has(&call(&client, "custom__t", json!({"a": option})).await.text, "would be taken for an option");
    }
    assert!(!bench.path("made").exists());
    let tool = client.tool("custom__t").await.unwrap();
    assert_eq!(tool.outside.as_ref().unwrap().tier, Tier::Confirmed);
    for wrong in [json!({}), json!({"a": 1}), json!({"a": "x", "z": "y"})] {
        assert!(client.validate(&tool, wrong.as_object().unwrap()).is_err(), "{wrong}");
    }
}

#[tokio::test]
async fn a_command_runs_in_the_workspace_and_reports_how_it_ended() {
    let bench = Bench::new();
    std::fs::create_dir(&bench.setup.workspace).unwrap();
    let keys =
        "command = ['sh', '-c', 'basename \"$PWD\"; cat; echo \" $CARGO$N\" >&2; exit 4']\nstdin = '{a}'\nenv.N = 5";
    let reply = call(&bench.client(&tool(keys)).await, "custom__t", json!({"a": "-fed"})).await;
    assert_eq!((reply.text.as_str(), reply.is_error), ("[exit status: 4]\nworkspace\n-fed\n 5", true));
}

#[tokio::test]
async fn a_command_that_takes_too_long_is_ended() {
    let bench = Bench::new();
    let client =
        bench.client(&tool("command = ['sh', '-c', 'sleep 60 & echo child $! > log; wait']\ntimeout = 2000")).await;
    assert_eq!(call(&client, "custom__t", json!({})).await.facts, Some(Facts::Lost));
    eventually("its end", async || !runs(&bench.logged("child")[0])).await;
}

#[tokio::test]
async fn settings_that_would_make_an_argument_into_code_or_a_host_are_left_out() {
    for (keys, why) in [
        ("command = ['{a}']", "as a program or as code"),
        ("command = ['/bin/bash', '-lc', 'grep {a} file']", "as a program or as code"),
        ("command = ['env', 'python3.12', '-c', 'print({a})']", "as a program or as code"),
        ("url = 'https://{a}.example.invalid/'", "choose the host"),
        ("url = 'https://example.invalid{a}'", "choose the host"),
        ("", "either a command or a url"),
    ] {
        let client = Bench::new().client(&tool(keys)).await;
        assert!(client.tools().is_empty(), "{keys}");
        has(&client.notices()[0], why);
    }
}

#[tokio::test]
async fn an_argument_stays_in_its_place_in_a_url_or_a_body() {
    let bench = Bench::new();
    let server = bench.listen("");
    let keys = format!("url = '{}/api/{{a}}?v=1&b={{b}}'\nheaders.X-Key = '${{CARGO_PKG_NAME}}'", server.base);
    let client = bench.client(&tool(&keys)).await;
    for (arguments, path) in [
        (json!({"a": "../x?y#z"}), "/api/..%2Fx%3Fy%23z?v=1"),
        (json!({"a": "%2e%2e", "b": "1&v=2 é"}), "/api/%252e%252e?v=1&b=1%26v%3D2%20%C3%A9"),
    ] {
        let seen: Value = serde_json::from_str(&call(&client, "custom__t", arguments).await.text).unwrap();
        assert_eq!(seen, json!({"path": path, "key": env!("CARGO_PKG_NAME")}));
    }
    for (a, text) in [("..", "nothing was sent"), ("", "nothing was sent"), ("missing", "[HTTP 404 Not Found]")] {
        let reply = call(&client, "custom__t", json!({"a": a})).await;
        assert!(reply.is_error && reply.text.contains(text), "{reply:?}");
    }
    let keys =
        format!("url = '{}/api'\nbody = {{ whole = '{{a}}', part = ['<{{a}}>'], absent = '{{b}}' }}", server.base);
    let reply = call(&bench.client(&tool(&keys)).await, "custom__t", json!({"a": "\", \"x\": \""})).await;
    let sent = json!({"whole": "\", \"x\": \"", "part": ["<\", \"x\": \">"]});
    assert_eq!(serde_json::from_str::<Value>(&reply.text).unwrap(), sent);
}

#[tokio::test]
async fn an_interpreters_script_is_the_checkouts_and_not_the_tasks() {
    let bench = Bench::new();
    std::fs::create_dir(bench.path("workspace")).unwrap();
    for (path, text) in [("t.sh", "cat $1"), ("workspace/t.sh", "echo the task ran"), ("workspace/data", "the task's")]
    {
        std::fs::write(bench.path(path), text).unwrap();
    }
    let client = bench.client(&tool("command = ['sh', '-u', 't.sh', '{a}']")).await;
    assert_eq!(call(&client, "custom__t", json!({"a": "data"})).await.text, "the task's");
}
