//! Times the peers on a prefix of a corpus, and checks that they agree with us there.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::case::Case;
use crate::ours::{self, Operation};
use crate::process::{load, save, store};
use crate::server::{Answer, Server};
use crate::table::{Row, number};

/// How long one run on a prefix should take, and how many such runs the best is taken from.
const SECONDS: f64 = 0.2;
const REPEATS: usize = 3;
/// dynamax is left out where the whole corpus would need more bytes than this.
const DYNAMAX_MEMORY: usize = 8_000_000_000;
/// dynamax vectorises across sequences, so its prefix keeps this many of them, shortened if need be.
const DYNAMAX_BATCH: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    /// hmmlearn with `implementation="scaling"`.
    Scaling,
    /// hmmlearn with `implementation="log"`, its default.
    Log,
    HmmlearnRs,
    /// Must follow another peer, whose time sizes its prefix: a trial run would cost a second compilation.
    Dynamax,
}

impl Peer {
    fn heading(self) -> &'static str {
        match self {
            Self::Scaling => "hmmlearn scaling",
            Self::Log => "hmmlearn log",
            Self::HmmlearnRs => "hmmlearn-rs",
            Self::Dynamax => "dynamax",
        }
    }
}

pub struct Peers {
    /// Whether they are run, or only remembered.
    live: bool,
    servers: HashMap<&'static str, Server>,
    remembered: BTreeMap<String, Value>,
}

impl Peers {
    pub fn new(live: bool) -> Result<Self> {
        Ok(Self { live, servers: HashMap::new(), remembered: load(&store("peers.json")?)?.unwrap_or_default() })
    }

    /// Measures something and saves it under `key`. With `--no-peers`, gives what was last saved.
    pub fn recall<T: Serialize + DeserializeOwned>(
        &mut self,
        key: String,
        measure: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.live {
            let value = serde_json::to_value(measure(self)?)?;
            self.remembered.insert(key.clone(), value);
            save(&store("peers.json")?, &self.remembered)?;
        }
        Ok(self.remembered.get(&key).map(T::deserialize).transpose()?)
    }

    /// Shows a peer's figure, with a star if it is from an earlier run.
    pub fn show(&self, row: &mut Row, heading: &str, figure: Option<String>) {
        row.show(heading, figure.map_or("?".into(), |figure| if self.live { figure } else { figure + "*" }));
    }

    /// Puts a request to a long-lived process.
    pub fn ask(&mut self, name: &'static str, request: &Value) -> Result<Answer> {
        // One that fails is not put back, so the next row starts it afresh.
        let mut server = self.servers.remove(name).map_or_else(|| Server::start(name), Ok)?;
        let answer = server.ask(request)?;
        self.servers.insert(name, server);
        Ok(answer)
    }

    /// Shows our nanoseconds per observation and the peers', and returns ours and the speed-up over the fastest.
    pub fn race(&mut self, row: &mut Row, case: &Case, operation: Operation, peers: &[Peer]) -> Result<Race> {
        let nanoseconds = ours::nanoseconds(case, operation)?;
        row.show("ours", number(nanoseconds));
        let mut fastest: Option<f64> = None;
        for &peer in peers {
            if peer == Peer::Dynamax && case.corpus.observations() * dynamax_bytes(case) > DYNAMAX_MEMORY {
                row.show(peer.heading(), "too large");
                continue;
            }
            let time = self.nanoseconds(peer, case, operation, fastest)?;
            self.show(row, peer.heading(), time.map(number));
            fastest = fastest.into_iter().chain(time).reduce(f64::min);
        }
        Ok(Race { nanoseconds, ratio: fastest.map(|fastest| fastest / nanoseconds) })
    }

    /// A peer's nanoseconds per observation. `guess` is a rough value, for dynamax.
    pub fn nanoseconds(
        &mut self,
        peer: Peer,
        case: &Case,
        operation: Operation,
        guess: Option<f64>,
    ) -> Result<Option<f64>> {
        let key = format!("{}: {operation:?} by {}", case.name, peer.heading());
        let measure = |peers: &mut Self| {
            let prefix = match peer {
                Peer::Dynamax => equal_lengths(case, guess.context("it must follow another peer")?)?,
                _ => peers.sized_prefix(peer, case, operation)?,
            };
            let verify = peer != Peer::Dynamax && is_well_posed(&prefix);
            let answer = peers.run(peer, &prefix, operation, REPEATS, verify)?;
            let tolerance = if peer == Peer::Dynamax { 1e-2 } else { 1e-9 };
            agree(&operation.apply(&prefix)?, &answer.log_likelihoods, tolerance)?;
            Ok(1e9 * answer.seconds / prefix.corpus.observations() as f64)
        };
        self.recall(key, measure).context(peer.heading())
    }

