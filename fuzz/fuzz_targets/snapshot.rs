#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    browserflow::fuzzing::check_snapshot(input);
});
