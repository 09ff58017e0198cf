// Something for rustc to compile, on several threads: a word index over the standard containers.
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, VecDeque};
use std::fmt::Debug;
use std::hash::Hash;

fn index<K: Ord + Hash + Clone + Debug>(keys: impl Iterator<Item = K>) -> String {
    let mut places: HashMap<K, VecDeque<usize>> = HashMap::new();
    for (place, key) in keys.enumerate() {
        places.entry(key).or_default().push_back(place);
    }
    let mut by_count: BTreeMap<usize, BTreeSet<K>> = BTreeMap::new();
    for (key, list) in &places {
        by_count.entry(list.len()).or_default().insert(key.clone());
    }
    let mut sorted: Vec<K> = places.into_keys().collect();
    sorted.sort();
    let heap: BinaryHeap<K> = sorted.into_iter().collect();
    format!("{:?} {:?}", by_count, heap.into_sorted_vec())
}

pub fn report(text: &str) -> String {
    index(text.split_whitespace())
}
