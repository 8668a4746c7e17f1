//! Reads a database URL, and decides on TLS. No error here repeats any part of the URL but an option's name.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Error;

#[derive(Clone)]
pub(super) struct Address {
    pub config: Config,
    /// Instead of the system's authorities.
    authority: Option<PathBuf>,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, Error> {
        let wrong = |why: &str| Error::Url(why.into());
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        if !["postgres", "postgresql"].contains(&scheme.to_ascii_lowercase().as_str()) {
            return Err(wrong("does not start with postgres://"));
        }
        // Otherwise the rest of a password would be taken for a host, and sent to a name server.
        let after_user = rest.split_once('@').map_or(rest, |(_, after)| after);
        let (place, options) = after_user.split_once('?').unwrap_or((after_user, ""));
        if place.contains('@') {
            return Err(wrong("has more than one @"));
        }
        let (mut mode, mut authority, mut others) = (None, None, Vec::new());
        for option in options.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=').unwrap_or_default() {
                ("sslmode", "disable") => mode = Some(SslMode::Disable),
                ("sslmode", "require" | "verify-ca" | "verify-full") | ("sslrootcert", "system") => {
                    mode = Some(SslMode::Require);
                }
                ("sslmode", "allow" | "prefer") => {}
                ("sslmode", _) => return Err(wrong("has an sslmode other than disable, require or verify-full")),
                ("sslrootcert", file) => {
                    authority = Some(PathBuf::from(&*percent_decode_str(file).decode_utf8_lossy()))
                }
                ("sslcert" | "sslkey", _) => return Err(wrong("names a client certificate, which is not supported")),
                _ => others.push(option),
            }
        }
        let user = &rest[..rest.len() - after_user.len()];
        let parsed = format!("postgres://{user}{place}?{}", others.join("&")).parse();
        let mut config: Config = parsed.map_err(|_| wrong("has a bad port, or an unknown or bad option"))?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(wrong("names no host"));
        }
        // Falling back to plain text, as `prefer` does elsewhere, would let anyone on the way choose it.
        let is_plain = authority.is_none() && is_local(&config);
        config.ssl_mode(mode.unwrap_or(if is_plain { SslMode::Disable } else { SslMode::Require }));
        Ok(Self { config: with_defaults(config), authority })
    }

    #[allow(deprecated, reason = "the provider that replaces ring takes minutes to build")]
    pub fn tls(&self) -> Result<MakeRustlsConnect, Error> {
        let mut roots = RootCertStore::empty();
        match &self.authority {
            _ if self.config.get_ssl_mode() == SslMode::Disable => {}
            Some(file) => {
                let bytes = capstan_text::read_named(file, 4 << 20)
                    .map_err(|error| Error::Tls(format!("cannot read sslrootcert: {error}")))?;
                let pem = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
                if roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten()).0 == 0 {
                    return Err(Error::Tls("sslrootcert holds no certificate in PEM form".into()));
                }
            }
            None => _ = roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs),
        }
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let builder = builder.with_safe_default_protocol_versions().map_err(|error| Error::Tls(error.to_string()))?;
        let mut config = builder.with_root_certificates(roots).with_no_client_auth();
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(MakeRustlsConnect::new(config))
    }
}

fn is_local(config: &Config) -> bool {
    let is_here = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_here) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

fn with_defaults(mut config: Config) -> Config {
    if config.get_application_name().is_none() {
        config.application_name("capstan");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(5));
    }
    config
}
