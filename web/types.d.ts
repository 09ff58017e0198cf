// What src/view/html writes, and the types that several modules share. Tables refer to each other
// by index, and -1 refers to nothing. As a point of the timeline, -1 is the start of the run.

type Numbers = Float64Array;
type Unit = "count" | "bytes" | "byte-milliseconds" | "microseconds";
type Grouping = "function" | "line" | "file" | "module" | "thread" | "process";

/** All but `line` index the page's texts. `brief` has no template arguments, `tail` no scopes. */
type Places = Record<"name" | "brief" | "tail" | "file" | "line" | "module" | "source", Numbers>;

/** A sparse table: how many cells each row has, and each one's distance from the one before. */
interface PackedCells {
    counts: Numbers;
    steps: Numbers;
}

/** The cells of a row go from starts[row] to starts[row + 1]. */
interface Cells {
    starts: Int32Array;
    keys: Int32Array;
}

interface Column {
    values: Numbers;
    history: "total" | "level" | "spacetime" | null;
    changes?: Numbers;
}

/** The metrics that the page treats specially. At most one of a pool, or of the heap, has each. */
type Role =
    | "isPeak"
    | "isLive"
    | "isLeaked"
    | "isBytes"
    | "isMapped"
    | "isSamples"
    | "isOverhead"
    | "isResident"
    | "isPinned"
    | "isCalls";

/** From the table of metrics, src/profile/metric_rows.h. */
interface MetricDescription extends Partial<Record<Role, boolean>> {
    name: string;
    pool: string;
    label: string;
    shortLabel: string;
    /** Unless 0, it has a tile, and this orders the tiles. */
    headline: number;
    /** It comes from samples of the threads. */
    ofThreads: boolean;
    /** Those are CPU samples. */
    ofCpu: boolean;
    ofMappings: boolean;
}

interface Metric extends MetricDescription {
    unit: Unit;
    /** Allocator wrappers are folded into their callers. */
    folds: boolean;
    /** It needs the agent, which some processes cannot load. */
    needsAgent: boolean;
    /** It comes from a sampled heap. */
    estimated: boolean;
    /** The most by which any sum of an exact heap's rows may be off. */
    margin: number;
    /** In a comparison, what one sample adds; 0 if there is no noise. */
    perSample: number;
    column: number;
    /** The column that has each process at its own instant. */
    perProcess: number;
    /** The column whose history stands for this metric's. */
    source: number;
    /** By row, the part that the runtime keeps for itself. */
    runtime?: Numbers;
    /** Of an estimate: the columns that its variance comes from, and the unit of that. */
    spread?: { variance: number; whole: number; scale: number; leastSample: number };
    notes: string[];
    /** Those that the notes of a comparison do not quote. */
    furtherNotes: string[];
}

interface Task {
    id: number;
    name: string;
    /** Of a process, what tells it from its namesakes. */
    label?: string;
    count: number;
}

interface Peak {
    peakNs: number;
    peakPoint: number;
}

interface Gauge {
    kind: "rss" | "mapped" | "allocs" | "cpu" | "counter";
    name: string;
    first: number;
    values: Numbers;
}

/** The arrays of numbers are by point. */
interface Timeline extends Record<
    "ns" | "flags" | "heap" | "live" | "rss" | "rssFiles" | "rssShared",
    Numbers
> {
    gauges: Gauge[];
    marks: { label: string; point: number }[];
    phases: { name: string; brief: string; tail: string; startNs: number; endNs: number }[];
    sightings: Record<"point" | "thread" | "activity" | "node", Numbers>;
    peakNode: number;
}

/** These three are parts of `cairn report --json`. */
interface Finding {
    kind: string;
    name: string;
    text: string;
    pid?: number;
    at_seconds?: number;
}

/** The parts of the allocator's memory are null where they are not known. */
type Account = Record<string, number>;

interface ProcessSummary {
    pid: number;
    name: string;
    label: string;
    command: string | null;
    image: number;

    count: number;
    heap_seen: boolean;
    heap_partly_seen: boolean;

    resident: Account | null;
    resident_at: Record<"peak" | "fall" | "end", Account | null>;
    ending: string;
    start_seconds: number;
    end_seconds: number;
}

/** A line, as `--json` gives it. */
interface Spot {
    name: string;
    file: string | null;
    line: number | null;
    module: string | null;
}

