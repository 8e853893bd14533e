//! Checks or applies a file, as the command line does, and keeps a report of it.

use std::{io::BufWriter, path::Path, time::Duration};

use tempfile::NamedTempFile;

use super::options::{Options, Sort};
use crate::{
    client::Servers,
    domain::Fingerprint,
    error::Result,
    imports::{
        CatalogueTally, Line, Tally,
        catalogue::{self, Imported},
        counts::Count,
        deliveries::Delivery,
        fill_short_orders,
    },
    sheets::{CsvWriter, Field, Sheet},
};

const PATIENCE: Duration = Duration::from_secs(60);

/// The page shows this many, and the rest are in the file.
const ROWS_SHOWN: usize = 200;

pub struct Report {
    pub verdict: Verdict,
    /// Of the changes that the file stands for, given the products as they were when it was read.
    pub plan: Option<Fingerprint>,
    pub summary: String,
    pub notices: Vec<String>,
    /// One that begins with `#` is that of numbers.
    pub headings: &'static [&'static str],
    pub first_rows: Vec<Vec<Field>>,
    pub rows: usize,
    /// All the rows, as CSV.
    pub file: NamedTempFile,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    HasProblems,
    ChangesNothing,
    CanBeApplied,
    Applied,
    PartlyRefused,
}

/// Applies the file only if its plan is still `confirmed_plan`. Otherwise it is a dry run.
pub async fn run(
    servers: &Servers,
    file: &Path,
    options: Options,
    confirmed_plan: Option<Fingerprint>,
) -> Result<Report> {
    let Options { sort, reference, at, location, choices, .. } = options;
    let plan;
    let report = match sort {
        Sort::Catalogue => {
            let (mut sheet, unchanged) = catalogue::check(servers, file, &choices).await?;
            plan = Some(fingerprint_product_changes(&sheet.rows));
            let dry_run = plan != confirmed_plan;
            if !dry_run && sheet.problems.is_empty() && !sheet.rows.is_empty() {
                catalogue::apply(servers, &mut sheet.rows, PATIENCE).await?;
            }
            sheet.rows.sort_by_key(|row| (row.refusal.is_none(), row.row));
            let tally = CatalogueTally::of(&sheet.rows, unchanged, dry_run);
            let rows = sheet.rows.iter().map(|row| {
                let detail = row.refusal.clone().unwrap_or_else(|| row.changes.join(", "));
                let action = if row.created { "create" } else { "update" };
                vec![
                    Field::text(&row.name),
                    Field::Number(row.row.into()),
                    Field::text(action),
                    Field::Text(detail),
                ]
            });
            let verdict = Verdict::of(dry_run, sheet.rows.len(), tally.refused);
            Report::new(
                &sheet,
                verdict,
                tally.to_string(),
                &["Product", "#Row", "Action", "Detail"],
                rows,
            )
        }
        Sort::Count => {
            let count = Count { counted_at: at, reason: reference };
            let mut sheet = count.check(servers, file, location, &choices).await?;
            plan = Some(fingerprint_lines(&sheet.rows));
            let dry_run = plan != confirmed_plan;
            if !dry_run && sheet.problems.is_empty() {
                count.apply(servers, &mut sheet.rows, PATIENCE).await?;
            }
            let tally = Tally::of(&sheet.rows, dry_run);
            fill_short_orders(&servers.store, &mut sheet.rows, dry_run).await?;
            let counted = count.conclude(servers, std::mem::take(&mut sheet.rows)).await?;
            report_lines(&sheet, tally, counted.iter().map(|row| (&row.line, row.note())).collect())
        }
        Sort::Delivery => {
            let known_by = (reference.unwrap_or_default(), at);
            let (mut delivery, mut sheet) =
                Delivery::check(servers, file, known_by, location, &choices).await?;
            plan = Some(fingerprint_lines(&sheet.rows));
            let dry_run = plan != confirmed_plan;
            if !dry_run && sheet.problems.is_empty() {
                delivery.apply(servers, &mut sheet.rows, PATIENCE).await?;
            }
            report_lines(
                &sheet,
                Tally::of(&sheet.rows, dry_run),
                sheet.rows.iter().map(|line| (line, None)).collect(),
            )
        }
    };
    Ok(Report { plan, ..report? })
}

