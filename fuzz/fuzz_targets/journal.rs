//! A journal that is read can be written, and reads again. Each input gets a valid last line, or
//! the digest would turn them all away.
#![no_main]

use browserflow::journal::file;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let lines = text.rsplit_once("\"digest\": ").map_or(text, |(lines, _)| lines);
    let sealed = format!("{lines}\"digest\": \"blake3:{}\"}}\n", blake3::hash(lines.as_bytes()));
    let folder = tempfile::tempdir().unwrap();
    let [first, second, flow] = ["a.json", "b.json", "a.yaml"].map(|name| folder.path().join(name));
    std::fs::write(&first, sealed).unwrap();
    if let Ok(journal) = file::read(&first, &browserflow::util::environment::Environment::new("/"))
        && file::write(&journal, &second, &flow).is_ok()
    {
        file::read(&second, &browserflow::util::environment::Environment::new("/")).unwrap();
    }
});
