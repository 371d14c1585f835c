//! Compiles randomly mutated examples from the manual.

use std::sync::{Arc, LazyLock};

use proptest::prelude::*;

use crate::flow::compile_embedded;
use crate::flow::plan::SourceFile;
use crate::formats::yaml;
use crate::util::testing::create_proptest_config;

static EXAMPLES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let pages = [
        include_str!("../../../docs/language.md"),
        include_str!("../../../docs/tools-and-packs.md"),
    ];
    let blocks = pages.into_iter().flat_map(|page| page.split("```yaml\n").skip(1));
    blocks.map(|block| block.split("```").next().unwrap()).collect()
});

/// Fragments that trigger most of the compiler's errors when inserted at random offsets in a flow.
const FRAGMENTS: [&str; 24] = [
    "",
    "\n",
    " ",
    "\t",
    ": ",
    "- ",
    "#",
    " #é",
    "\"",
    "'",
    "[",
    "{",
    "}",
    "${{",
    "${{ é }}",
    "${",
    "{{",
    "null",
    "&a ",
    "*a",
    "|\n",
    "\\",
    "価",
    "steps.",
];

proptest! {
    #![proptest_config(create_proptest_config(1500))]

    #[test]
    fn mutated_flow_compiles_or_has_error_lines_in_bounds(
        example: prop::sample::Index,
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..12_usize, 0..FRAGMENTS.len()), 1..4),
    ) {
        let mut text = example.get(&EXAMPLES).to_string();
        for (position, removed, fragment_index) in edits {
            let start = text.floor_char_boundary(position.index(text.len()));
            text.replace_range(start..text.floor_char_boundary(start + removed), FRAGMENTS[fragment_index]);
        }
        let line_count = text.lines().count() as u32;
        let source = Arc::new(SourceFile { path: "a.yaml".into(), tool: None, text });
        match compile_embedded(std::slice::from_ref(&source)) {
            // No step is silently dropped.
            Ok(plan) => {
                let root = yaml::parse(&source.text).unwrap();
                prop_assert_eq!(plan.flow.body.steps.len(), root.get("steps").unwrap().items().unwrap().len());
            }
            Err(errors) => {
                prop_assert!(errors.to_string().starts_with("error: "));
                prop_assert!(errors.list.iter().all(|error| (1..=line_count).contains(&error.line)));
            }
        }
    }
}
