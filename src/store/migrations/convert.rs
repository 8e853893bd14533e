//! Converts the documents of format 1, a chunk to a transaction.
//!
//! Each transaction also moves a checkpoint on, and only from where its reader found it. So the work
//! resumes after a kill, and of several instances that try it, one does each chunk.

use std::{cell::Cell, time::Duration};

use futures_util::TryStreamExt;
use mongodb::{
    bson::{Document, RawDocumentBuf, doc},
    options::FindOptions,
};
use uuid::Uuid;

use super::format_1;
use crate::store::{
    Collection, Ownership, Result, Store, StoreError, Write,
    batch::{abort, commit},
    fields::{Fields, guid},
    stock::Found,
};

pub const SCHEMA: &str = "schema";

/// The first format whose documents need no conversion.
pub const CONVERTED_FORMAT: usize = 2;

const CHUNK_BYTES: usize = 1 << 20;

/// How long the checkpoint must stand still before another instance's work is taken over.
const LEAVE_TO_ANOTHER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub collection: Collection,
    pub done: u64,
    /// An estimate.
    pub total: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Checkpoint {
    /// How many chunks there have been. It tells whether someone else has moved on.
    chunks: i64,
    stage: usize,
    /// The last id of this stage that has been converted, and how many have.
    after: Option<Uuid>,
    done: i64,
}

/// The products come last, since their opening stock follows from the whole journal.
const STAGES: [Collection; 3] = [Collection::Journal, Collection::Ledger, Collection::Products];

impl Checkpoint {
    fn encode(self) -> Document {
        doc! { "chunks": self.chunks, "stage": self.stage as i32, "after": self.after.map(guid), "done": self.done }
    }

    fn decode(fields: Fields) -> Option<Self> {
        Some(Self {
            chunks: fields.whole("chunks")?,
            stage: fields.whole("stage")?.try_into().ok()?,
            after: fields.guid("after"),
            done: fields.whole("done")?,
        })
    }
}

impl Store {
    /// Stores the first checkpoint, unless a conversion has begun before.
    pub(super) async fn begin_conversion(&self) -> Result<()> {
        let version = CONVERTED_FORMAT as i32;
        let start = Checkpoint { chunks: 0, stage: 0, after: None, done: 0 };
        let begin = doc! { "$set": { "version": version, "converting": start.encode() } };
        self.shared()
            .update_one(doc! { "_id": SCHEMA }, doc! { "$max": { "version": 0 } })
            .upsert(true)
            .await?;
        self.shared()
            .update_one(doc! { "_id": SCHEMA, "version": { "$lt": version } }, begin)
            .await?;
        Ok(())
    }

    pub(super) async fn convert(&self, progress: impl Fn(Progress)) -> Result<()> {
        while let Some(at) = self.checkpoint().await? {
            let Some(&collection) = STAGES.get(at.stage) else {
                self.shared()
                    .update_one(doc! { "_id": SCHEMA }, doc! { "$unset": { "converting": 1 } })
                    .await?;
                break;
            };
            let total = self.collection(collection).estimated_document_count().await?;
            let report = |at: Checkpoint| {
                progress(Progress { collection, done: at.done.unsigned_abs(), total })
            };
            report(at);
            match self.convert_stage(collection, at, &report).await {
                Err(StoreError::Conflict) => self.wait_for_another(at.stage, &report).await?,
                converted => converted?,
            }
        }
        Ok(())
    }

