//! Carries changes of a file's text over to its bytes, in its own encoding.
//!
//! Decoding and encoding do not round-trip (GBK has two spellings of the euro sign), so only new text is encoded.

use std::borrow::Cow;

use capstan_text::Decoded;
use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::Splice;
use super::endings::Unified;
use crate::failure::Failure;

const CHUNK: usize = 16 << 10;
/// No byte decodes to more than this many bytes of UTF-8, nor do those that a decoder holds back.
const GROWTH: usize = 4;

/// `bytes` with `splices`, which are ordered ranges of `file.text`, applied.
pub fn splice(
    path: &str,
    bytes: &[u8],
    file: &Decoded,
    splices: impl Iterator<Item = Splice>,
) -> Result<Vec<u8>, Failure> {
    let mut cursor = Cursor::new(bytes, file.encoding);
    let (mut result, mut copied) = (Vec::with_capacity(bytes.len()), 0);
    let (mut intended, mut copied_text) = (String::new(), 0);
    for Splice { range, text } in splices {
        result.extend_from_slice(&bytes[copied..cursor.seek(range.start)]);
        result.extend_from_slice(&encode(path, file.encoding, &text)?);
        copied = cursor.seek(range.end);
        if file.encoding != UTF_8 {
            intended.extend([&file.text[copied_text..range.start], &text]);
            copied_text = range.end;
        }
    }
    result.extend_from_slice(&bytes[copied..]);
    if file.encoding != UTF_8 {
        // An encoding with shift states can read the bytes after a splice differently.
        intended.push_str(&file.text[copied_text..]);
        if !capstan_text::decode(path, &result, Some(file.encoding.name())).is_ok_and(|it| it.text == intended) {
            let cause = format!("{path} would not read back as intended in {}", file.encoding.name());
            return Err(Failure::new(cause, "replace whole lines, or convert the file with iconv first"));
        }
    }
    Ok(result)
}

/// `content` as the whole of a file that now holds `bytes`: with its BOM, and with CRLF if it has only those.
pub fn rewrite(path: &str, bytes: &[u8], file: &Decoded, content: &str) -> Result<Vec<u8>, Failure> {
    let bom = &bytes[..bom_length(bytes)];
    let content = content.strip_prefix('\u{feff}').filter(|_| !bom.is_empty()).unwrap_or(content);
    let crlf = Unified::new(&file.text).is_all_crlf().then(|| Unified::new(content).text.replace('\n', "\r\n"));
    Ok([bom, &encode(path, file.encoding, crlf.as_deref().unwrap_or(content))?].concat())
}

fn bom_length(bytes: &[u8]) -> usize {
    Encoding::for_bom(bytes).map_or(0, |(_, length)| length)
}

fn encode<'a>(path: &str, encoding: &'static Encoding, text: &'a str) -> Result<Cow<'a, [u8]>, Failure> {
    if encoding == UTF_8 {
        return Ok(text.as_bytes().into());
    }
    // encoding_rs decodes UTF-16, but does not encode it.
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let order = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Ok(text.encode_utf16().flat_map(order).collect());
    }
    // What an encoding lacks comes back as a character reference, or as a look-alike.
    let holds = |text: &str| encoding.decode_without_bom_handling(&encoding.encode(text).0).0 == text;
    if holds(text) {
        return Ok(encoding.encode(text).0);
    }
    let lacking = text.chars().find(|letter| !holds(letter.encode_utf8(&mut [0; 4]))).unwrap_or_default();
    let cause =
        format!("{path} is in {}, which cannot hold {lacking:?} (U+{:04X})", encoding.name(), u32::from(lacking));
    Err(Failure::new(cause, "use another character, or an escape sequence"))
}

/// Walks forward through a file, turning offsets in its text into offsets in its bytes.
struct Cursor<'a> {
    bytes: &'a [u8],
    /// `None` for UTF-8, where the offsets differ only by the BOM.
    decoder: Option<Decoder>,
    read: usize,
    decoded: usize,
    scratch: Vec<u8>,
}

impl<'a> Cursor<'a> {
    fn new(bytes: &'a [u8], encoding: &'static Encoding) -> Self {
        let decoder = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        let scratch = vec![0; decoder.as_ref().map_or(0, |_| (CHUNK + GROWTH) * GROWTH)];
        Self { bytes, decoder, read: bom_length(bytes), decoded: 0, scratch }
    }

    fn seek(&mut self, offset: usize) -> usize {
        let Some(decoder) = &mut self.decoder else { return self.read + offset };
        while self.decoded < offset && self.read < self.bytes.len() {
            // Strides too short to reach the offset, then single bytes.
            let stride = ((offset - self.decoded) / GROWTH).saturating_sub(GROWTH).clamp(1, CHUNK);
            let input = &self.bytes[self.read..self.bytes.len().min(self.read + stride)];
            let (_, read, written, _) = decoder.decode_to_utf8(input, &mut self.scratch, false);
            self.read += read;
            self.decoded += written;
        }
        self.read
    }
}
