//! The pages of an upload.

use encoding_rs::Encoding;
use maud::{Html, html};
use strum::IntoEnumIterator;
use uuid::Uuid;

use super::{
    kept::{Passed, Upload},
    options::{Options, Sort},
    run::{Report, Verdict},
};
use crate::{
    contract::MAX_REASON_CHARS,
    domain::Locations,
    error::Error,
    http::console::{
        frame::Frame,
        parts::{cells, choose_location, number, own_zone, table, tabs, time},
    },
    sheets::{Choice, Column, Field},
};

const ENCODINGS: [&str; 13] = [
    "UTF-8",
    "windows-1250",
    "windows-1251",
    "windows-1252",
    "windows-1253",
    "windows-1254",
    "windows-1257",
    "ISO-8859-2",
    "macintosh",
    "Shift_JIS",
    "GBK",
    "Big5",
    "EUC-KR",
];

pub fn address_of(id: Uuid) -> String {
    format!("/console/upload?id={id}")
}

pub fn title(upload: &Upload) -> String {
    format!("{}: {}", upload.pass.options.sort.name(), upload.name)
}

pub fn list(frame: &Frame, sort: Sort, locations: &Locations, own: &[Upload]) -> Html {
    let about = match sort {
        Sort::Delivery => {
            "It adds a supplier’s delivery to stock. It needs a column for the product, and one for the units."
        }
        Sort::Count => {
            "It sets what is on the shelves. It needs a column for the product, and one for the count. A blank means not counted."
        }
        Sort::Catalogue => {
            "It creates and updates products. Shopify’s and WooCommerce’s exports are read as they are. Live stock is never overwritten."
        }
    };
    let rows = own.iter().map(|upload| {
        let is_dry_run = upload.pass.confirmed_plan.is_none() || upload.pass.is_outdated();
        let state = match (upload.pass.job.ended(), is_dry_run) {
            (None, _) => "under way",
            (Some(_), true) => "not confirmed",
            (Some(_), false) => "confirmed",
        };
        cells![html! { a href=(address_of(upload.id)) { (title(upload)) } }, state, time(upload.at)]
    });
    let content = html! {
        (tabs(Sort::iter().map(|one| (format!("/console/uploads?sort={one}"), one.name(), one == sort))))
        form.card method="post" action="/console/uploads" enctype="multipart/form-data" {
            p { (about) }
            (frame.seal())
            input type="hidden" name="sort" value=(sort);
            div.fields { (particulars(sort, None, locations)) }
            label { "CSV, .xlsx, .xls or .ods" input type="file" name="file" required; }
            button { "Check the file" }
            p.faint { "Nothing changes until you have seen the result, and confirmed it." }
        }
        @if !own.is_empty() { section.card { h2 { "Your latest uploads" } (table(&["File", "State", "Uploaded"], rows, "")) } }
    };
    frame.page("Uploads", content)
}

fn particulars(sort: Sort, given: Option<&Options>, locations: &Locations) -> Html {
    let (reference, at) =
        (given.and_then(|given| given.reference.as_ref()), given.map(|given| &given.at_as_shown));
    let location = given.and_then(|given| given.location);
    let label = if sort == Sort::Catalogue { "Opening stock goes to" } else { "Location" };
    html! {
        (own_zone())
        @match sort {
            Sort::Delivery => {
                label { "Reference" input name="reference" value=[reference] maxlength=(MAX_REASON_CHARS) placeholder="Acme 4711" required; }
                label { (sort.time_label()) input name="at" value=[at] placeholder="now"; }
            }
            Sort::Count => {
                label { (sort.time_label()) input name="at" value=[at] placeholder="today 14:30" required; }
                label { "Note" input name="reference" value=[reference] maxlength=(MAX_REASON_CHARS) placeholder="Optional"; }
            }
            Sort::Catalogue => {}
        }
        (choose_location(locations, ("location", label), location.as_ref().map(|code| code.as_str()), Some("As in the file")))
    }
}

