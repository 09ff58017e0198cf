// Every block that `build` asks for comes through the standard library, except those of `Own`.
use std::collections::{BTreeMap, HashMap};

struct Own(Vec<u8>);

impl Clone for Own {
    #[inline(never)]
    fn clone(&self) -> Own {
        Own(vec![1; self.0.len()])
    }
}

#[inline(never)]
fn build(text: &str) -> usize {
    let words = vec![text.to_uppercase(), [text, text].join("-"), text.into(), format!("{text:?}")];
    let tree: BTreeMap<_, _> = words.iter().cloned().zip(0u16..).collect();
    let table: HashMap<_, _> = tree.clone().into_iter().collect();
    let own = vec![Own(text.as_bytes().to_vec())];
    table.len() + own.clone()[0].0.len() + (text.len() as u16).to_string().len()
}

fn main() {
    std::process::exit((build("banana") != 11) as i32);
}
