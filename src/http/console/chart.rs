//! Draws a level over time.

use std::fmt::Write;

use jiff::Timestamp;
use maud::{Html, html};

use super::parts::{number, time};

/// Oldest first. Each level holds until the next, and the last only marks the end.
pub fn chart(what: &str, levels: &[(Timestamp, i64)]) -> Html {
    let (Some(&(from, _)), Some(&(to, _))) = (levels.first(), levels.last()) else {
        return html! {};
    };
    let values = || levels.iter().map(|(_, level)| *level);
    let (low, high) = (values().fold(0, i64::min), values().fold(1, i64::max));
    let span = to.duration_since(from).as_secs_f64().max(0.001);
    let x = |at: Timestamp| 100.0 * at.duration_since(from).as_secs_f64() / span;
    let y = |level: i64| 100.0 * (high as f64 - level as f64) / (high as f64 - low as f64);
    let mut line = String::new();
    for (place, &(at, level)) in levels.iter().enumerate() {
        let (x, y) = (x(at), y(level));
        let _ = if place == 0 { write!(line, "M0 {y:.2}") } else { write!(line, "H{x:.2}V{y:.2}") };
    }
    html! {
        figure.chart {
            div.scale { span { (number(high)) } span { (number(low)) } }
            svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label=(what) {
                path.area d={ (line) "V" (format!("{:.2}", y(0))) "H0Z" } {}
                path.line d=(line) {}
            }
            figcaption { (time(from)) (time(to)) }
        }
    }
}
