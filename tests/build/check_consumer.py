"""Builds and runs the README's program from another Meson project, which takes Sconce by git."""

import json
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
PROJECT = """project('consumer', 'cpp')
executable('train_mlp', 'train_mlp.cpp', dependencies: dependency('sconce'))
executable('classify_image', 'classify_image.cpp', dependencies: dependency('sconce-vision'))
dependency('sconce-tabular')
"""


def run(folder: Path, *command: str | Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise AssertionError(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def commit_working_tree(repository: Path) -> None:
    """A clone of the project itself would miss changes that are not committed yet."""
    shutil.copytree(
        ROOT, repository, ignore=lambda at, _: [".git", ".dev", "build"] if Path(at) == ROOT else []
    )
    run(repository, "git", "init")
    run(repository, "git", "add", ".")
    identity = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    run(repository, "git", *identity, "commit", "--no-verify", "-m", "Test")


class Consumer(unittest.TestCase):
    def test_subproject(self) -> None:
        scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        commit_working_tree(scratch / "sconce")
        project = scratch / "consumer"
        (project / "subprojects").mkdir(parents=True)
        (project / "meson.build").write_text(PROJECT)
        (project / "subprojects/sconce.wrap").write_text(
            f"[wrap-git]\nurl = file://{scratch}/sconce\nrevision = HEAD\n"
            "[provide]\ndependency_names = sconce, sconce-vision, sconce-tabular\n"
        )
        programs = ["train_mlp", "classify_image"]
        for program in programs:
            shutil.copy(ROOT / f"examples/{program}.cpp", project)
        run(project, "meson", "setup", "build", "-Dsconce:downloads=disabled")
        run(project, "meson", "compile", "-C", "build")

        targets = json.loads(run(project, "meson", "introspect", "build", "--targets"))
        self.assertEqual([target["name"] for target in targets], programs)
        self.assertEqual(json.loads(run(project, "meson", "introspect", "build", "--tests")), [])
        flags = targets[0]["target_sources"][0]["parameters"]
        # These two are Meson's own defaults.
        self.assertEqual({f for f in flags if f.startswith("-W")}, {"-Wall", "-Winvalid-pch"})

        output = run(project, "build/train_mlp", ROOT / "examples/data/fashion-mnist", "out")
        self.assertGreater(float(re.findall(r"accuracy ([\d.]+)", output)[0]), 0.75)
        self.assertTrue((project / "out/mlp.safetensors").is_file())
        with self.assertRaisesRegex(AssertionError, "this build has no downloads"):
            run(
                project,
                "env",
                f"SCONCE_CACHE_DIR={scratch}",
                "build/classify_image",
                "hf://a/b",
                "x",
            )

    def test_readme_shows_that_program(self) -> None:
        program = (ROOT / "examples/train_mlp.cpp").read_text(encoding="utf-8")
        self.assertIn(program[program.index("#include") :], (ROOT / "README.md").read_text("utf-8"))


if __name__ == "__main__":
    unittest.main()