    async fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        let read = |store: Self| async move {
            Ok(store.collection(Collection::Shared).find_one(doc! { "_id": SCHEMA }).await?)
        };
        let schema = self.promptly(read).await?;
        let Some(stored) = schema.as_deref().and_then(|schema| Fields(schema).nested("converting"))
        else {
            return Ok(None);
        };
        Checkpoint::decode(stored)
            .map(Some)
            .ok_or_else(|| StoreError::Malformed("the upgrade's checkpoint".into()))
    }

    async fn wait_for_another(&self, stage: usize, report: &impl Fn(Checkpoint)) -> Result<()> {
        let mut last = None;
        while let Some(at) =
            self.checkpoint().await?.filter(|at| Some(*at) != last && at.stage == stage)
        {
            report(at);
            last = Some(at);
            tokio::time::sleep(LEAVE_TO_ANOTHER).await;
        }
        // Failing this, a dead instance's locks expire by themselves.
        let _ = self.end_dead_transactions().await;
        Ok(())
    }

    async fn convert_stage(
        &self,
        collection: Collection,
        from: Checkpoint,
        report: &impl Fn(Checkpoint),
    ) -> Result<()> {
        let at = Cell::new(from);
        let save = async |writes: &[Write], documents: usize, after: Option<Uuid>| {
            let next = Checkpoint { after, done: at.get().done + documents as i64, ..at.get() };
            at.set(self.save_chunk(writes, at.get(), next).await?);
            report(at.get());
            Ok::<_, StoreError>(())
        };
        if collection != Collection::Products {
            let unconverted = doc! {
                "_id": from.after.map_or(doc! { "$gte": guid(Uuid::nil()) }, |after| doc! { "$gt": guid(after) }),
                "format": { "$exists": false },
            };
            let options = FindOptions::builder().sort(doc! { "_id": 1 }).batch_size(2_000).build();
            let mut documents = self.stream(collection, unconverted, options).await?;
            loop {
                let (mut chunk, mut bytes) = (Vec::<RawDocumentBuf>::new(), 0);
                while bytes < CHUNK_BYTES
                    && let Some(document) = documents.try_next().await?
                {
                    bytes += document.as_bytes().len();
                    chunk.push(document);
                }
                let Some(last) = chunk.last() else { break };
                save(&format_1::convert(collection, &chunk), chunk.len(), Fields(last).guid("_id"))
                    .await?;
            }
        // While the products are the old service's, their opening is left to the next adoption.
        } else if self.ownership().await? == Ownership::Ours {
            at.set(Checkpoint { done: 0, ..from });
            let save_products = async |products: Vec<Vec<Write>>| match save(
                &products.concat(),
                products.len(),
                None,
            )
            .await
            {
                // A product that a validator refuses must not hold up the rest.
                Err(StoreError::Refused { collection: Collection::Products, .. }) => {
                    for writes in &products {
                        match save(writes, 1, None).await {
                            Err(StoreError::Refused {
                                collection: Collection::Products,
                                reason,
                            }) => {
                                let product = writes[0].key.to_string();
                                tracing::warn!(
                                    product,
                                    reason,
                                    "left out of the upgrade. Mend it, and run `stockroom verify --repair`"
                                );
                            }
                            saved => saved?,
                        }
                    }
                    Ok(())
                }
                saved => saved,
            };
            self.openings(Found::Upgraded, save_products).await?;
        }
        let next = Checkpoint { stage: from.stage + 1, after: None, done: 0, ..at.get() };
        self.save_chunk(&[], at.get(), next).await.map(drop)
    }

    /// Fails with `Conflict` where the checkpoint is no longer at `from`.
    async fn save_chunk(
        &self,
        writes: &[Write],
        from: Checkpoint,
        to: Checkpoint,
    ) -> Result<Checkpoint> {
        let to = Checkpoint { chunks: from.chunks + 1, ..to };
        let (shared, mut session) = (self.shared(), self.start_transaction().await?);
        let written = async {
            let unmoved = doc! { "_id": SCHEMA, "converting.chunks": from.chunks };
            let moving = shared.update_one(unmoved, doc! { "$set": { "converting": to.encode() } });
            if moving.session(&mut session).await?.matched_count == 0 {
                return Err(StoreError::Conflict);
            }
            self.write(&mut session, writes).await
        };
        match written.await {
            Ok(()) => commit(session).await.map(|()| to),
            Err(error) => {
                abort(session).await;
                Err(error)
            }
        }
    }
}
