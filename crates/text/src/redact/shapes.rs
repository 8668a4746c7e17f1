//! Finds secrets by their shape, or by what stands before them.

use std::ops::Range;

use memchr::{memchr2_iter, memmem};

use super::{Found, is_escaped, looks, run_end};

/// A token's prefix, the least length of what follows it, and its kind.
const TOKENS: [(&str, usize, &str); 25] = [
    ("ghp_", 30, "github-token"),
    ("gho_", 30, "github-token"),
    ("ghu_", 30, "github-token"),
    ("ghs_", 30, "github-token"),
    ("ghr_", 30, "github-token"),
    ("github_pat_", 40, "github-token"),
    ("glpat-", 20, "gitlab-token"),
    ("gldt-", 20, "gitlab-token"),
    ("glrt-", 20, "gitlab-token"),
    ("glptt-", 20, "gitlab-token"),
    ("ATATT", 40, "atlassian-token"),
    ("xoxb-", 20, "slack-token"),
    ("xoxp-", 20, "slack-token"),
    ("xapp-", 20, "slack-token"),
    ("npm_", 36, "npm-token"),
    ("pypi-AgE", 40, "pypi-token"),
    ("AKIA", 16, "aws-key"),
    ("ASIA", 16, "aws-key"),
    ("AIza", 35, "api-key"),
    ("sk-", 20, "api-key"),
    ("sk_live_", 16, "api-key"),
    ("rk_live_", 16, "api-key"),
    ("gsk_", 40, "api-key"),
    ("xai-", 40, "api-key"),
    ("hf_", 30, "api-key"),
];

const SHORTEST_TOKEN: usize = 20;
const SHORTEST_VALUE: usize = 16;
const LONGEST_VALUE: usize = 4096;

pub fn find(text: &str) -> Vec<Found> {
    let mut found = Vec::new();
    tokens(text, &mut found);
    private_keys(text, &mut found);
    let after = |needle: &'static str| memmem::find_iter(text.as_bytes(), needle).map(move |at| at + needle.len());
    found.extend(after("://").filter_map(|at| url_password(text, at)));
    let schemes = ["Bearer ", "bearer ", "ation: Basic ", "ation: token "];
    found.extend(schemes.into_iter().flat_map(after).filter_map(|at| authorization(text, at)));
    found.extend(memchr2_iter(b'=', b':', text.as_bytes()).filter_map(|at| assigned(text, at)));
    found
}

fn in_token(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

fn in_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

fn tokens(text: &str, found: &mut Vec<Found>) {
    let (bytes, mut start) = (text.as_bytes(), 0);
    // Looking back from where the shortest token would end skips most bytes.
    while let Some(window) = bytes.get(start..start + SHORTEST_TOKEN) {
        if let Some(gap) = window.iter().rposition(|&byte| !in_token(byte)) {
            start += gap + 1;
            continue;
        }
        let end = run_end(text, start, in_token);
        let token = token(text, start + lead(text, start)..end);
        start = token.as_ref().map_or(end, |(span, _)| span.end);
        found.extend(token);
    }
}

/// How much of a run belongs to what precedes it: an escape, a colour code, `%3D` or a diff's `-`.
fn lead(text: &str, start: usize) -> usize {
    let run = &text.as_bytes()[start..];
    let digits = run.iter().take(3).take_while(|byte| byte.is_ascii_digit()).count();
    match (text[..start].bytes().next_back(), run[0]) {
        (Some(b'\\'), b'u') => 5,
        (Some(b'\\'), b'n' | b'r' | b't') => 1 + usize::from(run[1] == b'-'),
        (Some(b'%'), b'2' | b'3') => 2,
        (Some(b'[' | b';'), _) if run[digits] == b'm' => digits + 1,
        (_, first) => usize::from(first == b'-'),
    }
}

fn token(text: &str, span: Range<usize>) -> Option<Found> {
    let run = &text[span.clone()];
    if run.starts_with("eyJ") {
        let payload = text[span.end..].starts_with(".eyJ").then(|| run_end(text, span.end + 1, in_token))?;
        return text[payload..].starts_with('.').then(|| (span.start..run_end(text, payload + 1, in_token), "jwt"));
    }
    let (prefix, least, kind) = TOKENS.into_iter().find(|(prefix, ..)| run.starts_with(prefix))?;
    let body = &run[prefix.len()..];
    let fits = match kind {
        "aws-key" => body.len() == least && body.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit()),
        // `npm_config_registry` and `sk-fading-circle` are words.
        _ => looks::like_random(body) || body.split(['-', '_']).any(|piece| piece.len() >= SHORTEST_TOKEN),
    };
    (fits && body.len() >= least && !looks::like_placeholder(body)).then_some((span, kind))
}

