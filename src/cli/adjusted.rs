//! How a count and a delivery report their lines.

use super::{
    output::{or_blank, row, signed, table},
    spreadsheets::ROWS_SHOWN,
};
use crate::{error::Result, imports::Line};

/// Each line may have a note, for which it is shown even in a long file.
pub fn print_lines<'a>(
    dry_run: bool,
    units: &str,
    lines: impl ExactSizeIterator<Item = (&'a Line, Option<String>)> + Clone,
) -> Result<()> {
    let all = dry_run || lines.len() <= ROWS_SHOWN;
    let has_locations = lines.clone().any(|(line, _)| !line.location.is_main());
    let shown = lines.filter(|(line, note)| all || line.refusal.is_some() || note.is_some());
    let cells = shown.map(|(line, note)| {
        let Line { row, name, location, units, on_hand_before, on_hand, .. } = line;
        let product = if has_locations { format!("{name} at {location}") } else { name.clone() };
        let repeat = line.already_applied.then_some("already applied");
        let note = or_blank(line.refusal.as_deref().or(note.as_deref()).or(repeat));
        row![row, product, units, on_hand_before, on_hand, signed(on_hand - on_hand_before), note]
    });
    table(&["row", "product", units, "on hand before", "after", "change", "note"], cells)
}
