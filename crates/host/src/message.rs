//! Reads what a person sends a task: text, from an argument or standard input, and images.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use base64::Engine;
use capstan_core::Attachment;
use imagesize::ImageType;

use crate::{Failure, Result};

const MOST_TEXT_BYTES: u64 = 4 << 20;
/// Encoded, this is the most that every provider takes.
const MOST_IMAGE_BYTES: u64 = 3_750_000;
const MOST_IMAGES: usize = 20;

pub fn read(text: &str, images: &[PathBuf]) -> Result<(String, Vec<Attachment>)> {
    let text = if text == "-" {
        let bytes = bounded("standard input", Ok(io::stdin()), MOST_TEXT_BYTES, "put it in a file and name the file")?;
        let decoded = capstan_text::decode("standard input", &bytes, None);
        decoded
            .map_err(|error| Failure::usage(format!("{error}\n hint: send the text as UTF-8")))?
            .text
            .trim_end()
            .into()
    } else {
        text.to_owned()
    };
    check(&text, images.len())?;
    Ok((text, images.iter().map(|path| image(&path.display().to_string(), File::open(path))).collect::<Result<_>>()?))
}

/// Refuses a message with no text, or with too many images.
pub fn check(text: &str, images: usize) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Failure::usage(
            "the request is empty\n hint: say what to do, as in: capstan run \"fix the failing test\"",
        ));
    }
    if images > MOST_IMAGES {
        return Err(Failure::usage(format!("a message holds at most {MOST_IMAGES} images\n hint: send fewer")));
    }
    Ok(())
}

pub fn encoded_image(name: &str, base64: &str) -> Result<Attachment> {
    let bytes = base64::prelude::BASE64_STANDARD.decode(base64.trim());
    let bytes = bytes.map_err(|_| Failure::usage(format!("{name} is not base64\n hint: attach it again")))?;
    image(name, Ok(&bytes[..]))
}

fn image(name: &str, source: io::Result<impl Read>) -> Result<Attachment> {
    let bytes = bounded(name, source, MOST_IMAGE_BYTES, "scale the image down")?;
    let kind = match imagesize::image_type(&bytes) {
        Ok(ImageType::Png) => "png",
        Ok(ImageType::Jpeg) => "jpeg",
        Ok(ImageType::Gif) => "gif",
        Ok(ImageType::Webp) => "webp",
        _ => {
            return Err(Failure::usage(format!(
                "{name} is not a PNG, JPEG, GIF or WebP image\n hint: convert it to one"
            )));
        }
    };
    Ok(Attachment { media_type: format!("image/{kind}"), base64: base64::prelude::BASE64_STANDARD.encode(bytes) })
}

fn bounded(name: &str, source: io::Result<impl Read>, most: u64, hint: &str) -> Result<Vec<u8>> {
    source.and_then(|source| capstan_text::read_bounded(source, most)).map_err(|error| {
        let hint =
            if error.kind() == io::ErrorKind::FileTooLarge { hint } else { "check the path and its permissions" };
        Failure::usage(format!("cannot read {name}: {error}\n hint: {hint}"))
    })
}
