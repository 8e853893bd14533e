//! Makes the journal add up to the stock that is found, at an adoption or an upgrade.

use futures_util::TryStreamExt;
use jiff::Timestamp;
use mongodb::{bson::doc, options::FindOptions};

use super::{
    document::{StoredStock, numbers},
    journal,
};
use crate::{
    clock,
    domain::{
        EntryKind, JournalEntry, Key, LocationCode, ProductId, ProductRecord, Settings, Status,
    },
    store::{
        Collection, Result, Store, Write,
        batch::writes::Operation,
        catalogue::record,
        fields::{Fields, id_of},
        read::Units,
    },
};

const PRODUCTS_AT_A_TIME: usize = 2_000;

/// How the products were found.
pub enum Found {
    /// As the old service left them. Their quantities are right, and the ledger holds these units.
    Adopted(Units),
    /// With our own numbers, and a journal that lacks only the stock that they began with.
    Upgraded,
}

impl Store {
    /// Sets the held counts from the ledger, and takes the quantities as right.
    pub async fn open_books(&self, progress: impl Fn(u64)) -> Result<()> {
        let held = self.held_units(&mut self.client.start_session().await?).await?;
        // After a hand-back, listeners have figures that the old service has since changed.
        let was_announced = self.stored_epoch().await? > 0;
        let save = async |products: Vec<Vec<Write>>| {
            let mut writes = products.concat();
            let changed = writes.iter().filter(|_| was_announced).filter_map(|write| {
                let Key::Product(product) = write.key else { return None };
                Some((product, Some(Status::InStock)))
            });
            let note = self.outbox.stock_note(changed, clock::now()).map(Write::note);
            writes.splice(0..0, note);
            self.write_durably(&writes).await?;
            progress(products.len() as u64);
            Ok(())
        };
        self.openings(Found::Adopted(held), save).await
    }

    /// Hands `save` the writes for each product, some products at a time. They follow from what is
    /// stored, so after an interruption this writes only what is left.
    pub(in crate::store) async fn openings(
        &self,
        found: Found,
        mut save: impl AsyncFnMut(Vec<Vec<Write>>) -> Result<()>,
    ) -> Result<()> {
        let mut totals = self.journal_totals(&mut self.client.start_session().await?).await?;
        let is_set = |field: &str| doc! { field: { "$exists": true } };
        let any_set = ["skuAlias", "barcodeAliases", "backorderLimit"].map(is_set).to_vec();
        let mut settings = self.settings(doc! { "$or": any_set }).await?;
        let options =
            FindOptions::builder().projection(numbers()).batch_size(PRODUCTS_AT_A_TIME as u32);
        let products = self.stream(Collection::Products, doc! {}, options.build()).await?;
        let mut chunks = products.try_chunks(PRODUCTS_AT_A_TIME).map_err(|error| error.1);
        while let Some(chunk) = chunks.try_next().await? {
            let open = |fields: Fields| {
                let product = ProductId(fields.guid("_id")?);
                let total = totals.remove(&product).unwrap_or_default().total();
                let limit = settings.remove(&product).map_or(0, |own| own.backorder_limit.into());
                Some(opening(
                    product,
                    StoredStock::decode(fields)?,
                    (total, limit),
                    fields.time("createdDate"),
                    &found,
                ))
            };
            save(chunk.iter().map(|document| Fields(document)).filter_map(open).collect()).await?;
        }

        // What is left is of products that the old service deleted. Their names are free again.
        let forget = |(product, settings): &(ProductId, Settings)| {
            let (product, former_sku) = (*product, settings.sku.clone());
            let deleted = ProductRecord { deleted: true, former_sku, ..ProductRecord::default() };
            let update = record::encode(product, &deleted);
            let operation = Operation::Upsert { id: id_of(product.0), update };
            vec![Write {
                key: Key::Record(product),
                collection: Collection::ProductRecords,
                operation,
            }]
        };
        for chunk in settings.into_iter().collect::<Vec<_>>().chunks(PRODUCTS_AT_A_TIME) {
            save(chunk.iter().map(forget).collect()).await?;
        }

        let close = |&(product, total): &(ProductId, i64)| {
            let kind = if total > 0 { EntryKind::Deleted } else { EntryKind::Opening };
            vec![entered(product, JournalEntry::new(kind, -total, clock::now()))]
        };
        let gone: Vec<_> = totals
            .into_iter()
            .map(|(product, units)| (product, units.total()))
            .filter(|(_, total)| *total != 0)
            .collect();
        for chunk in gone.chunks(PRODUCTS_AT_A_TIME) {
            save(chunk.iter().map(close).collect()).await?;
        }
        Ok(())
    }
}

/// `total` is what its journal adds up to so far.
fn opening(
    product: ProductId,
    stored: StoredStock,
    (total, backorder_limit): (i64, i64),
    created: Option<Timestamp>,
    found: &Found,
) -> Vec<Write> {
    let (stock, now) = (&stored.stock, clock::now());
    let (held, unexplained, happened) = match found {
        Found::Adopted(held) => {
            (held.get(&product).map_or(0, |held| held.at(LocationCode::MAIN)), 0, now)
        }
        Found::Upgraded => (stock.held, stock.unexplained, created.unwrap_or_default().min(now)),
    };
    let missing = stock.on_hand() - stock.held + held - unexplained - total;
    let entry = JournalEntry { happened, ..JournalEntry::new(EntryKind::Opening, missing, now) };
    let mut writes = Vec::from_iter((missing != 0).then(|| entered(product, entry)));
    let stored_as = (stock.in_journal, stock.held, stock.unexplained, stock.backorder_limit);
    if stored_as != (true, held, unexplained, backorder_limit) {
        let operators = stored.opening(held, backorder_limit);
        let operation = Operation::Change { id: id_of(product.0), operators };
        writes.push(Write {
            key: Key::Product(product),
            collection: Collection::Products,
            operation,
        });
    }
    writes
}

fn entered(product: ProductId, entry: JournalEntry) -> Write {
    let operation = Operation::Insert(journal::encode(product, [&entry], None));
    Write { key: Key::Product(product), collection: Collection::Journal, operation }
}
