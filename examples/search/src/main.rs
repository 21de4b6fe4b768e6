//! Semantic search with a sentence-transformers model, whose kernels are written once for any device.

mod bert;
mod hub;
mod weights;

use std::path::PathBuf;
use std::time::Instant;
use std::{fs, io};

use anyhow::{Context, Error, Result, ensure};
use clap::Parser;
use ferrule::{Device, Queue};
use serde_json::Value;
use tokenizers::{Tokenizer, TruncationParams};

use bert::{Bert, Config, Kernels};
use hub::{locate, read_json};
use weights::Weights;

/// Prints the lines of standard input that are nearest in meaning to a query.
#[derive(Parser)]
struct Options {
    query: String,
    /// A folder, or else a name on the Hugging Face hub: a BERT model with mean pooling.
    #[arg(long, default_value = "sentence-transformers/all-MiniLM-L6-v2")]
    model: String,
    /// How many lines to print.
    #[arg(long, default_value_t = 3)]
    top: usize,
    /// Also write each line's embedding to this file, as little-endian floats.
    #[arg(long)]
    embeddings: Option<PathBuf>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let model = &*options.model;
    let (config, tokenizer): (Config, _) = (read_json(model, "config.json")?, tokenizer(model)?);
    let pooling: Value = read_json(model, "1_Pooling/config.json")?;
    ensure!(
        pooling["pooling_mode_mean_tokens"] == true,
        "{model} does not pool by the mean"
    );
    let (width, path) = (config.hidden_size, locate(model, "model.safetensors")?);

    let (device, queue) = Device::best().and_then(|best| Ok((best, Queue::on(best)?)))?;
    let kernels = Kernels::build(&queue, &config)?;
    let start = Instant::now();
    let weights = Weights::open(&path).with_context(|| path.display().to_string())?;
    let bert = Bert::load(queue, kernels, config, &weights)?;
    eprintln!(
        "{device:?}: loaded {} bytes in {:.1?}, from {} past a page, with {} shadows",
        weights.data.len(),
        start.elapsed(),
        weights
            .data
            .host_pointer()
            .map_or(0, |start| start.addr() % 4096),
        weights.data.counters().shadows_made,
    );

    let embed = |lines: Vec<&str>| {
        let encodings = tokenizer
            .encode_batch_fast(lines, true)
            .map_err(Error::msg)?;
        bert.embed(&Vec::from_iter(encodings.iter().map(|it| it.get_ids())))
    };
    let (query, text) = (
        embed(vec![&options.query])?,
        io::read_to_string(io::stdin())?,
    );
    let (start, lines) = (Instant::now(), Vec::from_iter(text.lines()));
    let embeddings = embed(lines.clone())?;
    let rate = lines.len() as f64 / start.elapsed().as_secs_f64();
    eprintln!("embedded {} lines, at {rate:.0} a second", lines.len());
    if let Some(path) = options.embeddings {
        let bytes: Vec<_> = embeddings.iter().flat_map(|x| x.to_le_bytes()).collect();
        fs::write(&path, bytes).with_context(|| path.display().to_string())?;
    }

    let cosine = |row: &[f32]| row.iter().zip(&query).map(|(a, b)| a * b).sum::<f32>();
    let mut ranked: Vec<_> = embeddings.chunks(width).map(cosine).zip(lines).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (score, line) in ranked.iter().take(options.top) {
        println!("{score:.3}  {line}");
    }
    Ok(())
}

/// It cuts a long line where sentence-transformers does, and pads nothing.
fn tokenizer(model: &str) -> Result<Tokenizer> {
    let limits: Value = read_json(model, "sentence_bert_config.json")?;
    let longest = limits["max_seq_length"]
        .as_u64()
        .filter(|&tokens| tokens > 2);
    let truncation = TruncationParams {
        max_length: longest.context("the model has no usable max_seq_length")? as usize,
        ..Default::default()
    };
    let mut tokenizer: Tokenizer = read_json(model, "tokenizer.json")?;
    (tokenizer
        .with_padding(None)
        .with_truncation(Some(truncation)))
    .map_err(Error::msg)?;
    Ok(tokenizer)
}
