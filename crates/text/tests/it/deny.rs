//! The deny list.

use std::path::Path;

use capstan_text::DenyList;

#[test]
fn secrets_are_denied_but_templates_and_fixtures_are_not() {
    let list = DenyList::new(&[]).unwrap();
    for path in [".env", "app/.ENV.local", "home/.ssh/config", "证书/server.pem", "id_ed25519"] {
        assert!(list.denies(Path::new(path), false), "{path}");
    }
    for path in [".env.example", ".env/bin/python", "tests/certs/server.pem", "id_ed25519.pub", "src/key.rs", ""] {
        assert!(!list.denies(Path::new(path), false), "{path}");
    }
}

#[test]
fn a_later_pattern_wins() {
    let list = DenyList::new(&["private/", "!ca.pem", "!*.key", "prod.key"].map(String::from)).unwrap();
    for (path, denied) in [("a/private/b", true), ("ca.pem", false), ("dev.key", false), ("prod.key", true)] {
        assert_eq!(list.denies(Path::new(path), false), denied, "{path}");
    }
}

#[test]
fn a_malformed_pattern_is_an_error() {
    assert!(DenyList::new(&["{a".into()]).unwrap_err().to_string().contains("not a valid pattern"));
}
