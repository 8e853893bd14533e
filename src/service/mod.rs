//! The loop: take deliveries in, commit them in batches, answer, acknowledge.
//!
//! The three stages run side by side and keep the order of arrival:
//! `intake` → `committer` → `responder`. `session` ties them to a pair of connections, and
//! `supervisor` starts a new session whenever one ends.

mod backlog;
mod committer;
mod follow_up;
mod grace_clock;
mod inbound;
mod intake;
mod jobs;
mod orders_link;
mod outbound;
mod product_refresh;
mod record;
mod recovery;
mod replier;
mod responder;
mod restore_guard;
mod roll_call;
mod routing;
mod session;
mod set_aside;
mod shared;
mod stock_events;
mod supervisor;
mod sweep;
mod timing;
mod transaction;
mod watch;

pub use {
    follow_up::follow_up,
    outbound::{dead_letter, reply},
    restore_guard::RESTORED,
    routing::{bindings, command_message, old_service_queue, written_command},
    shared::Service,
    supervisor::{ownership_problem, supervise},
    sweep::sweep_holds,
    timing::time_to_stop,
    transaction::{carry_out, preview, read_books},
    watch::watch,
};
