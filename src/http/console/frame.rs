//! What surrounds every page.

use std::convert::Infallible;

use axum::{extract::FromRequestParts, http::request::Parts};
use maud::{DOCTYPE, Html, html};

use super::parts::address;
use crate::{
    domain::Kind,
    http::{access::Visitor, paging::Page},
};

pub struct Frame {
    pub visitor: Visitor,
    /// The page's own path and query.
    pub address: String,
}

impl<S: Sync> FromRequestParts<S> for Frame {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self {
            visitor: parts.extensions.get().cloned().unwrap_or_default(),
            address: parts.uri.path_and_query().map_or("/", |own| own.as_str()).into(),
        })
    }
}

pub fn document(title: &str, body: Html) -> Html {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Stockroom" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="/console/console.css";
                script type="module" src="/console/console.js" {}
            }
            body { (body) }
        }
    }
}

impl Frame {
    pub fn page(&self, title: &str, content: Html) -> Html {
        let own = self.address.split('?').next().unwrap_or_default();
        let keeps_stock = self.visitor.may_send(Kind::AdjustStock);
        let sections = [
            ("/", "Overview", true),
            ("/console/products", "Products", true),
            ("/console/orders", "Orders", true),
            ("/console/scan", "Scan", keeps_stock),
            ("/console/uploads", "Uploads", keeps_stock),
            ("/console/reorder", "Reorder", true),
            ("/console/reports", "Reports", true),
            ("/console/dead-letters", "Dead letters", true),
            ("/console/verify", "Verify", true),
        ];
        let is_current = |path: &str| path == own || path.strip_suffix('s') == Some(own);
        let body = html! {
            nav.sections aria-label="Sections" {
                a.brand href="/" { "Stockroom" }
                ul {
                    @for (path, name, _) in sections.iter().filter(|section| section.2) {
                        li { a href=(path) aria-current=[is_current(path).then_some("page")] { (name) } }
                    }
                }
                (self.account())
            }
            div.sheet {
                form.find action="/console/products" role="search" {
                    input type="search" name="q" aria-label="Find a product or an order"
                        placeholder="Name, SKU, barcode or order" autocapitalize="off" autocomplete="off";
                    button.plain { "Find" }
                }
                p #stale .notice.bad role="alert" hidden {}
                main { h1 { (title) } (content) }
            }
        };
        document(title, body)
    }

    fn account(&self) -> Html {
        html! {
            @if let Some(caller) = self.visitor.signed_in() {
                form.account method="post" action="/console/sign-out" {
                    span { b { (caller.name) } " " small { (caller.role) } }
                    button { "Sign out" }
                }
            } @else {
                a.account href=(address("/console/sign-in", [("next", &self.address)])) { "Sign in" }
            }
        }
    }

    /// Every form that changes something has this in it.
    pub fn seal(&self) -> Html {
        html! { input type="hidden" name="seal" value=[&self.visitor.seal]; }
    }

    /// Leads to the pages before and after, with the other parameters as they are.
    pub fn pager<T>(&self, Page { page, more, .. }: &Page<T>) -> Html {
        let (path, query) = self.address.split_once('?').unwrap_or((&self.address, ""));
        let mut others: Vec<(String, String)> =
            serde_urlencoded::from_str(query).unwrap_or_default();
        others.retain(|(name, _)| name != "page");
        let to =
            |page: u32| address(path, [&others[..], &[("page".into(), page.to_string())]].concat());
        html! {
            @if *page > 1 || *more {
                nav.pager aria-label="Pages" {
                    @if *page > 1 { a.button.plain href=(to(page - 1)) { "Previous" } }
                    span { "Page " (page) }
                    @if *more { a.button.plain href=(to(page.saturating_add(1))) { "Next" } }
                }
            }
        }
    }
}
