//! Finds out which documents cannot be written, by trying writes in transactions that are then
//! aborted. The server's error does not name the document, so the search is by halving.

use std::time::{Duration, Instant};

use mongodb::bson::{doc, rawdoc};
use rust_decimal::Decimal;
use strum::IntoEnumIterator;
use uuid::Uuid;

use super::{Write, inbox, transaction::abort, writes::Operation};
use crate::{
    clock,
    domain::{
        Details, EntryKind, Fingerprint, InboxKey, InboxRecord, JournalEntry, Key, Order,
        ProductId, ProductRecord, Stock,
    },
    store::{
        Collection, Result, Store, StoreError, catalogue,
        fields::{Fields, date, id_of},
        orders,
        stock::journal,
    },
};

/// Other orders wait while a search goes on, so it stops here once it has found something.
const SEARCH_BUDGET: Duration = Duration::from_secs(1);

/// How many other products are tried before all are taken to be refused.
const WITNESSES: i64 = 8;

#[derive(Debug, Default)]
pub struct Diagnosis {
    pub culprits: Vec<Culprit>,
    /// Products that can be written, though not as some command of the batch would have it.
    pub bad_changes: Vec<(ProductId, Blocked)>,
    /// Those that can be written. A key in neither list was not reached in time.
    pub cleared: Vec<Key>,
}

#[derive(Debug)]
pub struct Culprit {
    pub key: Key,
    pub blocked: Blocked,
    /// To try it again with.
    pub writes: Vec<Write>,
}

#[derive(Clone, Debug)]
pub enum Blocked {
    Locked,
    Refused(String),
}

impl Diagnosis {
    pub fn is_empty(&self) -> bool {
        self.culprits.is_empty() && self.bad_changes.is_empty()
    }
}

impl Store {
    /// Fails, as for an outage, where a collection refuses every write: then no document is to blame.
    pub async fn diagnose(&self, mut writes: Vec<Write>) -> Result<Diagnosis> {
        self.promptly(|store| async move {
            writes.sort_by(|a, b| a.key.cmp(&b.key));
            let suspects: Vec<&[Write]> = writes.chunk_by(|a, b| a.key == b.key).collect();
            let mut diagnosis = Diagnosis::default();
            let mut untried = vec![&suspects[..]];
            let started = Instant::now();
            while let Some(group) = untried.pop()
                && (diagnosis.is_empty() || started.elapsed() < SEARCH_BUDGET)
            {
                let writes: Vec<&Write> = group.iter().copied().flatten().collect();
                let blocked = match (store.try_suspects(&writes, group.len()).await?, group) {
                    (Ok(()), _) | (Err(StoreError::AlreadyStored), [_]) => {
                        diagnosis
                            .cleared
                            .extend(group.iter().map(|suspect| suspect[0].key.clone()));
                        continue;
                    }
                    (Err(StoreError::Conflict), [_]) => Blocked::Locked,
                    (Err(StoreError::Refused { reason, .. }), [_]) => Blocked::Refused(reason),
                    (
                        Err(
                            StoreError::Conflict
                            | StoreError::AlreadyStored
                            | StoreError::Refused { .. },
                        ),
                        [_, _, ..],
                    ) => {
                        let (first, second) = group.split_at(group.len() / 2);
                        untried.extend([second, first]);
                        continue;
                    }
                    (Err(outage), _) => return Err(outage),
                };
                let key = writes[0].key.clone();
                if let Key::Product(product) | Key::Stock(product) = key {
                    store.blame_product(product, blocked, &mut diagnosis).await?;
                } else {
                    let writes = writes.into_iter().cloned().collect();
                    diagnosis.culprits.push(Culprit { key, blocked, writes });
                }
            }
            Ok(diagnosis)
        })
        .await
    }

    /// A single suspect is refused only if it still is after its collection has accepted another
    /// document. Otherwise the end of a refusal of all writes would put the blame on it.
    async fn try_suspects(&self, writes: &[&Write], suspects: usize) -> Result<Result<()>> {
        let tried = self.rehearse(writes).await;
        if let (Err(StoreError::Refused { collection, .. }), 1) = (&tried, suspects) {
            self.check_accepts_writes(*collection).await?;
            return Ok(self.rehearse(writes).await);
        }
        Ok(tried)
    }

