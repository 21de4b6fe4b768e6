//! A BERT encoder with mean pooling: matrix products, and the kernels of `kernels.cl` between them.

use anyhow::{Result, ensure};
use ferrule::{Buffer, BuildOptions, Grid, Kernel, Matrix, Program, Queue, Usm};
use serde::Deserialize;

use crate::weights::Weights;

/// Sentences join a batch until it would have more tokens than this.
const BATCH_TOKENS: usize = 8192;
/// The work-items that share a row.
const GROUP: usize = 32;
/// As in `kernels.cl`.
const WIDEST_HEAD: usize = 64;

type Tensor = Buffer<'static, f32>;

#[derive(Clone, Deserialize)]
pub struct Config {
    model_type: String,
    hidden_act: String,
    pub hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    vocab_size: usize,
    type_vocab_size: usize,
    max_position_embeddings: usize,
    layer_norm_eps: f32,
}

pub struct Kernels {
    fetch: Kernel,
    embed: Kernel,
    repeat_row: Kernel,
    add_row: Kernel,
    gelu: Kernel,
    layer_norm: Kernel,
    attend: Kernel,
    pool: Kernel,
}

impl Kernels {
    pub fn build(queue: &Queue, config: &Config) -> Result<Self> {
        let (width, heads) = (config.hidden_size, config.num_attention_heads);
        let is_bert = config.model_type == "bert" && config.hidden_act == "gelu";
        ensure!(is_bert, "the model is not a BERT with GELU");
        let head_width = width.checked_div(heads).unwrap_or(0);
        ensure!(
            (1..=WIDEST_HEAD).contains(&head_width) && heads * head_width == width,
            "{width} columns do not make {heads} heads of up to {WIDEST_HEAD}"
        );
        let options = (BuildOptions::default().constant(0, u32::try_from(width)?))
            .constant(1, head_width as u32);
        let module = include_bytes!("kernels.spv");
        // SAFETY: the build script made the module with clang, and any constants leave it valid.
        let program = unsafe { Program::from_spirv_with(queue.context(), module, &options) }?;
        Ok(Self {
            fetch: program.kernel("fetch")?,
            embed: program.kernel("embed")?,
            repeat_row: program.kernel("repeat_row")?,
            add_row: program.kernel("add_row")?,
            gelu: program.kernel("gelu")?,
            layer_norm: program.kernel("layer_norm")?,
            attend: program.kernel("attend")?,
            pool: program.kernel("pool")?,
        })
    }
}

/// A linear layer, whose weight has a row for each element of its bias. Or a norm's scale and shift.
struct Affine {
    weight: Tensor,
    bias: Tensor,
}

struct Layer {
    /// For the queries, the keys and the values.
    projections: [Affine; 3],
    attention_output: Affine,
    attention_norm: Affine,
    intermediate: Affine,
    output: Affine,
    output_norm: Affine,
}

pub struct Bert {
    queue: Queue,
    kernels: Kernels,
    config: Config,
    /// Of the words, the positions and the token types.
    tables: [Tensor; 3],
    norm: Affine,
    layers: Vec<Layer>,
}

