//! An order's document in the ledger.

use mongodb::bson::{RawArrayBuf, RawDocumentBuf, raw::cstr, rawdoc};

use crate::{
    domain::{
        Backorder, Instruction, InstructionId, Line, LineMove, LocationCode, Order, OrderId,
        ProductId, Share, Sku, Skus, Step,
    },
    store::fields::{
        FORMAT, Fields, any_id, append_content, append_named, append_refusal, append_text,
        append_time, bytes, date, guid,
    },
};

pub fn encode(order: &Order) -> RawDocumentBuf {
    let line = |line: &Line| encode_line(line, order.skus.get(line.product));
    let mut document = rawdoc! {
        "_id": any_id(&order.id.0),
        "format": FORMAT,
        // These three follow from the rest. They are stored for the indexes.
        "state": <&str>::from(order.state()),
        "moved": order.last_moved_at().is_some(),
        "since": date(order.since()),
        "lines": order.lines.iter().map(line).collect::<RawArrayBuf>(),
        "steps": order.steps.iter().map(encode_step).collect::<RawArrayBuf>(),
    };
    append_refusal(&mut document, order.rejection.as_ref());
    append_text(
        &mut document,
        cstr!("location"),
        order.location.as_ref().map(LocationCode::as_str),
    );
    append_time(&mut document, cstr!("expiresAt"), order.expires_at);
    if let Some(seconds) = order.expires_in {
        document.append(cstr!("expiresIn"), seconds.cast_signed());
    }
    if !order.former_skus.is_empty() {
        let encode_sku = |(product, sku): &(ProductId, Sku)| {
            rawdoc! { "product": guid(product.0), "sku": sku.as_str() }
        };
        let skus: RawArrayBuf = order.former_skus.iter().map(encode_sku).collect();
        document.append(cstr!("formerSkus"), skus);
    }
    append_time(&mut document, cstr!("shippedAt"), order.shipped_at);
    append_text(&mut document, cstr!("doubt"), order.doubt.map(Into::into));
    order.reserved_with.iter().for_each(|content| append_content(&mut document, content));
    if !order.backorders.is_empty() {
        let backorder = |one: &Backorder| {
            rawdoc! { "product": guid(one.product.0), "ticket": one.ticket, "units": one.units.cast_signed() }
        };
        document.append(
            cstr!("backorders"),
            order.backorders.iter().map(backorder).collect::<RawArrayBuf>(),
        );
    }
    document
}

/// `state` is for people. It also lets a build of format 1 read the line, and so get as far as a
/// write that is refused. One that could not read it would dead-letter the command.
fn encode_line(line: &Line, sku: Option<&Sku>) -> RawDocumentBuf {
    let mut document = rawdoc! {
        "product": guid(line.product.0),
        "units": line.wanted.cast_signed(),
        "state": <&str>::from(line.state()),
    };
    let places = [
        (cstr!("held"), line.held),
        (cstr!("shipped"), line.shipped),
        (cstr!("void"), line.void),
        (cstr!("freed"), line.freed),
        (cstr!("returned"), line.returned),
    ];
    for (name, units) in places.into_iter().filter(|(_, units)| *units > 0) {
        document.append(name, units.cast_signed());
    }
    append_text(&mut document, cstr!("sku"), sku.map(Sku::as_str));
    if !line.away.is_empty() {
        let share = |one: &Share| {
            rawdoc! { "location": one.location.as_str(), "held": one.held.cast_signed(), "out": one.out.cast_signed() }
        };
        document.append(cstr!("away"), line.away.iter().map(share).collect::<RawArrayBuf>());
    }
    document
}

/// Each kind of move has the units by each line's place, which keeps a long order small.
fn encode_step(step: &Step) -> RawDocumentBuf {
    let mut document = rawdoc! { "event": <&str>::from(step.fact), "at": date(step.at) };
    append_text(&mut document, cstr!("message"), step.message_id.as_deref());
    step.instruction.iter().for_each(|instruction| append_instruction(&mut document, instruction));
    append_time(&mut document, cstr!("happened"), step.happened);
    append_text(&mut document, cstr!("actor"), step.actor.as_deref());
    if step.moves.is_empty() {
        return document;
    }
    let (mut moves, mut sorted) = (RawDocumentBuf::new(), Vec::from_iter(&step.moves));
    let kind = |moved: &&LineMove| (moved.made, moved.location);
    sorted.sort_by_key(kind);
    for alike in sorted.chunk_by(|a, b| kind(a) == kind(b)) {
        let (mut units, (made, location)) = (RawDocumentBuf::new(), kind(&alike[0]));
        for moved in alike {
            append_named(&mut units, &moved.line.to_string(), moved.units.cast_signed());
        }
        match (<&str>::from(made), location.away()) {
            (made, Some(location)) => {
                append_named(&mut moves, &format!("{made}@{location}"), units)
            }
            (made, None) => append_named(&mut moves, made, units),
        }
    }
    document.append(cstr!("moves"), moves);
    document
}

fn append_instruction(document: &mut RawDocumentBuf, instruction: &Instruction) {
    match &instruction.id {
        InstructionId::Revision(number) => document.append(cstr!("revision"), i64::from(*number)),
        InstructionId::Shipment(id) => document.append(cstr!("shipment"), any_id(id)),
        InstructionId::Return(id) => document.append(cstr!("return"), any_id(id)),
    }
    append_content(document, &instruction.lines);
    if let Some(terms) = instruction.terms {
        document.append(cstr!("terms"), bytes(&terms.0));
    }
    append_refusal(document, instruction.refusal.as_ref());
}

