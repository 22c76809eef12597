"""Runs `meson test`, then prints one total in which each doctest case counts."""

import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

DOCTEST_TOTAL = re.compile(r"test cases: *\d+ \| *(\d+) passed \| *(\d+) failed \| *(\d+) skipped")


def count(name: str, result: str, output: str) -> Counter[str]:
    # The other runs of that program repeat some of its cases, so each counts as one.
    cases = DOCTEST_TOTAL.search(output) if re.search(r"unit$", name) else None
    if cases and (result == "OK" or int(cases[2]) > 0):
        return Counter(passed=int(cases[1]), failed=int(cases[2]), skipped=int(cases[3]))
    return Counter([{"OK": "passed", "SKIP": "skipped"}.get(result, "failed")])


def main(build: Path, arguments: list[str]) -> int:
    logs = build / "meson-logs"
    for old in logs.glob("testlog*.json"):
        old.unlink()
    command = ["meson", "test", "-C", str(build), "--print-errorlogs", *arguments]
    status = subprocess.run(command, check=False).returncode

    total: Counter[str] = Counter()
    for log in logs.glob("testlog*.json"):
        for line in log.read_text(encoding="utf-8").splitlines():
            test = json.loads(line)
            total += count(test["name"], test["result"], test["stdout"])
    if status != 0 and total["failed"] == 0:
        total["failed"] = 1  # The build failed.
    if total["skipped"]:
        print(f"{total['skipped']} skipped, as they need a GPU")
    print(f"{total['passed']} passed, {total['failed']} failed")
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
