//! Runs the example on a tiny model with seeded weights, against a plain encoder in doubles.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Output};

use fastrand::Rng;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

/// No size is a multiple of a group's, or of a tile's.
const WIDTH: usize = 36;
const HEADS: usize = 3;
const INNER: usize = 50;
const LAYERS: usize = 2;
const WORDS: usize = 30;
const LONGEST: usize = 40;
const EPSILON: f64 = 1e-5;

type Rows = Vec<Vec<f64>>;

struct Model(BTreeMap<String, (Vec<usize>, Vec<f32>)>);

impl Model {
    fn seeded() -> Self {
        let mut shapes = Vec::new();
        for (table, rows) in [("word", WORDS), ("position", LONGEST), ("token_type", 2)] {
            shapes.push((format!("embeddings.{table}_embeddings"), vec![rows, WIDTH]));
        }
        shapes.push(("embeddings.LayerNorm".into(), vec![WIDTH]));
        for layer in 0..LAYERS {
            let parts: [(_, &[_]); 8] = [
                ("attention.self.query", &[WIDTH, WIDTH]),
                ("attention.self.key", &[WIDTH, WIDTH]),
                ("attention.self.value", &[WIDTH, WIDTH]),
                ("attention.output.dense", &[WIDTH, WIDTH]),
                ("attention.output.LayerNorm", &[WIDTH]),
                ("intermediate.dense", &[INNER, WIDTH]),
                ("output.dense", &[WIDTH, INNER]),
                ("output.LayerNorm", &[WIDTH]),
            ];
            shapes.extend(
                parts.map(|(name, shape)| (format!("encoder.layer.{layer}.{name}"), shape.into())),
            );
        }
        let (mut random, mut tensors) = (Rng::with_seed(1), BTreeMap::new());
        for (name, shape) in shapes {
            // A norm's scale is near 1, so that each layer passes on what the one before made.
            let middle = if shape.len() == 1 { 1.0 } else { 0.0 };
            for (part, shape, middle) in [
                ("bias", shape[..1].to_vec(), 0.0),
                ("weight", shape, middle),
            ] {
                let draw = |_| middle + 0.6 * (random.f32() - 0.5);
                let values = (0..shape.iter().product()).map(draw).collect();
                tensors.insert(format!("{name}.{part}"), (shape, values));
            }
        }
        Self(tensors)
    }

