//! k-means with greedy k-means++ seeding (Arthur and Vassilvitskii, 2007), on a few thousand points.

use hmm_core::{Random, Result, RowSampler};
use rand::RngExt;

use crate::watch::Watch;

/// The points that are placed between two looks for an interruption.
const AT_ONCE: usize = 1024;

/// Points of equal dimension. Single precision is plenty for a starting value.
pub(super) struct Points {
    pub coordinates: Vec<f32>,
    pub dimension: usize,
}

fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    let (mut sums, (a_fours, a_rest), (b_fours, b_rest)) = ([0.0; 4], a.as_chunks::<4>(), b.as_chunks::<4>());
    for (a, b) in a_fours.iter().zip(b_fours) {
        (0..4).for_each(|k| sums[k] += (a[k] - b[k]).powi(2));
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| (a - b).powi(2)).sum::<f32>()
}

impl Points {
    pub fn iter(&self) -> std::slice::ChunksExact<'_, f32> {
        self.coordinates.chunks_exact(self.dimension)
    }

    pub fn get(&self, index: usize) -> &[f32] {
        &self.coordinates[index * self.dimension..][..self.dimension]
    }

    /// The index of the point nearest to `point`.
    fn nearest(&self, point: &[f32]) -> usize {
        let nearer = |best: (usize, f32), next: (usize, f32)| if next.1 < best.1 { next } else { best };
        self.iter().map(|own| squared_distance(own, point)).enumerate().fold((0, f32::INFINITY), nearer).0
    }

    /// The index of the point nearest to each of `others`.
    pub fn nearest_to_each(&self, others: &Self, watch: &Watch) -> Result<Vec<usize>> {
        let mut nearest = Vec::with_capacity(others.iter().len());
        for part in others.coordinates.chunks(AT_ONCE * self.dimension) {
            watch.poll()?;
            nearest.extend(part.chunks_exact(self.dimension).map(|point| self.nearest(point)));
        }
        Ok(nearest)
    }

    /// `count` centres. Each is the best of `trials` points drawn in proportion to their squared distance from
    /// the centres so far, and then all are moved to their clusters' means `rounds` times.
    pub fn centres(
        &self,
        count: usize,
        trials: usize,
        rounds: usize,
        random: &mut Random,
        watch: &Watch,
    ) -> Result<Self> {
        let first = self.get(random.random_range(0..self.iter().len()));
        let mut centres = Self { coordinates: first.to_vec(), dimension: self.dimension };
        let mut gaps: Vec<f64> = self.iter().map(|point| squared_distance(point, first).into()).collect();
        for _ in 1..count {
            watch.poll()?;
            let sampler = RowSampler::new(&gaps, gaps.len());
            let trial = |_| {
                let centre = self.get(sampler.draw(0, random));
                let gaps: Vec<f64> = self
                    .iter()
                    .zip(&gaps)
                    .map(|(point, gap)| gap.min(squared_distance(point, centre).into()))
                    .collect();
                (gaps.iter().sum::<f64>(), centre, gaps)
            };
            let Some((_, centre, narrowed)) = (0..trials).map(trial).min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            centres.coordinates.extend(centre);
            gaps = narrowed;
        }
        for _ in 0..rounds {
            let (mut sums, mut counts) = (vec![0.0; centres.coordinates.len()], vec![0.0_f32; count]);
            for (point, cluster) in self.iter().zip(centres.nearest_to_each(self, watch)?) {
                counts[cluster] += 1.0;
                sums[cluster * self.dimension..].iter_mut().zip(point).for_each(|(sum, x)| *sum += x);
            }
            for (index, sum) in sums.into_iter().enumerate().filter(|(index, _)| counts[index / self.dimension] > 0.0) {
                centres.coordinates[index] = sum / counts[index / self.dimension];
            }
        }
        Ok(centres)
    }
}