pub fn passed(
    frame: &Frame,
    upload: &Upload,
    Passed { report, headings }: &Passed,
    locations: &Locations,
    confirm_was_pressed: bool,
) -> Html {
    let (pass, options) = (&upload.pass, &upload.pass.options);
    let verdict = report.as_ref().map_or(Verdict::HasProblems, |report| report.verdict);
    let content = html! {
        @if pass.is_outdated() {
            p.notice.warning role="alert" { "It was not applied, because products have changed since the preview. This is what it would do now." }
        } @else if confirm_was_pressed && pass.confirmed_plan.is_none() {
            p.notice.warning role="alert" { "It was not applied, because its options had changed. This is what it would do with them." }
        }
        @match report {
            Ok(report) => (summary(report)),
            Err(error @ (Error::Refused(_) | Error::Usage(_))) => p.notice.bad role="alert" { "The file cannot be used: " (error) "." },
            Err(error) => p.notice.bad role="alert" { "It could not finish: " (error) ". Check it again: nothing is applied twice." },
        }
        @if verdict != Verdict::Applied {
            form.stack method="post" action=(address_of(upload.id)) {
                (frame.seal())
                input type="hidden" name="key" value=(pass.key);
                // Enter presses a form's first button.
                button hidden name="do" value="check" {}
                @if verdict == Verdict::CanBeApplied {
                    div.actions {
                        button name="do" value="apply" { "Confirm and apply" }
                        @if options.sort != Sort::Catalogue { span.faint { "Dated " (time(options.at)) } }
                    }
                }
                details.card open[verdict == Verdict::HasProblems] {
                    summary { "Columns and options" }
                    div.stack {
                        p.faint { "Where a message speaks of an option such as --column, --default or --encoding, choose it here." }
                        div.fields { (choices(options, headings)) (particulars(options.sort, Some(options), locations)) }
                        button.plain name="do" value="check" { "Check again" }
                    }
                }
            }
        }
        @if let Ok(report) = report { (rows(upload.id, report)) }
    };
    frame.page(&title(upload), content)
}

fn summary(Report { verdict, summary, notices, .. }: &Report) -> Html {
    html! {
        @match verdict {
            Verdict::HasProblems | Verdict::PartlyRefused => p.notice.bad role="alert" { (summary) "." },
            Verdict::ChangesNothing => p.notice role="status" { "It would change nothing: " (summary) "." },
            Verdict::CanBeApplied => p.notice role="status" { "Nothing has changed yet: " (summary) "." },
            Verdict::Applied => p.notice.good role="status" { "Done: " (summary) "." },
        }
        @for notice in notices { p.notice.warning { (notice) } }
    }
}

fn rows(id: Uuid, report: &Report) -> Html {
    let cell = |field: &Field| {
        html! { @match field {
            Field::Text(text) => (text),
            Field::Number(units) => (number(*units)),
            Field::Price(price) => (price),
            Field::Time(at) => (time(*at)),
        } }
    };
    html! {
        @if report.rows > 0 {
            section.card {
                h2 {
                    "Rows" @if report.rows > report.first_rows.len() { small { "the first " (report.first_rows.len()) " of " (number(report.rows as i64)) } }
                    a href={ "/console/upload.csv?id=" (id) } { "Download all" }
                }
                (table(report.headings, report.first_rows.iter().map(|row| row.iter().map(cell).collect()), ""))
            }
        }
    }
}

fn choices(Options { sort, choices, .. }: &Options, headings: &[String]) -> Html {
    fn text(all: &[Choice], column: Column) -> Option<&str> {
        all.iter().find(|choice| choice.column == column).map(|choice| choice.text.as_str())
    }
    html! {
        @for &column in sort.columns() {
            @let (field, chosen) = (column.heading(), text(&choices.columns, column));
            label { "Column for " (field)
                select name="column" {
                    option value="" { "Automatic" }
                    option value={ (field) "=" } selected[chosen == Some("")] { "None" }
                    @for heading in headings.iter().take(200) {
                        option value={ (field) "=" (heading) } selected[chosen == Some(heading.trim())] { (heading) }
                    }
                }
            }
        }
        @for &column in sort.defaults() {
            label { "Default " (column.heading()) input name="default" value=[text(&choices.defaults, column)]; }
        }
        label { "Encoding"
            select name="encoding" {
                option value="" { "Automatic" }
                @for name in ENCODINGS { option selected[choices.encoding.map(Encoding::name) == Some(name)] { (name) } }
            }
        }
    }
}
