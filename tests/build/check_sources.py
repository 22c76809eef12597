"""Checks that need a compiler or the list of headers. Usage: check_sources.py CHECK BUILD_DIR"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parent.parent / "include"
MISTAKES = HERE / "must_not_compile.cpp"

# The folders that each may include directly or through others.
BELOW = {
    "core": [],
    "kernels": ["core"],
    "plan": ["kernels"],
    "ndarray": ["core"],
    "io": ["ndarray"],
    "data": ["io", "kernels"],
    "nn": ["ndarray", "plan"],
    "model": ["nn", "io"],
    "training": ["model", "data"],
    "inference": ["model"],
    "zoo": ["inference"],
    "vision": ["inference", "data"],
    "tabular": ["inference", "data"],
}
OPTIONAL_PARTS = ["vision", "tabular"]


def compile_file(build: Path, arguments: list[str]) -> subprocess.CompletedProcess[str]:
    """Runs the compiler with the flags that Meson gave the file of mistakes."""
    entries = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    command = next(e["command"] for e in entries if e["file"].endswith(MISTAKES.name))
    words = [*shlex.split(command.split(" -MD ")[0]), "-fdiagnostics-color=never", *arguments]
    return subprocess.run(words, cwd=build, capture_output=True, text=True, check=False)


def in_parallel(check: Callable[[T], str], items: list[T]) -> Iterable[str]:
    if not items:
        return ["found nothing to check"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(check, items))


def headers_compile_alone(build: Path) -> Iterable[str]:
    def check(header: Path) -> str:
        name = header.relative_to(INCLUDE)
        source = build / "headers" / name.with_suffix(".cpp")
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(f"#include <{name}>\n", encoding="utf-8")
        done = compile_file(build, ["-c", str(source), "-o", str(source.with_suffix(".o"))])
        return f"{name}:\n{done.stderr}" if done.returncode else ""

    return in_parallel(check, sorted(INCLUDE.rglob("*.hpp")))


def mistakes_do_not_compile(build: Path) -> Iterable[str]:
    def check(mistake: tuple[str, str]) -> str:
        macro, reason = mistake
        errors = compile_file(build, ["-fsyntax-only", f"-D{macro}", str(MISTAKES)]).stderr
        first = next((line for line in errors.splitlines() if "error:" in line), "no error")
        return "" if reason in first else f"{macro}: expected {reason!r}, got {first}"

    pattern = r"defined\((MISTAKE_\w+)\) +// (.+)"
    return in_parallel(check, re.findall(pattern, MISTAKES.read_text(encoding="utf-8")))


def includes_point_down(_build: Path) -> Iterable[str]:
    def reachable(folder: str) -> set[str]:
        return {folder}.union(*(reachable(lower) for lower in BELOW[folder]))

    for header in INCLUDE.glob("sconce/*/**/*.*"):
        name = header.relative_to(INCLUDE)
        text = header.read_text(encoding="utf-8")
        for folder in re.findall(r"#include <sconce/([\w.]+)", text):
            if folder not in reachable(name.parts[1]):
                yield f"{name} includes {folder}"
        is_public = (
            re.search(r"\nnamespace sconce(::zoo)? {", text) and "// Not part of" not in text
        )
        umbrella = f"sconce/{name.parts[1] if name.parts[1] in OPTIONAL_PARTS else 'sconce'}.hpp"
        if is_public and f"<{name}>" not in (INCLUDE / umbrella).read_text(encoding="utf-8"):
            yield f"{umbrella} leaves out {name}"


if __name__ == "__main__":
    checks = [headers_compile_alone, mistakes_do_not_compile, includes_point_down]
    chosen = next(check for check in checks if check.__name__ == sys.argv[1])
    sys.exit("\n".join(filter(None, chosen(Path(sys.argv[2])))) or None)
