//! Every test makes its own file and reads it through the module's public functions.

mod csv_files;
mod headings;
mod numbers;
mod other_workbooks;
mod round_trip;
mod times;
mod workbooks;

use super::{
    CatalogueRow, Choices, Purpose, Sheet, SheetError, UnitsRow, read_catalogue, read_units,
};

const MUG: &str = "3f2b8c1e-5a47-4d09-9c3e-7b1a2d4e6f80";

fn file(content: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

fn counts(content: impl AsRef<[u8]>) -> Result<Sheet<UnitsRow>, SheetError> {
    read_units(file(content), Purpose::Count, &Choices::default())
}

fn catalogue(content: impl AsRef<[u8]>) -> Result<Sheet<CatalogueRow>, SheetError> {
    Ok(read_catalogue(file(content), &Choices::default())?.0)
}

/// The names and counts of a sheet that must have no problems.
fn counted(sheet: &Sheet<UnitsRow>) -> Vec<(&str, Option<u32>)> {
    assert_eq!(sheet.problems, []);
    let rows = sheet.rows.iter();
    rows.map(|row| (row.naming.name.as_deref().unwrap(), row.units)).collect()
}

fn names(sheet: &Sheet<CatalogueRow>) -> Vec<&str> {
    sheet.rows.iter().map(|row| row.naming.name.as_deref().unwrap()).collect()
}

/// Those that are in no doubt.
fn prices(sheet: &Sheet<CatalogueRow>) -> Vec<String> {
    let prices = sheet.rows.iter().filter_map(|row| row.values.price);
    prices.filter(|price| price.doubt().is_none()).map(|price| price.value.to_string()).collect()
}

fn places<T>(sheet: &Sheet<T>) -> Vec<(u32, &str)> {
    let problems = sheet.problems.iter();
    problems.map(|problem| (problem.row, &*problem.column)).collect()
}

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, cause: &str) {
    let message = counts(content).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}
