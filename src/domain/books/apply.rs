//! Applies a decision's effect. Nothing else changes the ledger, stock or the journal.

use jiff::Timestamp;

use super::{Books, Bug};
use crate::domain::{
    Details, EntryKind, Fact, JournalEntry, Place, ProductId, ProductRecord, Stock,
    decision::{Effect, OrderEffect, Posting, ProductEffect},
    request::Request,
};

pub fn apply(books: &mut Books, request: &Request, effect: Effect) -> Result<(), Bug> {
    match effect {
        Effect::Order(effect) => apply_to_order(books, request, effect),
        Effect::Product(effect) => apply_to_product(books, request, *effect),
        Effect::Transfer { id, record, entries } => {
            *books.transfers.edit(&id)? = Some(record);
            entries
                .into_iter()
                .try_for_each(|(product, entry)| enter(books, request, product, entry))
        }
        Effect::Location(location) => {
            books.locations = std::mem::take(&mut books.locations).with(location);
            books.locations_are_changed = true;
            Ok(())
        }
        Effect::Filled { product, oldest_ticket, orders } => {
            if let Some(stock) = books.stocks.edit(&product)? {
                stock.oldest_ticket = oldest_ticket;
            }
            orders.into_iter().try_for_each(|effect| apply_to_order(books, request, effect))
        }
    }
}

fn apply_to_order(books: &mut Books, request: &Request, effect: OrderEffect) -> Result<(), Bug> {
    let OrderEffect { order, postings } = effect;
    let known = books.ledger.get(&order.id)?.map_or(0, |before| before.steps.len());
    for step in order.steps.iter().skip(known) {
        if step.fact == Fact::Approved && !books.approves()? {
            *books.approval.edit(&())? = Some(());
        }
        books.filled.extend((step.fact == Fact::BackorderFilled).then(|| order.id.clone()));
    }
    for Posting { product, location, units, places, owed, entry } in postings {
        let stock = open_stock(books, product, request.now)?;
        let stock =
            stock.as_mut().ok_or_else(|| Bug(format!("product {product} has no stock to move")))?;
        let previous_quantity = stock.available();
        stock.shift(location, units.into(), places);
        stock.owe(owed);
        if units > 0 {
            stock.record_movement(previous_quantity, request.now);
        }
        if let Some(entry) = entry {
            books.journal.entry(product).or_default().push(*entry);
        }
    }
    let entry = books.ledger.edit(&order.id)?;
    *entry = Some(*order);
    Ok(())
}

fn apply_to_product(
    books: &mut Books,
    request: &Request,
    effect: ProductEffect,
) -> Result<(), Bug> {
    let ProductEffect { product, details, record, entries, adjustment } = effect;
    if let Some((id, record)) = adjustment {
        *books.adjustments.edit(&id)? = Some(record);
    }
    if entries.iter().any(|entry| entry.refused.is_some()) {
        books.journal.entry(product).or_default().extend(entries);
        return Ok(());
    }

    let stock = open_stock(books, product, request.now)?;
    let stock = stock.get_or_insert_with(|| Stock { in_journal: true, ..Stock::default() });
    let is_deleted = record.as_ref().is_some_and(|record| record.deleted);
    if let Some(record) = record {
        stock.backorder_limit = record.settings.backorder_limit.into();
        store_record(books, product, record)?;
    }
    if details.is_some() || is_deleted {
        store_details(books, product, details)?;
    }
    // Saving the quantity as it is says nothing of forms that were opened before.
    let is_set = |entry: &JournalEntry| entry.kind == EntryKind::Updated && entry.units != 0;
    let is_fresh = entries.iter().any(|entry| entry.kind == EntryKind::Created || is_set(entry));
    entries.into_iter().try_for_each(|entry| enter(books, request, product, entry))?;
    match books.stocks.edit(&product)? {
        stock if is_deleted => *stock = None,
        Some(stock) if is_fresh => stock.clear_movements(),
        Some(_) | None => {}
    }
    Ok(())
}

/// Changes what is on hand as the entry says, and puts that in the journal.
fn enter(
    books: &mut Books,
    request: &Request,
    product: ProductId,
    entry: JournalEntry,
) -> Result<(), Bug> {
    let location = books.locations.find(entry.location).map_err(|unknown| Bug(unknown.reason))?;
    if let Some(stock) = open_stock(books, product, request.now)? {
        let previous_quantity = stock.available();
        stock.shift(location, entry.change(), (Place::Outside, Place::Available));
        if entry.change() != 0 {
            stock.record_movement(previous_quantity, request.now);
        }
        if entry.kind == EntryKind::Updated {
            stock.set_at = stock.set_at.max(Some(entry.happened));
        } else if entry.kind == EntryKind::Created && entry.units != 0 {
            stock.opened_at = Some(entry.happened);
        } else if entry.kind == EntryKind::Counted {
            let sent_at = request.command.sent_at.map(|_| request.dated());
            stock.counts_mut(location).add(entry.happened, sent_at);
        }
    }
    if entry.kind != EntryKind::Updated || entry.units != 0 {
        books.journal.entry(product).or_default().push(entry);
    }
    Ok(())
}

/// A product's stock, to be changed. One that another program created gets its opening entry first.
fn open_stock(
    books: &mut Books,
    product: ProductId,
    now: Timestamp,
) -> Result<&mut Option<Stock>, Bug> {
    let stored = books.stocks.edit(&product)?;
    if let Some(stock) = stored.as_mut().filter(|stock| !stock.in_journal) {
        let happened = stock.opened_at.map_or(now, |opened_at| opened_at.min(now));
        let opening = JournalEntry {
            happened,
            ..JournalEntry::new(EntryKind::Opening, stock.on_hand(), now)
        };
        if opening.units != 0 {
            books.journal.entry(product).or_default().push(opening);
        }
        stock.in_journal = true;
    }
    Ok(stored)
}

/// Also keeps the SKUs and barcodes up to date that later commands in the batch look up.
fn store_record(books: &mut Books, product: ProductId, record: ProductRecord) -> Result<(), Bug> {
    let new: Vec<_> = record.settings.aliases().collect();
    let old = books.records.edit(&product)?.replace(record).unwrap_or_default();
    let given_up = old.settings.aliases().filter(|alias| !new.contains(alias));
    let changes = given_up.map(|alias| (alias, None));
    for (alias, bearer) in changes.chain(new.iter().map(|alias| (*alias, Some(product)))) {
        if books.aliases.get(&alias).is_ok_and(|before| before.copied() != bearer) {
            *books.aliases.edit(&alias)? = bearer;
        }
    }
    Ok(())
}

/// Also keeps the names up to date that later creates in the batch are checked against.
fn store_details(
    books: &mut Books,
    product: ProductId,
    details: Option<Details>,
) -> Result<(), Bug> {
    let new_name = details.as_ref().map(|details| details.name.clone());
    let old = std::mem::replace(books.details.edit(&product)?, details);
    for (name, bears_it) in [(old.map(|old| old.name), false), (new_name, true)] {
        if let Some(name) = name.filter(|name| books.names.was_looked_for(name)) {
            let bearers = books.names.edit(&name)?.get_or_insert_default();
            bearers.retain(|bearer| *bearer != product);
            bearers.extend(bears_it.then_some(product));
        }
    }
    Ok(())
}
