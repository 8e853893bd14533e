//! What the commands that send one message have in common.

use std::time::Duration;

use serde::Serialize;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::output::Output;
use crate::{
    client::{Answered, Servers, ask_one},
    contract::{Asked, Reply},
    domain::{Code, Id, Map, ProductId, replace_product_ids},
    error::{Error, Result},
    views::find_product,
};

#[derive(clap::Args, Clone, Copy)]
pub struct Patience {
    /// How long to wait for an answer
    #[arg(long, default_value = "60s", value_name = "DURATION", value_parser = duration)]
    pub timeout: Duration,
}

/// A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse::<u32>()
        .map(|seconds| Duration::from_secs(seconds.into()))
        .or_else(|_| humantime::parse_duration(text))
}

pub fn id_or_new(text: &str) -> Result<Id, String> {
    if text == "new" {
        return Ok(Id::Guid(Uuid::new_v4()));
    }
    match text.parse::<Id>() {
        Ok(id) if id.is_unset() => Err("a GUID of zeros is no id".into()),
        read => read.map_err(|error| format!("{error}, or `new`")),
    }
}

/// An id is taken as it is, so that a command with ids needs RabbitMQ alone.
pub async fn product_id(servers: &Servers, id_or_name: &str) -> Result<ProductId> {
    match id_or_name.parse() {
        Ok(id) => Ok(id),
        Err(_) => Ok(find_product(&servers.store, id_or_name).await?.id),
    }
}

pub async fn ask(
    servers: &Servers,
    asked: impl Into<Asked>,
    patience: Patience,
    privately: bool,
) -> Result<Answered> {
    ask_one(servers, asked.into(), patience.timeout, privately).await
}

/// As JSON, the event's own members with its name and whether it is a replay. A refusal is an error.
pub fn print_answer(
    output: Output,
    answered: &Answered,
    for_people: impl FnOnce(&Reply) -> Result<()>,
) -> Result<()> {
    #[derive(Serialize)]
    struct Printed<'a> {
        event: &'a str,
        replay: bool,
        #[serde(flatten)]
        body: std::collections::BTreeMap<&'a str, &'a RawValue>,
    }
    let Answered { reply, replay, routing_key, body } = answered;
    let printed = Printed {
        event: routing_key.trim_start_matches("products."),
        replay: *replay,
        body: serde_json::from_slice(body).unwrap_or_default(),
    };
    output.show(&printed, |_| if reply.code.is_none() { for_people(reply) } else { Ok(()) })?;
    let Some(code) = &reply.code else { return Ok(()) };
    let remedy = code.parse().map_or("", |code| remedy(code, routing_key));
    Err(Error::Refused(format!("refused ({code}): {} {remedy}", reply.reason).trim_end().into()))
}

/// Has a refusal call products what the user called them.
pub fn use_names<'a>(
    answered: &mut Answered,
    typed: impl IntoIterator<Item = (ProductId, &'a str)>,
) {
    let names = typed.into_iter().filter(|(_, name)| name.parse::<ProductId>().is_err());
    let names: Map<_, _> = names.collect();
    answered.reply.reason =
        replace_product_ids(&answered.reply.reason, |id| Some(format!("{:?}", names.get(&id)?)));
}

fn remedy(code: Code, routing_key: &str) -> &'static str {
    match code {
        Code::InsufficientStock if routing_key.contains("adjust_stock") => {
            "If units that orders hold are gone, count the shelf instead, with --on-hand."
        }
        Code::InsufficientStock if routing_key.contains("transfer") => "",
        Code::InsufficientStock => "Ask for less or restock, and try again with `stockroom amend`.",
        Code::ProductNotFound => "`stockroom product list` shows the products.",
        Code::ProductUnavailable => "`stockroom product show` and the service's log say why.",
        Code::OrderApproved => "Cancel it in the shop, or add --force.",
        Code::OrderAlreadyFulfilled => "`stockroom return` takes goods back.",
        Code::OrderAlreadyReleased => {
            "Use a new order id, or `stockroom amend` if it has only expired."
        }
        Code::OrderTooLong => "Put further changes in a new order.",
        Code::SkuInUse | Code::BarcodeInUse => "Take it from that one first.",
        Code::OrderNotHeld
        | Code::OrderConflict
        | Code::StaleRevision
        | Code::AlreadyShipped
        | Code::MoreThanHeld
        | Code::MoreThanShipped => "`stockroom reservation show` has its record.",
        Code::LocationNotFound => "`stockroom location list` shows them.",
        Code::LocationRequired => "Add --location. `stockroom location list` shows them.",
        Code::SellableIsFixed => "Add another, and transfer the stock there.",
        Code::AdjustmentConflict | Code::TransferConflict => "Use another --id, or none.",
        Code::QuantityChanged => "Check it, and change --expect.",
        Code::StaleCount => "If that one is wrong, count again.",
        // Their reasons say it all.
        Code::InvalidProductQuantity
        | Code::NotOnHand
        | Code::RestockNotAllowed
        | Code::CountBelowShipped
        | Code::NoProducts
        | Code::TooManyLocations
        | Code::EmptyProductName
        | Code::EmptyProductVendor
        | Code::EmptyProductDescription
        | Code::InvalidProductPrice
        | Code::ProductAlreadyExists
        | Code::ProductDeleted
        | Code::StaleUpdate
        | Code::InvalidCountTime
        | Code::MessageConflict
        | Code::InvalidMessage
        | Code::MessageTooLarge
        | Code::CommandFailed
        | Code::HandedBack => "",
    }
}
