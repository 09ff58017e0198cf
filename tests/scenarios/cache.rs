// Right: `server.cache.entries` in `serve` holds the most memory. Only the cycles of `link_pair` are
// lost. Each collection in STORE keeps 100 items of 1,000 bytes.
use std::any::Any;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, LinkedList, VecDeque};
use std::hint::black_box;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

struct Entry {
    body: Vec<u8>,
    tags: Vec<String>,
}

struct Cache {
    entries: HashMap<String, Entry>,
    order: VecDeque<String>,
}

struct Server {
    cache: Cache,
    sessions: Vec<Rc<RefCell<Session>>>,
}

struct Session {
    history: String,
    peer: Option<Rc<RefCell<Session>>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Item {
    id: u32,
    data: Vec<u8>,
}

enum Tree {
    Leaf(Item),
    Branch { left: Box<Tree>, right: Box<Tree> },
}

#[derive(Default)]
struct Store {
    vec: Vec<Item>,
    deque: VecDeque<Item>,
    list: LinkedList<Item>,
    hash_map: HashMap<u8, Item>,
    hash_set: HashSet<Item>,
    btree_map: BTreeMap<u32, Item>,
    btree_set: BTreeSet<Item>,
    options: Vec<Option<Item>>,
    slice: Box<[Item]>,
    boxed: Vec<Box<dyn Any + Send>>,
    counted: Vec<Arc<dyn Any + Send + Sync>>,
    tree: Option<Tree>,
    // The first two still have the bytes of the items that they have handed to the last.
    inbox: VecDeque<Item>,
    pending: HashMap<u32, Item>,
    done: Vec<Item>,
}

static STORE: Mutex<Option<Store>> = Mutex::new(None);

fn item(id: u32) -> Item {
    Item { id, data: vec![1; 1000] }
}

#[inline(never)]
fn fill_store() {
    let mut store = Store::default();
    let mut tree = Tree::Leaf(item(0));
    for id in 0..100 {
        store.vec.push(item(id));
        store.deque.push_front(item(id));
        store.list.push_back(item(id));
        store.hash_map.insert(id as u8, item(id));
        store.hash_set.insert(item(id));
        store.btree_map.insert(id, item(id));
        store.btree_set.insert(item(id));
        store.options.push(Some(item(id)));
        store.boxed.push(Box::new(item(id)));
        store.counted.push(Arc::new(item(id)));
        store.inbox.push_back(item(id));
        if id > 0 {
            let right = Box::new(Tree::Leaf(item(id)));
            tree = Tree::Branch { left: Box::new(tree), right };
        }
    }
    while let Some(next) = store.inbox.pop_front() {
        store.pending.insert(next.id, next);
    }
    store.done = (0..100).filter_map(|id| store.pending.remove(&id)).collect();
    store.slice = (0..100).map(item).collect();
    store.tree = Some(tree);
    *black_box(&STORE).lock().unwrap() = Some(store);
}

fn session() -> Rc<RefCell<Session>> {
    Rc::new(RefCell::new(Session { history: "h".repeat(500), peer: None }))
}

#[inline(never)]
fn link_pair() {
    let (first, second) = (session(), session());
    first.borrow_mut().peer = Some(second.clone());
    second.borrow_mut().peer = Some(black_box(first));
}

#[inline(never)]
fn serve(mut server: Server) {
    for request in 0..10_000 {
        let key = format!("request-{request}");
        let entry = Entry { body: vec![1; 1000], tags: vec![key.clone()] };
        server.cache.entries.insert(key.clone(), entry);
        server.cache.order.push_back(key);
        if server.cache.order.len() > 8000 {
            let oldest = server.cache.order.pop_front().unwrap();
            server.cache.entries.remove(&oldest);
        }
        if request % 100 == 0 {
            server.sessions.push(session());
            link_pair();
        }
    }
    if black_box(true) {
        std::process::exit(0);
    }
    black_box(server);
}

fn main() {
    fill_store();
    let cache = Cache { entries: HashMap::new(), order: VecDeque::new() };
    let server = Server { cache, sessions: Vec::new() };
    serve(server);
}
