//! Tells secrets from ordinary names and values. The model cannot edit a redacted line, so doubt means "no secret".

const SECRET_NAMES: [&str; 13] = [
    "secret",
    "token",
    "password",
    "passwd",
    "passphrase",
    "credential",
    "apikey",
    "accesskey",
    "privatekey",
    "accountkey",
    "signingkey",
    "encryptionkey",
    "authkey",
];

/// A name that ends like this is about a secret and does not hold one.
const ABOUT: [&str; 15] = [
    "id", "name", "url", "uri", "path", "file", "dir", "hash", "digest", "checksum", "sha256", "address", "type",
    "chars", "pattern",
];

pub fn like_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '-'], "").replace("tokeniz", "");
    SECRET_NAMES.iter().any(|part| name.contains(part)) && !ABOUT.iter().any(|end| name.ends_with(end))
}

pub fn like_secret_variable(name: &str) -> bool {
    // Container images publish the fingerprint of their release key as `GPG_KEY`.
    like_secret_name(name)
        || (name != "GPG_KEY" && ["_KEY", "_PAT", "_PASS", "_PWD", "_AUTH"].iter().any(|end| name.ends_with(end)))
}

pub fn like_placeholder(value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    value.starts_with(['$', '<'])
        || ["{", "xxxxxx", "000000000000", "***", "...", "your-", "your_", "placeholder", "changeme"]
            .iter()
            .any(|part| value.contains(part))
}

/// Whether a value that is known to be secret is unlikely to occur as ordinary text.
pub fn worth_hiding(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    let stand_in =
        ["dummy", "your-", "your_", "placeholder", "required", "needed"].iter().any(|part| value.contains(part));
    let path = value.starts_with(['/', '~']) && !like_random(value);
    let long_enough = if has(u8::is_ascii_digit) { value.len() >= 8 } else { value.len() >= 16 && !stand_in };
    long_enough && value.chars().any(char::is_alphabetic) && !path && !value.starts_with("-----")
}

/// Random text keeps changing between digits, capitals and small letters; words and names seldom do.
pub fn like_random(value: &str) -> bool {
    let letters: Vec<u8> = value.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let changes = |pair: &&[u8]| {
        pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
            || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    };
    let changes = letters.windows(2).filter(changes).count();
    let is_word = |run: &&str| run.len() >= 4 && run.contains(['a', 'e', 'i', 'o', 'u']);
    let in_words: usize = value.split(|c: char| !c.is_ascii_lowercase()).filter(is_word).map(str::len).sum();
    let letters_per_change = if in_words * 2 >= letters.len() { 3 } else { 6 };
    changes >= 4 && changes * letters_per_change >= letters.len()
}
