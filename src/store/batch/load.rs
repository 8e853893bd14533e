//! Reads a read set into the books.

use std::hash::Hash;

use mongodb::{ClientSession, bson::Document};
use uuid::Uuid;

use super::{
    inbox,
    queries::{Part, Query, parts, queries},
};
use crate::{
    domain::{
        AdjustmentId, Alias, Books, Id, InboxKey, Key, Map, Obstacle, OrderId, ProductId, ReadSet,
        Table,
    },
    store::{
        Mark, Result, Store, StoreError, catalogue,
        fields::Fields,
        orders,
        read::in_one_reply,
        stock::{document::StoredStock, journal, journal_sums::OverflowPolicy, locations},
    },
};

/// How much a batch may load. Its commands do not show how large it is: a release need not list
/// its lines, nor an adjustment its product's text.
#[derive(Clone, Copy)]
pub struct Limits {
    lines: usize,
    text_bytes: usize,
    journal_overflow: OverflowPolicy,
}

impl Limits {
    pub const BATCH: Self =
        Self { lines: 40_000, text_bytes: 8 << 20, journal_overflow: OverflowPolicy::Fail };
    pub const ONE_COMMAND: Self = Self { journal_overflow: OverflowPolicy::Defer, ..Self::NONE };
    pub const NONE: Self = Self {
        lines: usize::MAX,
        text_bytes: usize::MAX,
        journal_overflow: OverflowPolicy::Complete,
    };
}

/// Reads through one session, and remembers each product's numbers as they are stored.
pub struct Loader {
    pub store: Store,
    pub session: ClientSession,
    /// Whether to read everything in one round trip.
    pub joins: bool,
    pub limits: Limits,
    pub stored: Map<ProductId, StoredStock>,
    pub mark: Option<Mark>,
}

/// Counts against a limit.
fn spend(left: &mut usize, amount: usize) -> Result<()> {
    *left = left.checked_sub(amount).ok_or(StoreError::TooLarge)?;
    Ok(())
}

impl Loader {
    pub async fn load(&mut self, wanted: &ReadSet, books: &mut Books) -> Result<()> {
        let Self { store, session, joins, limits, stored, mark } = self;
        wanted.expect_in(books);
        if wanted.approval && store.has_seen_an_approval() {
            books.approval.load((), ());
        }
        let mut reader = Reader { books, limits, stored, bearers: Map::default() };
        if !*joins {
            for query in queries(wanted, reader.books, false) {
                let Query { part, collection, filter, projection } = query;
                let filter = Document::try_from(filter).map_err(mongodb::error::Error::from)?;
                let take = |fields: Fields| reader.take(part, fields);
                store.each(session, collection, filter, in_one_reply(projection), take).await?;
            }
        } else if let Some(reply) =
            store.find_joined(session, queries(wanted, reader.books, true)).await?
        {
            reader.books.stocks.expect(&wanted.likely_stocks);
            let (seen, parts) = parts(&reply)?;
            *mark = Some(seen);
            for (part, document) in parts {
                reader.take(part, document)?;
            }
        }
        let Reader { books, bearers, limits, .. } = reader;
        bearers.into_iter().for_each(|(name, bearers)| books.names.load(name, bearers));
        let sums =
            store.sum_journal(session, &wanted.journal_ranges, limits.journal_overflow).await?;
        sums.into_iter().for_each(|(range, sum)| books.journal_sums.load(range, sum));
        Ok(())
    }
}

struct Reader<'a> {
    books: &'a mut Books,
    limits: &'a mut Limits,
    stored: &'a mut Map<ProductId, StoredStock>,
    bearers: Map<String, Vec<ProductId>>,
}

impl Reader<'_> {
    fn take(&mut self, part: Part, fields: Fields) -> Result<()> {
        let Self { books, limits, stored, bearers } = self;
        let any_id = fields.id("_id").unwrap_or(Id::Guid(Uuid::nil()));
        let (id, obstacles) = (any_id.guid().unwrap_or_default(), &mut books.obstacles);
        let unreadable = match part {
            Part::Inbox => {
                let key = InboxKey(fields.bytes("_id").unwrap_or_default());
                put(&mut books.inbox, key, inbox::decode(fields), Key::Message)
            }
            Part::Orders | Part::MovingOrders | Part::Backorders => {
                let order = orders::document::decode(fields);
                spend(
                    &mut limits.lines,
                    order.as_ref().map_or(0, |order| order.lines.len().max(order.weight() / 4)),
                )?;
                put(&mut books.ledger, OrderId(any_id), order, Key::Order)
            }
            Part::Stocks | Part::StocksOfOrders | Part::Products => {
                let (product, numbers) = (ProductId(id), StoredStock::decode(fields));
                if part == Part::Products {
                    spend(&mut limits.text_bytes, fields.0.as_bytes().len())?;
                    books.details.load(product, catalogue::document::decode_details(fields));
                }
                let stock = numbers.as_ref().map(|numbers| numbers.stock.clone());
                stored.extend(numbers.map(|numbers| (product, numbers)));
                put(&mut books.stocks, product, stock, Key::Product)
            }
            Part::Records => put(
                &mut books.records,
                ProductId(id),
                catalogue::record::decode(fields),
                Key::Record,
            ),
            Part::Adjustments => {
                let record = journal::decode_adjustment(fields);
                put(&mut books.adjustments, AdjustmentId(any_id), record, Key::Adjustment)
            }
            Part::Names => {
                if let Some((product, name)) = fields.guid("_id").zip(fields.text("name")) {
                    bearers.entry(name.to_owned()).or_default().push(ProductId(product));
                }
                None
            }
            Part::Skus | Part::Barcodes => {
                let aliases =
                    fields.ids("barcodeAliases").into_iter().flatten().chain(fields.id("skuAlias"));
                for alias in aliases.filter_map(|alias| alias.guid()) {
                    books.aliases.load(Alias(alias), ProductId(id));
                }
                None
            }
            Part::Transfers => {
                put(&mut books.transfers, any_id, locations::decode_transfer(fields), Key::Transfer)
            }
            Part::Locations => {
                books.locations = locations::decode(fields)?;
                None
            }
            Part::Approval => {
                books.approval.load((), ());
                None
            }
            Part::Ownership => {
                fields.time("adoptedAt").into_iter().for_each(|at| books.adopted_at.load((), at));
                None
            }
        };
        obstacles.extend(unreadable.map(|key| (key, Obstacle::GivenUp)));
        Ok(())
    }
}

/// Loads what was read. Where nothing could be, it gives the key to give up.
fn put<K: Clone + Eq + Hash, V>(
    table: &mut Table<K, V>,
    id: K,
    read: Option<V>,
    key: fn(K) -> Key,
) -> Option<Key> {
    match read {
        Some(value) => table.load(id, value),
        None => return Some(key(id)),
    }
    None
}
