//! What the commands that report goods or counts have in common.

use jiff::{Timestamp, ZonedDateTime, tz::TimeZone};

use super::{output::say, product::print_holders};
use crate::{
    client::Servers,
    clock,
    contract::{MAX_REASON_CHARS, Reply},
    domain::ProductId,
    error::{Error, Result},
    sheets::{TimeError, parse_time},
    views::{Holder, find_short_orders},
};

type Reader = fn(&str, &ZonedDateTime) -> Result<Timestamp, TimeError>;

/// A time that has been.
pub async fn time_option(
    servers: &Servers,
    option: &str,
    text: Option<&str>,
) -> Result<Option<Timestamp>> {
    optional_time(servers, option, text, parse_time).await
}

pub async fn optional_time(
    servers: &Servers,
    option: &str,
    text: Option<&str>,
    reader: Reader,
) -> Result<Option<Timestamp>> {
    match text {
        Some(text) => read_time(servers, option, text, reader).await.map(Some),
        None => Ok(None),
    }
}

/// By MongoDB's clock, and in this computer's time zone.
pub async fn read_time(
    servers: &Servers,
    option: &str,
    text: &str,
    reader: Reader,
) -> Result<Timestamp> {
    let read = || {
        let time = reader(text, &clock::now().to_zoned_datetime(TimeZone::system()));
        time.map_err(|error| Error::Usage(format!("invalid value for {option}: {error}")))
    };
    // A time that cannot be read is the likelier mistake, so it is reported first.
    let has_clock = servers.store.set_clock().await;
    let time = read()?;
    has_clock?;
    Ok(time)
}

pub fn reason(text: &str) -> Result<String, String> {
    (text.chars().count() <= MAX_REASON_CHARS)
        .then(|| text.into())
        .ok_or(format!("it may have {MAX_REASON_CHARS} characters at most"))
}

/// The newest orders that are short of `product` after the adjustment that `reply` answers.
pub async fn short_orders(
    servers: &Servers,
    product: ProductId,
    reply: &Reply,
) -> Result<Vec<Holder>> {
    // `reply.held` covers all locations, so it is an upper bound for the adjusted one.
    if reply.shortfall == 0 && reply.on_hand() >= reply.held {
        return Ok(Vec::new());
    }
    let stock = servers.store.product(product).await?.and_then(|product| product.stock);
    Ok(find_short_orders(&servers.store, product, &stock.unwrap_or_default()).await?)
}

pub fn print_shortfall(product: &str, shortfall: i64, orders: &[Holder]) -> Result<()> {
    if shortfall > 0 {
        say(format!(
            "{product} has a shortfall of {shortfall}: more is promised than is on hand."
        ))?;
    } else if !orders.is_empty() {
        say(format!("{product} is short at the location that these orders name."))?;
    }
    print_holders(orders)
}
