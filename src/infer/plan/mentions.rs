//! Finds which old objects a stored value was made from, by the ids and other computed values in it.

use aho_corasick::{AhoCorasick, MatchKind};
use foldhash::HashMap;
use serde_json::Value;

use super::Plan;
use super::pool::Pool;
use crate::state::leaves;

/// Anything shorter counts only as a whole value.
const SHORTEST_INSIDE: usize = 4;
/// Anything shorter counts only as a whole word.
const SHORTEST_INSIDE_A_WORD: usize = 8;
const LONGEST: usize = 512;

/// The values that only one object of a pool has.
pub struct Tokens {
    whole: HashMap<String, usize>,
    search: Option<AhoCorasick>,
    owners: Vec<usize>,
}

impl Tokens {
    pub fn new(plan: &Plan, pool: &Pool) -> Self {
        let mut owners: HashMap<String, Option<usize>> = HashMap::default();
        for &source in &pool.sources {
            let attributes = plan.changes[source].before.as_object().into_iter().flatten();
            let computed =
                attributes.filter(|(name, _)| matches!(name.as_str(), "id" | "arn") || pool.computed.contains(*name));
            for token in computed.flat_map(|(_, value)| leaves(value)).filter(|token| !token.is_empty()) {
                owners.entry(token.into_owned()).or_insert(Some(source)).take_if(|owner| *owner != source);
            }
        }
        let whole: HashMap<String, usize> =
            owners.into_iter().filter_map(|(token, owner)| Some((token, owner?))).collect();
        let sought = whole.iter().filter(|(token, _)| (SHORTEST_INSIDE..=LONGEST).contains(&token.len()));
        let (tokens, owners): (Vec<&String>, Vec<usize>) = sought.unzip();
        Self { search: AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(tokens).ok(), owners, whole }
    }

    pub fn find_in(&self, value: &Value, found: &mut Vec<usize>) {
        for text in leaves(value) {
            if let Some(owner) = self.whole.get(&*text) {
                found.push(*owner);
                continue;
            }
            let stands_alone = |start: usize, end: usize| {
                let (before, after) = (text.as_bytes()[..start].last(), text.as_bytes().get(end));
                !before.into_iter().chain(after).any(u8::is_ascii_alphanumeric)
            };
            let hits = self.search.iter().flat_map(|search| search.find_iter(&*text));
            let hits = hits.filter(|hit| hit.len() >= SHORTEST_INSIDE_A_WORD || stands_alone(hit.start(), hit.end()));
            found.extend(hits.map(|hit| self.owners[hit.pattern()]));
        }
    }
}
