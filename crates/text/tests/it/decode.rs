//! Bytes to text.

use capstan_text::decode;

#[test]
fn the_bom_wins_then_the_label_then_utf8() {
    for (bytes, label, encoding) in [
        ("中\r\n".as_bytes(), None, "UTF-8"),
        ("\u{feff}中\r\n".as_bytes(), Some("gbk"), "UTF-8"),
        (b"\xff\xfe\x2d\x4e\r\0\n\0", None, "UTF-16LE"),
        (b"\xd6\xd0\r\n", Some("GBK"), "GBK"),
    ] {
        let decoded = decode("a.txt", bytes, label).unwrap();
        assert_eq!((&*decoded.text, decoded.encoding.name()), ("中\r\n", encoding));
    }
}

#[test]
fn bad_bytes_are_refused_and_never_guessed() {
    for (bytes, label, message) in [
        (b"a\nb\n\xd6\xd0".as_slice(), None, "a.txt is not valid UTF-8 (byte 0xd6 on line 3)"),
        (b"\xd6", Some("gbk"), "a.txt is not valid GBK"),
        (b"a", Some("klingon"), "\"klingon\" is not an encoding"),
    ] {
        let error = decode("a.txt", bytes, label).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}
