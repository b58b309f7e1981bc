//! Waiting for async work from code that blocks.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// Does the input and output of all that is waited for. It runs between waits too, so a connection
/// that its server closes is known to be closed before it is used again.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).enable_all().build().expect("a thread can be started")
});

/// Blocks until the future is done. Unlike the runtime's own, this does not panic on a thread that
/// runs async code.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let _context = RUNTIME.enter();
    pollster::block_on(tokio::task::unconstrained(future))
}
