#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| {
    browserflow::fuzzing::check_template(input);
});
