//! `transfer_stock`: moves available units between two locations, once for each id.

use jiff::{SignedDuration, Timestamp};

use super::{
    EntryKind, JournalEntry, JournalRange, Location, LocationCode, Place, Stock, Supply,
    TransferRecord, supply,
};
use crate::domain::{
    Answer, Books, Code, Command, Fingerprint, Id, Lines, Map, Outcome, ProductId, Refusal,
    decision::{Decided, Decision, Effect, Stop},
    fingerprint::optional,
    request::Request,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub id: Id,
    pub from: LocationCode,
    pub to: LocationCode,
    pub lines: Lines,
    pub happened_at: Option<Timestamp>,
}

impl Transfer {
    pub(in crate::domain) fn fingerprint(&self) -> Fingerprint {
        let [from, to] = [&self.from, &self.to].map(|code| code.as_str().as_bytes());
        let time = optional(self.happened_at.map(Timestamp::as_millisecond));
        Fingerprint::of([self.id.as_bytes(), from, to, &self.lines.fingerprint().0, &time])
    }

    /// If `command` is dated before a count of the source, the journal ranges that begin just after
    /// the transfer and at that count.
    pub(in crate::domain) fn get_backdated_ranges(
        &self,
        command: &Command,
        product: ProductId,
        stock: &Stock,
    ) -> Option<[JournalRange; 2]> {
        let happened = self.happened_at.or(command.sent_at)?;
        let counted_at = stock.counts_at(self.from).that_saw(happened)?;
        let just_after = happened.checked_add(SignedDuration::from_millis(1)).ok()?;
        Some([just_after, counted_at].map(|from| JournalRange {
            product,
            location: self.from,
            from,
        }))
    }
}

pub fn transfer_stock(books: &Books, request: &Request, transfer: &Transfer) -> Decided {
    let (id, known) = (&transfer.id, books.transfers.get(&transfer.id)?);
    if known.is_some_and(|known| !known.content.is_same_as(&request.content())) {
        let reason = format!("Transfer {id} is on record with other content.");
        return Err(Outcome::Invalid(Refusal::new(Code::TransferConflict, reason)).into());
    }
    if let Some(refusal) = known.and_then(|known| known.refusal.clone()) {
        return Err(Outcome::replayed(Answer::Refused(refusal)).into());
    }
    if known.is_none() {
        request.check_not_refused_before()?;
        books.check_movable(transfer.lines.iter().map(|(product, _)| product))?;
    }
    let (from, to) = (books.locations.find(transfer.from)?, books.locations.find(transfer.to)?);
    let happened = request.happened(transfer.happened_at);
    let decided = |outcome, refusal, entries| {
        let record = TransferRecord { content: request.content(), refusal };
        Ok(Decision { outcome, effect: Some(Effect::Transfer { id: id.clone(), record, entries }) })
    };
    let wanted = transfer.lines.iter().filter(|_| known.is_none());
    let backdated_limits = if known.is_none() {
        get_backdated_limits(books, request, transfer)?
    } else {
        Map::default()
    };
    let most = |product, stock: &Stock| {
        backdated_limits.get(&product).copied().unwrap_or_else(|| can_leave(stock, from, to))
    };
    if let Supply::Lacking(refusal) = supply(books, wanted, false, most)? {
        return decided(refusal.clone().into(), Some(refusal), Vec::new());
    }

    let (mut entries, mut updates) = (Vec::<(ProductId, JournalEntry)>::new(), Vec::new());
    for (product, units) in transfer.lines.iter() {
        let Some(mut stock) = books.stocks.get(&product)?.cloned() else { continue };
        let sides = [(from, -i64::from(units)), (to, units.into())];
        let happened = stock.clamp_departure_time(happened, request.now);
        for (location, units) in sides.into_iter().filter(|_| known.is_none()) {
            let entry = JournalEntry {
                reference: Some(id.clone()),
                ..request.goods(EntryKind::Transferred, units, happened, &stock, location.code)
            };
            if let Err(refusal) = stock.check_room(product, entry.change()) {
                return decided(refusal.clone().into(), Some(refusal), Vec::new());
            }
            stock.shift(location, entry.change(), (Place::Outside, Place::Available));
            entries.push((product, entry));
        }
        let may_have_changed = known.is_some() && from.sellable != to.sellable;
        updates.extend(books.update_of(product, &stock, may_have_changed)?);
    }
    let (id, lines) = (id.clone(), transfer.lines.clone());
    let answer = Answer::Transferred { id, from: from.code, to: to.code, lines, updates };
    match known {
        Some(_) => Err(Outcome::replayed(answer).into()),
        None => decided(Outcome::fresh(answer), None, entries),
    }
}

/// For each product whose source was counted after the transfer, what the source had on hand at the
/// time. The count hides the departure, so without this limit the destination would gain units from
/// nowhere. The level just before the count limits it too, which covers other backdated transfers.
fn get_backdated_limits(
    books: &Books,
    request: &Request,
    transfer: &Transfer,
) -> Result<Map<ProductId, i64>, Stop> {
    let mut limits = Map::default();
    for (product, _) in transfer.lines.iter() {
        if let Some(stock) = books.stocks.get(&product)?
            && let Some(ranges) = transfer.get_backdated_ranges(request.command, product, stock)
        {
            let [since_transfer, since_count] = ranges.map(|range| books.sum_journal(range));
            let increase = since_transfer?.on_hand_delta.max(since_count?.on_hand_delta);
            limits.insert(product, (stock.on_hand_at(transfer.from) - increase).max(0));
        }
    }
    Ok(limits)
}

/// Between sellable locations the product's total stays as it is, so a shortfall is no hindrance.
fn can_leave(stock: &Stock, from: Location, to: Location) -> i64 {
    if to.sellable { stock.free_at(from.code).max(0) } else { stock.takeable_at(from) }
}
