//! The backlog figures as a bar chart in SVG.

use super::report::Sample;
use crate::figures::grouped;

const WIDTH: usize = 760;
const MARGIN: usize = 20;
const BARS_LEFT: f64 = 170.0;
const LONGEST_BAR: f64 = 500.0;
const LINE_HEIGHT: usize = 22;

pub struct Bar {
    pub label: &'static str,
    pub colour: &'static str,
    pub per_second: Sample,
}

pub struct Group {
    pub title: &'static str,
    pub bars: Vec<Bar>,
}

pub fn draw(groups: &[Group]) -> String {
    let bars = groups.iter().flat_map(|group| &group.bars);
    let scale = LONGEST_BAR / bars.map(|bar| bar.per_second.range()[1]).fold(1.0, f64::max);
    let title = "Orders per second from a backlog (median, with the range of the runs)";
    let mut y = MARGIN + 12;
    let mut shapes = vec![format!(r#"<text x="{MARGIN}" y="{y}" font-size="16">{title}</text>"#)];
    for group in groups {
        y += LINE_HEIGHT + 14;
        shapes.push(format!(
            r#"<text x="{MARGIN}" y="{y}" font-weight="bold">{}</text>"#,
            group.title
        ));
        for Bar { label, colour, per_second } in &group.bars {
            y += LINE_HEIGHT;
            let length = per_second.median() * scale;
            let [lowest, highest] = per_second.range().map(|rate| BARS_LEFT + rate * scale);
            let (top, middle, figure) = (y - 13, y - 5, grouped(per_second.median()));
            shapes.extend([
                format!(r#"<text x="{MARGIN}" y="{y}">{label}</text>"#),
                format!(r#"<rect x="{BARS_LEFT}" y="{top}" width="{length:.1}" height="16" fill="{colour}"/>"#),
                format!(r#"<path d="M{lowest:.1} {middle}H{highest:.1}" stroke="black"/>"#),
                format!(r#"<text x="{:.1}" y="{y}">{figure}</text>"#, highest + 8.0),
            ]);
        }
    }
    let height = y + MARGIN;
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" role="img">
<title>{title}</title>
<rect width="100%" height="100%" fill="white"/>
{}
</svg>
"#,
        shapes.join("\n")
    )
}
