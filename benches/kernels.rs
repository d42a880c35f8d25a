//! The engine's kernels on one thread, per observation. `cargo xtask bench` compares whole jobs with other trainers.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use hmm_core::vector::{Lanes, Level, Tile, WIDTH, dispatch, exp, ln, outer_products};
use hmm_core::{Packed, Packing, Random};
use hmm_em::Expectations;
use rand::SeedableRng;

#[allow(dead_code)]
#[path = "../tests/library/generate.rs"]
mod generate;

fn vector_maths(criterion: &mut Criterion) {
    let input: Vec<_> = (1..=256).map(|k| Lanes::all(f64::from(k) / 16.0)).collect();
    let mut output = input.clone();
    let mut group = criterion.benchmark_group("vector");
    group.throughput(Throughput::Elements((input.len() * WIDTH) as u64));
    for (name, is_exp) in [("exp", true), ("ln", false)] {
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                dispatch!(Level::new(), simd => for (out, x) in output.iter_mut().zip(black_box(&input)) {
                    out.store(if is_exp { exp(x.load(simd)) } else { ln(x.load(simd)) });
                });
            });
        });
    }
    let (tile, mut totals) = (Tile::new(&input, 8, 8), [0.0; 64]);
    group.bench_function("outer products", |bencher| {
        bencher.iter(|| outer_products(Level::new(), black_box(tile), tile, &mut totals))
    });
}

fn sweeps(criterion: &mut Criterion) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread can start");
    for (spec, states, width) in [
        ("categorical", 4, 3),
        ("categorical", 64, 255),
        ("gaussian", 8, 13),
        ("gaussian:full", 8, 8),
        ("poisson", 8, 16),
    ] {
        let mut random = Random::seed_from_u64(1);
        let model =
            generate::chain(0, states, vec![generate::factor(spec, "x", states, width, 1.0, &mut random)], &mut random);
        let corpus = model.sample(&[100; 320], 1).expect("the model is valid").corpus;
        let packed = Packed::new(&model, &corpus, Packing { keep: true, ..Packing::default() })
            .expect("the sample suits its model");
        let mut group = criterion.benchmark_group(spec);
        group.throughput(Throughput::Elements(corpus.observations() as u64));
        let kernels: [(&str, &(dyn Fn() -> bool + Sync)); 3] = [
            ("forward", &|| packed.score(&model).is_ok()),
            ("viterbi", &|| packed.viterbi(&model).is_ok()),
            ("e-step", &|| Expectations::new(&model, &packed).is_ok()),
        ];
        for (name, kernel) in kernels {
            group.bench_function(BenchmarkId::new(name, states), |bencher| bencher.iter(|| pool.install(kernel)));
        }
    }
}

criterion_group!(benches, vector_maths, sweeps);
criterion_main!(benches);
