//! The `browserflow` binary: configures the allocator and runs the CLI.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Purge freed memory immediately. Otherwise the old allocations of growing tables stay
    // resident.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    browserflow::run_cli()
}
