"""Measure speed, accuracy and memory beside the peers, and update the tables in docs/."""

import argparse
import importlib
import json
import os
from pathlib import Path
from typing import Any

import report

ROOT = Path(__file__).resolve().parent.parent


def find_sections() -> dict[str, Any]:
    """Return the SECTIONS of every module here: by name, (list cases, measure, tabulate)."""
    modules = [path.stem for path in sorted((ROOT / "bench").glob("*.py")) if path.stem != "run"]
    return {
        name: section
        for module in map(importlib.import_module, modules)
        for name, section in getattr(module, "SECTIONS", {}).items()
    }


def main() -> None:
    """Run the sections and cases that the command line names."""
    sections = find_sections()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="a folder of Parquet files with a column 'target'"
    )
    parser.add_argument("--sections", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("--only", nargs="+", help="run just these cases, and leave the docs alone")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    files = sorted(options.data.glob("*.parquet")) if options.data else []
    if options.data and not files:
        parser.error(f"{options.data} holds no .parquet files")

    for section in options.sections:
        list_cases, measure, tabulate = sections[section]
        results = {}
        for case in list_cases(files):
            if not options.only or case.name in options.only:
                results[case.name] = measure(case, options.threads)
                print(tabulate({case.name: results[case.name]}).splitlines()[-1], flush=True)
        if options.only:
            continue
        (ROOT / "build").mkdir(exist_ok=True)
        (ROOT / "build" / f"bench-{section}.json").write_text(json.dumps(results))
        report.replace_section(ROOT / "docs", section, tabulate(results))
        report.replace_section(ROOT / "docs", "machine", report.machine(options.threads))
        if section == "speed":
            report.draw_chart(results, ROOT / "docs" / "speed.png")


if __name__ == "__main__":
    main()
