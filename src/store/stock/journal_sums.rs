//! Sums the journal since a time, for counts and backdated transfers.
//!
//! A transaction reads only a short range. Journal documents never change, so the older part of a
//! long one is summed once in the background, and a later transaction adds the rest to that prefix.

use std::time::Duration;

use jiff::Timestamp;
use mongodb::{ClientSession, bson::doc, options::FindOptions};
use tracing::warn;

use super::{journal::decode_entries, prefix_cache::PartialSum};
use crate::{
    clock,
    domain::{JournalRange, JournalSum, Map, ProductId, Set},
    store::{
        Collection, Result, Store, StoreError,
        fields::{Fields, date},
        read::among_products,
    },
};

/// Each product has its own range in a query, and the server plans each range by itself.
const PRODUCTS_PER_QUERY: usize = 500;

/// How many documents a transaction reads while other commands wait: about 0.2 s of work.
const MAX_DOCUMENTS: usize = 50_000;

/// The same once the prefixes are summed, when only documents newer than `COMMIT_LAG` are left.
const MAX_SUFFIX_DOCUMENTS: usize = 500_000;

/// Every document recorded this long ago has committed or never will: MongoDB ends a transaction
/// after 60 s.
const COMMIT_LAG: Duration = Duration::from_secs(120);

/// What to do where the ranges cover more documents than a transaction reads.
#[derive(Clone, Copy)]
pub enum OverflowPolicy {
    /// Fail as `TooLarge`, so that the batch is split.
    Fail,
    /// Leave those sums out, and compute their prefixes in the background.
    Defer,
    /// Compute the prefixes now. This is for a snapshot, which blocks no other command.
    Complete,
}

impl Store {
    pub(in crate::store) async fn sum_journal(
        &self,
        session: &mut ClientSession,
        ranges: &Set<JournalRange>,
        overflow_policy: OverflowPolicy,
    ) -> Result<Vec<(JournalRange, JournalSum)>> {
        if ranges.is_empty() {
            return Ok(Vec::new());
        }
        let prefixes = self.journal_prefixes.get_prefixes(ranges);
        let is_summed = |prefix: &PartialSum| prefix.recorded_until > prefix.range.from;
        let limit =
            if prefixes.iter().all(is_summed) { MAX_SUFFIX_DOCUMENTS } else { MAX_DOCUMENTS };
        let result = self.extend_sums(session, &prefixes, Timestamp::MAX, Some(limit)).await;
        let sums = match (result, overflow_policy) {
            (Err(StoreError::TooLarge), OverflowPolicy::Defer) => {
                self.journal_prefixes.insert(&prefixes, false);
                let store = self.clone();
                tokio::spawn(async move {
                    if let Err(error) = store.compute_prefixes(&prefixes).await {
                        warn!(%error, "could not sum the journal for a count or transfer");
                        store.journal_prefixes.insert(&prefixes, true);
                    }
                });
                Vec::new()
            }
            (Err(StoreError::TooLarge), OverflowPolicy::Complete) => {
                let prefixes = self.compute_prefixes(&prefixes).await?;
                self.extend_sums(session, &prefixes, Timestamp::MAX, None).await?
            }
            (result, _) => result?,
        };
        Ok(sums.into_iter().map(|partial| (partial.range, partial.sum)).collect())
    }

    async fn compute_prefixes(&self, known: &[PartialSum]) -> Result<Vec<PartialSum>> {
        let mut session = self.client.start_session().await?;
        let prefixes = self.extend_sums(&mut session, known, clock::ago(COMMIT_LAG), None).await?;
        self.journal_prefixes.insert(&prefixes, true);
        Ok(prefixes)
    }

    /// Adds the documents recorded before `until`. Fails as `TooLarge` past `max_documents`.
    async fn extend_sums(
        &self,
        session: &mut ClientSession,
        known: &[PartialSum],
        until: Timestamp,
        max_documents: Option<usize>,
    ) -> Result<Vec<PartialSum>> {
        let mut sums = Map::<ProductId, Vec<PartialSum>>::default();
        for partial in known {
            sums.entry(partial.range.product).or_default().push(*partial);
        }
        let get_start = |(product, sums): (&ProductId, &Vec<PartialSum>)| {
            Some((sums.iter().map(|partial| partial.recorded_until).min()?, *product))
        };
        let mut starts: Vec<_> = sums.iter().filter_map(get_start).collect();
        starts.sort_unstable();
        let latest = known.iter().map(|partial| partial.range.from).max().unwrap_or_default();
        // Only a document that began before some range has to be added up entry by entry.
        let entries =
            doc! { "$cond": [{ "$lt": ["$from", date(latest)] }, "$entries", "$$REMOVE"] };
        let projection = doc! { "product": 1, "location": 1, "at": 1, "goods": 1, "units": 1, "entries": entries };
        let mut document_count = 0;
        for chunk in starts.chunks(PRODUCTS_PER_QUERY) {
            let build_clause = |same_start: &[(Timestamp, ProductId)]| {
                doc! {
                    "product": among_products(same_start.iter().map(|(_, product)| product)),
                    "at": { "$gte": date(same_start[0].0), "$lt": date(until) },
                }
            };
            let clauses: Vec<_> = chunk.chunk_by(|a, b| a.0 == b.0).map(build_clause).collect();
            let options = FindOptions::builder()
                .projection(projection.clone())
                .batch_size(20_000)
                .limit(max_documents.map(|max| (max - document_count + 1) as i64))
                .build();
            let add = |fields: Fields| {
                document_count += 1;
                if add_document(&mut sums, fields).is_none() {
                    warn!(id = ?fields.get("_id"), "left a malformed journal document out of a sum");
                }
                Ok(())
            };
            self.each(session, Collection::Journal, doc! { "$or": clauses }, options, add).await?;
            if max_documents.is_some_and(|max| document_count > max) {
                return Err(StoreError::TooLarge);
            }
        }
        let extend = |partial: PartialSum| PartialSum {
            recorded_until: partial.recorded_until.max(until),
            ..partial
        };
        Ok(sums.into_values().flatten().map(extend).collect())
    }
}

/// Returns `None` if the document is malformed.
fn add_document(sums: &mut Map<ProductId, Vec<PartialSum>>, fields: Fields) -> Option<()> {
    let (recorded_at, location) = (fields.time("at")?, fields.location()?);
    let entries = fields.optional("entries", |fields, _| decode_entries(fields))?;
    let total = JournalSum {
        physical_delta: fields.whole("goods")?,
        on_hand_delta: fields.whole("units")?,
    };
    for PartialSum { range, recorded_until, sum } in
        sums.get_mut(&ProductId(fields.guid("product")?))?
    {
        if range.location == location && recorded_at >= *recorded_until {
            *sum += entries.as_ref().map_or(total, |entries| range.sum_entries(entries));
        }
    }
    Some(())
}
