//! Holds the code to the shape that `docs/architecture.md` describes.

use std::{
    collections::BTreeSet,
    fs::read_to_string,
    path::{Path, PathBuf},
};

use crate::support::*;

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flatten().flat_map(|entry| rust_files(&entry.path())).collect(),
        Err(_) => path
            .extension()
            .filter(|extension| *extension == "rs")
            .map(|_| path.to_owned())
            .into_iter()
            .collect(),
    }
}

/// The words in backticks.
fn quoted(text: &str) -> Vec<&str> {
    text.split('`').skip(1).step_by(2).collect()
}

/// The first name of every path after `crate::`, braces included.
fn modules_used(code: &str) -> BTreeSet<&str> {
    let mut used = BTreeSet::new();
    for rest in code.split("crate::").skip(1) {
        let mut depth = 0;
        let mut starts = vec![0];
        for (place, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => starts.push(place + 1),
                _ => {}
            }
        }
        used.extend(starts.iter().filter_map(|start| {
            rest[*start..].trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next()
        }));
    }
    used.remove("");
    used
}

#[test]
fn each_module_uses_only_what_the_architecture_allows() -> Result<()> {
    let docs = read_to_string("docs/architecture.md")?;
    let rows = docs
        .lines()
        .filter(|line| line.starts_with("| `src/"))
        .map(|line| line.split('|').collect::<Vec<_>>());
    let layers: Vec<_> =
        rows.map(|cells| (quoted(cells[1])[0].trim_end_matches(".rs"), quoted(cells[3]))).collect();
    for file in rust_files(Path::new("src"))
        .iter()
        .filter(|file| !file.ends_with("lib.rs") && !file.ends_with("main.rs"))
    {
        let place = layers.iter().position(|layer| file.with_extension("").starts_with(layer.0));
        let place = place.with_context(|| format!("{} is not in the table", file.display()))?;
        let (module, allowed) = &layers[place];
        let code = read_to_string(file)?;
        for used in modules_used(&code).into_iter().filter(|used| !module.ends_with(used)) {
            let is_above = layers[..place].iter().any(|layer| layer.0.ends_with(used));
            assert!(allowed.contains(&used) && is_above, "{} uses {used}", file.display());
        }
        for (library, home) in [
            ("lapin::", "src/broker"),
            ("mongodb::", "src/store"),
            ("axum::", "src/http"),
            ("backoff::", "src/schedule"),
            ("clap::", "src/cli"),
        ] {
            assert!(
                *module == home || !code.contains(library),
                "{} uses {library}",
                file.display()
            );
        }
        for forbidden in ["tokio", "serde", "std::fs", "std::io", "::now()"]
            .into_iter()
            .filter(|_| *module == "src/domain")
        {
            assert!(!code.contains(forbidden), "{} uses {forbidden}", file.display());
        }
    }
    Ok(())
}

/// Imports mostly go through a folder's `mod.rs`, so each name is traced to the file of the same
/// top-level module that defines it.
#[test]
fn no_two_files_import_each_other() -> Result<()> {
    const KINDS: [&str; 6] = ["struct", "enum", "fn", "const", "type", "trait"];
    let is_in_a_name = |character: char| character.is_alphanumeric() || character == '_';
    let mut files = Vec::new();
    for path in rust_files(Path::new("src")).into_iter().filter(|path| !path.ends_with("mod.rs")) {
        let code = read_to_string(&path)?;
        let code = code.split("#[cfg(test)]").next().unwrap_or_default();
        let words =
            |text: &str| text.split(|c| !is_in_a_name(c)).map(str::to_owned).collect::<Vec<_>>();
        let defined = code.lines().filter(|line| line.starts_with("pub")).filter_map(|line| {
            let words = words(line);
            let mut rest = words.iter().skip_while(|word| !KINDS.contains(&word.as_str()));
            rest.find(|word| !KINDS.contains(&word.as_str())).cloned()
        });
        let statements = code.split("\nuse ").skip(1).filter_map(|rest| rest.split(';').next());
        let own =
            statements.filter(|path| path.starts_with("super::") || path.starts_with("crate::"));
        let (defined, imported): (BTreeSet<_>, BTreeSet<_>) =
            (defined.collect(), own.flat_map(words).collect());
        files.push((path, defined, imported));
    }
    let mut mutual = Vec::new();
    for (place, (one, defined, imported)) in files.iter().enumerate() {
        for (other, others_defined, others_imported) in &files[..place] {
            if one.iter().nth(1) == other.iter().nth(1)
                && !imported.is_disjoint(others_defined)
                && !others_imported.is_disjoint(defined)
            {
                mutual.push((one, other));
            }
        }
    }
    assert_eq!(mutual, []);
    Ok(())
}
