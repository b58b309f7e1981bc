//! `batchpredict`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use rayon::prelude::*;

use super::Context;
use super::context::SparkArguments;
use super::output::Parts;
use crate::base::limits::BODY_BYTES;
use crate::base::text::decoded;
use crate::engine::{Deployment, block_on};
use crate::query::Query;
use crate::store::EngineId;

/// Queries are answered a block at a time, which bounds the memory for their replies.
const BLOCK_QUERIES: usize = 2048;
const BLOCK_BYTES: usize = 16 << 20;
/// Threads mostly wait when the index or the store is remote, so there are more than cores.
const CLUSTER_THREADS: usize = 8;
const DATABASE_THREADS: usize = 32;

#[derive(Args)]
pub struct BatchPredict {
    /// A query on each line; - is standard input
    #[arg(long, default_value = "batchpredict-input.json", value_name = "FILE")]
    input: PathBuf,
    /// A new folder, or - for standard output. Replies come in the order of the queries
    #[arg(long, default_value = "batchpredict-output.json", value_name = "FOLDER")]
    output: PathBuf,
    /// Use this model from `urec models` [default: the serving one]
    #[arg(long, value_name = "ID")]
    engine_instance_id: Option<String>,
    /// PredictionIO's, which has no effect
    #[arg(long, hide = true)]
    query_partitions: Option<usize>,
    #[command(flatten)]
    spark: SparkArguments,
}

impl BatchPredict {
    pub fn run(self, context: &Context) -> Result<()> {
        self.spark.ignore();
        let (engine, backend) = (EngineId::from(&context.settings()?), context.backend()?);
        let threads = match (&backend.cluster, backend.store.is_remote()) {
            (Some(_), _) => CLUSTER_THREADS,
            (None, true) => DATABASE_THREADS,
            (None, false) => rayon::current_num_threads(),
        };
        let deployment = Deployment::new(backend, engine, self.engine_instance_id)
            .with_file(context.engine_file())?
            .open()?;
        let mut queries = Queries::open(&self.input)?;
        let mut parts = Parts::create(&self.output)?;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        let progress = parts.progress();
        progress.counted_stage("Answering queries");
        while let block @ [_, ..] = &queries.next_block()?[..] {
            let lines: Vec<_> = pool
                .install(|| block.par_iter().map(|(_, text)| answer(&deployment, text)).collect());
            for (line, (number, _)) in lines.into_iter().zip(block) {
                parts.write(&line.with_context(|| queries.place(*number))?)?;
            }
            progress.advance(block.len());
        }
        // The process ends here, and freeing a model item by item would only delay that.
        std::mem::forget(deployment);
        parts.finish()
    }
}

fn answer(deployment: &Deployment, text: &str) -> Result<Vec<u8>> {
    let reply = block_on(deployment.predict(&Query::from_json(text)?))?;
    let mut line = Vec::with_capacity(1024);
    write!(line, r#"{{"query":{text},"prediction":"#)?;
    serde_json::to_writer(&mut line, &reply)?;
    line.extend(b"}\n");
    Ok(line)
}

struct Queries {
    name: String,
    text: BufReader<Box<dyn Read>>,
    line: usize,
}

impl Queries {
    fn open(path: &Path) -> Result<Self> {
        let (name, text): (_, Box<dyn Read>) = if path == Path::new("-") {
            ("standard input".into(), Box::new(decoded(io::stdin())))
        } else {
            let file =
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            (path.display().to_string(), Box::new(decoded(file)))
        };
        Ok(Self { name, text: BufReader::new(text), line: 0 })
    }

    /// The next lines that are not blank, with their numbers. Empty at the end.
    fn next_block(&mut self) -> Result<Vec<(usize, String)>> {
        let (mut block, mut bytes) = (Vec::new(), 0);
        while block.len() < BLOCK_QUERIES && bytes < BLOCK_BYTES {
            let Some(line) = self.next_line()? else { break };
            bytes += line.len();
            if !line.trim_ascii().is_empty() {
                block.push((self.line, line.trim_ascii().into()));
            }
        }
        Ok(block)
    }

    /// Reads no further into a line than the limit.
    fn next_line(&mut self) -> Result<Option<String>> {
        self.line += 1;
        let mut line = String::new();
        let read = (&mut self.text).take((BODY_BYTES + "\r\n".len()) as u64).read_line(&mut line);
        if read.with_context(|| self.place(self.line))? == 0 {
            return Ok(None);
        }
        ensure!(
            line.trim_end_matches(['\r', '\n']).len() <= BODY_BYTES,
            "{}: it is longer than the limit of {BODY_BYTES} bytes",
            self.place(self.line)
        );
        Ok(Some(line))
    }

    fn place(&self, line: usize) -> String {
        format!("{}, line {line}", self.name)
    }
}
