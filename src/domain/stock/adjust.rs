//! `adjust_stock`: a relative change or a shelf count, decided once for each adjustment id.

use jiff::{SignedDuration, Timestamp};

use super::{AdjustmentRecord, EntryKind, JournalEntry, JournalRange, Location, Place, Stock};
use crate::domain::{
    Adjustment, Answer, Books, Change, Code, Outcome, ProductId, Refusal, Shortage,
    decision::{Decided, Decision, Effect, ProductEffect, Stop},
    request::Request,
};

pub fn adjust_stock(
    books: &Books,
    request: &Request,
    product: ProductId,
    adjustment: &Adjustment,
) -> Decided {
    let (id, content, stock) = (&adjustment.id, request.content(), books.stocks.get(&product)?);
    let answer = |record: &AdjustmentRecord, after: Option<Stock>, is_replay: bool| {
        Ok::<_, Stop>(match (record.refusal.clone(), after) {
            (Some(refusal), _) => Answer::Refused(refusal),
            (None, None) => Answer::Refused(Refusal::not_found(product)),
            (None, Some(after)) => Answer::Adjusted {
                id: id.clone(),
                location: books
                    .locations
                    .are_several()
                    .then(|| adjustment.location.unwrap_or_default()),
                updates: Vec::from_iter(books.update_of(product, &after, is_replay)?),
                stock: Box::new(after),
            },
        })
    };
    if let Some(record) = books.adjustments.get(id)? {
        if !record.content.is_same_as(&content) {
            let reason = format!("Adjustment {id} is on record with other content.");
            return Err(Outcome::Invalid(Refusal::new(Code::AdjustmentConflict, reason)).into());
        }
        // This may follow a crash, before which nothing was published.
        return Err(Outcome::replayed(answer(record, stock.cloned(), record.moved)?).into());
    }

    let location = check_well_formed(books, request, adjustment)?;
    let (mut entry, refusal) = match weigh(books, request, product, location, adjustment) {
        Ok(entry) => (entry, None),
        Err(Stop::Refused(refusal)) => {
            let (kind, stated) = match adjustment.change {
                Change::Delta { units, kind, .. } => (kind, units.into()),
                Change::Count { on_hand, .. } => (EntryKind::Counted, on_hand.into()),
            };
            let entry = request.entry(kind, 0, location.code);
            (
                JournalEntry { stated: Some(stated), refused: Some(refusal.code), ..entry },
                Some(refusal),
            )
        }
        Err(stop @ (Stop::With(_) | Stop::Bug(_))) => return Err(stop),
    };
    (entry.reference, entry.note) = (Some(id.0.clone()), adjustment.reason.clone());
    let record = AdjustmentRecord { content, product, refusal, moved: entry.change() != 0 };
    let mut after = stock.cloned();
    after.iter_mut().for_each(|stock| {
        stock.shift(location, entry.change(), (Place::Outside, Place::Available))
    });
    let outcome = Outcome::fresh(answer(&record, after, false)?);
    let effect = ProductEffect {
        entries: vec![entry],
        adjustment: Some((id.clone(), record)),
        ..ProductEffect::on(product)
    };
    Ok(Decision { outcome, effect: Some(Effect::Product(Box::new(effect))) })
}

/// Such a date is a mistake: the wrong year, or a date that was never set.
pub fn is_count_too_old(counted_at: Timestamp, now: Timestamp) -> bool {
    now.duration_since(counted_at) > SignedDuration::from_hours(90 * 24)
}

/// Gives its location. These refusals do not use its id up, so that it can be corrected.
fn check_well_formed(
    books: &Books,
    request: &Request,
    adjustment: &Adjustment,
) -> Result<Location, Stop> {
    request.check_not_refused_before()?;
    if request.command.counted_at().is_some_and(|at| is_count_too_old(at, request.now)) {
        let reason = "The count is dated more than 90 days ago.";
        return Err(Refusal::new(Code::InvalidCountTime, reason).into());
    }
    if adjustment.location.is_none() && books.locations.are_several() {
        let reason = "There are several locations, so an adjustment must say which.";
        return Err(Refusal::new(Code::LocationRequired, reason).into());
    }
    Ok(books.locations.find(adjustment.location.unwrap_or_default())?)
}

/// The entry that it comes to.
fn weigh(
    books: &Books,
    request: &Request,
    product: ProductId,
    location: Location,
    adjustment: &Adjustment,
) -> Result<JournalEntry, Stop> {
    let stock = books.existing_stock(product)?;
    if let Some(expected) =
        adjustment.expected_quantity.filter(|expected| *expected != stock.available())
    {
        return Err(Refusal::unexpected(product, expected, stock.available()).into());
    }
    let entry = match adjustment.change {
        Change::Delta { units, kind, happened_at } => {
            request.goods(kind, units.into(), request.happened(happened_at), stock, location.code)
        }
        Change::Count { on_hand, .. } => {
            let (mut happened, mut now_on_hand) = (request.now, i64::from(on_hand));
            if let Some(at) = request.command.counted_at() {
                let range = JournalRange { product, location: location.code, from: at };
                check_not_stale(books, request, range)?;
                happened = at.min(request.now);
                now_on_hand += books.sum_journal(range)?.physical_delta;
            }
            if now_on_hand < 0 {
                let reason = format!(
                    "The count found {on_hand} of product {product}, but {} more have left than \
                     arrived since {happened}. Correct the count or its time, or enter the missing \
                     delivery, and send it under a new adjustmentId.",
                    i64::from(on_hand) - now_on_hand
                );
                return Err(Refusal::new(Code::CountBelowShipped, reason).into());
            }
            let units = now_on_hand - stock.on_hand_at(location.code);
            let entry = request.entry(EntryKind::Counted, units, location.code);
            JournalEntry { happened, stated: Some(on_hand.into()), ..entry }
        }
    };
    let available = stock.takeable_at(location);
    if available + entry.goods() < 0 {
        return Err(
            Refusal::insufficient(Shortage { product, wanted: -entry.units, available }).into()
        );
    }
    stock.check_room(product, entry.change())?;
    Ok(entry)
}

fn check_not_stale(books: &Books, request: &Request, range: JournalRange) -> Result<(), Stop> {
    let JournalRange { product, location, from: at } = range;
    let (stock, sent_at) = (books.existing_stock(product)?, request.command.sent_at);
    let counts = stock.counts_at(location);
    let reason = if let Some(newer) = stock.newer_than(location, at) {
        format!("Product {product} was created, counted or set later than that, at {newer}.")
    } else if let Some(adopted) = books.adopted_at.get(&())?.filter(|adopted| at < **adopted) {
        format!(
            "The products were adopted later than that, at {adopted}, and what the old service \
             shipped is not on record."
        )
    } else if counts.last() == Some(at) && sent_at.is_some() && sent_at < counts.sent_at {
        // A count that went to another instance can be overtaken by its own correction.
        format!("Product {product} has a count for that time that was sent later.")
    } else {
        return Ok(());
    };
    Err(Refusal::new(Code::StaleCount, reason).into())
}