pub fn decode(fields: Fields) -> Option<Order> {
    let (lines, skus): (Vec<_>, Vec<_>) =
        fields.is_current().then(|| fields.list("lines", decode_line))??.into_iter().unzip();
    let skus: Skus =
        lines.iter().zip(skus).filter_map(|(line, sku)| Some((line.product, sku?))).collect();
    let moves = |step: Fields| {
        step.optional("moves", Fields::nested)?.map_or(Some(Vec::new()), decode_moves)
    };
    let backorder = |one: Fields| {
        let (ticket, units) = (one.whole("ticket")?, one.units("units")?);
        Some(Backorder { product: ProductId(one.guid("product")?), ticket, units })
    };
    let mut backorders = fields.optional_list("backorders", backorder)?;
    backorders.sort_by_key(|backorder| (backorder.product, backorder.ticket));
    let decode_sku =
        |fields: Fields| Some((ProductId(fields.guid("product")?), fields.parsed("sku")?));
    Some(Order {
        skus,
        former_skus: fields.optional_list("formerSkus", decode_sku)?,
        backorders,
        expires_in: fields.optional("expiresIn", Fields::units)?,
        reserved_with: fields.optional("fingerprint", |fields, _| fields.content())?,
        location: fields.optional("location", Fields::parsed)?,
        expires_at: fields.optional("expiresAt", Fields::time)?,
        ..decode_with(fields, lines, moves)?
    })
}

/// What all formats have in common. `moves` reads those of a step.
pub fn decode_with(
    fields: Fields,
    lines: Vec<Line>,
    moves: impl Fn(Fields) -> Option<Vec<LineMove>>,
) -> Option<Order> {
    let step = |step: Fields| {
        let mut step = Step {
            fact: step.parsed("event")?,
            at: step.time("at")?,
            message_id: step.text("message").map(str::to_owned),
            instruction: step.optional("fingerprint", |step, _| decode_instruction(step))?,
            happened: step.optional("happened", Fields::time)?,
            actor: step.text("actor").map(str::to_owned),
            moves: moves(step)
                .filter(|moves| moves.iter().all(|moved| moved.line < lines.len()))?,
        };
        step.tidy();
        Some(step)
    };
    Some(Order {
        steps: fields.list("steps", step)?,
        lines,
        rejection: fields.refusal()?,
        shipped_at: fields.optional("shippedAt", Fields::time)?,
        doubt: fields.optional("doubt", Fields::parsed)?,
        ..Order::new(OrderId(fields.id("_id")?))
    })
}

fn decode_instruction(step: Fields) -> Option<Box<Instruction>> {
    let id = step.units("revision").map(InstructionId::Revision);
    let id = id.or_else(|| step.id("shipment").map(InstructionId::Shipment));
    Some(Box::new(Instruction {
        id: id.or_else(|| step.id("return").map(InstructionId::Return))?,
        lines: step.content()?,
        terms: step.optional("terms", Fields::fingerprint)?,
        refusal: step.refusal()?,
    }))
}

fn decode_line(fields: Fields) -> Option<(Line, Option<Sku>)> {
    let (mut line, mut sku) = (Line::new(ProductId(fields.guid("product")?), u32::MAX), None);
    for field in fields.0 {
        let (name, value) = field.ok()?;
        let units = match name.as_str() {
            "units" => &mut line.wanted,
            "held" => &mut line.held,
            "shipped" => &mut line.shipped,
            "void" => &mut line.void,
            "freed" => &mut line.freed,
            "returned" => &mut line.returned,
            "away" => {
                let share = |one: Fields| {
                    Some(Share {
                        location: one.location()?,
                        held: one.units("held")?,
                        out: one.units("out")?,
                    })
                };
                line.away = fields.list("away", share)?;
                continue;
            }
            "sku" => {
                sku = Some(value.as_str()?.parse().ok()?);
                continue;
            }
            _ => continue,
        };
        *units = value
            .as_i32()
            .map(i64::from)
            .or_else(|| fields.whole(name.as_str()))?
            .try_into()
            .ok()?;
    }
    let placed: u64 = [line.held, line.shipped, line.void, line.freed].map(u64::from).iter().sum();
    let away =
        |part: fn(&Share) -> u32| line.away.iter().map(|share| u64::from(part(share))).sum::<u64>();
    let adds_up = placed <= line.wanted.into()
        && away(|share| share.held) <= line.held.into()
        && away(|share| share.out) + u64::from(line.returned) <= line.shipped.into();
    (line.wanted <= i32::MAX.cast_unsigned() && adds_up).then_some((line, sku))
}

fn decode_moves(fields: Fields) -> Option<Vec<LineMove>> {
    let mut moves = Vec::new();
    for field in fields.0 {
        let (name, by_line) = field.ok()?;
        let (made, location) = name.as_str().split_once('@').unwrap_or((name.as_str(), "main"));
        let (made, location) = (made.parse().ok()?, location.parse().ok()?);
        for moved in by_line.as_document()? {
            let (line, units) = moved.ok()?;
            let units = units.as_i32()?.try_into().ok()?;
            moves.push(LineMove { line: line.as_str().parse().ok()?, made, location, units });
        }
    }
    Some(moves)
}
