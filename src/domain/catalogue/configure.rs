//! `configure_product`

use super::{ProductRecord, Settings, SettingsChange};
use crate::domain::{
    Answer, Books, Code, Outcome, ProductId, Refusal,
    decision::{Decided, Decision, ProductEffect, Stop},
    request::Request,
};

pub fn configure_product(
    books: &Books,
    request: &Request,
    product: ProductId,
    change: &SettingsChange,
) -> Decided {
    request.check_not_refused_before()?;
    let stock = books.existing_stock(product)?;
    let record = books.records.get(&product)?.cloned().unwrap_or_default();
    let settings = change.applied_to(&record.settings);
    let is_in_force =
        settings == record.settings && stock.backorder_limit == i64::from(settings.backorder_limit);
    if request.seen.is_some() || is_in_force {
        return Err(Outcome::replayed(Answer::Configured(Box::new(record.settings))).into());
    }
    check_aliases_free(books, product, change)?;
    let answer = Answer::Configured(Box::new(settings.clone()));
    let record = Some(ProductRecord { settings, ..record });
    Ok(Decision::fresh(answer, ProductEffect { record, ..ProductEffect::on(product) }))
}

pub(super) fn check_aliases_free(
    books: &Books,
    product: ProductId,
    change: &SettingsChange,
) -> Result<(), Stop> {
    let Settings { sku, barcodes, .. } = change.applied_to(&Settings::default());
    let sku = sku.iter().map(|sku| (sku.alias(), Code::SkuInUse, "SKU", sku.as_str()));
    let barcodes =
        barcodes.iter().map(|one| (one.alias(), Code::BarcodeInUse, "barcode", one.as_str()));
    for (alias, code, what, text) in sku.chain(barcodes) {
        if let Some(bearer) = books.aliases.get(&alias)?.filter(|bearer| **bearer != product) {
            let reason = format!("Product {bearer} already has the {what} {text}.");
            return Err(Refusal::new(code, reason).into());
        }
    }
    Ok(())
}
