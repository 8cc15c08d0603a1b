//! Chains: the steps that share a state, and so must run one after another.

use foldhash::HashMap;
use petgraph::unionfind::UnionFind;

use super::context::Context;
use super::job::Job;
use super::parallel;

/// Works on each chain of `items`, several chains at a time. `work` gives one result for each item of its chain, and
/// the results come in the order of the items.
pub fn each<T: Send, U: Send>(
    context: &Context,
    stage: &str,
    width: parallel::Width,
    items: Vec<T>,
    job_of: impl Fn(&T) -> Option<&Job>,
    work: impl Fn(Vec<T>) -> Vec<U> + Sync,
) -> Vec<U> {
    let labels = chain_labels(&items.iter().map(job_of).collect::<Vec<_>>());
    let mut chains: Vec<(Vec<usize>, Vec<T>)> = Vec::new();
    let mut chain_with_label: HashMap<usize, usize> = HashMap::default();
    for ((position, item), label) in items.into_iter().enumerate().zip(labels) {
        let chain = *chain_with_label.entry(label).or_insert(chains.len());
        chains.resize_with(chain_with_label.len(), Default::default);
        let (positions, items) = &mut chains[chain];
        positions.push(position);
        items.push(item);
    }
    let done = parallel::each(context, stage, width, chains, |(positions, items)| {
        positions.into_iter().zip(work(items))
    });
    let mut results: Vec<(usize, U)> = done.into_iter().flatten().collect();
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}

/// A number for each job, which is the same for the jobs of one chain.
fn chain_labels(jobs: &[Option<&Job>]) -> Vec<usize> {
    let mut chains = UnionFind::new(jobs.len());
    let mut first_user: HashMap<&str, usize> = HashMap::default();
    for (position, job) in jobs.iter().enumerate() {
        for state in job.iter().flat_map(|job| job.states.values()) {
            chains.union(
                *first_user.entry(state.identity()).or_insert(position),
                position,
            );
        }
    }
    chains.into_labeling()
}
