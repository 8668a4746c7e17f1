//! Text rules that every part of Capstan shares: bounded reads, decoding, token counts, digests, the deny list and redaction.

mod bounded;
mod decode;
mod deny;
mod redact;
mod shown;
pub mod tokens;
pub mod walk;

pub use bounded::{read_bounded, read_file, read_named};
pub use decode::{DecodeError, Decoded, decode};
pub use deny::{DenyList, PatternError};
pub use redact::{Redactor, count_redaction_marks};
pub use shown::{counted, printable};

/// A short name for these exact bytes: 128 bits of BLAKE3, in hex.
pub fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}
