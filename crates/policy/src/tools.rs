//! The names of the built-in tools, so that a name which could never match is noticed where a person writes it.

pub const BUILT_IN_TOOLS: [&str; 27] = [
    "ask_user",
    "call_tool",
    "delegate",
    "delete_file",
    "deploy_staging",
    "draft_changelog",
    "draft_review",
    "edit_file",
    "fetch_build_log",
    "find_tools",
    "get_build_status",
    "get_requirement",
    "git_blame",
    "git_diff",
    "git_log",
    "git_push",
    "list_files",
    "plan",
    "read_background",
    "read_file",
    "read_resource",
    "read_skill",
    "run_command",
    "search_code",
    "search_docs",
    "trigger_build",
    "write_file",
];

/// Whether `pattern` could match a built-in tool, or an outside one, which is named `SERVER__TOOL`.
pub fn may_name_a_tool(pattern: &str) -> bool {
    // Other agents write `mcp__SERVER__TOOL`.
    let is_prefixed = pattern.strip_prefix("mcp__").is_some_and(|rest| rest.contains("__"));
    let is_one_name = !pattern.contains(|c: char| c.is_whitespace() || "|,()".contains(c));
    let may_be_outside = pattern.contains("__") || pattern.contains('*');
    BUILT_IN_TOOLS.contains(&pattern) || (may_be_outside && is_one_name && !is_prefixed)
}
