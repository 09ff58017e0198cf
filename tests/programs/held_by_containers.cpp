// Every container of the standard library keeps 100 items of 1,000 bytes until the program exits.
// With an argument, a child adds the second half, and its parent is killed before any scan.
#include <array>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <set>
#include <string>
#include <sys/wait.h>
#include <unistd.h>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

constexpr int COUNT = 100;

struct Item {
    int id = 0;
    std::unique_ptr<char[]> data{new char[1000]()};
    bool operator<(const Item &other) const
    {
        return id < other.id;
    }
    bool operator==(const Item &other) const
    {
        return id == other.id;
    }
};

struct ItemHash {
    size_t operator()(const Item &item) const
    {
        return item.id;
    }
};

struct Named {
    virtual ~Named() = default;
    long serial = 0;
};

struct Shape {
    virtual ~Shape() = default;
};

namespace
{
template <unsigned long Sides> struct Polygon : Named, Shape {
    Item outline;
};
} // namespace

struct Folder {
    Folder *parent = nullptr;
    std::vector<std::unique_ptr<Folder>> folders;
    Item icon;
};

struct Cache {
    std::list<Item> recent;
    std::unordered_map<int, std::list<Item>::iterator> index;
};

struct Store {
    std::list<Item> list; // first, so that its last node points to the start of the store
    std::vector<Item> vector;
    std::deque<Item> deque;
    std::queue<Item> queue;
    std::forward_list<Item> forward_list;
    std::map<int, Item> map;
    std::multimap<char, Item> multimap;
    std::set<Item> set;
    std::unordered_map<long, Item> unordered_map;
    std::unordered_set<Item, ItemHash> unordered_set;
    std::array<std::optional<Item>, COUNT> optionals;
    std::vector<std::variant<long, Item>> variants;
    std::vector<std::shared_ptr<Item>> made_shared, adopted;
    std::vector<std::weak_ptr<Item>> observers;
    std::vector<Item *> borrowed;
    std::unique_ptr<Item[]> array{new Item[COUNT]};
    std::map<std::string, std::vector<int>> by_name;
    std::vector<std::unique_ptr<Shape>> shapes;
    std::unique_ptr<Folder> top = std::make_unique<Folder>();
    Cache cache;
    struct {
        std::vector<std::shared_ptr<Item>> by_age, by_size;
    } twice;
    // The first two still have the pointers that they have handed to the last.
    std::vector<Item *> popped;
    std::deque<Item *> drained;
    std::vector<Item *> taken;
};

Store *store;

static Item item(int id)
{
    Item made;
    made.id = id;
    return made;
}

static void fill(Store &all, int i)
{
    all.list.push_back(item(i));
    all.vector.push_back(item(i));
    all.deque.push_front(item(i));
    all.queue.push(item(i));
    all.forward_list.push_front(item(i));
    all.map[i] = item(i);
    all.multimap.emplace('a', item(i));
    all.set.insert(item(i));
    all.unordered_map[i] = item(i);
    all.unordered_set.insert(item(i));
    all.optionals[i] = item(i);
    all.variants.emplace_back(item(i));
    all.made_shared.push_back(std::make_shared<Item>());
    all.adopted.emplace_back(new Item);
    all.observers.push_back(all.made_shared.back());
    all.borrowed.push_back(all.adopted.back().get());
    all.by_name[std::string(100, 'a') + std::to_string(i)].resize(250);
    all.shapes.push_back(std::make_unique<Polygon<3>>());
    all.cache.index[i] = all.cache.recent.insert(all.cache.recent.end(), item(i));
    all.twice.by_age.push_back(std::make_shared<Item>());
    all.twice.by_size.push_back(all.twice.by_age.back());
    all.taken.push_back(new Item);
    all.popped.push_back(all.taken.back());
    all.drained.push_back(all.taken.back());
}

int main(int argc, char **)
{
    store = new Store;
    Folder *folder = store->top.get();
    for (int i = 0; i < COUNT; i++) {
        if (argc > 1 && i == COUNT / 2 && fork() != 0) {
            wait(nullptr);
            raise(SIGKILL);
        }
        fill(*store, i * 37 % COUNT);
        if (i) {
            folder->folders.push_back(std::make_unique<Folder>());
            folder->folders.back()->parent = folder;
            folder = folder->folders.back().get();
        }
    }
    store->popped.clear();
    while (!store->drained.empty())
        store->drained.pop_front();
    std::exit(0);
}