    /// Tells a product that takes no change at all from one change that it does not take.
    async fn blame_product(
        &self,
        product: ProductId,
        blocked: Blocked,
        diagnosis: &mut Diagnosis,
    ) -> Result<()> {
        let any_change = touch(Collection::Products, product.0);
        let (key, blocked) = match self.rehearse(&[&any_change]).await {
            Err(StoreError::Conflict) => (Key::Product(product), Blocked::Locked),
            Err(StoreError::Refused { reason, .. }) => {
                diagnosis.bad_changes.push((product, blocked));
                diagnosis.cleared.push(Key::Product(product));
                (Key::Stock(product), Blocked::Refused(reason))
            }
            accepted => {
                diagnosis.bad_changes.push((product, blocked));
                return accepted;
            }
        };
        diagnosis.culprits.push(Culprit {
            key: key.clone(),
            blocked,
            writes: vec![Write { key, ..any_change }],
        });
        Ok(())
    }

    /// Whether another transaction holds this product just now.
    pub async fn is_locked(&self, product: ProductId) -> Result<bool> {
        match self.rehearse(&[&touch(Collection::Products, product.0)]).await {
            Err(StoreError::Conflict) => Ok(true),
            Ok(()) | Err(StoreError::Refused { .. }) => Ok(false),
            Err(outage) => Err(outage),
        }
    }

    /// Succeeds only where any batch could commit.
    pub async fn check_writable(&self) -> Result<()> {
        self.promptly(|store| async move {
            for collection in Collection::iter() {
                store.check_accepts_writes(collection).await?;
            }
            store.heartbeat().await
        })
        .await
    }

    /// Succeeds only where a majority acknowledges writes.
    pub(in crate::store) async fn heartbeat(&self) -> Result<()> {
        self.shared()
            .update_one(doc! { "_id": "heartbeat" }, doc! { "$inc": { "writes": 1_i64 } })
            .upsert(true)
            .await?;
        Ok(())
    }

    /// Tries a made-up document, which locks nothing real. A validator may have its reasons to
    /// refuse a made-up product, so failing that, real ones are tried.
    async fn check_accepts_writes(&self, collection: Collection) -> Result<()> {
        let id = Uuid::new_v4();
        // It matches no document, and needs the privilege to update.
        let nothing = Write {
            operation: Operation::Change {
                id: id_of(Uuid::nil()),
                operators: rawdoc! { "$unset": { "none": 1 } },
            },
            ..touch(collection, id)
        };
        let made_up = self.rehearse(&[&specimen(collection, id, self.epoch()), &nothing]).await;
        if collection == Collection::Products && matches!(made_up, Err(StoreError::Refused { .. }))
        {
            let mut others = self
                .collection(collection)
                .find(doc! {})
                .projection(doc! { "_id": 1 })
                .limit(WITNESSES)
                .await?;
            while others.advance().await? {
                if let Some(other) = Fields(others.current()).guid("_id")
                    && matches!(
                        self.rehearse(&[&touch(collection, other)]).await,
                        Ok(()) | Err(StoreError::Conflict)
                    )
                {
                    return Ok(());
                }
            }
        }
        made_up
    }

    async fn rehearse(&self, writes: &[&Write]) -> Result<()> {
        let mut session = self.start_transaction().await?;
        let result = self.write(&mut session, writes).await;
        abort(session).await;
        result
    }
}

/// Writes a product, and leaves its stock alone.
fn touch(collection: Collection, id: Uuid) -> Write {
    let operators = rawdoc! { "$inc": { "stockroom.repairs": 1 }, "$set": { "updatedDate": date(clock::now()) } };
    Write {
        key: Key::Shared,
        collection,
        operation: Operation::Change { id: id_of(id), operators },
    }
}

fn specimen(collection: Collection, id: Uuid, epoch: i64) -> Write {
    let (product, now) = (ProductId(id), clock::now());
    let document = match collection {
        Collection::Shared | Collection::Transfers | Collection::Outbox | Collection::Announced => {
            rawdoc! { "_id": id.to_string() }
        }
        Collection::Products => {
            let text = id.to_string();
            let details = Details {
                name: text.clone(),
                description: text.clone(),
                vendor: text,
                price: Decimal::ONE,
            };
            catalogue::document::encode(product, &details, &Stock::of(1), now)
        }
        Collection::Ledger => orders::document::encode(&Order::new(id.into())),
        Collection::Inbox => {
            let record = InboxRecord::of(Fingerprint::of([id]));
            inbox::encode(InboxKey(id.into_bytes()), &record, now, epoch)
        }
        Collection::Journal => {
            journal::encode(product, &[JournalEntry::new(EntryKind::Created, 1, now)], None)
        }
        Collection::ProductRecords => catalogue::record::encode(product, &ProductRecord::default()),
    };
    Write { key: Key::Shared, collection, operation: Operation::Insert(document) }
}