/// `changes` has the old value of each field, so an edit of that field changes the fingerprint.
fn fingerprint_product_changes(rows: &[Imported]) -> Fingerprint {
    Fingerprint::of(rows.iter().map(|Imported { row, id, name, created, changes, .. }| {
        format!("{row} {id} {created} {name:?} {changes:?}")
    }))
}

/// The quantities on hand are left out, since orders change them all the time.
fn fingerprint_lines(lines: &[Line]) -> Fingerprint {
    Fingerprint::of(
        lines.iter().map(|line| format!("{} {} {}", line.id, line.location, line.units)),
    )
}

/// What was refused comes first, then what leaves orders short, and what changes nothing last.
fn report_lines(
    sheet: &Sheet<Line>,
    tally: Tally,
    mut lines: Vec<(&Line, Option<String>)>,
) -> Result<Report> {
    lines.sort_by_key(|(line, _)| {
        (line.refusal.is_none(), line.short_orders.is_empty(), line.on_hand == line.on_hand_before)
    });
    let rows = lines.into_iter().map(|(line, note)| {
        let repeat = line.already_applied.then(|| "already applied".into());
        let short =
            (line.shortfall > 0).then(|| format!("{} more promised than on hand", line.shortfall));
        let numbers = [line.row.into(), line.units.into(), line.on_hand_before, line.on_hand]
            .map(Field::Number);
        let orders = line
            .short_orders
            .iter()
            .map(|order| format!("order {} is short by {}", order.order_id, order.short));
        let notes = line.refusal.clone().or(note).or(repeat).or(short).into_iter().chain(orders);
        let note = Field::Text(notes.collect::<Vec<_>>().join("; "));
        [&[Field::text(&line.name), Field::text(line.location)][..], &numbers, &[note]].concat()
    });
    let headings =
        &["Product", "Location", "#Row", "#Units", "#On hand before", "#On hand after", "Note"];
    Report::new(
        sheet,
        Verdict::of(tally.dry_run, tally.applied, tally.refused),
        tally.to_string(),
        headings,
        rows,
    )
}

impl Verdict {
    fn of(dry_run: bool, changes: usize, refused: usize) -> Self {
        match (dry_run, changes, refused) {
            (true, 0, _) => Self::ChangesNothing,
            (true, _, _) => Self::CanBeApplied,
            (false, _, 0) => Self::Applied,
            (false, _, _) => Self::PartlyRefused,
        }
    }
}

impl Report {
    /// If the sheet has problems, it is a report of those instead.
    fn new<T>(
        Sheet { problems, notices, .. }: &Sheet<T>,
        verdict: Verdict,
        summary: String,
        headings: &'static [&'static str],
        rows: impl Iterator<Item = Vec<Field>>,
    ) -> Result<Self> {
        let (notices, file) = (notices.clone(), NamedTempFile::new()?);
        let report = Self {
            verdict,
            plan: None,
            summary,
            notices,
            headings,
            first_rows: Vec::new(),
            rows: 0,
            file,
        };
        if problems.is_empty() {
            return report.with(rows);
        }
        let summary =
            format!("Nothing was changed. Problems to correct in the file: {}", problems.len());
        let report = Self {
            verdict: Verdict::HasProblems,
            summary,
            headings: &["#Row", "Column", "Problem"],
            ..report
        };
        report.with(problems.iter().map(|problem| {
            vec![
                Field::Number(problem.row.into()),
                Field::text(&problem.column),
                Field::text(&problem.cause),
            ]
        }))
    }

    fn with(mut self, rows: impl Iterator<Item = Vec<Field>>) -> Result<Self> {
        let headings = self.headings.iter().map(|heading| heading.trim_start_matches('#'));
        let mut writer = CsvWriter::new(BufWriter::new(self.file.as_file()), headings)?;
        for row in rows {
            self.first_rows.extend((self.rows < ROWS_SHOWN).then(|| row.clone()));
            self.rows += 1;
            writer.write(row)?;
        }
        drop(writer.finish()?);
        Ok(self)
    }
}
