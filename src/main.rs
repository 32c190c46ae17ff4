//! The `recant` command line.

/// glibc's allocator walks cold memory once long-lived rows have scattered its heap, which cost the card-fraud query
/// two fifths of its time.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    recant::cli::main(std::env::args_os())
}
