//! The document of the grace clock, and of the instances that have lately said that they can hear.

use std::time::Duration;

use jiff::Timestamp;
use mongodb::bson::{Document, doc};
use uuid::Uuid;

use super::{
    Collection, Result, Store,
    fields::{Fields, date},
};

const ID: &str = "grace";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GraceReading {
    /// How long it has run in all, as of `at`.
    pub elapsed: Duration,
    pub at: Timestamp,
    pub running: bool,
}

impl Store {
    /// Also gives each instance with the time at which it last said that it can hear.
    pub async fn read_grace_clock(&self) -> Result<(GraceReading, Vec<(Uuid, Timestamp)>)> {
        let stored = self.collection(Collection::Shared).find_one(doc! { "_id": ID }).await?;
        let Some(fields) = stored.as_deref().map(Fields) else { return Ok(Default::default()) };
        let reading = GraceReading {
            elapsed: Duration::from_millis(fields.whole("elapsedMs").unwrap_or(0).unsigned_abs()),
            at: fields.time("at").unwrap_or_default(),
            running: fields.0.get_bool("running").unwrap_or(false),
        };
        let hearing = fields.nested("hearing").into_iter().flat_map(|hearing| {
            let names = hearing.0.into_iter().flatten().map(|(name, _)| name.as_str());
            names.filter_map(move |name| Some((name.parse().ok()?, hearing.time(name)?)))
        });
        Ok((reading, hearing.collect()))
    }

    /// Instances may write at once, so the clock is only ever put forward.
    pub async fn write_grace_clock(
        &self,
        GraceReading { elapsed, at, running }: GraceReading,
        hearing: Option<Uuid>,
        gone: &[Uuid],
    ) -> Result<()> {
        let field = |instance: &Uuid| format!("hearing.{instance}");
        let mut set = doc! { "at": date(at), "running": running };
        set.extend(hearing.map(|instance| (field(&instance), date(at).into())));
        let unset: Document = gone.iter().map(|instance| (field(instance), 1.into())).collect();
        let forward = doc! { "elapsedMs": elapsed.as_millis() as i64 };
        let update = doc! { "$max": forward, "$set": set, "$unset": unset };
        self.shared().update_one(doc! { "_id": ID }, update).upsert(true).await?;
        Ok(())
    }
}
