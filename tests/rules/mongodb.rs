//! The real store, driven one batch at a time.

use std::{fmt::Debug, hash::Hash, sync::LazyLock};

use ::mongodb::bson::DateTime;
use jiff::Timestamp;
use stockroom::store::Store;
use tokio::runtime::Runtime;

use super::memory::Memory;
use crate::support::*;
use stockroom::domain::{
    Books, Command, JournalEntry, Map, Order, Outcome, ProductId, ReadSet, Rules, Table, plan,
};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub struct MongoDb {
    /// They can be dropped only inside the runtime.
    open: Option<(Shop, Store)>,
}

impl MongoDb {
    pub fn open() -> Result<Self> {
        RUNTIME.block_on(async {
            let shop = Shop::unmigrated(&Endpoints::shared()?, PROGRAM).await?;
            let store = store_of(&shop).await?;
            store.hello().await?;
            store.migrate(|_| {}).await?;
            Ok(Self { open: Some((shop, store)) })
        })
    }

    fn run<T>(&self, work: impl AsyncFnOnce(&Shop, &Store) -> Result<T>) -> Result<T> {
        let (shop, store) = self.open.as_ref().context("dropped")?;
        RUNTIME.block_on(work(shop, store))
    }

    pub fn add(&self, product: ProductId, quantity: i64) -> Result<()> {
        let document = doc! { "_id": guid::to_bson(product.0), "quantity": quantity };
        self.run(async |shop, _| {
            Ok(shop.collection("Products").insert_one(document).await.map(drop)?)
        })
    }

    pub fn adopt(&self, orders: &[Order], at: Timestamp) -> Result<()> {
        self.run(async |shop, store| {
            store.save_orders(orders, &Map::default()).await?;
            store.open_books(|_| {}).await?;
            let date = doc! { "$set": { "adoptedAt": DateTime::from_millis(at.as_millisecond()) } };
            shop.collection("Stockroom").update_one(doc! { "_id": "ownership" }, date).await?;
            Ok(())
        })
    }

    pub fn plan(
        &self,
        mut books: Books,
        commands: &[&Command],
        rules: Rules,
        now: Timestamp,
    ) -> Result<Vec<Outcome>> {
        self.run(async |_, store| {
            let mut transaction = store.begin(commands.len()).await?;
            transaction.load_for(commands, &mut books, now).await?;
            let outcomes = plan(&mut books, commands, rules, now)?;
            transaction.commit(books, now).await.map_err(|aborted| aborted.error)?;
            Ok(outcomes)
        })
    }

    /// What it has stored reads back as what the stand-in holds.
    pub fn check_holds(&self, memory: &Memory) -> Result<()> {
        let everything = ReadSet {
            inbox: memory.inbox.keys().copied().collect(),
            orders: memory.ledger.keys().cloned().collect(),
            products: memory.stocks.keys().chain(memory.records.keys()).copied().collect(),
            adjustments: memory.adjustments.keys().cloned().collect(),
            transfers: memory.transfers.keys().cloned().collect(),
            locations: true,
            ..ReadSet::default()
        };
        self.run(async |_, store| {
            let mut books = Books::default();
            store.begin_reading().await?.load(&everything, &mut books).await?;
            assert_eq!(books.locations, memory.locations);
            same(&books.transfers, &memory.transfers);
            same(&books.inbox, &memory.inbox);
            same(&books.ledger, &memory.ledger);
            same(&books.stocks, &memory.stocks);
            same(&books.details, &memory.details);
            same(&books.records, &memory.records);
            same(&books.adjustments, &memory.adjustments);
            let check = |audited: Result<stockroom::store::Audited, _>| {
                let audited = audited.unwrap();
                let total: i64 =
                    memory.journal(audited.product).iter().map(JournalEntry::change).sum();
                assert_eq!(audited.on_hand(None), [total; 2]);
                for location in audited.other_locations().into_iter().map(Some).chain([None]) {
                    let pairs = [Some(audited.on_hand(location)), audited.held(location)];
                    assert!(
                        pairs.into_iter().flatten().all(|[one, other]| one == other),
                        "{audited:?}"
                    );
                }
            };
            Ok(store.audit(check).await?)
        })
    }
}

impl Drop for MongoDb {
    fn drop(&mut self) {
        let _inside = RUNTIME.enter();
        self.open = None;
    }
}

fn same<K: Clone + Debug + Eq + Hash, V: Clone + Debug + PartialEq>(
    read: &Table<K, V>,
    kept: &Map<K, V>,
) {
    assert_eq!(
        &read.iter().map(|(key, value)| (key.clone(), value.clone())).collect::<Map<_, _>>(),
        kept
    );
}
