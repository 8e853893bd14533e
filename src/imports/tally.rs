//! How many of a file's rows came to each end.

use std::fmt;

use serde::Serialize;

use super::{Line, product_change::Imported};

/// Of a count or a delivery.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    pub dry_run: bool,
    pub applied: usize,
    already_applied: usize,
    pub refused: usize,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CatalogueTally {
    pub dry_run: bool,
    created: usize,
    updated: usize,
    unchanged: usize,
    pub refused: usize,
}

impl Tally {
    pub fn of(lines: &[Line], dry_run: bool) -> Self {
        let refused = lines.iter().filter(|line| line.refusal.is_some()).count();
        let already_applied =
            lines.iter().filter(|line| line.already_applied && line.refusal.is_none()).count();
        Self { dry_run, applied: lines.len() - refused - already_applied, already_applied, refused }
    }
}

impl CatalogueTally {
    pub fn of(rows: &[Imported], unchanged: usize, dry_run: bool) -> Self {
        let done = |created| {
            rows.iter().filter(|row| row.created == created && row.refusal.is_none()).count()
        };
        let (created, updated) = (done(true), done(false));
        Self { dry_run, created, updated, unchanged, refused: rows.len() - created - updated }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dry_run, applied, already_applied, refused } = *self;
        let would = if dry_run { "would be " } else { "" };
        write!(f, "{applied} {would}applied, {already_applied} already applied, {refused} refused")
    }
}

impl fmt::Display for CatalogueTally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dry_run, created, updated, unchanged, refused } = *self;
        let would = if dry_run { "would be " } else { "" };
        write!(
            f,
            "{created} {would}created, {updated} {would}updated, {unchanged} unchanged, {refused} refused"
        )
    }
}
