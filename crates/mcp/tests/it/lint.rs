//! What `mcp lint` finds.

use capstan_mcp::lint::{Definition, Rule, lint};
use serde_json::{Value, json};

const GOOD: &str = "Returns an order. Use when you have its number, not for searching.";

fn rules(tools: &[(&str, Value)]) -> Vec<Rule> {
    let tools: Vec<_> =
        tools.iter().map(|(description, schema)| Definition { name: "t", description, schema }).collect();
    lint(&tools).into_iter().map(|finding| finding.rule).collect()
}

#[test]
fn each_flaw_is_found_alone() {
    for (description, parameter, wanted) in [
        (GOOD, json!({"description": "e.g. 12"}), &[][..]),
        (GOOD, json!({"enum": ["a", "b"]}), &[]),
        (GOOD, json!({"description": "The number"}), &[Rule::NoExample]),
        (" ", json!({}), &[Rule::NoDescription]),
        ("Returns an order. Not for searching.", json!({"default": 1}), &[Rule::NoWhen]),
        ("Returns an order. Use when you have its number.", json!({"default": 1}), &[Rule::NoWhenNot]),
        ("Use for various things, not for fetching.", json!({"default": 1}), &[Rule::Vague]),
    ] {
        assert_eq!(rules(&[(description, json!({"properties": {"id": parameter}}))]), wanted, "{description}");
    }
}

#[test]
fn tools_that_read_alike_overlap() {
    let twin = "Returns orders. Use when you have the number, not for searches.";
    assert_eq!(rules(&[(GOOD, json!({})), (twin, json!({}))]), [Rule::Overlap]);
    assert_eq!(rules(&[(GOOD, json!({})), ("Cancels an order. Use when it is unpaid, not after.", json!({}))]), []);
}
