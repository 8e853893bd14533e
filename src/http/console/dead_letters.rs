//! Reading, redriving and discarding dead letters.

use axum::{extract::State, response::Redirect};
use maud::{Html, html};
use serde::Deserialize;
use tracing::info;

use super::{
    form::Posted,
    frame::Frame,
    parts::{address, cells, or_blank, table, time},
};
use crate::{
    domain::Role,
    error::Error,
    http::{
        paging::Paging,
        parameters::Parameters,
        problem::Problem,
        reads::operations::{letters_called, on_dead_letters},
    },
    operations::dead_letters::{DeadLetter, discard, look, redrive},
    service::Service,
};

const LIST: &str = "/console/dead-letters";
const MAX_BODY_CHARS: usize = 20_000;

/// What the change that led here did.
#[derive(Deserialize)]
pub struct Done {
    redriven: Option<u64>,
    discarded: Option<u64>,
}

#[derive(Deserialize)]
pub struct Which {
    id: String,
}

pub async fn list(
    State(service): State<Service>,
    Parameters(done): Parameters<Done>,
    Parameters(paging): Parameters<Paging>,
    frame: Frame,
) -> Result<Html, Problem> {
    let (all, undecodable) =
        on_dead_letters(&service, async |servers| look(&servers.broker, &[]).await).await?;
    let (total, page) = (all.len(), paging.cut(all));
    let rows = page.items.iter().map(|letter| {
        let link = html! { a href=(address("/console/dead-letter", [("id", &letter.id)])) { (letter.routing_key) } };
        cells![link, subject(letter), or_blank(letter.reason.as_ref()), or_blank(letter.at.map(time))]
    });
    let content = html! {
        @for (count, what) in [(done.redriven, "Sent again"), (done.discarded, "Discarded")] {
            @match count {
                Some(0) => p.notice.warning role="status" { "Nothing was changed, because some of those had already gone." },
                Some(count) => p.notice.good role="status" { (what) ": " (count) "." },
                None => {}
            }
        }
        @if undecodable > 0 { p.notice.warning { "Not shown, because their AMQP properties cannot be decoded: " (undecodable) "." } }
        section.card {
            h2 { "Messages that could not be carried out" small { (total) ", oldest first" } }
            (table(&["Message", "About", "Why", "When"], rows, "There are none."))
            (frame.pager(&page))
        }
        (form(&frame, &page.items))
    };
    Ok(frame.page("Dead letters", content))
}

pub async fn show(
    State(service): State<Service>,
    Parameters(Which { id }): Parameters<Which>,
    frame: Frame,
) -> Result<Html, Problem> {
    let letters = Paging::default().cut(letters_called(&service, id).await?).items;
    let content = html! {
        @for letter in &letters {
            section.card {
                h2 { (letter.routing_key) }
                p.notice.warning { (or_blank(letter.reason.as_ref())) " " code { (or_blank(letter.code.as_ref())) } }
                dl.facts {
                    div { dt { "When" } dd { (or_blank(letter.at.map(time))) } }
                    div { dt { "About" } dd { (subject(letter)) } }
                    div { dt { "Message id" } dd { (or_blank(letter.message_id.as_ref())) } }
                    div { dt { "Bytes" } dd { (letter.bytes) } }
                }
                @let mut body = letter.body.as_deref().unwrap_or_default().chars();
                pre { (String::from_iter(body.by_ref().take(MAX_BODY_CHARS))) @if body.next().is_some() { "…" } }
            }
        }
        (form(&frame, &letters))
    };
    Ok(frame.page("Dead letter", content))
}

/// It names the letters that were shown, so that sending it again takes none that came later.
pub async fn change(
    State(service): State<Service>,
    Posted { caller, fields }: Posted,
) -> Result<Redirect, Problem> {
    if caller.role != Role::Admin {
        return Err(Problem::forbidden("Only an admin may redrive or discard dead letters."));
    }
    fields.check_names(&["seal", "do", "id"])?;
    let ids: Vec<String> = fields.all("id").map(Into::into).collect();
    let (done, is_redrive) = match (fields.text("do"), &ids[..]) {
        (Some("redrive"), [_, ..]) => ("redriven", true),
        (Some("discard"), [_, ..]) => ("discarded", false),
        _ => return Err(Problem::bad_request("Nothing was chosen.")),
    };
    let taken = on_dead_letters(&service, async move |servers| {
        if is_redrive {
            redrive(&servers.broker, &ids).await
        } else {
            discard(&servers.broker, &ids).await
        }
    });
    let count = match taken.await {
        Err(Error::Refused(_)) => 0,
        taken => taken?,
    };
    info!(by = caller.name, count, "dead letters {done}");
    Ok(Redirect::to(&address(LIST, [(done, count)])))
}

fn subject(letter: &DeadLetter) -> Html {
    html! { @if let Some(subject) = &letter.subject {
        a href=(address("/console/products", [("q", subject.to_string())])) { (subject) }
    } }
}

fn form(frame: &Frame, letters: &[DeadLetter]) -> Html {
    let is_admin = frame.visitor.signed_in().is_some_and(|caller| caller.role == Role::Admin);
    let these = if letters.len() == 1 { "it".into() } else { format!("these {}", letters.len()) };
    let hidden_fields = html! {
        (frame.seal())
        @for letter in letters { input type="hidden" name="id" value=(letter.id); }
    };
    html! {
        @if is_admin && !letters.is_empty() {
            form.actions method="post" action=(LIST) {
                (hidden_fields)
                button name="do" value="redrive" { "Send " (these) " again" }
            }
            // The summary stays where it is, so the second click of a double click only closes it.
            details.card {
                summary { "Discard " (these) "…" }
                form method="post" action=(LIST) {
                    (hidden_fields)
                    p { "A discarded message is never carried out, and cannot be recovered." }
                    button.danger name="do" value="discard" { "Discard for good" }
                }
            }
        }
    }
}
