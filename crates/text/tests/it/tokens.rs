//! The token estimate against two real tokenizers.

use capstan_text::tokens::{estimate, head, tail};
use fastrand::Rng;

const PROSE: &str = "the a of to and when server request returns configuration because nevertheless Paris quickly is it \
                     implementation, files. (see) don't unreachable international well-known 2024 HTTP It";
const CHINESE: &str =
    "这个 函数 计算 订单 的 折扣 价格 ， 。 如果 失败 返回 错误 用户 需要 重新 登录 数据库 连接 超时 警惕 鳄鱼";
const NAMES: &str = "total items user_id parseConfig result index buffer path value count Request max_len self ctx i";

const CODE: [&str; 6] = [
    "def A(B, C=None):\n    \"\"\"Return the value for this request.\"\"\"\n    if not B:\n        return C[N]\n\n",
    "    for A in B.items():\n        C.append(A * N)\n",
    "pub fn A(&self, B: &str) -> Result<Vec<u8>, Error> {\n    let C = self.B.get(N)?;\n    Ok(C.into())\n}\n\n",
    "export const A = async (B) => {\n  // Try again when the server is busy.\n  return await C(`/api/${B}`);\n};\n",
    "func A(B []int) error {\n\tif err := C(B); err != nil {\n\t\treturn err\n\t}\n\treturn nil\n}\n",
    "    public static int A(List<String> B) {\r\n        return B.size() + C;\r\n    }\r\n",
];

fn word(rng: &mut Rng, list: &'static str) -> &'static str {
    rng.choice(list.split(' ').collect::<Vec<_>>()).unwrap()
}

fn code(rng: &mut Rng) -> String {
    let names = [(); 3].map(|()| word(rng, NAMES));
    let template = rng.choice(CODE).unwrap();
    let piece = |piece: &str| match piece.as_bytes() {
        [slot @ b'A'..=b'C', rest @ ..] if rest.len() == 1 => {
            format!("{}{}", names[usize::from(slot - b'A')], &piece[1..])
        }
        [b'N', _] => format!("{}{}", rng.u16(..500), &piece[1..]),
        _ => piece.into(),
    };
    template.split_inclusive(|letter: char| !letter.is_alphabetic()).map(piece).collect()
}

fn one_of(rng: &mut Rng, letters: &str) -> String {
    rng.choice(letters.chars().collect::<Vec<_>>()).unwrap().into()
}

fn sample(seed: u64, piece: Piece) -> String {
    let (mut rng, mut text) = (Rng::with_seed(seed), String::new());
    while text.len() < 3000 {
        text += &piece(&mut rng);
    }
    text
}

fn real(text: &str) -> [usize; 2] {
    [bpe_openai::o200k_base().count(text), bpe_openai::cl100k_base().count(text)]
}

type Piece = fn(&mut Rng) -> String;

const KINDS: &[(&str, Piece)] = &[
    ("prose", |rng| format!("{} ", word(rng, PROSE))),
    ("code", code),
    ("json", |rng| {
        format!("{{\"{}\":{},\"{}\":[true,null,{:.4}]}},", word(rng, NAMES), rng.u32(..), word(rng, NAMES), rng.f32())
    }),
    ("indented json", |rng| {
        format!("  {{\n    \"{}\": {},\n    \"id\": \"{:x}\"\n  }},\n", word(rng, NAMES), rng.u8(..), rng.u64(..))
    }),
    ("hex", |rng| format!("{:032x}\n", rng.u128(..))),
    ("hex dump", |rng| format!("{:02X} ", rng.u8(..))),
    ("base64", |rng| if rng.u8(..32) == 0 { one_of(rng, "+/") } else { rng.alphanumeric().into() }),
    ("random letters", |rng| if rng.u8(..8) == 0 { " ".into() } else { rng.lowercase().into() }),
    ("punctuation", |rng| one_of(rng, "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~")),
    ("digits", |rng| rng.digit(10).into()),
    ("numbers", |rng| format!("{}{}", rng.u8(..20), one_of(rng, " ,\t\n"))),
    ("chinese", |rng| word(rng, CHINESE).into()),
    ("rare chinese", |rng| rng.char('\u{4e00}'..='\u{9fa5}').into()),
    ("emoji", |rng| rng.char('\u{1f300}'..='\u{1f64f}').into()),
];

#[test]
fn the_estimate_is_not_below_the_real_count_nor_half_above_it_on_code() {
    for &(kind, piece) in KINDS {
        for seed in 0..3 {
            let text = sample(seed, piece);
            let guess = estimate(&text);
            for real in real(&text) {
                assert!(
                    guess >= real && (kind != "code" || 2 * guess <= 3 * real),
                    "{kind} {seed}: {guess} for {real}"
                );
            }
        }
    }
}

#[test]
fn head_and_tail_fill_their_limit_and_never_pass_it() {
    for &(kind, piece) in KINDS {
        let text = sample(0, piece);
        for limit in [0, 1, 5, 200] {
            let (start, end) = (head(&text, limit), tail(&text, limit));
            assert!(text.starts_with(start) && text.ends_with(end));
            for cost in [estimate(start), estimate(end)] {
                assert!(cost <= limit && (limit < 200 || cost > 150), "{kind}: {cost} of {limit}");
            }
        }
        assert_eq!([head(&text, usize::MAX), tail(&text, usize::MAX)], [&text; 2]);
    }
}
