//! Takes credentials out of settings that tools need for everything else in them.

const SECRET_KEYS: [&str; 8] = ["token", "pass", "secret", "_auth", "apikey", "api_key", "extraheader", "helper"];

/// `text` in the `key = value` style of git, npm, pip or Cargo, without secret keys and without the logins in URLs.
pub(crate) fn scrub(text: &[u8]) -> Vec<u8> {
    let mut kept = Vec::with_capacity(text.len());
    let mut continued = false;
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let dropped = continued || is_secret(line);
        continued = dropped && line.trim_ascii_end().ends_with(b"\\");
        if !dropped {
            push_without_logins(line, &mut kept);
        }
    }
    kept
}

/// Whether [`scrub`] would take out more than the name of a user or of a credential helper.
pub(crate) fn holds_credentials(text: &[u8]) -> bool {
    /// Forges take a token in the place of the user's name, and none is shorter.
    const SHORTEST_TOKEN: usize = 20;
    text.split(|&byte| byte == b'\n').any(|line| {
        if is_secret(line) {
            let is_helper = line.trim_ascii().to_ascii_lowercase().starts_with(b"helper");
            return !is_helper || line.iter().filter(|byte| b"=!".contains(byte)).count() > 1;
        }
        let mut kept = Vec::new();
        push_without_logins(line, &mut kept);
        let colons = |text: &[u8]| text.iter().filter(|&&byte| byte == b':').count();
        line.len() - kept.len() > SHORTEST_TOKEN || colons(line) != colons(&kept)
    })
}

fn is_secret(line: &[u8]) -> bool {
    let Some(equals) = line.iter().position(|&byte| byte == b'=') else { return false };
    let key = line[..equals].trim_ascii().to_ascii_lowercase();
    !key.starts_with(b"[") && SECRET_KEYS.iter().any(|word| find(&key, word.as_bytes()).is_some())
}

fn push_without_logins(mut rest: &[u8], kept: &mut Vec<u8>) {
    while let Some(scheme) = find(rest, b"://") {
        let (before, after) = rest.split_at(scheme + 3);
        kept.extend(before);
        let authority = after.split(|byte| b"/\"' \t\r\n".contains(byte)).next().unwrap_or_default();
        rest = &after[authority.iter().rposition(|&byte| byte == b'@').map_or(0, |at| at + 1)..];
    }
    kept.extend(rest);
}

fn find(text: &[u8], word: &[u8]) -> Option<usize> {
    text.windows(word.len()).position(|window| window == word)
}
