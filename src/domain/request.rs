//! What a handler knows besides the books.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Answer, Command, Content, EntryKind, InboxRecord, JournalEntry, Lines, LocationCode, Outcome,
    Stock, decision::Stop,
};

/// The settings that bear on decisions.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub release_grace: Duration,
    pub hold_for: Option<Duration>,
    pub update_sets_quantity: bool,
}

/// A command, at the moment at which it is decided.
pub struct Request<'a> {
    /// With its SKUs looked up.
    pub command: &'a Command,
    pub as_written: &'a Command,
    pub now: Timestamp,
    pub rules: Rules,
    /// The inbox's record of an earlier delivery of this very message.
    pub seen: Option<InboxRecord>,
}

impl Request<'_> {
    /// When what the command reports took place.
    pub fn dated(&self) -> Timestamp {
        self.command.sent_at.map_or(self.now, |sent_at| sent_at.min(self.now))
    }

    /// The same, for a command that may say so itself.
    pub fn happened(&self, stated: Option<Timestamp>) -> Timestamp {
        stated.map_or(self.dated(), |stated| stated.min(self.now))
    }

    pub fn content(&self) -> Content {
        let has_skus = !self.command.skus.is_empty();
        let as_written = has_skus.then_some(self.as_written.fingerprint);
        Content { fingerprint: self.command.fingerprint, as_written }
    }

    /// The content of its lines alone.
    pub fn lines_content(&self) -> Content {
        let of =
            |command: &Command| command.action.lines().unwrap_or(&Lines::default()).fingerprint();
        let has_skus = !self.command.skus.is_empty();
        Content { fingerprint: of(self.command), as_written: has_skus.then(|| of(self.as_written)) }
    }

    pub fn is_in_grace(&self) -> bool {
        self.command.waited < self.rules.release_grace
    }

    /// Gives a redelivered message the refusal that it got the first time.
    pub fn check_not_refused_before(&self) -> Result<(), Stop> {
        let refusal = self.seen.as_ref().and_then(|record| record.refusal.clone());
        refusal.map_or(Ok(()), |refusal| Err(Outcome::replayed(Answer::Refused(refusal)).into()))
    }

    pub fn entry(&self, kind: EntryKind, units: i64, location: LocationCode) -> JournalEntry {
        let (message_id, actor) = (self.command.message_id.clone(), self.command.actor.clone());
        JournalEntry { location, message_id, actor, ..JournalEntry::new(kind, units, self.now) }
    }

    /// An entry for goods that came or went. A count may have seen that before it was reported.
    pub fn goods(
        &self,
        kind: EntryKind,
        units: i64,
        happened: Timestamp,
        stock: &Stock,
        location: LocationCode,
    ) -> JournalEntry {
        let happened =
            if units < 0 { stock.clamp_departure_time(happened, self.now) } else { happened };
        JournalEntry {
            happened,
            recorded: self.now.max(happened),
            seen_by_count: stock.counts_at(location).that_saw(happened),
            ..self.entry(kind, units, location)
        }
    }
}
