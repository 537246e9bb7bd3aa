"""Measure speed, accuracy and memory beside the peers, and update docs/performance.md."""

import argparse
import json
import os
from pathlib import Path

import accuracy
import memory
import paper
import report
import speed
import tables

ROOT = Path(__file__).resolve().parent.parent
SECTIONS = {
    "speed": (speed.cases, speed.race, report.speed_table),
    "sparse": (speed.sparse_cases, speed.race, report.speed_table),
    "frames": (tables.frame_cases, speed.race, report.speed_table),
    "forms": (tables.form_cases, tables.time_form, report.form_table),
    "methods": (speed.method_cases, speed.race, report.speed_table),
    "paper": (paper.timing_cases, paper.time_trees, report.paper_table),
    "proposals": (paper.proposal_cases, paper.score_proposals, report.proposal_table),
    "accuracy": (accuracy.cases, accuracy.compare, report.accuracy_table),
    "memory": (memory.cases, memory.measure, report.memory_table),
}


def main() -> None:
    """Run the sections and cases that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="a folder of Parquet files with a column 'target'"
    )
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--only", nargs="+", help="run just these cases, and leave the docs alone")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    files = sorted(options.data.glob("*.parquet")) if options.data else []
    if options.data and not files:
        parser.error(f"{options.data} holds no .parquet files")

    page = ROOT / "docs" / "performance.md"
    for section in options.sections:
        list_cases, measure, tabulate = SECTIONS[section]
        results = {}
        for case in list_cases(files):
            if not options.only or case.name in options.only:
                results[case.name] = measure(case, options.threads)
                print(tabulate({case.name: results[case.name]}).splitlines()[-1], flush=True)
        if options.only:
            continue
        (ROOT / "build").mkdir(exist_ok=True)
        (ROOT / "build" / f"bench-{section}.json").write_text(json.dumps(results))
        report.replace_section(page, section, tabulate(results))
        report.replace_section(page, "machine", report.machine(options.threads))
        if section == "speed":
            report.draw_chart(results, page.with_name("speed.png"))


if __name__ == "__main__":
    main()
