//! The `recant` command line.

/// glibc's allocator walks cold memory once long-lived rows have scattered its heap, which cost the card-fraud query
/// two fifths of its time. This one follows mimalloc and needs no C compiler. It is used only where it has been tried.
#[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
#[global_allocator]
static ALLOCATOR: rusty_alloc_api::RustyAlloc = rusty_alloc_api::RustyAlloc;

fn main() -> std::process::ExitCode {
    recant::cli::main(std::env::args_os())
}
