"""Checks that need a compiler or the list of headers. Usage: check_sources.py CHECK BUILD_DIR"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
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
COMMON_HEADERS = ["core/tensors", "ndarray/ndlist", "plan/fused_node", "nn/layer", "model/network"]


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


@cache
def included_by(name: str) -> frozenset[str]:
    """The headers of ours that it includes, directly or through others."""
    text = (INCLUDE / name).read_text(encoding="utf-8")
    direct = re.findall(r"^#include <(sconce/.*)>", text, re.MULTILINE)
    return frozenset(direct).union(*map(included_by, direct))


def headers_compile_alone(build: Path) -> Iterable[str]:
    """To save time, a header starts from the largest of the common ones that it includes anyway."""

    def includer(name: str) -> str:
        source = build / "headers" / name.replace("/", "_")
        source.parent.mkdir(exist_ok=True)
        source.write_text(f"#include <{name}>\n", encoding="utf-8")
        return str(source)

    def errors(name: str, arguments: list[str]) -> str:
        done = compile_file(build, arguments)
        return f"{name}:\n{done.stderr}" if done.returncode else ""

    def precompile(name: str) -> str:
        bases[name] = includer(name)
        return errors(name, ["-x", "c++-header", bases[name], "-o", f"{bases[name]}.gch"])

    def check(name: str) -> str:
        usable = included_by(name) & bases.keys()
        base = max(usable, key=lambda other: len(included_by(other)), default=None)
        start = ["-include", bases[base]] if base else []
        return errors(name, [*start, "-fsyntax-only", "-x", "c++", includer(name)])

    bases: dict[str, str] = {}
    yield from in_parallel(precompile, [f"sconce/{name}.hpp" for name in COMMON_HEADERS])
    names = {str(header.relative_to(INCLUDE)) for header in INCLUDE.rglob("*.hpp")}
    yield from in_parallel(check, sorted(names - bases.keys()))
    shutil.rmtree(build / "headers")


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
