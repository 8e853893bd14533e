//! Stockroom reserves and releases stock for a DShop-style shop, exactly once.
//!
//! `docs/architecture.md` has the map. The way of one command is `service::inbound` →
//! `service::transaction` → `domain::plan` → `service::outbound`.

// A new command, state or code must not compile until every match has a place for it. Only the
// modules that talk to libraries, whose enums are not ours to list, are let off.
#![warn(clippy::wildcard_enum_match_arm)]

pub mod cli;
// The rules' tests run on these, in memory and on MongoDB.
pub mod config;
pub mod domain;
#[allow(clippy::wildcard_enum_match_arm)]
pub mod store;

pub use cut_over::adoption;

mod app;
#[allow(clippy::wildcard_enum_match_arm)]
mod broker;
mod client;
mod clock;
mod consul;
mod contract;
mod cut_over;
mod error;
mod http;
mod imports;
mod operations;
mod printable;
mod schedule;
mod service;
#[allow(clippy::wildcard_enum_match_arm)]
mod sheets;
mod telemetry;
mod views;
