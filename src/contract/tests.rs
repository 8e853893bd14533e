use jiff::Timestamp;
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};
use strum::IntoEnumIterator;
use uuid::Uuid;

use super::{decode::MAX_BODY_BYTES, *};
use crate::domain::{
    Action, Answer, Code, Id, Kind, Lines, OrderAction, ProductAction, ProductId, ProductUpdate,
};

const ORDER: &str = "0a1b2c3d-0000-4000-8000-00000000000a";
const MUG: &str = "0a1b2c3d-0000-4000-8000-00000000000b";

fn now() -> Timestamp {
    "2030-01-01T00:00:00Z".parse().unwrap()
}

fn read(kind: Kind, body: &str) -> Result<Action, Undecodable> {
    decode(kind, body.replace("ORDER", ORDER).replace("MUG", MUG).as_bytes(), now())
        .map(|asked| asked.action)
}

fn reserve_of(units: &str) -> Result<Action, Undecodable> {
    read(Kind::ReserveProducts, &format!(r#"{{"orderId":"ORDER","products":{{"MUG":{units}}}}}"#))
}

fn priced(price: &str) -> Result<String, Code> {
    let body =
        format!(r#"{{"id":"MUG","name":"n","description":"d","vendor":"v","price":{price}}}"#);
    let Action::Product(_, ProductAction::Create { details, .. }) =
        read(Kind::CreateProduct, &body).map_err(|error| error.refusal.code)?
    else {
        panic!()
    };
    let event = Event::answering(
        Kind::CreateProduct,
        Id::Guid(Uuid::nil()),
        &Answer::Updated(Box::new(ProductUpdate {
            product: MUG.parse().unwrap(),
            sku: None,
            details: *details,
            quantity: 0,
        })),
        &Default::default(),
    )
    .unwrap();
    Ok(String::from_utf8(event.body)
        .unwrap()
        .split("\"price\":")
        .nth(1)
        .unwrap()
        .split(',')
        .next()
        .unwrap()
        .into())
}

#[test]
fn every_spelling_of_an_order_is_the_same_order() {
    let lines = Lines::new(vec![(MUG.parse::<ProductId>().unwrap(), 2)]).unwrap();
    let expected = Action::Order(ORDER.parse().unwrap(), OrderAction::reserve(lines));
    let bare = MUG.replace('-', "").to_uppercase();
    for body in [
        r#"{"$id":"1","$type":"T","orderId":"ORDER","extra":[{}],"products":{"$id":"2","$type":"T","MUG":2}}"#,
        "\u{feff} {\"PRODUCTS\":{\"{MUG}\":2.0},\"OrderID\":\"{ORDER}\"}\r\n",
        r#"{"orderId":"ORDER","orderid":"ORDER","products":{"MUG":"2"},"force":null}"#,
        r#"{"orderId":"ORDER","products":{"MUG":20e-1}}"#,
        &format!(r#"{{"orderId":"ORDER","products":{{"MUG":1,"{{{bare}}}":1}}}}"#),
    ] {
        assert_eq!(read(Kind::ReserveProducts, body).as_ref(), Ok(&expected), "{body}");
    }
}

#[test]
fn an_id_is_any_short_text_but_never_the_unset_guid() {
    let subject = |id: &str| {
        let body = serde_json::json!({ "orderId": id }).to_string();
        read(Kind::ConfirmOrder, &body)
            .map(|action| action.subject().to_string())
            .map_err(|error| error.refusal.code)
    };
    assert_eq!(subject(" SO-2027/Ż 1\n").as_deref(), Ok("SO-2027/Ż 1"));
    assert_eq!(subject(&"ż".repeat(128)), Ok("ż".repeat(128)));
    assert_eq!(subject(&ORDER.replace('-', "").to_uppercase()).as_deref(), Ok(ORDER));
    for id in [" ", &"ż".repeat(129), &Uuid::nil().to_string()] {
        assert_eq!(subject(id), Err(Code::InvalidMessage), "{id}");
    }
}

#[test]
fn a_quantity_out_of_range_is_refused_and_one_that_is_no_whole_number_is_unreadable() {
    for units in [
        "0",
        "-5",
        "2147483648",
        "1e40",
        "99999999999999999999999999999999999",
        "2147483647,\"MUG\":1",
        "3,\"MUG\":-1",
    ] {
        assert_eq!(
            reserve_of(units).unwrap_err().refusal.code,
            Code::InvalidProductQuantity,
            "{units}"
        );
    }
    for units in [
        "2.5",
        "\"two\"",
        "null",
        "true",
        "[2]",
        "\"NaN\"",
        "\"1_0\"",
        "1.00000000000000000000000000000001",
    ] {
        assert_eq!(reserve_of(units).unwrap_err().refusal.code, Code::InvalidMessage, "{units}");
    }
}

#[test]
fn a_faulty_body_still_gives_its_id_where_it_can_and_is_never_quoted() {
    let many_lines = r#""MUG":1,"#.repeat(5_000);
    let padding = "x".repeat(MAX_BODY_BYTES);
    for (body, code, has_id) in [
        (r#"{"orderId":"ORDER","products":{"$id":"1"}}"#, Code::NoProducts, true),
        (r#"{"orderId":"ORDER","products":{"secret"#, Code::InvalidMessage, true),
        (r#"{"orderId":"ORDER","products":{"secret\n":1," ":1}}"#, Code::InvalidMessage, true),
        (r#"{"orderId":"ORDER","OrderId":"MUG"}"#, Code::InvalidMessage, false),
        (r#""secret""#, Code::InvalidMessage, false),
        (
            &format!(r#"{{"orderId":"ORDER","products":{{{many_lines}"MUG":1}}}}"#),
            Code::MessageTooLarge,
            true,
        ),
        (&format!(r#"{{"pad":"{padding}","orderId":"ORDER"}}"#), Code::MessageTooLarge, true),
    ] {
        let error = read(Kind::ReserveProducts, body).unwrap_err();
        assert_eq!((error.refusal.code, error.subject.is_some()), (code, has_id), "{:.80}", body);
        assert!(!error.refusal.reason.contains("secret"));
    }
}

#[test]
fn a_price_keeps_every_digit_or_is_refused() {
    for price in [
        "19.990",
        "1234567890123456789.012345678",
        "0.0000000000000000000000000001",
        "79228162514264337593543950335",
    ] {
        assert_eq!(priced(price).as_deref(), Ok(price));
    }
    assert_eq!(priced("1.5E+2").as_deref(), Ok("150"));
    for price in ["0", "-1", "null", "1.00000000000000000000000000001", "1e-40", "1e40"] {
        assert_eq!(priced(price), Err(Code::InvalidProductPrice), "{price}");
    }
}

#[test]
fn a_number_of_any_length_is_refused_without_recursing() {
    let long = format!("\"{}1.0\"", "0".repeat(900_000));
    assert_eq!(priced(&long), Err(Code::InvalidProductPrice));
    assert_eq!(reserve_of(&long).unwrap_err().refusal.code, Code::InvalidMessage);
}

#[test]
fn a_context_is_passed_on_only_if_dshop_can_read_it() {
    let readable =
        |header: &str| Context::read(Some(&header.replace("ORDER", ORDER)), now()).readable;
    assert!(
        readable("{}")
            && readable(
                r#"{"$id":"2","Id":"ORDER","name":null,"createdAt":"0001-01-01T00:00:00","more":[1]}"#
            )
    );
    for header in [
        "",
        "null",
        "[]",
        "{",
        r#"{"id":"7"}"#,
        r#"{"id":null}"#,
        r#"{"userId":1}"#,
        r#"{"createdAt":"x"}"#,
        r#"{"$ref":"1"}"#,
    ] {
        assert!(!readable(header), "{header}");
    }
    let fresh = Context::read(Some(&format!(r#"{{"id":"{ORDER}","userId":1}}"#)), now())
        .fresh_header(Some(now()));
    assert!(readable(&fresh) && fresh.contains(ORDER));
}

#[test]
fn an_implausible_date_is_no_date() {
    let date =
        |text: &str| Context::read(Some(&format!(r#"{{"createdAt":"{text}"}}"#)), now()).created_at;
    assert_eq!(date("2029-06-01T12:00:00.1234567"), "2029-06-01T12:00:00.1234567Z".parse().ok());
    assert_eq!([date("0001-01-01T00:00:00"), date("2031-01-01T00:00:00Z")], [None, None]);
}

/// One body that every kind of message can be read from.
fn valid_body() -> Vec<u8> {
    let members = r#""name":"n","description":"d","vendor":"v","price":1.5,"quantity":2,"force":true,"keepQuantity":true,"reason":"r","sku":null,"barcodes":["007"],"backorderLimit":3,"revision":2,"expiresIn":9,"shipmentId":"S 1","returnId":"R","restock":false,"transferId":"T","from":"North","to":"main","location":"north","code":"x","priority":-1"#;
    let count = r#""onHand":3,"countedAt":"2029-01-01T00:00:00Z","expectedQuantity":1"#;
    format!(r#"{{"orderId":"{ORDER}","id":"{MUG}","adjustmentId":"{ORDER}","products":{{"{MUG}":2,"Sku-1":1}},{members},{count}}}"#).into()
}

#[test]
fn what_we_send_is_read_back_the_same() {
    for kind in Kind::iter() {
        let action = decode(kind, &valid_body(), now()).unwrap();
        assert_eq!(decode(kind, &encode_command(&action), now()), Ok(action));
        assert_eq!(kind_of(&routing_key(kind)), Some(kind));
    }
}

#[test]
fn count_without_counted_at_is_dated_by_happened_at() {
    let read_count = |field: &str| {
        let time = "2029-12-31T10:00:00Z";
        read(
            Kind::AdjustStock,
            &format!(r#"{{"id":"MUG","adjustmentId":"A","onHand":3,"{field}":"{time}"}}"#),
        )
    };
    assert_eq!(read_count("happenedAt").unwrap(), read_count("countedAt").unwrap());
}

#[test]
fn only_the_services_own_release_can_be_marked_expired() {
    let order: crate::domain::OrderId = ORDER.parse().unwrap();
    let expiry = Action::Order(order.clone(), OrderAction::Expire);
    let body = encode_command(&expiry.clone().into());
    let decode_action = |message_id: Option<&str>| {
        decode_delivery(Kind::ReleaseProducts, message_id, &body, now()).unwrap().action
    };
    assert_eq!(decode_action(Some(&new_message_id(&expiry))), expiry);
    for message_id in [None, Some(ORDER), Some("expiry:SO-1")] {
        assert_eq!(
            decode_action(message_id),
            Action::Order(order.clone(), OrderAction::release(false))
        );
    }
}

#[test]
fn product_updated_and_product_deleted_have_the_guid_in_id_and_the_sku_in_sku() {
    let (product, sku) = (MUG.parse().unwrap(), "MUG-1".parse().ok());
    let update =
        ProductUpdate { product, sku: sku.clone(), details: Default::default(), quantity: 1 };
    for (kind, answer) in [
        (Kind::UpdateProduct, Answer::Updated(Box::new(update))),
        (Kind::DeleteProduct, Answer::Deleted { product, sku }),
    ] {
        let event = Event::answering(kind, "mug-1".parse().unwrap(), &answer, &Default::default());
        let body: serde_json::Value = serde_json::from_slice(&event.unwrap().body).unwrap();
        assert_eq!([&body["id"], &body["sku"]], [MUG, "MUG-1"]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3_000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_body_is_refused_briefly_or_read_as_something_that_can_be_sent_again(
        kind in select(Kind::iter().collect::<Vec<_>>()),
        damage in vec((any::<Index>(), 0..3_usize, prop_oneof![vec(any::<u8>(), 0..3), "[0-9eE+.\\-\"{}\\[\\],:\\\\u]{0,30}".prop_map(Vec::from)]), 1..4),
    ) {
        let mut body = valid_body();
        for (place, cut, put) in damage {
            let place = place.index(body.len() - cut);
            body.splice(place..place + cut, put);
        }
        match decode(kind, &body, now()) {
            Ok(action) => prop_assert_eq!(decode(kind, &encode_command(&action), now()), Ok(action)),
            Err(error) => prop_assert!(error.refusal.reason.len() < 200),
        }
        let context = Context::read(str::from_utf8(&body).ok(), now());
        prop_assert!(Context::read(Some(&context.fresh_header(Some(now()))), now()).readable);
    }

    #[test]
    fn no_number_is_rounded_on_its_way_in(number in "-?[1-9][0-9]{0,31}(\\.[0-9]{1,31})?([eE][+-]?[0-9]{1,11})?") {
        let significant = |text: &str| text.split(['e', 'E']).next().unwrap().replace('.', "").trim_matches('0').to_owned();
        if let Ok(price) = priced(&number) {
            prop_assert_eq!(significant(&price), significant(&number));
        }
        if let Ok(Action::Order(_, OrderAction::Reserve { lines, .. })) = reserve_of(&number) {
            prop_assert_eq!(significant(&lines.iter().next().unwrap().1.to_string()), significant(&number));
        }
    }
}