/// Marks each line of a key by itself, since line numbers, quotes or `\n` may stand between them.
fn private_keys(text: &str, found: &mut Vec<Found>) {
    /// Room for the headers of an encrypted key.
    const LONGEST_GAP: usize = 160;
    let mut at = 0;
    for header in memmem::find_iter(text.as_bytes(), "PRIVATE KEY") {
        let before = &text.as_bytes()[header.saturating_sub(24)..header];
        if header < at || memmem::find(before, b"-----BEGIN ").is_none() {
            continue;
        }
        at = run_end(text, header, |byte| byte.is_ascii_uppercase() || byte == b' ');
        let (mut last, mut short_line) = (at, None);
        while at < text.len().min(last + LONGEST_GAP) {
            if text.as_bytes()[at..].starts_with(b"-----END") {
                found.extend(short_line.map(|span| (span, "private-key")));
                break;
            }
            let start = at + usize::from(is_escaped(text, at) && text.as_bytes()[at].is_ascii());
            let end = run_end(text, start, in_base64);
            if end - start >= 32 {
                found.push((start..end, "private-key"));
                (last, short_line) = (end, None);
            } else if end - start >= 4 && is_whole_line(text, start..end) {
                short_line = Some(start..end);
            }
            at = end.max(at + 1);
        }
    }
}

fn is_whole_line(text: &str, span: Range<usize>) -> bool {
    let starts = ["\n", "\\n", "\t", "\\t", "  ", "\""].iter().any(|start| text[..span.start].ends_with(start));
    starts && ["\n", "\r", "\\n", "\\r"].iter().any(|end| text[span.end..].starts_with(end))
}

fn url_password(text: &str, start: usize) -> Option<Found> {
    let end = run_end(text, start, |byte| byte.is_ascii_graphic() && !b"/?#\\\"'`".contains(&byte));
    let (user, password) = text[start..end].rsplit_once('@')?.0.split_once(':')?;
    let plain = ["", "password", "passwd", "pass", "pwd", "pw", "secret", "token", "x-oauth-basic", "%s", "%v", user];
    let plain = plain.iter().any(|word| word.eq_ignore_ascii_case(password))
        || password.starts_with(['[', '%']) && password.len() < 12;
    let plain = plain || (password.len() < 5 && password.bytes().all(|byte| byte.is_ascii_lowercase()));
    let start = start + user.len() + 1;
    (!plain && !looks::like_placeholder(password)).then_some((start..start + password.len(), "password"))
}

fn authorization(text: &str, start: usize) -> Option<Found> {
    let end = run_end(text, start, |byte| in_base64(byte) || b"._~-".contains(&byte));
    let value = &text[start..end];
    let opaque =
        looks::like_random(value) || (value.len() >= SHORTEST_TOKEN && value.contains(|c: char| c.is_ascii_digit()));
    (value.len() >= 12 && opaque && !looks::like_placeholder(value)).then_some((start..end, "authorization"))
}

/// A random value after the `=` or `:` at `sign`, given to a secret-looking name.
fn assigned(text: &str, sign: usize) -> Option<Found> {
    let bytes = text.as_bytes();
    let opening = sign + 1 + bytes[sign + 1..].iter().take(16).take_while(|byte| b"> \t\\".contains(byte)).count();
    let quoted = b"\"'`".contains(bytes.get(opening)?);
    let start = opening + usize::from(quoted);
    let in_value = |byte: &u8| match quoted {
        true => byte.is_ascii_graphic() && !b"\"'`\\".contains(byte),
        false => in_base64(*byte) || in_token(*byte),
    };
    if !bytes.get(start..start + SHORTEST_VALUE)?.iter().all(in_value) {
        return None;
    }
    let name = name_before(&text[text.ceil_char_boundary(sign.saturating_sub(96))..sign])
        .filter(|name| looks::like_secret_name(name))?;
    let end = start + bytes[start..].iter().take(LONGEST_VALUE).take_while(|byte| in_value(byte)).count();
    let (value, after) = (&text[start..end], text[end..].trim_start_matches('\\'));
    let whole = if quoted {
        after.starts_with(['"', '\'', '`'])
    } else {
        // Without quotes it could be code, except as in an environment or in AWS's credentials file.
        let variable = name.starts_with("aws_") || !name.contains(|c: char| c.is_ascii_lowercase());
        variable && !after.starts_with(['(', '.', '[', ':', '<', ';', ','])
    };
    (whole && looks::like_random(value) && !looks::like_placeholder(value)).then_some((start..end, "secret"))
}

/// The name in `name`, `"name"`, `["name"]` or `name: &str`.
fn name_before(before: &str) -> Option<&str> {
    let line = before.rsplit(['\n', ',', ';']).next()?;
    let mut names = line.rsplit(|c: char| !c.is_ascii() || !in_token(c as u8));
    names.find(|name| !["", "str", "static", "String", "string"].contains(name))
}
