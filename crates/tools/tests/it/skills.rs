//! `read_skill`.

use capstan_guidance::Skills;
use capstan_mcp::meta::Facts;
use serde_json::json;

use crate::client::{Bench, within};

#[tokio::test]
async fn a_skill_and_its_own_files_are_read_and_nothing_else() {
    let bench = Bench::new(|root, deny| {
        let folder = root.join(".claude/skills/pdf");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("SKILL.md"), "---\nname: pdf\ndescription: Fills forms\n---\nSee forms.md.\n")
            .unwrap();
        capstan_tools::skills(Skills::find(&root, None, &root.join("config"), &deny))
    })
    .await;
    bench.put(".claude/skills/pdf/forms.md", "Fill in a field.\n".repeat(200));
    bench.put(".claude/skills/pdf/.env", "secret");
    bench.put("private", "secret");
    assert!(bench.call("read_skill", json!({"name": "pdf"})).await.ok().contains("See forms.md."));
    let page = bench.call_on("read_skill", json!({"name": "pdf", "file": "forms.md"}), &within(100)).await.ok();
    assert!(page.starts_with("Fill in") && page.contains("of 200 lines, read on with start_line"), "{page}");
    assert_eq!(bench.call("read_skill", json!({"name": "doc"})).await.refused("pdf").facts, Some(Facts::Invalid));
    for file in [".env", "../../../private"] {
        assert_eq!(bench.call("read_skill", json!({"name": "pdf", "file": file})).await.facts, Some(Facts::Denied));
    }
}