impl Bert {
    /// Returns when the weights are on the device. `kernels` were built for `config`.
    pub fn load(queue: Queue, kernels: Kernels, config: Config, file: &Weights) -> Result<Self> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        ensure!(config.type_vocab_size > 0, "the model has no token type");
        let table = |name, rows| {
            file.get(
                &format!("embeddings.{name}_embeddings.weight"),
                &[rows, width],
            )
        };
        let affine = |name: &str, shape: &[usize]| {
            anyhow::Ok(Affine {
                weight: file.get(&format!("{name}.weight"), shape)?,
                bias: file.get(&format!("{name}.bias"), &shape[..1])?,
            })
        };
        let layer = |index| {
            let part =
                |name, shape: &[usize]| affine(&format!("encoder.layer.{index}.{name}"), shape);
            Ok(Layer {
                projections: [
                    part("attention.self.query", &[width, width])?,
                    part("attention.self.key", &[width, width])?,
                    part("attention.self.value", &[width, width])?,
                ],
                attention_output: part("attention.output.dense", &[width, width])?,
                attention_norm: part("attention.output.LayerNorm", &[width])?,
                intermediate: part("intermediate.dense", &[inner, width])?,
                output: part("output.dense", &[width, inner])?,
                output_norm: part("output.LayerNorm", &[width])?,
            })
        };
        // One large transfer now is quicker than one for each tensor at its first use.
        // SAFETY: the kernel does nothing.
        unsafe { queue.dispatch(&kernels.fetch, 1, &[&file.data]) }?.wait()?;
        Ok(Self {
            tables: [
                table("word", config.vocab_size)?,
                table("position", config.max_position_embeddings)?,
                table("token_type", config.type_vocab_size)?,
            ],
            norm: affine("embeddings.LayerNorm", &[width])?,
            layers: (0..config.num_hidden_layers)
                .map(layer)
                .collect::<Result<_>>()?,
            queue,
            kernels,
            config,
        })
    }

    /// A row of length 1 for each sentence, which is a list of token ids.
    pub fn embed(&self, mut sentences: &[&[u32]]) -> Result<Vec<f32>> {
        let Config {
            hidden_size: width,
            intermediate_size: inner,
            ..
        } = self.config;
        let longest = self.config.max_position_embeddings.min(BATCH_TOKENS);
        let is_known = |&id: &u32| (id as usize) < self.config.vocab_size;
        ensure!(
            (sentences.iter()).all(|ids| ids.len() <= longest && ids.iter().all(is_known)),
            "the tokeniser does not suit the model"
        );
        let rows = sentences
            .iter()
            .map(|ids| ids.len())
            .sum::<usize>()
            .min(BATCH_TOKENS);
        let on_device = Usm::Device(self.queue.device());
        let alloc = |len| self.queue.context().alloc(on_device, len);
        let (scratch, out) = (
            alloc(rows * (5 * width + inner))?,
            alloc(sentences.len() * width)?,
        );
        // Nothing waits until the last line, so the host prepares a batch while the device runs one.
        while !sentences.is_empty() {
            let (rest, mut tokens) = (out.slice(out.len() - sentences.len() * width..)?, 0);
            let has_room = |ids: &&&[u32]| {
                tokens += ids.len();
                tokens <= BATCH_TOKENS
            };
            let batch;
            (batch, sentences) = sentences.split_at(sentences.iter().take_while(has_room).count());
            self.embed_batch(&rest, batch, &scratch)?;
        }
        Ok(out.to_vec()?)
    }

    fn embed_batch(&self, out: &Tensor, sentences: &[&[u32]], scratch: &Tensor) -> Result<()> {
        let (mut positions, mut bounds, mut bounds_of_token) = (Vec::new(), Vec::new(), Vec::new());
        for ids in sentences {
            let (start, len) = (positions.len() as u32, ids.len() as u32);
            positions.extend(0..len);
            bounds.push([start, start + len]);
            bounds_of_token.resize(positions.len(), [start, start + len]);
        }
        let (ids, positions) = (self.upload(sentences.concat())?, self.upload(positions)?);
        let (bounds, bounds_of_token) = (self.upload(bounds)?, self.upload(bounds_of_token)?);

        let Self {
            queue,
            kernels,
            config,
            ..
        } = self;
        let (tokens, width, [words, places, types]) = (ids.len(), config.hidden_size, &self.tables);
        let part =
            |index: usize| scratch.slice(index * tokens * width..(index + 1) * tokens * width);
        let (x, q, k, v, heads) = (part(0)?, part(1)?, part(2)?, part(3)?, part(4)?);
        let inner =
            (scratch.slice(5 * tokens * width..)?).slice(..tokens * config.intermediate_size)?;

        // SAFETY: `embed` has checked the ids and the lengths against the tables' rows.
        unsafe {
            queue.dispatch(
                &kernels.embed,
                [width, tokens],
                &[&x, &ids, &positions, words, places, types],
            )
        }?;
        self.normalise(&x, &self.norm)?;
        for layer in &self.layers {
            for (to, projection) in [&q, &k, &v].into_iter().zip(&layer.projections) {
                self.linear(&kernels.repeat_row, to, &x, projection)?;
            }
            let grid = [tokens, config.num_attention_heads];
            // SAFETY: each matrix has a row for each token, within which all the bounds lie.
            unsafe {
                queue.dispatch(
                    &kernels.attend,
                    grid,
                    &[&heads, &q, &k, &v, &bounds_of_token],
                )
            }?;
            self.linear(&kernels.add_row, &x, &heads, &layer.attention_output)?;
            self.normalise(&x, &layer.attention_norm)?;
            self.linear(&kernels.repeat_row, &inner, &x, &layer.intermediate)?;
            // SAFETY: each work-item has one element.
            unsafe { queue.dispatch(&kernels.gelu, inner.len(), &[&inner]) }?;
            self.linear(&kernels.add_row, &x, &inner, &layer.output)?;
            self.normalise(&x, &layer.output_norm)?;
        }
        // SAFETY: `out` has a row for each sentence, and `x` one for each token within the bounds.
        unsafe { queue.dispatch(&kernels.pool, by_rows(sentences.len()), &[out, &x, &bounds]) }?;
        Ok(())
    }

    /// `start` puts the bias in each row of `to`, or adds it there for a residual connection.
    fn linear(&self, start: &Kernel, to: &Tensor, from: &Tensor, layer: &Affine) -> Result<()> {
        let outputs = layer.bias.len().max(1);
        let (rows, inputs) = (to.len() / outputs, layer.weight.len() / outputs);
        // SAFETY: each work-item has one element of `to`, and the bias is as long as a row.
        unsafe {
            self.queue
                .dispatch(start, [outputs, rows], &[to, &layer.bias])
        }?;
        let weight = Matrix::new(&layer.weight, outputs, inputs)?.transposed();
        let (to, from) = (
            Matrix::new(to, rows, outputs)?,
            Matrix::new(from, rows, inputs)?,
        );
        self.queue.gemm(&to, 1.0, &from, &weight, 1.0)?;
        Ok(())
    }

    fn normalise(&self, x: &Tensor, Affine { weight, bias }: &Affine) -> Result<()> {
        let (grid, epsilon) = (by_rows(x.len() / bias.len()), self.config.layer_norm_eps);
        // SAFETY: each group has one row, which is as long as the scale and the shift.
        unsafe {
            self.queue
                .dispatch(&self.kernels.layer_norm, grid, &[x, weight, bias, &epsilon])
        }?;
        Ok(())
    }

    fn upload<T: ferrule::Pod + Send>(&self, elements: Vec<T>) -> Result<Buffer<'static, T>> {
        let buffer = Buffer::zeroed(elements.len())?;
        self.queue.upload(&buffer, elements)?;
        Ok(buffer)
    }
}

fn by_rows(rows: usize) -> Grid {
    Grid::grouped([GROUP, rows], [GROUP, 1])
}
