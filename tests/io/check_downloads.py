"""Downloads from a server on loopback. Usage: check_downloads.py FETCH_PROGRAM"""

import hashlib
import io
import os
import pty
import random
import resource
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import unittest
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FETCH = Path(sys.argv.pop(1)).resolve()
SAMPLE = Path(__file__).resolve().parents[2] / "examples/data/fashion-mnist"
DATA = random.Random(1).randbytes(1_000_000)


def sha256(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def tar(*entries: tuple[str, bytes, bytes | str]) -> bytes:
    """Each entry is a name, a tar type, and a content or a link's target."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, kind, content in entries:
            info = tarfile.TarInfo(name)
            info.type = kind
            if isinstance(content, str):
                info.linkname, content = content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return packed.getvalue()


class Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.content = DATA
        self.starts: list[int] = []  # Where each request asked to start.
        self.faults: list[str] = []  # What to do to the next requests.
        self.go_on = threading.Event()


class Handler(BaseHTTPRequestHandler):
    server: Server

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.starts.append(start)
        fault = self.server.faults.pop(0) if self.server.faults else ""
        size = len(self.server.content)
        if fault.isdigit() or start >= size:
            return self.send_error(int(fault or 416))
        if fault.startswith("to "):
            self.send_response(302)
            self.send_header("Location", fault[3:])
            return self.end_headers()
        start = 0 if fault == "no ranges" else start
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{size - 1}/{size}")
        self.send_header("Content-Length", str(size - start))
        self.end_headers()
        try:
            self.wfile.write(self.server.content[start : start + 200_000])
            if fault == "stall":
                self.server.go_on.wait()
            if fault != "drop":
                self.wfile.write(self.server.content[start + 200_000 :])
        except ConnectionError:
            pass


class Downloads(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.cache = self.folder / "cache é"
        self.environment = {"SCONCE_CACHE_DIR": str(self.cache)}
        self.server = self.enterContext(Server())
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()
        self.addCleanup(self.server.shutdown)
        self.addCleanup(self.server.go_on.set)
        self.home = f"http://127.0.0.1:{self.server.server_port}"
        self.usual = ["file", f"{self.home}/data.bin", sha256(DATA)]

    def start(self, *words: str, stderr: int = subprocess.PIPE) -> subprocess.Popen[str]:
        command = [str(FETCH), *(words or self.usual)]
        return subprocess.Popen(
            command, env=self.environment, stdout=subprocess.PIPE, stderr=stderr, text=True
        )

    def fetched(self, *words: str) -> Path:
        output, errors = (child := self.start(*words)).communicate()
        self.assertEqual(child.returncode, 0, errors)
        return Path(output)

    def refusal(self, *words: str) -> str:
        errors = (child := self.start(*words)).communicate()[1]
        self.assertEqual(child.returncode, 1, errors)
        self.assertEqual(self.published(), [])
        return errors

    def published(self) -> list[Path]:
        return [p for p in self.folder.rglob("[!.]*") if p.is_file()]

    def stalled(self) -> tuple[subprocess.Popen[str], Path]:
        self.server.faults = ["stall"]
        child = self.start()
        while not (drafts := [p for p in self.cache.rglob("*.part") if p.stat().st_size]):
            self.assertIsNone(child.poll())
            time.sleep(0.01)
        return child, drafts[0]

    def archive(self, content: bytes, *limit: str) -> list[str]:
        self.server.content = content
        return ["archive", f"{self.home}/data", sha256(content), *limit]

    def test_a_file_is_fetched_once_and_then_serves_offline(self) -> None:
        self.environment["SCONCE_OFFLINE"] = "1"
        self.assertRegex(self.refusal(), "data.bin.*SCONCE_OFFLINE")
        self.assertEqual(self.server.starts, [])
        self.environment["SCONCE_OFFLINE"] = "0"
        self.server.faults = ["to /moved"]
        self.assertEqual(self.fetched().read_bytes(), DATA)
        self.environment["SCONCE_OFFLINE"] = "1"
        self.assertEqual([self.fetched()], self.published())
        self.assertEqual(self.server.starts, [0, 0])

    def test_the_cache_is_the_users_by_default(self) -> None:
        self.environment = {"HOME": str(self.folder)}
        md5 = "MD5:" + hashlib.md5(DATA).hexdigest().upper()
        self.assertTrue(
            self.fetched(*self.usual[:2], md5).is_relative_to(self.folder / ".cache/sconce")
        )

    def test_lost_connections_and_busy_servers_are_tried_again(self) -> None:
        self.server.faults = ["drop", "503", "drop", "drop", "drop"]
        self.assertEqual(self.fetched().read_bytes(), DATA)
        self.assertEqual(self.server.starts, [0, 200_000, 200_000, 400_000, 600_000, 800_000])

    def test_a_killed_download_goes_on(self) -> None:
        child, draft = self.stalled()
        child.kill()
        child.communicate()
        self.assertEqual(self.published(), [])
        size = draft.stat().st_size
        self.assertEqual(self.fetched().read_bytes(), DATA)
        self.assertEqual(self.server.starts, [0, size])

    def test_a_draft_that_cannot_be_used_is_replaced(self) -> None:
        file = self.fetched()
        for draft, faults, starts in [
            (b"wrong", [], [5, 0]),
            (DATA[:5], ["no ranges"], [5, 0]),
            (DATA + b"x", [], [1_000_001, 0]),
            (DATA, [], [1_000_000]),
        ]:
            file.unlink()
            file.with_name(".data.bin.part").write_bytes(draft)
            self.server.faults, self.server.starts = faults, []
            self.assertEqual(self.fetched().read_bytes(), DATA)
            self.assertEqual(self.server.starts, starts)

    def test_two_processes_share_one_download(self) -> None:
        first, _ = self.stalled()
        second = self.start()
        while f"FLOCK  ADVISORY  WRITE {second.pid} " not in Path("/proc/locks").read_text():
            self.assertIsNone(second.poll())
            time.sleep(0.01)
        self.server.go_on.set()
        for child in [first, second]:
            self.assertEqual(Path(child.communicate()[0]).read_bytes(), DATA)
        self.assertEqual(self.server.starts, [0])

    def test_failures_name_their_cause_and_publish_nothing(self) -> None:
        self.assertRegex(
            self.refusal(*self.usual[:2], sha256(b"")),
            f"expected the sha256 e3b0.*got {sha256(DATA)[7:]}",
        )
        self.assertIn("at most 999 bytes", self.refusal(*self.usual, "999"))
        self.assertIn("checksum", self.refusal(*self.usual[:2], "../x"))
        self.assertIn("https://", self.refusal("file", f"file://{FETCH}", sha256(DATA)))
        self.server.faults = [f"to file://{FETCH}"]
        self.assertIn("file", self.refusal())
        self.server.faults = ["500"] * 3
        self.assertIn("500", self.refusal())
        self.server.faults = ["404"]
        private = self.home.replace("//", "//me:secret@") + "/x?key=secret"
        errors = self.refusal("file", private, sha256(DATA))
        self.assertRegex(errors, f"{self.home}/x: .*404")
        self.assertNotIn("secret", errors)

    def test_a_full_disk_is_an_error_and_keeps_the_draft(self) -> None:
        def fill_disk() -> None:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

        done = subprocess.run(
            [FETCH, *self.usual],
            env=self.environment,
            preexec_fn=fill_disk,
            capture_output=True,
            check=False,
        )
        self.assertIn(b"cannot write", done.stderr)
        self.assertEqual(self.fetched().read_bytes(), DATA)
        self.assertEqual(self.server.starts, [0, 300_000])

    def test_a_terminal_gets_a_bar(self) -> None:
        terminal, program_side = pty.openpty()
        self.start(stderr=program_side).communicate()
        self.assertRegex(os.read(terminal, 4096).decode(), r"\[={20}\] 1.0 MB of 1.0 MB")

    def test_archives_are_unpacked(self) -> None:
        zipped = io.BytesIO()
        with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a/é..b", DATA)
        for content in [
            zipped.getvalue(),
            tar(("./", tarfile.DIRTYPE, b""), ("a/é..b", tarfile.REGTYPE, DATA)),
        ]:
            folder = self.fetched(*self.archive(content))
            self.assertEqual((folder / "a/é..b").read_bytes(), DATA)
            self.assertEqual(list(folder.parent.glob("*.part*")), [])

    def test_an_entry_cannot_write_outside_its_folder(self) -> None:
        file = tarfile.REGTYPE
        cases: list[tuple[list[tuple[str, bytes, bytes | str]], str]] = [
            ([("a/../../escaped", file, b"x")], "inside"),
            ([(str(self.folder / "escaped"), file, b"x")], "inside"),
            ([("up", tarfile.SYMTYPE, str(self.folder)), ("up/escaped", file, b"x")], "link"),
            ([("copy", tarfile.LNKTYPE, "../escaped")], "link"),
        ]
        for entries, cause in cases:
            self.assertIn(cause, self.refusal(*self.archive(tar(("good", file, b"x"), *entries))))
        self.assertIn(
            "at most 50000 bytes",
            self.refusal(*self.archive(tar(("zeros", file, bytes(10**6))), "50000")),
        )
        self.assertIn("tar or zip", self.refusal(*self.archive(tar(("a", file, DATA))[:500_000])))
        self.assertIn("tar or zip", self.refusal(*self.archive(b"<html>")))

    def test_a_dataset_checks_its_files_and_reads_them_from_the_cache(self) -> None:
        errors = self.refusal("mnist", self.home)
        self.assertRegex(errors, "/t10k-images-idx3-ubyte.gz: expected the md5 bef4ecab")
        shutil.copytree(SAMPLE, self.cache / "datasets/FashionMNIST", dirs_exist_ok=True)
        self.assertEqual(self.start("mnist", self.home).communicate()[0], "1000")
        self.assertEqual(self.server.starts, [0])


if __name__ == "__main__":
    unittest.main()
