//! `delete_product`

use super::ProductRecord;
use crate::domain::{
    Answer, Books, EntryKind, JournalEntry, Location, Outcome, ProductId,
    decision::{Decided, Decision, ProductEffect},
    request::Request,
};

pub fn delete_product(books: &Books, request: &Request, product: ProductId) -> Decided {
    request.check_not_refused_before()?;
    let record = books.records.get(&product)?.cloned().unwrap_or_default();
    let sku = record.settings.sku.or(record.former_sku);
    let answer = Answer::Deleted { product, sku: sku.clone() };
    if record.deleted && books.stocks.get(&product)?.is_none() {
        return Err(Outcome::replayed(answer).into());
    }
    let stock = books.existing_stock(product)?;
    // Held units go with it. The orders keep their lines, which move no stock from now on.
    let entry = |Location { code, .. }| {
        let (unexplained, balance) =
            if code.is_main() { (stock.unexplained, stock.balance) } else { (0, 0) };
        let entry = request.entry(EntryKind::Deleted, unexplained - stock.on_hand_at(code), code);
        (code.is_main() || entry.units != 0)
            .then_some(JournalEntry { stated: Some(balance), ..entry })
    };
    let former_name = Some(books.existing_details(product)?.name.clone());
    let effect = ProductEffect {
        record: Some(ProductRecord {
            deleted: true,
            former_name,
            former_sku: sku,
            ..ProductRecord::default()
        }),
        entries: stock.locations().filter_map(entry).collect(),
        ..ProductEffect::on(product)
    };
    Ok(Decision::fresh(answer, effect))
}