interface StuckThread {
    tid: number;
    text: string;
    at: Spot & { callers: Spot[] };
}

/** Times are microseconds, here and in Locks. */
interface Waiting {
    explains_run: boolean;
    total: number;
    idle: number;
    places: (Spot & { label: string; value: number })[];
}

interface Locks {
    total: number;
    holders: {
        lock: string | null;
        value: number;
        holder: Spot;
        waiters: (Spot & { value: number })[];
    }[];
    deadlocks: { pid: number; threads: StuckThread[] }[];
}

interface Summary {
    command: string[];
    ending: string;
    status: number | null;
    start_unix_seconds: number;
    duration_seconds: number;
    cpu_seconds: number;
    heap_seen: boolean;
    heap_partly_seen: boolean;
    processes: ProcessSummary[];
    findings: Finding[];
    waiting: Waiting | null;
    locks: Locks | null;
    warnings: string[];
}

/** A row of the tree of processes. If it stands for several images, `image` is -1. */
interface OutlineRow extends Record<
    "image" | "count" | "depth" | "peak" | "mapped" | "rss" | "allocations" | "cpu",
    number
> {
    name: string;
    heapSeen: boolean;
    heapWhole: boolean;
    /** All that it stands for. */
    images: number[];
}

interface Histogram extends PackedCells {
    name: string;
    limits: Numbers;
    values: Numbers;
}

/** A holder, whichever scans have it, or a type. Path 0 is above all others. */
interface HolderPath extends Record<
    "kind" | "name" | "type" | "elementType" | "source" | "scope",
    string
> {
    parent: number;
    isField: boolean;
    /** It has many elements or blocks of its own, so its fields are theirs. */
    isCrowd: boolean;
}

/** `peak` is its process's own. */
interface Scan extends Record<"process" | "bytes" | "peak" | "ns", number> {
    /** As `cairn holders --at` takes it. */
    moment: string;
    isNearPeak: boolean;
    isRunning: boolean;
}

interface Holders {
    scans: Scan[];
    holders: Record<"scan" | "path" | "count", Numbers>;
    /** `row` is any that has the holding's stack, and `type` indexes the page's `holderTypes`. */
    holdings: Record<"holder" | "row" | "type" | "bytes" | "blocks", Numbers>;
}

interface PackedRun extends Peak {
    /** Its file, as the command was given it. */
    path: string;
    summary: Summary;
    outline: OutlineRow[];
    signal: string | null;
    pruned: string | null;
    fewSamples: number;
    cpuHz: number;
    isLaterInterval: boolean;
    /** Those of the user's own code. */
    myLines: Numbers;
    tree: Record<"rises" | "ranks" | "newLines", Numbers>;
    rows: Record<"steps" | "folded" | "thread", Numbers>;
    /** The place of each line, or under "thread" and "process" of each thread. */
    placeOf: Record<Grouping, Numbers>;
    processes: (Task & Peak & { endNs: number; label: string })[];
    threads: (Task & { process: number })[];
    columns: Column[];
    changes: PackedCells;
    metrics: Metric[];
    /** What to show if there are none. */
    defaultMetric: MetricDescription;
    /** By kind of finding, the metric that shows more of it. */
    waitingMetric: string;
    findingMetrics: Record<string, string>;
    /** By the place of a function that matched --count: its calls and its time per call. */
    calls?: Record<number, [string, string]>;
    histograms: Histogram[];
    timeline?: Timeline;
    holders?: Holders;
    patterns: { text: string; lines: Numbers }[];
    excerpts?: Excerpt[];
    code?: Code;
}

/** One function's instructions. `lines` index the run's `placeOf`. */
interface CodeListing extends Record<"firstRow" | "rowCount" | "skipped", number> {
    name: string;
    module: string;
    remarks: string[];
    lines: Numbers;
}

/** As in src/source/assembly. Its tables have texts of their own, and text 0 stands for none. */
interface Code {
    texts: string[];
    listings: CodeListing[];
    rows: Record<
        | "address"
        | "text"
        | "target"
        | "callsTarget"
        | "jump"
        | "isJumpedTo"
        | "skipped"
        | "line"
        | "newLines",
        Numbers
    >;
    lines: Record<"caller" | "depth" | "name" | "file" | "number" | "text", Numbers>;
    /** An instruction, and what a stack calls there. */
    steps: Record<"row" | "callee" | "isNamed", Numbers>;
    /** The stacks as a tree of steps. Each has a lower parent. */
    paths: Record<"parent" | "step" | "flags", Numbers>;
    pathOfRow: Numbers;
    /** Some rows of the run have lost their paths by pruning. */
    isPartial: boolean;
}

