//! `create_product`

use super::{Details, ProductRecord, Settings, SettingsChange, configure::check_aliases_free};
use crate::domain::{
    Answer, Books, Code, EntryKind, JournalEntry, LocationCode, Outcome, ProductId, Refusal,
    decision::{Decided, Decision, ProductEffect},
    request::Request,
};

pub fn create_product(
    books: &Books,
    request: &Request,
    product: ProductId,
    sent: &Details,
    (quantity, location): (u32, LocationCode),
    change: &SettingsChange,
) -> Decided {
    request.check_not_refused_before()?;
    let record = books.records.get(&product)?.cloned().unwrap_or_default();
    if record.deleted {
        let reason =
            format!("Product {product} has been deleted, and its id cannot be used again.");
        return Err(Refusal::new(Code::ProductDeleted, reason).into());
    }

    let (details, quantity) = (sent.normalised(), i64::from(quantity));
    let fingerprint = request.command.fingerprint;
    if request.seen.is_some() || books.stocks.get(&product)?.is_some() {
        let (stored, available) =
            (books.existing_details(product)?, books.existing_stock(product)?.available());
        // Of a product that DShop created, only the present content is known.
        let is_unchanged = *stored == details
            && available == quantity
            && change.applied_to(&record.settings) == record.settings;
        if request.seen.is_none()
            && !record.created_with.map_or(is_unchanged, |first| first == fingerprint)
        {
            let reason = format!("Product {product} already exists, with other content.");
            return Err(Refusal::new(Code::ProductAlreadyExists, reason).into());
        }
        let (details, settings) = (stored.as_sent(sent), Box::new(record.settings));
        let answer = Answer::Created { details, quantity: available, settings };
        return Err(Outcome::replayed(answer).into());
    }
    if let Some(bearer) = books.names.get(&details.name)?.and_then(|bearers| bearers.first()) {
        let reason = format!("A product of that name already exists: {bearer}.");
        return Err(Refusal::new(Code::ProductAlreadyExists, reason).into());
    }

    check_aliases_free(books, product, change)?;
    let is_sellable = books.locations.find(location)?.sellable;

    let settings = change.applied_to(&Settings::default());
    let answer = Answer::Created {
        details: Box::new(sent.clone()),
        quantity: if is_sellable { quantity } else { 0 },
        settings: Box::new(settings.clone()),
    };
    let created_with = Some(fingerprint);
    let effect = ProductEffect {
        details: Some(details),
        record: Some(ProductRecord { created_with, settings, ..ProductRecord::default() }),
        entries: vec![JournalEntry {
            happened: request.dated(),
            ..request.entry(EntryKind::Created, quantity, location)
        }],
        ..ProductEffect::on(product)
    };
    Ok(Decision::fresh(answer, effect))
}
