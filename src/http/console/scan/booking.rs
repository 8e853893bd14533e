//! Turns a list into commands, and sends them.

use jiff::Timestamp;
use uuid::Uuid;

use super::list::{Row, Task};
use crate::{
    client::Servers,
    clock,
    contract::MAX_REASON_CHARS,
    domain::{
        Action, Adjustment, Change, EntryKind, Fingerprint, Id, Lines, LocationCode, ProductId,
        Transfer, replace_product_ids,
    },
    error::{Error, Result},
    http::{
        console::{
            form::Fields,
            sending::{PATIENCE, Sent, send},
        },
        problem::Problem,
    },
    imports::{
        Line, fill_short_orders,
        scans::{self, Scan},
    },
    sheets::Sheet,
};

pub struct Booking {
    task: Task,
    key: Uuid,
    location: Option<LocationCode>,
    to: Option<LocationCode>,
    was_lost: bool,
    note: Option<String>,
}

/// The rows keep their own problems.
pub enum Booked {
    Done(Vec<Line>),
    Nothing { why: Option<String>, is_key_used_up: bool },
}

impl Booked {
    fn nothing(why: Option<String>) -> Self {
        Self::Nothing { why, is_key_used_up: false }
    }
}

impl Booking {
    pub fn read(task: Task, fields: &Fields) -> Result<Self, Problem> {
        fields.check_names(&[
            "seal", "key", "location", "to", "why", "note", "code", "units", "at",
        ])?;
        Ok(Self {
            task,
            key: fields.key()?,
            location: fields.parsed("location")?,
            to: fields.parsed("to")?,
            was_lost: fields.text("why") == Some("lost"),
            note: fields.text("note").map(|note| note.chars().take(MAX_REASON_CHARS).collect()),
        })
    }

    /// Sends nothing unless all of it can be booked.
    pub async fn send(&self, servers: &Servers, rows: &mut [Row]) -> Result<Booked> {
        if rows.is_empty() {
            return Err(Error::Refused("The list is empty.".into()));
        }
        if self.location.is_none() && servers.store.locations().await?.are_several() {
            return Err(Error::Refused("Choose a location.".into()));
        }
        let units: Vec<_> = rows.iter_mut().filter_map(|row| row.read_units(self.task)).collect();
        if units.len() < rows.len() {
            return Ok(Booked::nothing(None));
        }
        let scanned: Vec<_> = (rows.iter().zip(units))
            .map(|(row, units)| Scan { code: &row.code, units, scanned_at: row.at })
            .collect();
        let (mut sheet, first_scan_times) =
            scans::read(servers, &scanned, self.location.unwrap_or_default()).await?;
        if self.task != Task::Transfer {
            let counted_at = |line: &Line| first_scan_times.get(&ProductId(line.id)).copied();
            scans::adjust(
                servers,
                &mut sheet,
                |line| self.adjustment(line, counted_at(line)),
                PATIENCE,
            )
            .await?;
        }
        let Sheet { rows: mut lines, problems, .. } = sheet;
        for problem in &problems {
            if let Some(row) = rows.get_mut(problem.row as usize) {
                row.problem = Some(with_names(&problem.cause, &lines));
            }
        }
        match self.task {
            _ if !problems.is_empty() => {
                let partly = "The unmarked rows were booked before, so do not scan them again. Correct or remove the marked ones.";
                Ok(Booked::nothing(
                    lines.iter().any(|line| line.already_applied).then(|| partly.into()),
                ))
            }
            Task::Transfer => self.transfer(servers, lines).await,
            Task::Count => {
                fill_short_orders(&servers.store, &mut lines, false).await?;
                Ok(Booked::Done(lines))
            }
            Task::Receive | Task::WriteOff => Ok(Booked::Done(lines)),
        }
    }

    fn adjustment(&self, line: &Line, scanned_at: Option<Timestamp>) -> Adjustment {
        let units = i32::try_from(line.units).unwrap_or(i32::MAX);
        let delta = |units, kind| Change::Delta { units, kind, happened_at: None };
        let change = match self.task {
            Task::Count => Change::Count {
                on_hand: line.units,
                // The phone's clock may have been put forward meanwhile.
                counted_at: scanned_at.filter(|at| *at <= clock::now()),
            },
            Task::WriteOff if self.was_lost => delta(-units, EntryKind::Lost),
            Task::WriteOff => delta(-units, EntryKind::Damaged),
            Task::Receive | Task::Transfer => delta(units, EntryKind::Received),
        };
        Adjustment {
            id: Uuid::new_v8(Fingerprint::of([self.key, line.id]).short()).into(),
            location: Some(line.location),
            change,
            expected_quantity: None,
            reason: self.note.clone(),
        }
    }

    async fn transfer(&self, servers: &Servers, mut lines: Vec<Line>) -> Result<Booked> {
        let Some((from, to)) = self.location.zip(self.to).filter(|(from, to)| from != to) else {
            return Err(Error::Refused("Choose two different locations.".into()));
        };
        let units =
            Lines::new(lines.iter().map(|line| (ProductId(line.id), line.units.into())).collect())?;
        let transfer =
            Transfer { id: Id::Guid(self.key), from, to, lines: units, happened_at: None };
        Ok(match send(servers, Action::Transfer(Box::new(transfer))).await? {
            Sent::Done { replay } => {
                lines.iter_mut().for_each(|line| line.already_applied = replay);
                Booked::Done(lines)
            }
            Sent::Refused { reason, for_good, .. } => {
                Booked::Nothing { why: Some(with_names(&reason, &lines)), is_key_used_up: for_good }
            }
        })
    }
}

pub fn with_names(sentence: &str, lines: &[Line]) -> String {
    replace_product_ids(sentence, |id| {
        Some(format!("“{}”", lines.iter().find(|line| line.id == id.0)?.name))
    })
}
