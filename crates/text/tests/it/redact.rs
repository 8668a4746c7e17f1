//! Redaction. The secrets are generated, so that no scanner takes this file for a leak.

use std::borrow::Cow;

use capstan_text::{Redactor, count_redaction_marks};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn random(length: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| rng.alphanumeric()).collect()
}

fn key_block(line_break: &str, lines: [&str; 3]) -> String {
    let edge = |word| format!("-----{word} RSA PRIVATE KEY-----");
    [&edge("BEGIN"), lines[0], lines[1], lines[2], &edge("END")].join(line_break)
}

#[test]
fn secrets_become_marks_and_their_surroundings_stay() {
    for (around, secret, kind) in [
        ("token §.", format!("ghp_{}", random(36)), "github-token"),
        ("a\\n§\\n", format!("glpat-{}", random(20)), "gitlab-token"),
        ("\x1b[31m§\x1b[0m", format!("sk-ant-api03-{}", random(90)), "api-key"),
        ("密钥§", format!("AIza{}", random(35)), "api-key"),
        ("id=§", format!("AKIA{}", random(16).to_uppercase()), "aws-key"),
        ("aws_secret_access_key = §\n", random(40), "secret"),
        ("DEPLOY_TOKEN=§", random(32), "secret"),
        ("Cookie: §;", format!("eyJ{}.eyJ{}.{}", random(17), random(50), random(43)), "jwt"),
        ("curl -H 'Authorization: Bearer §'", random(30), "authorization"),
        ("postgres://app:§@db:5432/x", "hunter2".into(), "password"),
        ("password = \"§\"", format!("{}!#", random(18)), "secret"),
        ("{\\\"clientSecret\\\": \\\"§\\\"}", random(24), "secret"),
        ("const API_KEY: &str = \"§\";", capstan_text::digest(b"a"), "secret"),
        ("it is §!", "open-sesame-42".into(), "secret"),
    ] {
        let text = around.replace('§', &secret);
        let redacted = Redactor::new(["open-sesame-42\n".to_owned()]).redact(&text);
        assert_eq!(redacted, around.replace('§', &format!("[REDACTED:{kind}]")));
        assert_eq!(count_redaction_marks(&redacted), 1);
    }
}

#[test]
fn a_private_key_is_redacted_line_by_line_even_when_cut() {
    let (redactor, mark) = (Redactor::new([]), "[REDACTED:private-key]");
    for line_break in ["\n", "\r\n", "\\n", "\n  12\t", "\\n\" +\n  \""] {
        let block = key_block(line_break, [&random(64), &random(65), "Zm9vYg=="]);
        assert_eq!(redactor.redact(&block), key_block(line_break, [mark; 3]));
        assert_eq!(count_redaction_marks(&redactor.redact(&block[..block.find("Zm9v").unwrap()])), 2);
    }
}

#[test]
fn ordinary_code_hashes_and_placeholders_are_untouched() {
    let redactor = Redactor::new(
        ["dummy", "postgres", "12345678901", "sk-no-key-required", "/run/secrets/token1"].map(String::from),
    );
    for text in [
        "password = get_password()",
        "token: String, secret: Option<SecretString>",
        "let token = base64UrlEncodeSha256V2(input);",
        "dummy postgres 12345678901 sk-no-key-required /run/secrets/token1",
        "checksum = \"9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08\"",
        "password_hash = \"9f86d081884c7d659a2feaa0c55ad015\"",
        "api_key = \"your-api-key-goes-here\"; secret = \"${{secrets.DEPLOY_KEY_V2}}\"",
        "TOKEN_HEADER = 'X-Amz-Security-Token'; token = \"OAuth2AccessTokenProvider\"",
        "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx task-9f86d081884c7d659a2feaa0 sk-fading-circle-animation-delay",
        "npm_package_config_some_rather_long_setting_name",
        "Authorization: Bearer ${TOKEN}, Bearer authentication-scheme",
        "https://user:password@host postgres://postgres:postgres@db https://a:${PASS}@b http://host:80/a@b ftp://foo:bar@c",
        "if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") {\n  parse\n}",
    ] {
        assert!(matches!(redactor.redact(text), Cow::Borrowed(_)), "{}", redactor.redact(text));
    }
    assert_eq!(count_redaction_marks("[REDACTED] [REDACTED: [REDACTED:]"), 0);
}

#[test]
fn secret_variables_of_the_environment_are_redacted() {
    if std::env::var_os("SHOP_API_KEY").is_some() {
        let redacted = Redactor::from_environment([]).redact("k3y-of-the-shop dummy release-2024");
        return assert_eq!(redacted, "[REDACTED:secret] dummy release-2024");
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again.arg("secret_variables_of_the_environment").env_clear();
    let variables = [("SHOP_API_KEY", "k3y-of-the-shop"), ("OTHER_TOKEN", "dummy"), ("BRANCH", "release-2024")];
    let output = String::from_utf8(again.envs(variables).output().unwrap().stdout).unwrap();
    assert!(output.contains("1 passed"), "{output}");
}

const KNOWN: [&str; 5] = ["nightly-pass-1", "quo\"te\\d-pass-2", "ends-in-3\\", "ends-in-4\"", "001b-pass-5"];

fn texts() -> impl Strategy<Value = String> {
    let pieces = [
        "\n",
        "\r\n",
        "\"",
        "'",
        "\\",
        " ",
        "=",
        ":",
        "中",
        "\x1b",
        "password",
        "Bearer ",
        "https://a:",
        "@",
        "ghp_",
        "sk-",
        "eyJ",
        ".",
        "[REDACTED:secret]",
        "-----BEGIN PRIVATE KEY-----",
        "-----END",
        "ightly-pass-1",
        "ends-in-3",
        "ends-in-4",
        "-pass-5",
    ];
    let mut pieces: Vec<_> = pieces.iter().chain(&KNOWN).map(ToString::to_string).collect();
    pieces.extend([random(20), random(36), random(64)]);
    proptest::collection::vec(proptest::sample::select(pieces), 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn redaction_keeps_lines_and_json_and_is_idempotent(text in texts()) {
        let redactor = Redactor::new(KNOWN.map(String::from));
        let once = redactor.redact(&text);
        prop_assert_eq!(once.matches('\n').count(), text.matches('\n').count());
        prop_assert_eq!(&redactor.redact(&once), &once);
        prop_assert!(!once.contains("\"te\\d-pass-2"), "{}", once);
        let json = serde_json::json!({ "password": text, "list": [text, 1] }).to_string();
        let redacted = redactor.redact(&json);
        prop_assert!(serde_json::from_str::<serde_json::Value>(&redacted).is_ok(), "{}", redacted);
    }
}
