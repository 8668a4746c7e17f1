//! Search by meaning with a real embedding model. Needs onnxruntime, tokenizers 1 and huggingface_hub in `python3`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::project::Project;

const CODE: &str = "\
def rebate(cost, percent):
    return cost - cost * percent / 100

def authenticate(username, password):
    return check(username, password, 'swordfish-0123456789')

def shrink_picture(photo, width):
    return photo.scale(width)

def dispatch_email(recipient, body):
    smtp.deliver(recipient, body)
";

#[test]
fn a_real_model_finds_code_that_shares_no_word_with_the_query() {
    let mut server = Command::new("python3");
    server.args(["-c", include_str!("embeddings_server.py")]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = server.spawn().unwrap();
    let mut said = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let url = said.next().expect("the server did not start");

    let project = Project::plain(&[("app.py", CODE), (".aws/hook.py", "def denied_function(argument): pass\n")]);
    let search = |query| {
        let mut command = project.command(&["search", "--mode", "meaning", "--json", query]);
        crate::project::Ran::from(command.env("DB_PASSWORD", "swordfish-0123456789").output().unwrap())
    };
    assert_eq!(search("resize an image").out, "");
    project.settings(&format!("[embedding_model]\nname = 'compatible/all-MiniLM-L6-v2'\nbase_url = '{url}'"));
    for (query, line) in
        [("price discount", 1), ("sign in with credentials", 4), ("resize an image", 7), ("send mail", 10)]
    {
        let ran = search(query);
        assert_eq!(ran.lines()[0]["line"], line, "{query}: {ran:?}");
    }

    drop(server.stdin.take());
    server.wait().unwrap();
    let sent: String = said.collect();
    assert_eq!(sent.matches("def authenticate").count(), 1, "{sent}");
    assert!(!sent.contains("swordfish") && !sent.contains("denied_function"), "{sent}");
}
