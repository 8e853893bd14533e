//! Latency against load and against distance, as line charts in SVG.

use crate::figures::grouped;

const PLOT: (f64, f64) = (290.0, 200.0);

pub struct Curve {
    pub label: &'static str,
    pub colour: &'static str,
    /// With the latency in milliseconds second.
    pub points: Vec<(f64, f64)>,
}

pub struct Panel {
    pub title: &'static str,
    pub across: &'static str,
    pub curves: Vec<Curve>,
}

pub fn draw(panels: &[Panel]) -> String {
    let (width, height) = (380 * panels.len(), 310);
    let drawn = panels.iter().enumerate().map(|(place, panel)| {
        format!("<g transform=\"translate({} 50)\">\n{}\n</g>", 70 + 380 * place, draw_panel(panel))
    });
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" role="img">
<title>The latency of a reserve</title>
<rect width="100%" height="100%" fill="white"/>
{}
</svg>
"#,
        drawn.collect::<Vec<_>>().join("\n")
    )
}

fn draw_panel(Panel { title, across, curves }: &Panel) -> String {
    let (points, (width, height)) = (curves.iter().flat_map(|curve| &curve.points), PLOT);
    let right = round_up(points.clone().map(|point| point.0).fold(1.0, f64::max));
    let top = round_up(points.map(|point| point.1).fold(1.0, f64::max));
    let mut shapes = vec![
        format!(r#"<text y="-22" font-size="14" font-weight="bold">{title}</text>"#),
        format!(
            r#"<text x="{}" y="{}" text-anchor="middle">{across}</text>"#,
            width / 2.0,
            height + 40.0
        ),
    ];
    for share in [0.0, 0.25, 0.5, 0.75, 1.0] {
        let (x, y) = (width * share, height * (1.0 - share));
        shapes.extend([
            format!(r##"<path d="M0 {y}H{width}" stroke="#d8dce1"/>"##),
            format!(
                r#"<text x="-6" y="{}" text-anchor="end">{} ms</text>"#,
                y + 4.0,
                grouped(top * share)
            ),
            format!(
                r#"<text x="{x}" y="{}" text-anchor="middle">{}</text>"#,
                height + 18.0,
                grouped(right * share)
            ),
        ]);
    }
    for (place, Curve { label, colour, points }) in curves.iter().enumerate() {
        let placed = points.iter().map(|(x, y)| (x / right * width, height - y / top * height));
        let line: Vec<_> = placed.clone().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        shapes.push(format!(
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/>"#,
            line.join(" ")
        ));
        shapes.extend(
            placed.map(|(x, y)| {
                format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="{colour}"/>"#)
            }),
        );
        shapes
            .push(format!(r#"<text x="8" y="{}" fill="{colour}">{label}</text>"#, 16 + 16 * place));
    }
    shapes.join("\n")
}

/// To a number whose quarters read well.
fn round_up(value: f64) -> f64 {
    let quarter = 10_f64.powf((value / 4.0).log10().floor()).max(1.0);
    (value / 4.0 / quarter).ceil() * quarter * 4.0
}
