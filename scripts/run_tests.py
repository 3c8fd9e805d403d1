"""Runs suites of tests and prints their count: run_tests.py [unit] [address] [thread] [e2e] [python].

Each suite's results stay in build/results/SUITE, and build/results/count holds the count for all that are there.
"""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "build" / "results"
UNIT_BUILDS = {"unit": ["build"], "address": ["build-address"], "thread": ["build-thread", "-R", "workers"]}


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "skipped" if case.find("skipped") is not None or case.get("status") == "notrun" else "passed"


def command(suite: str) -> list[str]:
    jobs = str(len(os.sched_getaffinity(0)))
    if suite in UNIT_BUILDS:
        options = ["-j", jobs, "--output-on-failure", "--no-tests=error", "--timeout", "600"]
        return ["ctest", "--test-dir", *UNIT_BUILDS[suite], *options]
    # Work stealing keeps a program's scenarios on one worker, so that the others do not wait for its compile. The
    # Python tests of a file share one run of a framework, which a second worker would repeat.
    spread = {"e2e": "worksteal", "python": "loadfile"}[suite]
    options = ["-q", "-n", jobs, f"--dist={spread}", f"--junitxml={RESULTS / suite}/pytest.xml"]
    return [sys.executable, "-m", "pytest", *options, f"tests/{suite}"]


def run(suite: str) -> bool:
    folder = RESULTS / suite
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    status = subprocess.run(command(suite), cwd=ROOT, env={**os.environ, "GTEST_OUTPUT": f"xml:{folder}/"}).returncode
    counts = Counter(
        outcome(case) for path in folder.glob("*.xml") for case in ElementTree.parse(path).iter("testcase")
    )
    # A test program that crashes leaves no results, and must not count as no failures.
    counts["failed"] = max(counts["failed"], int(status != 0))
    (folder / "counts.json").write_text(json.dumps(counts))
    return status == 0


def count(files: Iterable[Path]) -> str:
    total: Counter[str] = Counter()
    for path in files:
        total.update(json.loads(path.read_text()))
    return f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped"


def main(*suites: str) -> int:
    passed = [run(suite) for suite in suites]
    (RESULTS / "count").write_text(count(RESULTS.glob("*/counts.json")) + "\n")
    print(count(RESULTS / suite / "counts.json" for suite in suites))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
