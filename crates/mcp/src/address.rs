//! Turns a server's settings into the program to start or the URL to reach.

mod secrets;
mod variables;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use capstan_settings::ServerSettings;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

pub(crate) use self::variables::Variables;
use crate::context::Shared;
use crate::custom::Custom;

/// All that a child gets of our environment unless its settings name more.
const MINIMAL: [&str; 10] = ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];
const LARGEST_ENV_FILE: u64 = 1 << 20;

pub(crate) enum Address {
    Program(Program),
    Http(Endpoint),
    Custom(Box<Custom>),
}

#[derive(Clone)]
pub(crate) struct Program {
    pub path: PathBuf,
    pub args: Vec<String>,
    /// `None` hands on our own.
    pub environment: Option<BTreeMap<String, String>>,
    pub folder: PathBuf,
}

pub(crate) struct Endpoint {
    pub url: Url,
    pub headers: HeaderMap,
}

pub(crate) struct Resolver<'a> {
    pub variables: Variables<'a>,
    pub shared: &'a Shared,
}

impl<'a> Resolver<'a> {
    pub fn new(checkout: &'a Path, shared: &'a Shared) -> Self {
        Self { variables: Variables { checkout }, shared }
    }

    pub fn address(&self, settings: &ServerSettings) -> Result<Address, String> {
        match (&settings.command, &settings.url) {
            (Some(command), None) => self.program(command, settings).map(Address::Program),
            (None, Some(url)) => self.endpoint(url, settings).map(Address::Http),
            (Some(_), Some(_)) => Err("its settings have both a command and a url; keep one".into()),
            (None, None) => Err("its settings have neither a command nor a url; add one".into()),
        }
    }

    fn program(&self, command: &str, settings: &ServerSettings) -> Result<Program, String> {
        let folder = self.variables.checkout.join(self.variables.path(settings.cwd.as_deref().unwrap_or_default())?);
        // Some editors take a whole command line here.
        let one_word = !settings.args.is_empty() || folder.join(self.variables.path(command)?).exists();
        let mut words = shlex::split(command).filter(|_| !one_word).unwrap_or_else(|| vec![command.into()]);
        words.extend(settings.args.iter().cloned());
        let words: Vec<String> = words.iter().map(|word| self.variables.path(word)).collect::<Result<_, _>>()?;
        let (path, args) = words.split_first().ok_or("its command is empty")?;
        secrets::in_arguments(args).into_iter().for_each(|secret| self.shared.keep_secret(secret));
        let mut named = settings.env_file.as_deref().map(|file| self.file_of_variables(file)).transpose()?;
        let handed_on = settings.env_vars.iter().filter_map(|name| Some((name.clone(), std::env::var(name).ok()?)));
        named.get_or_insert_default().extend(handed_on);
        let environment = self.environment(named.unwrap_or_default(), &settings.env)?;
        Ok(Program { path: program_path(path, &folder), args: args.to_vec(), environment: Some(environment), folder })
    }

    fn file_of_variables(&self, file: &str) -> Result<BTreeMap<String, String>, String> {
        let path = self.variables.checkout.join(self.variables.path(file)?);
        let unread = |why: &dyn ToString| format!("cannot read {}: {}", path.display(), why.to_string());
        let bytes = capstan_text::read_named(&path, LARGEST_ENV_FILE).map_err(|error| unread(&error))?;
        let text = capstan_text::decode(file, &bytes, None).map_err(|error| unread(&error))?.text;
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        // The parser's own error quotes the line, which may be a secret.
        let pairs = dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>();
        pairs
            .map_err(|_| unread(&"a line is not NAME=value; put a value with blanks or backslashes in 'single quotes'"))
    }

    pub fn environment(
        &self,
        mut named: BTreeMap<String, String>,
        written: &BTreeMap<String, String>,
    ) -> Result<BTreeMap<String, String>, String> {
        for (name, value) in written {
            named.insert(name.clone(), self.variables.value(value)?);
        }
        self.keep_secrets(&named);
        let minimal = MINIMAL.iter().filter_map(|name| Some(((*name).to_owned(), std::env::var(name).ok()?)));
        Ok(minimal.chain(named).collect())
    }

    pub fn endpoint(&self, url: &str, settings: &ServerSettings) -> Result<Endpoint, String> {
        if settings.transport.as_deref().is_some_and(|kind| kind.eq_ignore_ascii_case("sse")) {
            let advice = "use the server's streamable HTTP address, which usually ends in /mcp, with type \"http\"";
            return Err(format!("the old SSE transport is not supported; {advice}"));
        }
        let mut written = settings.headers.clone();
        let set = settings.env_http_headers.iter().filter(|(_, variable)| std::env::var_os(variable).is_some());
        written.extend(set.map(|(name, variable)| (name.clone(), format!("${{{variable}}}"))));
        let bearer = settings.bearer_token_env_var.iter();
        written.extend(bearer.map(|variable| ("Authorization".into(), format!("Bearer ${{{variable}}}"))));
        let url = http_url(&self.variables.expand(url)?)?;
        self.keep_secrets(&url.query_pairs().into_owned().collect());
        url.password().into_iter().for_each(|password| self.shared.keep_secret(password.into()));
        Ok(Endpoint { url, headers: self.headers(&written)? })
    }

    pub fn headers(&self, written: &BTreeMap<String, String>) -> Result<HeaderMap, String> {
        let (mut headers, mut values) = (HeaderMap::new(), BTreeMap::new());
        for (name, value) in written {
            let value = self.variables.value(value)?;
            let header = HeaderName::try_from(name.trim()).ok().zip(HeaderValue::from_str(value.trim()).ok());
            let (header, mut bytes) = header.ok_or_else(|| format!("the header {name:?} has a forbidden character"))?;
            bytes.set_sensitive(true);
            values.insert(name.clone(), value);
            headers.insert(header, bytes);
        }
        self.keep_secrets(&values);
        Ok(headers)
    }

    fn keep_secrets(&self, values: &BTreeMap<String, String>) {
        let found = values.iter().flat_map(|(name, value)| secrets::in_named(name, value));
        found.for_each(|secret| self.shared.keep_secret(secret));
    }
}

/// A bare name is looked up in `PATH`; any other path starts at `folder`.
pub(crate) fn program_path(program: &str, folder: &Path) -> PathBuf {
    if program.contains('/') { folder.join(program) } else { program.into() }
}

pub(crate) fn http_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "its url is not an address that starts with http:// or https://".into())
}