    fn save(&self, folder: &Path, hidden_size: usize) {
        let views = self.0.iter().map(|(name, (shape, values))| {
            let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values));
            (name, view.unwrap())
        });
        safetensors::serialize_to_file(views, None, &folder.join("model.safetensors")).unwrap();
        let vocabulary: BTreeMap<_, _> = (0..WORDS).map(|id| (format!("w{id}"), id)).collect();
        let write = |name, value: Value| fs::write(folder.join(name), value.to_string()).unwrap();
        fs::create_dir(folder.join("1_Pooling")).unwrap();
        write(
            "1_Pooling/config.json",
            json!({"pooling_mode_mean_tokens": true}),
        );
        write(
            "sentence_bert_config.json",
            json!({"max_seq_length": LONGEST}),
        );
        write(
            "tokenizer.json",
            json!({
                "pre_tokenizer": {"type": "Whitespace"},
                "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "w0"},
            }),
        );
        write(
            "config.json",
            json!({
                "model_type": "bert", "hidden_act": "gelu", "hidden_size": hidden_size,
                "intermediate_size": INNER, "num_attention_heads": HEADS, "num_hidden_layers": LAYERS,
                "vocab_size": WORDS, "type_vocab_size": 2, "max_position_embeddings": LONGEST,
                "layer_norm_eps": EPSILON,
            }),
        );
    }

    fn rows(&self, name: &str) -> Rows {
        let (shape, values) = &self.0[name];
        let widen = |row: &[f32]| row.iter().map(|&x| x.into()).collect();
        values.chunks(shape[shape.len() - 1]).map(widen).collect()
    }

    fn affine(&self, name: &str) -> (Rows, Vec<f64>) {
        let [weight, bias] = ["weight", "bias"].map(|part| self.rows(&format!("{name}.{part}")));
        (weight, bias.concat())
    }

    fn linear(&self, name: &str, x: &Rows) -> Rows {
        let (weight, bias) = self.affine(name);
        let apply = |row: &Vec<f64>| {
            (weight.iter().zip(&bias))
                .map(|(w, b)| dot(w, row) + b)
                .collect()
        };
        x.iter().map(apply).collect()
    }

    /// Of the sum of two matrices.
    fn norm(&self, name: &str, x: &Rows, y: &Rows) -> Rows {
        let (scale, shift) = self.affine(name);
        let apply = |(x, y): (&Vec<f64>, &Vec<f64>)| {
            let mean = x.iter().chain(y).sum::<f64>() / WIDTH as f64;
            let row: Vec<_> = x.iter().zip(y).map(|(x, y)| x + y - mean).collect();
            let deviation = (dot(&row, &row) / WIDTH as f64 + EPSILON).sqrt();
            (0..WIDTH)
                .map(|i| row[i] / deviation * scale[0][i] + shift[i])
                .collect()
        };
        x.iter().zip(y).map(apply).collect()
    }

    fn embed(&self, ids: &[usize]) -> Vec<f64> {
        let [words, places, types] = ["word", "position", "token_type"]
            .map(|table| self.rows(&format!("embeddings.{table}_embeddings.weight")));
        let typed = |&id: &usize| (0..WIDTH).map(|i| words[id][i] + types[0][i]).collect();
        let mut x = self.norm(
            "embeddings.LayerNorm",
            &ids.iter().map(typed).collect(),
            &places,
        );
        for layer in 0..LAYERS {
            let name = |part| format!("encoder.layer.{layer}.{part}");
            let [q, k, v] = [
                "attention.self.query",
                "attention.self.key",
                "attention.self.value",
            ]
            .map(|part| self.linear(&name(part), &x));
            let heads = q.iter().map(|query| attend(query, &k, &v)).collect();
            let attended = self.linear(&name("attention.output.dense"), &heads);
            x = self.norm(&name("attention.output.LayerNorm"), &x, &attended);
            let mut inner = self.linear(&name("intermediate.dense"), &x);
            (inner.iter_mut().flatten()).for_each(|x| *x *= normal_cdf(*x));
            let output = self.linear(&name("output.dense"), &inner);
            x = self.norm(&name("output.LayerNorm"), &x, &output);
        }
        let sum: Vec<f64> = (0..WIDTH)
            .map(|i| x.iter().map(|row| row[i]).sum())
            .collect();
        sum.iter().map(|x| x / dot(&sum, &sum).sqrt()).collect()
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn attend(query: &[f64], keys: &Rows, values: &Rows) -> Vec<f64> {
    let (width, mut row) = (WIDTH / HEADS, Vec::new());
    for head in (0..HEADS).map(|head| head * width..(head + 1) * width) {
        let score =
            |key: &Vec<f64>| dot(&query[head.clone()], &key[head.clone()]) / (width as f64).sqrt();
        let weights: Vec<_> = keys.iter().map(score).map(f64::exp).collect();
        let column = |i: usize| Vec::from_iter(values.iter().map(|value| value[i]));
        row.extend(head.map(|i| dot(&weights, &column(i)) / weights.iter().sum::<f64>()));
    }
    row
}

/// By its series of positive terms.
fn normal_cdf(x: f64) -> f64 {
    let (mut term, mut sum) = (x, x);
    for odd in (3..300).step_by(2) {
        term *= x * x / f64::from(odd);
        sum += term;
    }
    0.5 + sum * (-x * x / 2.0).exp() / std::f64::consts::TAU.sqrt()
}

fn search(folder: &Path, adapter: &str, lines: &[String]) -> Output {
    fs::write(folder.join("lines"), lines.join("\n")).unwrap();
    Command::new(env!("CARGO_BIN_EXE_search"))
        .args([&lines[7], "--top=1", "--model=.", "--embeddings=out"])
        .current_dir(folder)
        .stdin(File::open(folder.join("lines")).unwrap())
        .env("FERRULE_ADAPTERS", adapter)
        .env("FERRULE_CACHE_DIR", folder)
        .output()
        .unwrap()
}

#[test]
fn embeddings_match_a_plain_encoder() {
    let (model, folder, mut random) = (
        Model::seeded(),
        tempfile::tempdir().unwrap(),
        Rng::with_seed(2),
    );
    model.save(folder.path(), WIDTH);
    // They fill more than one batch, and some are too long.
    let sentences: Vec<Vec<_>> = (0..450)
        .map(|index| (0..1 + index % 45).map(|_| random.usize(..WORDS)).collect())
        .collect();
    let spell = |ids: &Vec<usize>| ids.iter().map(|id| format!("w{id} ")).collect();
    let lines: Vec<String> = sentences.iter().map(spell).collect();
    let expected = sentences
        .iter()
        .flat_map(|ids| model.embed(&ids[..ids.len().min(LONGEST)]));
    let expected: Vec<_> = expected.collect();

    let required = std::env::var("FERRULE_MATRIX_REQUIRE").unwrap_or_default();
    let is_wanted = |adapter: &&str| *adapter == "cpu" || required.contains(adapter);
    for adapter in ["cpu", "vulkan", "cuda"].into_iter().filter(is_wanted) {
        let output = search(folder.path(), adapter, &lines);
        let printed = String::from_utf8_lossy(&output.stdout);
        assert_eq!(printed, format!("1.000  {}\n", lines[7]), "{output:?}");
        let found: Vec<f32> =
            bytemuck::pod_collect_to_vec(&fs::read(folder.path().join("out")).unwrap());
        assert_eq!(found.len(), expected.len());
        for (index, (&found, expected)) in found.iter().zip(&expected).enumerate() {
            let is_near = (f64::from(found) - expected).abs() < 2e-5;
            assert!(
                is_near,
                "{adapter}: element {index} is {found}, not {expected}"
            );
        }
    }
}

#[test]
fn a_model_that_belies_its_configuration_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    Model::seeded().save(folder.path(), 2 * WIDTH);
    let output = search(folder.path(), "cpu", &vec!["w1".into(); 8]);
    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(
        printed.contains("is F32 [30, 36], not F32 [30, 72]"),
        "{printed}"
    );
}
