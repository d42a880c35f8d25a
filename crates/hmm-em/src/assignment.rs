//! The cheapest one-to-one assignment, by the Hungarian method with shortest augmenting paths, in O(n³).

/// The column of each row, given finite `costs` at `row * size + column`.
pub(crate) fn cheapest(costs: &[f64], size: usize) -> Vec<usize> {
    // Reduced costs, cost − row price − column price, are never negative, and are 0 for assigned pairs.
    let mut row_prices = vec![0.0; size];
    let mut column_prices = vec![0.0; size + 1];
    // Each new row begins in an extra column.
    let extra = size;
    let mut row_in = vec![None; size + 1];
    for new_row in 0..size {
        row_in[extra] = Some(new_row);
        let mut distances = vec![f64::INFINITY; size + 1];
        let mut previous = vec![extra; size + 1];
        let mut visited = vec![false; size + 1];
        let mut column = extra;
        while let Some(row) = row_in[column] {
            visited[column] = true;
            let mut nearest: Option<usize> = None;
            for next in (0..size).filter(|&next| !visited[next]) {
                let reduced = costs[row * size + next] - row_prices[row] - column_prices[next];
                if reduced < distances[next] {
                    distances[next] = reduced;
                    previous[next] = column;
                }
                if nearest.is_none_or(|nearest| distances[next] < distances[nearest]) {
                    nearest = Some(next);
                }
            }
            column = nearest.expect("there are as many columns as rows");
            let distance = distances[column];
            for other in 0..=size {
                match row_in[other] {
                    Some(row) if visited[other] => {
                        row_prices[row] += distance;
                        column_prices[other] -= distance;
                    }
                    _ => distances[other] -= distance,
                }
            }
        }
        while column != extra {
            row_in[column] = row_in[previous[column]];
            column = previous[column];
        }
    }
    let mut columns: Vec<_> = (0..size).collect();
    columns.sort_by_key(|&column| row_in[column]);
    columns
}

#[cfg(test)]
mod tests {
    use hmm_core::Random;
    use itertools::Itertools;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn no_permutation_is_cheaper() {
        let mut random = Random::seed_from_u64(0);
        for size in (1..=6).cycle().take(120) {
            let costs: Vec<f64> = (0..size * size).map(|_| random.random_range(-9..9).into()).collect();
            let total = |columns: Vec<usize>| (0..size).map(|row| costs[row * size + columns[row]]).sum::<f64>();
            let least = (0..size).permutations(size).map(total).fold(f64::INFINITY, f64::min);
            let found = super::cheapest(&costs, size);
            assert!(found.iter().all_unique());
            assert_eq!(total(found), least);
        }
    }
}