interface CodeCosts {
    rows: Sums;
    listings: Sums;
    /** By instruction and by name. */
    callees: Map<number, Map<string, number>>;
}

interface Excerpt {
    name: string;
    file: string;
    remark: string | null;
    lines: { number: number; text: string }[];
}

/** In depth-first order: what continues a node comes after it and before its `end`. */
type Tree = Record<"parent" | "end" | "line", Int32Array>;

/** The tree that costs are summed in, and by row the node that is charged. */
interface Charging {
    tree: Tree;
    sites: Int32Array;
}

interface Run extends Omit<PackedRun, "tree" | "rows" | "changes"> {
    tree: Tree;
    /** `site` is `node` once allocator wrappers are folded. */
    rows: Record<"node" | "site" | "thread" | "process", Int32Array>;
    /** Their keys are points. */
    changes: Cells;
}

interface Page<AnyRun = Run> {
    version: string;
    firstView: Partial<State>;
    foldingOptions: string[];
    /** The patterns that say what the user's code is, one on each line. */
    mineIn: string;
    notMine: string;
    texts: string[];
    places: Record<Grouping, Places>;
    holderPaths: HolderPath[];
    holderTypes: HolderPath[];
    /** The profile, after its base if it has one. */
    runs: AnyRun[];
    comparisonNotes: string[];
}

/** The view, as the URL's fragment has it. docs/html.md describes the keys. */
type State = Record<
    | "view"
    | "metric"
    | "pool"
    | "process"
    | "thread"
    | "focus"
    | "ignore"
    | "when"
    | "by"
    | "wrappers"
    | "mine"
    | "from"
    | "zoom"
    | "search"
    | "place"
    | "sort"
    | "side"
    | "before"
    | "axis"
    | "trail"
    | "trend"
    | "moment"
    | "rank"
    | "chart"
    | "trunk"
    | "code"
    | "listing"
    | "notes"
    | "theme",
    string
>;

/** The points after `from`, up to and including `to`. */
interface Stretch {
    from: number;
    to: number;
}

interface Span {
    kind: "run" | "instant" | "range";
    atPeak: boolean;
    heap: Stretch;
    samples: Stretch;
}

/** By process, by thread and by row, whether the filters let it through. */
interface Filter {
    processes: boolean[];
    threads: boolean[];
    rows: Uint8Array;
    /** By node, whether its stack passes; none without a filter on stacks. */
    nodes?: Uint8Array;
    byProcess: boolean;
    /** It chooses among threads or stacks. */
    withinProcess: boolean;
    ignores: boolean;
    /** The processes are a list of images, which stands for its highest. */
    listsImages: boolean;
    any: boolean;
}

interface Instant {
    ns: number | null;
    /** The true highest may lie between stored instants. */
    highestStored: boolean;
}

/** A metric as the filters and the span see it. */
interface Measure {
    values: Numbers;
    total: number;
    /** The total without the filters. */
    whole: number;
    /** It is taken when some total was highest. */
    atInstant: boolean;
    /** The process whose instant that is; -1 for the whole tree's. */
    ownInstant: number;
    /** Of a selection's peak, the bounds of its own, and its rows if that is at another instant. */
    ownPeak?: { least: number; most: number; values?: Numbers };
    instant?: Instant;
    /** It has no history, and the span is not the whole run. */
    unknown: boolean;
}

/** By node or by place: its own cost, and that with its callees. */
interface Sums {
    self: Numbers;
    total: Numbers;
}

interface App {
    page: Page;
    state: State;
    analysis: import("./data/analysis.js").Analysis;
    /** The one that was chosen by hand, which stepping back does not undo. */
    chosenTheme?: string;
    /** `replace` makes no entry in the browser's history. */
    set(changes: Partial<State>, replace?: boolean): void;
}

interface View {
    element: HTMLElement;
    /** Called while the element is in the document, whenever the state or the width has changed. */
    update(): void;
}

type Child = Node | string | false | null | undefined | Child[];
