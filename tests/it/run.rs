//! A request in, a verified change out.

use capstan_testkit::ScriptedModel;
use serde_json::json;

use crate::project::{BUGGY, Project, done, fix};

#[test]
fn a_fix_is_verified_and_reaches_the_checkout_only_by_merge() {
    let project = Project::calculator();
    let ran = project.run(&ScriptedModel::start(vec![fix(), done()]), &[]).ends("verified");
    assert_eq!(ran.lines()[0], json!({"type": "started", "task": ran.task()}));
    assert_eq!(ran.result()["changed"], json!(["calc.py"]));
    assert_eq!(project.capstan(&["show", &ran.task(), "--json"]).result(), ran.result());
    assert_eq!(project.read("calc.py"), BUGGY);

    assert_eq!(project.capstan(&["merge", &ran.task()]).status, Some(0));
    assert_eq!(project.git(&["status", "--short"]), " M calc.py\n");
}
