//! `update_product`

use jiff::{SignedDuration, Timestamp};

use super::{Details, LastUpdate, ProductRecord};
use crate::domain::{
    Answer, Books, Code, EntryKind, JournalEntry, Location, LocationCode, Outcome, ProductId,
    ProductUpdate, QuantityUpdate, Refusal, Stock,
    decision::{Decided, Decision, ProductEffect},
    request::Request,
};

/// The same update again within this long is a second click on a form's button.
const SECOND_CLICK: SignedDuration = SignedDuration::from_mins(1);

pub fn update_product(
    books: &Books,
    request: &Request,
    product: ProductId,
    sent: &Details,
    quantity: QuantityUpdate,
) -> Decided {
    request.check_not_refused_before()?;
    let (stock, stored) = (books.existing_stock(product)?, books.existing_details(product)?);
    let record = books.records.get(&product)?.cloned().unwrap_or_default();
    let sku = record.settings.sku.clone();
    let build_answer = |details, quantity| {
        Answer::Updated(Box::new(ProductUpdate { product, sku, details, quantity }))
    };
    if request.seen.is_some() || is_repeat(record.last_update, request, product, quantity)? {
        let answer = build_answer(*stored.as_sent(sent), stock.available());
        return Err(Outcome::replayed(answer).into());
    }

    let details = sent.normalised();
    let changes_details = *stored != details;
    let units = units_to_set(quantity, changes_details, stock, request, product)?;
    let change = units.map(|units| i64::from(units) - stock.available());
    stock.check_room(product, change.unwrap_or(0))?;
    let last_update = Some(LastUpdate {
        fingerprint: request.command.fingerprint,
        sent_at: request.command.sent_at.or(record.last_update.and_then(|last| last.sent_at)),
        changed_details_at: changes_details.then(|| request.dated()),
    });
    let entry = |(location, units)| JournalEntry {
        happened: request.dated(),
        ..request.entry(EntryKind::Updated, units, location)
    };
    let effect = ProductEffect {
        details: Some(details),
        record: Some(ProductRecord { last_update, ..record }),
        entries: change
            .into_iter()
            .flat_map(|change| by_priority(books, stock, change))
            .map(entry)
            .collect(),
        ..ProductEffect::on(product)
    };
    let quantity = (stock.balance + change.unwrap_or(0)).max(0);
    Ok(Decision::fresh(build_answer(sent.clone(), quantity), effect))
}

/// More units go to the first sellable location. Fewer are taken from each in turn.
fn by_priority(books: &Books, stock: &Stock, mut change: i64) -> Vec<(LocationCode, i64)> {
    let mut shares = Vec::new();
    for Location { code, .. } in books.locations.sellable() {
        let share = change.max(-stock.free_at(code).max(0));
        change -= share;
        shares.extend((share != 0 || shares.is_empty()).then_some((code, share)));
    }
    shares
}

fn is_repeat(
    last: Option<LastUpdate>,
    request: &Request,
    product: ProductId,
    quantity: QuantityUpdate,
) -> Result<bool, Refusal> {
    let Some(last) = last else { return Ok(false) };
    let sent_at = request.command.sent_at;
    if let Some(applied) = last.sent_at.filter(|applied| sent_at.is_some_and(|at| at < *applied)) {
        let reason = format!("Product {product} has a later update, made at {applied}.");
        return Err(Refusal::new(Code::StaleUpdate, reason));
    }
    let is_recent = |made: Timestamp| request.dated().duration_since(made) <= SECOND_CLICK;
    // It would change no other field by now, and so be read as meant to set the quantity.
    let second_click =
        quantity.expected.is_none() && last.changed_details_at.is_some_and(is_recent);
    Ok(last.fingerprint == request.command.fingerprint
        && (second_click || (sent_at.is_some() && sent_at == last.sent_at)))
}

/// `None` where stock stays as it is.
fn units_to_set(
    quantity: QuantityUpdate,
    changes_details: bool,
    stock: &Stock,
    request: &Request,
    product: ProductId,
) -> Result<Option<u32>, Refusal> {
    let before_the_count =
        request.command.sent_at.is_some_and(|sent_at| stock.counted_at() > Some(sent_at));
    if quantity.keep == Some(true) || before_the_count || !request.rules.update_sets_quantity {
        return Ok(None);
    }
    let available = stock.available();
    if let Some(expected) = quantity.expected.filter(|expected| *expected != available) {
        return Err(Refusal::unexpected(product, expected, available));
    }
    let Some(units) = quantity.stated.or(quantity.omits_zero.then_some(0)) else { return Ok(None) };
    // An omitted zero may also be a field that its sender never meant to give.
    let is_incidental = quantity.stated.is_none() && changes_details;
    if quantity.expected.is_some() || quantity.keep == Some(false) {
        return Ok((!is_incidental).then_some(units));
    }
    if i64::from(units) == available {
        return Ok((!changes_details).then_some(units));
    }
    let is_form_edit = changes_details && !is_incidental;
    if stock.may_have_had_quantity(units.into(), request.now)
        || (is_form_edit && stock.get_recent_movement(request.now).is_some())
    {
        let reason = format!(
            "The stock of product {product} has moved: {available} are available, not {units}. \
             Nothing was changed. Send {available} or keepQuantity: true to leave stock alone. To \
             set it, add expectedQuantity or keepQuantity: false, or use adjust_stock."
        );
        return Err(Refusal::new(Code::QuantityChanged, reason));
    }
    Ok((!is_incidental).then_some(units))
}
