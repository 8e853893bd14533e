//! The console: in a real browser, and as the requests that a browser can be made to send.

mod browser;
mod counts;
mod forms;
mod orders;
mod sessions;
