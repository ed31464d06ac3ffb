//! The names that a source file defines, from its syntax tree.

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser};

use super::file_kind;

/// Recovering from syntax errors can be slow.
/// Limit (plans): Time to parse one file. It is then ranked by its words and path alone.
const PARSE_TIME: Duration = Duration::from_secs(2);

/// Empty for a language that has no grammar here. What is local to a function is left out.
pub(super) fn names<'a>(path: &str, text: &'a str) -> Vec<&'a str> {
    let mut parser = Parser::new();
    if language(path).is_none_or(|language| parser.set_language(&language).is_err()) {
        return Vec::new();
    }
    let began = Instant::now();
    let mut is_late =
        |_: &ParseState| if began.elapsed() > PARSE_TIME { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let options = ParseOptions::new().progress_callback(&mut is_late);
    let mut read_from = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
    let Some(tree) = parser.parse_with_options(&mut read_from, None, Some(options)) else { return Vec::new() };

    let mut names = Vec::new();
    let mut cursor = tree.walk();
    let mut waiting = vec![tree.root_node()];
    while let Some(node) = waiting.pop() {
        let is_function = is_function(node);
        if is_function || is_other_definition(node) {
            names.extend(name_of(node).and_then(|name| text.get(name.byte_range())));
        }
        if !is_function {
            waiting.extend(node.named_children(&mut cursor));
        }
    }
    names
}

fn language(path: &str) -> Option<Language> {
    let grammar = match file_kind::extension(path) {
        "c" | "h" => tree_sitter_c::LANGUAGE,
        "go" => tree_sitter_go::LANGUAGE,
        "java" => tree_sitter_java::LANGUAGE,
        "py" => tree_sitter_python::LANGUAGE,
        "rs" => tree_sitter_rust::LANGUAGE,
        "ts" | "mts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        // This grammar covers JavaScript, which saves building another.
        "tsx" | "js" | "jsx" | "mjs" | "cjs" => tree_sitter_typescript::LANGUAGE_TSX,
        _ => return None,
    };
    Some(grammar.into())
}

/// The grammars' names for nodes do not clash, so one list serves them all.
fn is_function(node: Node) -> bool {
    let holds_a_function = |field| {
        node.child_by_field_name(field).is_some_and(|it| matches!(it.kind(), "arrow_function" | "function_expression"))
    };
    match node.kind() {
        "function_definition" | "function_item" | "function_declaration" | "generator_function_declaration" => true,
        "method_declaration" | "method_definition" | "constructor_declaration" => true,
        "macro_definition" | "preproc_function_def" => true,
        "variable_declarator" => holds_a_function("value"),
        "assignment_expression" => holds_a_function("right"),
        _ => false,
    }
}

fn is_other_definition(node: Node) -> bool {
    match node.kind() {
        "class_definition" | "class_declaration" | "abstract_class_declaration" | "record_declaration" => true,
        "interface_declaration" | "enum_declaration" | "type_alias_declaration" | "type_definition" => true,
        "struct_item" | "enum_item" | "union_item" | "trait_item" | "type_item" | "const_item" | "static_item" => true,
        "type_spec" | "const_spec" | "var_spec" | "preproc_def" | "assignment" => true,
        "struct_specifier" | "enum_specifier" | "union_specifier" => node.child_by_field_name("body").is_some(),
        // `const x = require("x")` only imports a name.
        "variable_declarator" => node.child_by_field_name("value").is_none_or(|it| it.kind() != "call_expression"),
        _ => false,
    }
}

/// C wraps a name in declarators, and JavaScript may assign to a property.
fn name_of(mut node: Node) -> Option<Node> {
    while !node.kind().ends_with("identifier") {
        node = ["name", "declarator", "left", "property"].iter().find_map(|field| node.child_by_field_name(field))?;
    }
    Some(node)
}
