//! How long work tells of its progress: on the terminal, or to a page that watches it.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

tokio::task_local! {
    static WATCHER: ProgressBar;
}

/// All that `work` tells goes to `watcher`, and nothing to the terminal.
pub async fn watched<T>(watcher: ProgressBar, work: impl Future<Output = T>) -> T {
    WATCHER.scope(watcher, work).await
}

/// Shown on a terminal only, and cleared when it is dropped.
pub fn progress(doing: &'static str, total: u64) -> ProgressBar {
    let bar = WATCHER.try_get().unwrap_or_else(|_| {
        let style = ProgressStyle::with_template(
            "{msg:<22} {wide_bar} {human_pos}/{human_len}, {eta} left",
        );
        let bar = ProgressBar::no_length().with_style(style.expect("the template is well-formed"));
        bar.with_finish(ProgressFinish::AndClear)
    });
    bar.set_length(total);
    bar.with_position(0).with_message(doing)
}

pub fn tell(remark: String) {
    match WATCHER.try_get() {
        Ok(watcher) => watcher.set_message(remark),
        Err(_) => eprintln!("{remark}"),
    }
}
