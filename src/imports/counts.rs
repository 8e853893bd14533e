//! Applies a sheet of shelf counts.

use std::{path::Path, time::Duration};

use jiff::Timestamp;
use serde::Serialize;
use uuid::Uuid;

use super::{
    adjustments,
    lines::{self, Line},
};
use crate::{
    client::{BULK_WINDOW, Sender, Servers},
    domain::{Adjustment, AdjustmentId, Change, Fingerprint, Kind, LocationCode, ProductId},
    error::Result,
    sheets::{Choices, Purpose, Sheet},
};

pub struct Count {
    pub counted_at: Timestamp,
    pub reason: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counted {
    #[serde(flatten)]
    pub line: Line,
    pub count: u32,
    /// The number that was entered for the same time after this one, and still stands.
    pub replaced_by: Option<i64>,
}

impl Counted {
    pub fn note(&self) -> Option<String> {
        let count = self.replaced_by?;
        Some(format!("since corrected to {count}; to undo that, give a time one second later"))
    }
}

/// The same product, location, number and time are the same count, whichever file they come in.
pub fn count_id(
    product: ProductId,
    location: LocationCode,
    count: u32,
    counted_at: Timestamp,
) -> AdjustmentId {
    let parts = [
        &product.0.as_bytes()[..],
        &count.to_le_bytes(),
        &counted_at.as_millisecond().to_le_bytes(),
    ];
    Uuid::new_v8(
        Fingerprint::of(parts.into_iter().chain(location.away().map(str::as_bytes))).short(),
    )
    .into()
}

impl Count {
    /// Reads the whole file, and fills in what would become of each line. Nothing is sent.
    pub async fn check(
        &self,
        servers: &Servers,
        file: &Path,
        location: Option<LocationCode>,
        choices: &Choices,
    ) -> Result<Sheet<Line>> {
        let mut sheet = lines::read(servers, file, Purpose::Count, location, choices).await?;
        adjustments::check(servers, &mut sheet, "count", |line| self.adjustment(line)).await?;
        Ok(sheet)
    }

    pub async fn apply(
        &self,
        servers: &Servers,
        lines: &mut [Line],
        patience: Duration,
    ) -> Result<()> {
        let sender = Sender::connect(servers, &[Kind::AdjustStock], patience).await?;
        adjustments::send(sender, lines, |line| self.adjustment(line)).await
    }

    fn adjustment(&self, line: &Line) -> Adjustment {
        Adjustment {
            id: count_id(ProductId(line.id), line.location, line.units, self.counted_at),
            location: Some(line.location),
            change: Change::Count { on_hand: line.units, counted_at: Some(self.counted_at) },
            expected_quantity: None,
            reason: self.reason.clone(),
        }
    }

    /// Finds which of the counts that were already applied have been corrected since.
    pub async fn conclude(&self, servers: &Servers, lines: Vec<Line>) -> Result<Vec<Counted>> {
        let counted = |line: Line| Counted { count: line.units, line, replaced_by: None };
        let mut rows: Vec<_> = lines.into_iter().map(counted).collect();
        let mut repeats: Vec<_> = rows.iter_mut().filter(|row| row.line.already_applied).collect();
        for chunk in repeats.chunks_mut(BULK_WINDOW) {
            let products: Vec<_> = chunk.iter().map(|row| ProductId(row.line.id)).collect();
            let standing = servers.store.standing_counts(&products, self.counted_at).await?;
            for row in chunk {
                let standing = standing.get(&(ProductId(row.line.id), row.line.location));
                row.replaced_by = standing.copied().filter(|count| *count != i64::from(row.count));
            }
        }
        Ok(rows)
    }
}
