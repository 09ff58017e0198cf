"""What sampling the CPU alone costs, with each source, beside perf."""

import sys
from statistics import median

from overhead import run_round
from process import run
from suite import WORKLOADS
from tables import print_table, size, verdict
from tools import SAMPLING_HZ, CairnSampler, Perf

WORKLOAD = "clang"  # it runs for seconds, in deep stacks and large libraries
ADDED_TIME_LIMIT = 0.05  # of the workload's own
FILE_LIMIT = 0.05  # of perf's file


def measure(round_count: int) -> None:
    print(f"Sampling {WORKLOAD}", file=sys.stderr)
    samplers, perf = [CairnSampler("perf"), CairnSampler("timer")], Perf()
    run(WORKLOADS[WORKLOAD])  # fills the page cache
    rounds = [run_round(WORKLOADS[WORKLOAD], samplers, number) for number in range(round_count)]
    # Last, since writing its file back would disturb the runs after it.
    perf_bytes = perf.record(WORKLOADS[WORKLOAD]).file_bytes

    times, files = [], []
    for sampler in samplers:
        added = [each.added_seconds(sampler.name) / each.native.wall_seconds for each in rounds]
        cpu = sampler.report()["cpu"]
        times.append(
            [
                sampler.source,
                f"{cpu['hz']:.0f} Hz",
                f"{cpu['complete_stacks']:.1%}",
                f"{median(each.native.wall_seconds for each in rounds):.2f} s",
                f"{median(added):.1%}",
                f"{min(added):.0%} to {max(added):.0%}",
                verdict(median(added), ADDED_TIME_LIMIT),
            ]
        )
        ours = rounds[-1].recordings[sampler.name].file_bytes
        share = ours / perf_bytes
        files.append(
            [
                sampler.source,
                size(ours),
                size(perf_bytes),
                f"{share:.2%}",
                verdict(share, FILE_LIMIT),
            ]
        )
    print_table(
        f"Time added to {WORKLOAD} by --heap off at {SAMPLING_HZ} Hz",
        [
            "Source",
            "Rate",
            "Complete",
            "Alone",
            "Added",
            "Range",
            f"At most {ADDED_TIME_LIMIT:.0%}",
        ],
        times,
    )
    print_table(
        f"Its file, beside that of {perf.version()} with --call-graph dwarf",
        ["Source", "Cairn", "perf", "Share", f"At most {FILE_LIMIT:.0%}"],
        files,
    )
