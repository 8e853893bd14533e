//! Selects the backorders that one transaction fills.

use std::ops::Range;

use mongodb::{
    ClientSession,
    bson::{RawArrayBuf, RawDocumentBuf, rawdoc},
};

use crate::{
    domain::{Map, ProductId},
    store::{
        Collection, Result, Store,
        fields::{Fields, guid},
    },
};

/// The total size of the orders that one transaction loads and rewrites to fill their backorders.
const MAX_ORDER_BYTES: i64 = 2 << 20;

/// The total number of tickets that one query looks up. MongoDB scans an order's whole list of
/// backorders for each, even where many tickets lead to one order.
const MAX_TICKETS: i64 = 2_000;

type TicketRanges = Map<ProductId, Range<i64>>;

/// Matches the orders that have a backorder in `ranges`. `None` if there are no ranges.
pub fn build_backorder_filter(ranges: &TicketRanges) -> Option<RawDocumentBuf> {
    let clauses = ranges.iter().map(|(product, tickets)| {
        let ticket = rawdoc! { "$gte": tickets.start, "$lt": tickets.end };
        rawdoc! { "backorders": { "$elemMatch": { "product": guid(product.0), "ticket": ticket } } }
    });
    (!ranges.is_empty()).then(|| rawdoc! { "$or": clauses.collect::<RawArrayBuf>() })
}

impl Store {
    /// Shortens `ranges` until they fit `MAX_TICKETS` and their orders `MAX_ORDER_BYTES`, or each has one ticket.
    pub(super) async fn narrow_ticket_ranges(
        &self,
        session: &mut ClientSession,
        ranges: &mut TicketRanges,
    ) -> Result<()> {
        let ticket_count = ranges.values().map(|tickets| tickets.end - tickets.start).sum();
        scale_ranges(ranges, ticket_count, MAX_TICKETS);
        while ranges.values().any(|tickets| tickets.end - tickets.start > 1)
            && let Some(filter) = build_backorder_filter(ranges)
        {
            let group = rawdoc! { "_id": null, "bytes": { "$sum": { "$bsonSize": "$$ROOT" } } };
            let command = rawdoc! {
                "aggregate": Collection::Ledger.name(),
                "pipeline": [{ "$match": filter }, { "$group": group }],
                "cursor": {},
            };
            let reply =
                self.database.run_raw_command(command).session(&mut *session).as_raw().await?;
            let sizes = Fields(&reply)
                .nested("cursor")
                .and_then(|cursor| cursor.list("firstBatch", |total| total.whole("bytes")));
            let total_bytes: i64 = sizes.into_iter().flatten().sum();
            if total_bytes <= MAX_ORDER_BYTES {
                break;
            }
            scale_ranges(ranges, total_bytes, MAX_ORDER_BYTES);
        }
        Ok(())
    }
}

/// If `total` is above `limit`, shortens each range in that proportion, to no less than one ticket.
fn scale_ranges(ranges: &mut TicketRanges, total: i64, limit: i64) {
    for tickets in ranges.values_mut().filter(|_| total > limit) {
        tickets.end = tickets.start + ((tickets.end - tickets.start) * limit / total).max(1);
    }
}
