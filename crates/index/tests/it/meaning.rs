//! Which function a description finds, and what is asked of an embedder.

use std::sync::{Arc, Mutex};

use capstan_index::{Embedder, Error, Hits};

use crate::{folder, index, put};

const FILES: [(&str, &str); 6] = [
    (
        "net.rs",
        "fn open() {}\n\n/// Waits longer after each failed attempt.\n#[inline]\npub fn backoff() {}\n\nfn parseRetryHeader() {}\n",
    ),
    (
        "shop.py",
        "class Cart:\n    def add(self):\n        pass\n\n    def total(self):\n        \"\"\"计算运费和税\"\"\"\n\n    def apply_discount(self):\n        pass\n",
    ),
    (
        "Mail.java",
        "class Mail {\n    void close() {\n    }\n    List<Item> unreadMessages(int n) throws E {\n    }\n}\n",
    ),
    ("page.c", "int other;\n\nstatic void *\tfree_page_table(int n)\n{\n}\n"),
    ("notes.md", "Nothing of this goes to an endpoint at all.\n"),
    (".ssh/hook.py", "def nothing_of_this_goes_anywhere(): pass\n"),
];

fn top(found: &Hits) -> String {
    format!("{}:{}", found.hits[0].path, found.hits[0].line)
}

#[test]
fn words_in_english_and_chinese_find_the_function() {
    let root = folder(&FILES);
    for (query, expected) in [
        ("wait after failing", "net.rs:5"),
        ("where are headers parsed", "net.rs:7"),
        ("运费怎么算", "shop.py:5"),
        ("折扣在哪里", "shop.py:8"),
        ("unread message", "Mail.java:4"),
        ("freeing page tables", "page.c:3"),
    ] {
        assert_eq!(top(&index(&folder(&[])).meaning(root.path(), query, None).unwrap()), expected, "{query}");
    }
    assert_eq!(index(&folder(&[])).meaning(root.path(), "unread", Some("*.py")).unwrap().total, 0);
}

#[test]
fn a_function_with_a_chinese_name_is_a_result_of_its_own() {
    let root = folder(&[("a.py", "def other():\n    pass\n\ndef 计算总价(x):\n    return x\n")]);
    assert_eq!(top(&index(&folder(&[])).meaning(root.path(), "总价", None).unwrap()), "a.py:4");
}

/// Takes "rebate" for "discount", and notes what it is sent.
#[derive(Default)]
struct Noting {
    sent: Mutex<Vec<String>>,
    down: bool,
}

impl Embedder for Noting {
    fn name(&self) -> &str {
        "noting"
    }

    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, String> {
        self.sent.lock().unwrap().extend_from_slice(texts);
        let vector = |text: &String| vec![0.1, f32::from(text.contains("rebate") || text.contains("discount"))];
        if self.down { Err("it is down".into()) } else { Ok(texts.iter().map(vector).collect()) }
    }
}

#[test]
fn only_code_is_embedded_and_each_text_once() {
    let (home, root, embedder) = (folder(&[]), folder(&FILES), Arc::new(Noting::default()));
    let sent_for_search = || {
        let found = index(&home).with_embedder(embedder.clone()).meaning(root.path(), "rebate", None).unwrap();
        assert_eq!((top(&found).as_str(), found.warning), ("shop.py:8", None));
        std::mem::take(&mut *embedder.sent.lock().unwrap())
    };
    assert!(sent_for_search().iter().all(|text| !text.contains("othing")));
    assert_eq!(sent_for_search(), ["rebate"]);
    put(&root, "shop.py", [FILES[1].1, "def something_quite_new(): pass\n"].concat());
    assert_eq!(sent_for_search(), ["rebate", "def something_quite_new(): pass"]);
}

#[test]
fn a_search_embeds_a_share_and_a_build_the_rest() {
    let (home, root) = (folder(&[]), folder(&[]));
    put(&root, "many.py", (0..300).map(|n| format!("def function_number_{n}(): pass\n")).collect::<String>());
    let index = index(&home).with_embedder(Arc::new(Noting::default()));
    assert!(index.meaning(root.path(), "rebate", None).unwrap().warning.unwrap().starts_with("44 functions"));
    put(&root, "more.py", (0..300).map(|n| format!("def another_function_{n}(): pass\n")).collect::<String>());
    index.build(root.path(), &|_| ()).unwrap();
    assert_eq!(index.meaning(root.path(), "rebate", None).unwrap().warning, None);
}

#[test]
fn a_failing_embedder_leaves_the_ranking_by_words() {
    let (home, root) = (folder(&[]), folder(&FILES));
    let index = index(&home).with_embedder(Arc::new(Noting { down: true, ..Noting::default() }));
    let found = index.meaning(root.path(), "discount", None).unwrap();
    assert!(top(&found) == "shop.py:8" && found.warning.unwrap().contains("it is down"));
    assert!(matches!(index.build(root.path(), &|_| ()), Err(Error::Embedding(_))));
}
