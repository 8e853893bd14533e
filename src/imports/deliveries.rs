//! Adds a supplier's delivery to stock, once for each reference.

use std::{path::Path, time::Duration};

use jiff::Timestamp;
use uuid::Uuid;

use super::{
    adjustments,
    lines::{self, Line},
};
use crate::{
    client::{Sender, Servers},
    domain::{Adjustment, Change, EntryKind, Fingerprint, Kind, LocationCode, name_key},
    error::{Error, Result},
    sheets::{Choices, Purpose, Sheet},
    store::DeliveryRecord,
};

pub struct Delivery {
    reference: String,
    /// As this file has it, or if the reference is known, as it was first received.
    pub record: DeliveryRecord,
}

impl Delivery {
    /// Reads the whole file, and fills in what would become of each line. Nothing is sent.
    pub async fn check(
        servers: &Servers,
        file: &Path,
        (reference, at): (String, Timestamp),
        location: Option<LocationCode>,
        choices: &Choices,
    ) -> Result<(Self, Sheet<Line>)> {
        let mut sheet = lines::read(servers, file, Purpose::Delivery, location, choices).await?;
        sheet.rows.retain(|line| line.units > 0);
        let mut content: Vec<_> =
            sheet.rows.iter().map(|line| (line.id, line.location, line.units)).collect();
        content.sort_unstable();
        let written =
            content.iter().map(|(id, location, units)| format!("{id} {location} {units}"));
        let record = DeliveryRecord {
            key: name_key(&reference),
            content: Uuid::new_v8(Fingerprint::of(written).short()),
            lines: content.len() as i64,
            units: content.iter().map(|(.., units)| i64::from(*units)).sum(),
            at,
        };
        let mut delivery = Self { reference, record };
        if sheet.problems.is_empty() {
            if sheet.rows.is_empty() {
                return Err(Error::Refused("the file has no units to receive".into()));
            }
            if let Some(known) = servers.store.delivery(&delivery.record.key).await? {
                delivery.continue_from(known)?;
            }
        }
        adjustments::check(servers, &mut sheet, "quantity", |line| delivery.adjustment(line))
            .await?;
        Ok((delivery, sheet))
    }

    /// The record is written first, so that of two different files only one is ever begun.
    pub async fn apply(
        &mut self,
        servers: &Servers,
        lines: &mut [Line],
        patience: Duration,
    ) -> Result<()> {
        let sender = Sender::connect(servers, &[Kind::AdjustStock], patience).await?;
        self.continue_from(servers.store.record_delivery(&self.record).await?)?;
        adjustments::send(sender, lines, |line| self.adjustment(line)).await
    }

    /// The first run's time is kept, since a count made since then has seen the goods.
    fn continue_from(&mut self, known: DeliveryRecord) -> Result<()> {
        if known.content != self.record.content {
            return Err(Error::Refused(format!(
                "nothing was changed. {:?} was received at {}, as {} units of {} products. This \
                 file has other products, numbers or locations, with {} units of {}. Give another delivery a reference of its own, \
                 and correct this one with `stockroom stock adjust`",
                self.reference,
                known.at,
                known.units,
                known.lines,
                self.record.units,
                self.record.lines
            )));
        }
        self.record = known;
        Ok(())
    }

    fn adjustment(&self, line: &Line) -> Adjustment {
        let parts = ["delivery", &self.record.key, &line.id.to_string(), line.location.as_str()];
        let units = i32::try_from(line.units).unwrap_or(i32::MAX);
        Adjustment {
            id: Uuid::new_v8(Fingerprint::of(parts).short()).into(),
            location: Some(line.location),
            change: Change::Delta {
                units,
                kind: EntryKind::Received,
                happened_at: Some(self.record.at),
            },
            expected_quantity: None,
            reason: Some(self.reference.clone()),
        }
    }
}
