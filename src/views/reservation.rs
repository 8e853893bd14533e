//! One order's ledger entry.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    contract::Name,
    domain::{
        InstructionId, Lines, LocationCode, Map, Move, Order, OrderId, Step, replace_product_ids,
    },
    printable::words,
    store::{Result, Store},
};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReservationSummary {
    pub order_id: Name,
    pub state: &'static str,
    pub since: Timestamp,
    pub revision: u32,
    /// Where the hold has a time of its own.
    pub expires_at: Option<Timestamp>,
    pub products: BTreeMap<Uuid, u32>,
    pub backordered: BTreeMap<Uuid, u32>,
    /// Of the first reserve's rejection, or of a confirm that came too late.
    pub code: Option<&'static str>,
    pub undecided: bool,
}

#[derive(Serialize, ToSchema)]
pub struct ReservationView {
    #[serde(flatten)]
    pub summary: ReservationSummary,
    pub reason: Option<String>,
    pub lines: Vec<LineView>,
    pub timeline: Vec<StepView>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LineView {
    pub product: Uuid,
    /// The one that the order calls it by, or else the one that it has now.
    pub sku: Option<String>,
    /// `None` for a product that does not exist.
    pub name: Option<String>,
    /// What it was called, if it has been deleted.
    pub former_name: Option<String>,
    pub units: u32,
    pub held: u32,
    pub backordered: u32,
    pub shipped: u32,
    pub returned: u32,
    /// Where it is held, unless all of that is at `main`.
    pub held_at: BTreeMap<String, u32>,
    pub state: &'static str,
    /// Whether it has yet to move, its product being retried.
    pub pending: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepView {
    pub at: Timestamp,
    pub event: &'static str,
    pub who: Option<String>,
    pub message_id: Option<String>,
    #[serde(flatten)]
    #[schema(value_type = Object)]
    pub instruction: Option<InstructionView>,
    /// Why a revision was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub moves: Vec<MoveView>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum InstructionView {
    Revision(u32),
    ShipmentId(Name),
    ReturnId(Name),
}

#[derive(Serialize, ToSchema)]
pub struct MoveView {
    pub product: Uuid,
    pub units: u32,
    #[serde(rename = "move")]
    pub made: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
}

impl From<&Order> for ReservationSummary {
    fn from(order: &Order) -> Self {
        let by_id =
            |lines: Lines| lines.iter().map(|(product, units)| (product.0, units)).collect();
        Self {
            order_id: Name(order.id.0.clone()),
            state: order.state().into(),
            since: order.since(),
            revision: order.revision(),
            expires_at: order.expiry(None),
            products: by_id(order.units(|line| line.wanted)),
            backordered: by_id(order.owed()),
            code: order.rejection.as_ref().map(|rejection| rejection.code.into()),
            undecided: order.is_undecided(),
        }
    }
}

impl ReservationView {
    /// The ids of its shipments and returns that are GUIDs.
    pub fn list_parcel_guids(&self) -> impl Iterator<Item = Uuid> {
        self.timeline.iter().filter_map(|step| match step.instruction.as_ref()? {
            InstructionView::ShipmentId(id) | InstructionView::ReturnId(id) => id.0.guid(),
            InstructionView::Revision(_) => None,
        })
    }

    pub async fn load(store: &Store, id: &OrderId) -> Result<Option<Self>> {
        let Some(order) = store.order(id).await? else {
            return Ok(None);
        };
        let ids: Vec<_> = order.lines.iter().map(|line| line.product).collect();
        let (products, mut deleted) =
            tokio::try_join!(store.product_map(&ids), store.deleted_among(&ids))?;
        let (target, owed) = (order.target(), order.owed());
        let lines = order.lines.iter().map(|line| {
            let product = products.get(&line.product);
            let sku =
                order.skus.get(line.product).or(product.and_then(|one| one.settings.sku.as_ref()));
            let main = line.share(LocationCode::MAIN, owed.units_of(line.product));
            let is_away = line.away.iter().any(|share| share.held > 0);
            let held = line.away.iter().chain([&main]).filter(|share| is_away && share.held > 0);
            LineView {
                held_at: held.map(|share| (share.location.to_string(), share.held)).collect(),
                product: line.product.0,
                sku: sku.map(ToString::to_string),
                name: product.map(|product| product.details.name.clone()),
                former_name: deleted.remove(&line.product).flatten(),
                units: line.wanted,
                held: line.held,
                backordered: owed.units_of(line.product),
                shipped: line.shipped,
                returned: line.returned,
                state: line.state().into(),
                pending: line.is_pending(target),
            }
        });
        Ok(Some(Self {
            summary: (&order).into(),
            reason: order.rejection.as_ref().map(|rejection| rejection.reason.clone()),
            lines: lines.collect(),
            timeline: order.steps.iter().map(|step| StepView::new(&order, step)).collect(),
        }))
    }

    /// Each step, with what it was and what it moved, in words.
    pub fn story(&self) -> impl Iterator<Item = (&StepView, String, String)> {
        const MOVES_SHOWN: usize = 5;
        let labels: Map<_, _> =
            self.lines.iter().map(|line| (line.product, line.label())).collect();
        self.timeline.iter().map(move |step| {
            let event = words(step.event);
            let what = match &step.instruction {
                Some(InstructionView::Revision(number)) => format!("{event} (revision {number})"),
                Some(InstructionView::ShipmentId(id) | InstructionView::ReturnId(id)) => {
                    format!("{event} ({id})")
                }
                None => event,
            };
            let moves = step.moves.iter().take(MOVES_SHOWN).map(|moved| {
                let made = if moved.made == "return" { "free".into() } else { words(moved.made) };
                let at = moved.location.as_ref().map(|code| format!(" at {code}"));
                let label = labels.get(&moved.product).map_or("", |label| label);
                format!("{made} {} {label}{}", moved.units, at.unwrap_or_default())
            });
            let more = step.moves.len().checked_sub(MOVES_SHOWN).filter(|more| *more > 0);
            let reason = step.reason.as_ref().map(|reason| self.with_names(reason));
            let said = moves.chain(more.map(|more| format!("and {more} more"))).chain(reason);
            (step, what, said.collect::<Vec<_>>().join(", "))
        })
    }

    /// Has a sentence call the order's products what people do.
    pub fn with_names(&self, sentence: &str) -> String {
        let lines: Map<_, _> = self.lines.iter().map(|line| (line.product, line)).collect();
        replace_product_ids(sentence, |id| Some(lines.get(&id.0)?.label()))
    }
}

impl LineView {
    /// Its SKU or else its name, and failing both its id.
    pub fn label(&self) -> String {
        let name = self.name.as_ref().or(self.former_name.as_ref());
        let name = || name.map(|name| format!("{name:?}"));
        self.sku.clone().or_else(name).unwrap_or_else(|| self.product.to_string())
    }

    pub fn shown_name(&self) -> String {
        let former = || self.former_name.as_ref().map(|name| format!("{name} (deleted)"));
        self.name.clone().or_else(former).unwrap_or("(no such product)".into())
    }

    pub fn note(&self) -> String {
        match self.state {
            _ if self.pending => "waiting for its product".into(),
            "void" => "its product was missing".into(),
            _ => Vec::from_iter(self.held_at.iter().map(|(at, units)| format!("{units} at {at}")))
                .join(", "),
        }
    }
}

impl StepView {
    fn new(order: &Order, step: &Step) -> Self {
        let moves =
            step.moves.iter().filter(|moved| moved.made != Move::Stay).filter_map(|moved| {
                let product = order.lines.get(moved.line)?.product.0;
                Some(MoveView {
                    product,
                    units: moved.units,
                    made: moved.made.into(),
                    location: moved.location.away().map(Into::into),
                })
            });
        let instruction = step.instruction.as_deref();
        Self {
            at: step.at,
            event: step.fact.into(),
            who: step.actor.clone(),
            message_id: step.message_id.clone(),
            instruction: instruction.map(|instruction| match instruction.id.clone() {
                InstructionId::Revision(number) => InstructionView::Revision(number),
                InstructionId::Shipment(id) => InstructionView::ShipmentId(Name(id)),
                InstructionId::Return(id) => InstructionView::ReturnId(Name(id)),
            }),
            reason: instruction.and_then(|one| Some(one.refusal.as_ref()?.reason.clone())),
            moves: moves.collect(),
        }
    }
}
