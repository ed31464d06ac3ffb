//! Lists the files of `migrations/` for the store to embed.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=migrations");
    let mut entries = Vec::new();
    for file in fs::read_dir("migrations")? {
        let name = file?.file_name().to_string_lossy().into_owned();
        let Some(stem) = name.strip_suffix(".sql") else { continue };
        let misnamed = || format!("migrations/{name} should be named like 0090_what_it_adds.sql");
        let (version, description) = stem.split_once('_').ok_or_else(misnamed)?;
        let version: i64 = version.parse().map_err(|_| misnamed())?;
        let description = description.replace('_', " ");
        let sql = format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/migrations/", {name:?}))"#);
        entries.push(format!("({version}, {description:?}, {sql})"));
    }
    entries.sort();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("migrations.rs"), format!("[{}]", entries.join(",\n")))?)
}
