//! The real binary against real servers. It is one test program, so that it links once.
//!
//! Run it with `cargo xtask test`, which provides the servers.

mod admin;
mod architecture;
mod asking_orders;
mod background_jobs;
mod bad_messages;
mod catalogue;
mod catch_up;
mod command_line;
mod competing;
mod console;
mod consul;
mod cut_over;
mod dead_letters;
mod deliveries;
mod deployments;
mod docs;
mod dshop;
mod erased_stock;
mod faults;
mod grace;
mod http_commands;
mod http_reads;
mod large_commands;
mod limits;
mod locations;
mod operations;
mod orders_events;
mod own_orders;
mod races;
mod read_api;
mod repeats;
mod restore;
mod retry;
mod round_trips;
mod rules;
mod spreadsheets;
mod stock_events;
mod stored_format;
mod support;
mod traces;
mod upgrade;
mod warehouse;
mod wire;