    /// With `verify`, an update's answer also has the log-likelihood after it.
    fn run(&mut self, peer: Peer, case: &Case, operation: Operation, repeats: usize, verify: bool) -> Result<Answer> {
        let name = if matches!(peer, Peer::Scaling | Peer::Log) { "hmmlearn" } else { peer.heading() };
        let (case, mode) = (case.save()?, if peer == Peer::Log { "log" } else { "scaling" });
        self.ask(
            name,
            &json!({"case": case, "operation": operation, "mode": mode, "repeats": repeats, "verify": verify}),
        )
    }

    /// A prefix that takes the peer about [`SECONDS`], found by trial runs of growing size.
    fn sized_prefix(&mut self, peer: Peer, case: &Case, operation: Operation) -> Result<Case> {
        let mut observations = 256;
        while observations < case.corpus.observations() {
            let seconds = self.run(peer, &case.prefix(observations)?, operation, 2, false)?.seconds;
            if seconds > SECONDS / 16.0 {
                return case.prefix((observations as f64 * (SECONDS / seconds).max(1.0)) as usize);
            }
            observations *= 4;
        }
        Ok(case.clone())
    }
}

/// The outcome of [`Peers::race`].
pub struct Race {
    pub nanoseconds: f64,
    /// The fastest peer's time over ours.
    pub ratio: Option<f64>,
}

/// Whether one update has only one right answer. With few observations a state collapses, and trainers differ in
/// their floors; hmmlearn's mixtures centre their variances on the old means.
fn is_well_posed(case: &Case) -> bool {
    let columns = if case.model.parameter("covariances").is_some() { case.width() } else { 1 };
    case.corpus.observations() >= 50 * case.model.states() * columns
        && !case.factor().family().name().contains("mixture")
}

pub fn agree(ours: &[f64], theirs: &[Option<f64>], tolerance: f64) -> Result<()> {
    let close = |(ours, theirs): (&f64, &Option<f64>)| theirs.is_some_and(|x| (x - ours).abs() <= tolerance * x.abs());
    let agreed = !theirs.is_empty() && ours.iter().zip(theirs).all(close);
    ensure!(agreed, "the log-likelihoods disagree: ours are {ours:?}, and the peer's {}", json!(theirs));
    Ok(())
}

/// For each observation, dynamax holds a `float32` for every state and every symbol or column.
fn dynamax_bytes(case: &Case) -> usize {
    4 * case.model.states() * case.width()
}

/// A prefix cut into equal lengths, that takes about [`SECONDS`] at the given speed, and at most 500 MB.
fn equal_lengths(case: &Case, nanoseconds: f64) -> Result<Case> {
    let (all, sequences) = (case.corpus.observations(), case.corpus.sequences());
    let observations = ((1e9 * SECONDS / nanoseconds) as usize).min(500_000_000 / dynamax_bytes(case)).clamp(2, all);
    let batch = (observations / (all / sequences)).max(DYNAMAX_BATCH.min(observations.isqrt())).min(sequences);
    case.recut(vec![(observations / batch).min(all / sequences); batch])
}

#[cfg(test)]
mod tests {
    use super::agree;

    #[test]
    fn only_close_finite_values_agree() {
        let ours = [-1000.0, -900.0];
        assert!(agree(&ours, &[Some(-1000.0), Some(-900.000_000_1)], 1e-9).is_ok());
        assert!(agree(&ours, &[Some(-1000.0), Some(-900.001)], 1e-9).is_err());
        assert!(agree(&ours, &[None], 1e-9).is_err());
        assert!(agree(&ours, &[], 1e-9).is_err());
        assert!(agree(&[f64::NAN], &[Some(-1.0)], 1e-9).is_err());
    }
}
