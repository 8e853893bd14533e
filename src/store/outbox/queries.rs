//! Finds the notes that are this process's to act on, and writes those that follow no commit.

use futures_util::TryStreamExt;
use mongodb::{
    bson::doc,
    options::{FindOptions, ReadConcern},
};
use tokio::sync::Notify;

use super::{Note, Topic, note::owned_until};
use crate::{
    clock,
    domain::{ProductId, Status},
    store::{
        Collection, Result, Store,
        fields::{Fields, date, guid, queried_id},
        read::in_one_reply,
        stock::document::{StoredStock, numbers},
    },
};

/// Notes are read until they have this many products and orders between them.
const IDS_AT_A_TIME: usize = 50_000;
const PRODUCTS_TO_A_NOTE: usize = 1_000;

impl Store {
    /// Returns once this process has committed a note since it last returned.
    pub async fn note_written(&self, topic: Topic) {
        self.outbox.written[topic as usize].notified().await;
    }

    /// Makes every note ours whose time is up.
    pub async fn take_over_notes(&self) -> Result<()> {
        let now = clock::now();
        let ours =
            doc! { "$set": { "owner": guid(self.outbox.owner), "until": date(owned_until(now)) } };
        let left = doc! { "until": { "$lt": date(now) } };
        if self.collection(Collection::Outbox).update_many(left, ours).await?.matched_count > 0 {
            self.outbox.written.iter().for_each(Notify::notify_one);
        }
        Ok(())
    }

    pub async fn has_own_notes(&self, topic: Topic) -> Result<bool> {
        let ours = doc! { "topic": <&str>::from(topic), "owner": guid(self.outbox.owner) };
        Ok(self
            .collection(Collection::Outbox)
            .find_one(ours)
            .projection(doc! { "_id": 1 })
            .await?
            .is_some())
    }

    /// Some of ours, or everyone's about stock, oldest first, and whether those are all. They are
    /// read from a majority, since the rest could yet be rolled back.
    pub async fn notes(&self, topic: Topic) -> Result<(Vec<Note>, bool)> {
        let mut ours = doc! { "topic": <&str>::from(topic) };
        if topic != Topic::Stock {
            ours.insert("owner", guid(self.outbox.owner));
        }
        let options = FindOptions::builder()
            .read_concern(ReadConcern::majority())
            .sort(doc! { "_id": 1 })
            .batch_size(50);
        let mut cursor =
            self.collection(Collection::Outbox).find(ours).with_options(options.build()).await?;
        let (mut notes, mut ids) = (Vec::new(), 0);
        while ids < IDS_AT_A_TIME && cursor.advance().await? {
            if let Some(note) = Note::decode(Fields(cursor.current())) {
                ids += note.products.len() + note.orders.len();
                notes.push(note);
            }
        }
        Ok((notes, ids < IDS_AT_A_TIME))
    }

    /// Has every product announced, as if its stock had changed.
    pub async fn note_all_products(&self) -> Result<()> {
        let all = self.stream(Collection::Products, doc! {}, in_one_reply(Some(numbers()))).await?;
        let mut chunks = all.try_chunks(PRODUCTS_TO_A_NOTE);
        while let Some(chunk) = chunks.try_next().await.map_err(|error| error.1)? {
            let products = chunk.iter().map(|product| Fields(product)).filter_map(|fields| {
                let status = Status::of(Some(&StoredStock::decode(fields)?.stock), None);
                Some((ProductId(fields.guid("_id")?), Some(status)))
            });
            if let Some(note) = self.outbox.stock_note(products, clock::now()) {
                self.collection(Collection::Outbox).insert_one(note).await?;
            }
        }
        Ok(())
    }

    /// The products whose changes left no note since the last call, because stock events are off.
    pub fn take_unrecorded_changes(&self) -> Vec<ProductId> {
        self.outbox.lock_unrecorded_changes().drain().collect()
    }

    /// Reduces `note` to its `orders`, for a retry. It keeps its id, and so its events keep theirs.
    pub async fn keep_note_for_retry(&self, note: &Note) -> Result<()> {
        let orders: Vec<_> = note.orders.iter().map(|order| queried_id(&order.0)).collect();
        let update =
            doc! { "$set": { "topic": <&str>::from(Topic::FilledRetry), "orders": orders } };
        self.collection(Collection::Outbox).update_one(doc! { "_id": note.id }, update).await?;
        self.outbox.was_written(Topic::FilledRetry);
        Ok(())
    }

    pub async fn delete_notes(&self, notes: &[Note]) -> Result<()> {
        let ids: Vec<_> = notes.iter().map(|note| note.id).collect();
        self.collection(Collection::Outbox).delete_many(doc! { "_id": { "$in": ids } }).await?;
        Ok(())
    }
}
