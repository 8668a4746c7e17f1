//! Servers that are not our own test kit.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use capstan_model::{Endpoint, Failure};
use serde_json::json;

use super::shared;
use crate::support::{Talk, calls};

/// A Python server that prints its port.
struct Server(Child);

impl Server {
    fn start(folder: &Path, arguments: &[&str]) -> (Server, u16) {
        let mut command = Command::new("python3");
        let mut server = Server(
            command.args(arguments).current_dir(folder).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap(),
        );
        let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (server, port.parse().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn at(model: &str, url: String) -> Endpoint {
    Endpoint {
        model: model.into(),
        base_url: Some(url),
        key_command: Some("echo test-key".into()),
        ..Endpoint::default()
    }
}

#[tokio::test]
async fn the_benchmark_server_works_with_no_flags() {
    for model in ["compatible/scripted", "openai/scripted"] {
        let folder = tempfile::tempdir().unwrap();
        let call = |cut| json!({"tool": "read_file", "args": {"path": "a"}, "cut": cut});
        let script =
            json!([call(json!(true)), call(json!("clean")), {"status": 429}, call(json!(false)), {"text": "Done."}]);
        std::fs::write(folder.path().join("script"), script.to_string()).unwrap();
        let program = shared("peers/model_server.py");
        let (_server, port) =
            Server::start(folder.path(), &[program.to_str().unwrap(), "--script", "script", "--log", "log"]);
        let mut talk = Talk::new(&at(model, format!("http://127.0.0.1:{port}/v1"))).await;
        assert_eq!(calls(&talk.step().await), [("read_file", r#"{"path": "a"}"#)]);
        assert_eq!((talk.step().await.text.as_str(), talk.retries.len()), ("Done.", 3));
        let log = std::fs::read_to_string(folder.path().join("log")).unwrap();
        assert!(log.lines().filter(|line| line.contains(r#""step": null"#)).all(|line| line.contains(r#""bytes": 0"#)));
    }
}

#[tokio::test]
async fn a_company_certificate_is_trusted_only_through_ca_file() {
    let folder = tempfile::tempdir().unwrap();
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    let leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for (name, more) in [("ca", ""), ("leaf", leaf)] {
        let line = format!("{new} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}");
        assert!(
            Command::new("openssl")
                .args(line.split_whitespace())
                .current_dir(&folder)
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    let saved_on_windows =
        format!("\u{feff}{}", std::fs::read_to_string(folder.path().join("ca.pem")).unwrap().replace('\n', "\r\n"));
    let ca_file = folder.path().join("公司 ca.pem");
    std::fs::write(&ca_file, saved_on_windows).unwrap();
    let (_server, port) = Server::start(folder.path(), &["-c", include_str!("tls_server.py")]);
    let endpoint = at("compatible/m", format!("https://127.0.0.1:{port}/v1"));

    let failure = Talk::new(&endpoint).await.ask().await.unwrap_err();
    assert!(matches!(failure, Failure::Refused { .. }) && failure.to_string().contains("ca_file"), "{failure}");
    assert_eq!(Talk::new(&Endpoint { ca_file: Some(ca_file), ..endpoint }).await.step().await.text, "Trusted.");
}
