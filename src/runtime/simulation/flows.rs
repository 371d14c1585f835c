//! Generates a random flow whose output contains every step's output, keyed by step id.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

struct FlowGenerator {
    rng: fastrand::Rng,
    next_id: u32,
    /// The path and content of each Tool.
    tools: Vec<(String, Value)>,
}

#[derive(Clone, Default)]
struct BlockContext {
    depth: u8,
    is_parallel: bool,
    /// A template that evaluates to the block's path, including the trailing `/`.
    path: String,
    /// Expressions for outputs of earlier steps that are guaranteed to exist.
    available_outputs: Vec<String>,
}

pub const FLOW_FILE: &str = "flow.yaml";

/// Writes [`FLOW_FILE`] and its Tools to `directory`.
pub fn generate_project(seed: u64, directory: &Path) {
    let mut generator =
        FlowGenerator { rng: fastrand::Rng::with_seed(seed), next_id: 0, tools: Vec::new() };
    let mut flow = generator.generate_block(BlockContext::default(), Vec::new());
    flow["name"] = "generated".into();
    fs::create_dir(directory.join("tools")).unwrap();
    fs::write(directory.join(crate::config::SETTINGS_FILE), "").unwrap();
    for (path, source) in generator.tools.into_iter().chain([(FLOW_FILE.to_owned(), flow)]) {
        fs::write(directory.join(path), format!("{source:#}")).unwrap();
    }
}

impl FlowGenerator {
    fn generate_block(&mut self, mut context: BlockContext, mut steps: Vec<Value>) -> Value {
        let max_step_count = if context.depth == 0 { 4 } else { 2 };
        for _ in 0..self.rng.u8(1..=max_step_count) {
            steps.push(self.generate_step(&mut context));
        }
        let ids = steps.iter().map(|step| step["id"].as_str().unwrap());
        let output: Value = ids.map(|id| (id, format!("steps.{id}"))).collect();
        json!({"steps": steps, "output": output})
    }

    fn generate_step(&mut self, context: &mut BlockContext) -> Value {
        self.next_id += 1;
        let id = format!("s{}", self.next_id);
        let path = format!("{}{id}", context.path);
        let data = format!(
            "${{{{ {} }}}}",
            self.rng.choice(&context.available_outputs).map_or("1", |output| output)
        );
        let (continues_on_error, is_skipped) = (self.rng.u8(0..6) == 0, self.rng.u8(0..12) == 0);
        let mut register_output = |expression: &str| {
            context.available_outputs.extend(
                (!continues_on_error && !is_skipped).then(|| format!("steps.{id}{expression}")),
            );
        };
        let mut step = match self.rng.u8(if context.depth < 2 { 0..17 } else { 0..12 }) {
            0 | 1 => {
                register_output(".body.n");
                json!({"http.get": "http://service.test/read"})
            }
            2 => {
                register_output("");
                json!({"random": "uuid"})
            }
            3 => self
                .rng
                .choice([
                    json!({"clock.now": {}}),
                    json!({"sleep": "1s"}),
                    json!({"fs.read": {"path": "a.txt"}}),
                ])
                .unwrap(),
            4 => json!({"http.post": "http://service.test/refuse", "on_error": "continue"}),
            5 => {
                json!({"mode": "write", "browser": [{"goto": "http://service.test/"}, {"fill": {"target": "input", "value": data}}]})
            }
            6 | 7 if !context.is_parallel => {
                json!({"fs.write": {"path": "log.txt", "text": format!("{path}\n"), "append": true}})
            }
            6..12 => {
                json!({"http.post": {"url": "http://service.test/write", "json": [data]}, "idempotent": self.rng.u8(0..4) == 0})
            }
            12 => self.generate_tool_call(&id, &path, context),
            13 => self.generate_repeat(&id, &path, context),
            _ => self.generate_for_each(&id, &path, context),
        };
        if (step.get("http.get").is_some() || step.get("http.post").is_some()) && self.rng.bool() {
            step["retry"] = json!({"attempts": 2});
        }
        if continues_on_error {
            step["on_error"] = "continue".into();
        }
        if is_skipped {
            step["when"] = "1 > 2".into();
        }
        step["id"] = id.into();
        step
    }

    fn generate_loop_body(
        &mut self,
        id: &str,
        path: &str,
        outer: &BlockContext,
        is_parallel: bool,
    ) -> Value {
        let path = format!("{path}[${{{{ steps.{id}_index }}}}]/");
        let context = BlockContext {
            depth: outer.depth + 1,
            is_parallel: outer.is_parallel || is_parallel,
            path,
            ..outer.clone()
        };
        self.generate_block(
            context,
            vec![json!({"id": format!("{id}_index"), "transform": "loop.index"})],
        )
    }

    fn generate_for_each(&mut self, id: &str, path: &str, outer: &BlockContext) -> Value {
        let parallel = self.rng.u8(1..=3);
        let mut each = self.generate_loop_body(id, path, outer, parallel > 1);
        each["over"] =
            format!("[range({})]", self.rng.u8(2..=if outer.depth == 0 { 3 } else { 2 })).into();
        each["parallel"] = parallel.into();
        each["max_failures"] = u8::from(self.rng.u8(0..3) == 0).into();
        json!({"for_each": each})
    }

    fn generate_repeat(&mut self, id: &str, path: &str, outer: &BlockContext) -> Value {
        let mut repeat = self.generate_loop_body(id, path, outer, false);
        repeat["max"] = 3.into();
        repeat["until"] = "loop.index == 1".into();
        json!({"repeat": repeat})
    }

    fn generate_tool_call(&mut self, id: &str, path: &str, outer: &BlockContext) -> Value {
        let context = BlockContext {
            depth: outer.depth + 1,
            is_parallel: outer.is_parallel,
            path: "${{ inputs.path }}/".to_owned(),
            available_outputs: Vec::new(),
        };
        let mut tool = self.generate_block(context, Vec::new());
        tool["name"] = id.into();
        tool["version"] = "1.0.0".into();
        tool["capabilities"] = json!(["net", "clock", "random", "fs", "browser"]);
        tool["inputs"] = json!({"path": {"type": "string"}});
        let name = format!("{id}@1.0.0");
        self.tools.push((format!("tools/{name}.yaml"), tool));
        json!({"tool": name, "with": {"path": path}})
    }
}
