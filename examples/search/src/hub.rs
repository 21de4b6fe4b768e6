//! A model's files, from a folder or from the Hugging Face hub.

use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

/// A file of the model. If the model is no folder, it is downloaded once to the user's cache.
pub fn locate(model: &str, name: &str) -> Result<PathBuf> {
    if Path::new(model).is_dir() {
        return Ok(Path::new(model).join(name));
    }
    let is_name = |part| matches!(part, Component::Normal(_));
    ensure!(
        Path::new(model).components().all(is_name),
        "{model} is no folder"
    );
    let cache = dirs::cache_dir().context("there is no cache folder; set XDG_CACHE_HOME")?;
    let path = cache.join("ferrule-search").join(model).join(name);
    if !path.exists() {
        let hub = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        download(&format!("{hub}/{model}/resolve/main/{name}"), &path).with_context(|| {
            format!("{model} is no folder, and the hub did not give its {name}")
        })?;
    }
    Ok(path)
}

pub fn read_json<T: DeserializeOwned>(model: &str, name: &str) -> Result<T> {
    let path = locate(model, name)?;
    let parse = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
    parse().with_context(|| path.display().to_string())
}

/// The file appears whole or not at all.
fn download(url: &str, path: &Path) -> Result<()> {
    let mut body = ureq::get(url).call()?.into_reader();
    let folder = path.parent().context("the path has no folder")?;
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    io::copy(&mut body, &mut file)?;
    file.persist(path)?;
    Ok(())
}
