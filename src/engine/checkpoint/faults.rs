//! Crashes for tests. In a debug build, `RECANT_CRASH=STAGE:N` ends the process when it comes to that stage for the Nth
//! time, with nothing flushed or dropped.

#[cfg(debug_assertions)]
pub(crate) fn may_crash(stage: &str) {
    use std::sync::atomic::{AtomicU64, Ordering};

    static TIMES: AtomicU64 = AtomicU64::new(0);
    let wanted = std::env::var("RECANT_CRASH").unwrap_or_default();
    let nth = wanted.strip_prefix(stage).and_then(|rest| rest.strip_prefix(':')?.parse::<u64>().ok());
    if nth.is_some_and(|nth| TIMES.fetch_add(1, Ordering::Relaxed) + 1 == nth) {
        std::process::exit(137);
    }
}

#[cfg(not(debug_assertions))]
pub(crate) fn may_crash(_stage: &str) {}
