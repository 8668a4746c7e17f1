//! The file tree, a file's text and the git history as resources.

use std::os::unix::fs::PermissionsExt;

use rmcp::model::{ReadResourceRequestParams, ResourceContents};

use crate::client::Bench;

async fn read(bench: &Bench, uri: &str) -> Result<String, String> {
    let result = bench.client.read_resource(ReadResourceRequestParams::new(uri)).await.map_err(|e| e.to_string())?;
    let ResourceContents::TextResourceContents { text, .. } = &result.contents[0] else { panic!("{result:?}") };
    Ok(text.clone())
}

#[tokio::test]
async fn the_tree_and_files_keep_the_tools_limits() {
    let bench = Bench::files().await;
    bench.put("src/a b.txt", "text");
    bench.put("long", "many words\n".repeat(9000));
    bench.put(".env", "secret");
    bench.put("../outside", "secret");
    let listed: Vec<_> = bench.client.list_all_resources().await.unwrap().into_iter().map(|it| it.uri).collect();
    assert_eq!(listed, ["workspace://tree", "workspace://history"]);
    assert_eq!(bench.client.list_all_resource_templates().await.unwrap()[0].uri_template, "workspace://file/{+path}");
    assert_eq!(read(&bench, "workspace://tree").await.unwrap(), "long\nsrc/a b.txt\n");
    assert_eq!(read(&bench, "workspace://file/src/a%20b.txt").await.unwrap(), "text");
    let long = read(&bench, "workspace://file/long").await.unwrap();
    assert!(capstan_text::tokens::estimate(&long) <= 8000 && long.contains("start_line"));
    for (uri, saying) in [("file/.env", "deny list"), ("file/%2e%2e/outside", "outside the"), ("other", "no resource")]
    {
        assert!(read(&bench, &format!("workspace://{uri}")).await.unwrap_err().contains(saying), "{uri}");
    }
}

#[tokio::test]
async fn history_starts_no_program_that_the_repository_names() {
    let bench = Bench::in_repository(capstan_tools::files).await;
    assert!(read(&bench, "workspace://history").await.unwrap_err().contains("a repository with a commit"));
    bench.put("f", "a");
    bench.git(&["add", "f"]);
    bench.git(&["commit", "-qm", "Add f"]);
    let signature = "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n";
    bench.put("../signed", bench.git(&["cat-file", "commit", "HEAD"]).replacen("\n\n", signature, 1));
    bench.git(&["update-ref", "HEAD", bench.git(&["hash-object", "-w", "-t", "commit", "../signed"]).trim()]);
    bench.put("../program", "#!/bin/sh\n: > ran\n");
    let program = bench.outer.path().join("program");
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    bench.git(&["config", "log.showSignature", "true"]);
    for key in ["gpg.program", "core.fsmonitor", "core.pager", "diff.external"] {
        bench.git(&["config", key, program.to_str().unwrap()]);
    }
    assert!(read(&bench, "workspace://history").await.unwrap().ends_with(" Ada: Add f\n"));
    assert!(!bench.root.join("ran").exists());
    bench.git(&["log"]);
    assert!(bench.root.join("ran").exists(), "a plain git log does start the program");
}
