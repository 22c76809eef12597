"""Loads models from a hub and URLs on loopback. Usage: check_model_sources.py FETCH_PROGRAM"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FETCH = Path(sys.argv.pop(1)).resolve()
LINEAR = (Path(__file__).resolve().parents[1] / "fixtures/foreign/linear.pth").read_bytes()
TOKEN = "made-up-token"


class Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.home = f"http://127.0.0.1:{self.server_port}"
        self.pages: dict[str, bytes | str] = {}  # Text is an address to redirect to.
        self.seen: dict[str, str | None] = {}  # Each request's credentials.


class Handler(BaseHTTPRequestHandler):
    server: Server

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        self.server.seen[self.path] = self.headers.get("Authorization")
        page = self.server.pages.get(self.path)
        if page is None:
            return self.send_error(401)
        self.send_response(302 if isinstance(page, str) else 200)
        if isinstance(page, str):
            self.send_header("Location", page)
        self.end_headers()
        self.wfile.write(b"" if isinstance(page, str) else page)


class Sources(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.hub, self.store = self.enterContext(Server()), self.enterContext(Server())
        for server in [self.hub, self.store]:
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            self.addCleanup(server.shutdown)
        self.environment = {
            "SCONCE_CACHE_DIR": str(self.folder / "cache"),
            "HF_ENDPOINT": self.hub.home,
            "HF_TOKEN": TOKEN + "\n",
        }

    def publish(self, revision: str, commit: str, files: dict[str, bytes]) -> None:
        """As on the hub, weights have a checksum and lie on another server."""
        siblings: list[dict[str, object]] = []
        for name, content in files.items():
            address = f"/a/b/resolve/{commit}/{name.replace(' ', '%20')}"
            siblings.append({"rfilename": name})
            self.hub.pages[address] = content
            if name.endswith(".bin"):
                siblings[-1]["lfs"] = {"sha256": hashlib.sha256(content).hexdigest()}
                self.hub.pages[address] = self.store.home + address
                self.store.pages[address] = content
        listing = json.dumps({"sha": commit, "siblings": siblings}).encode()
        self.hub.pages[f"/api/models/a/b/revision/{revision}?blobs=true"] = listing

    def load(self, source: str, *words: str) -> str:
        """The output for (1, 1) and the first label, or else the error."""
        command = [str(FETCH), "model", source, *words]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        self.assertNotIn(TOKEN, done.stderr)
        return done.stderr if done.returncode else done.stdout

    def test_token_reaches_only_the_hub(self) -> None:
        files = {"pytorch_model.bin": LINEAR, "synset.txt": b"one", "tf_model.h5": b""}
        self.publish("main", "c1", files)
        self.assertEqual(self.load("hf://a/b"), "6 one")
        self.assertEqual(list(self.hub.seen.values()), [f"Bearer {TOKEN}"] * 3)
        self.store.pages["/m?signed"] = LINEAR
        self.assertEqual(self.load(f"{self.store.home}/m?signed"), "6")
        self.assertEqual(list(self.store.seen.values()), [None, None])
        self.environment["HF_TOKEN"] = TOKEN + "\r\nOther: header"
        self.assertIn("HF_TOKEN", self.load("hf://a/b"))

    def test_branch_stays_until_refreshed_and_works_offline(self) -> None:
        self.publish("main", "c1", {"m.bin": LINEAR, "synset.txt": b"one"})
        self.assertEqual(self.load("hf://a/b"), "6 one")
        for revision in ["main", "refs%2Fpr%2F1"]:
            self.publish(revision, "c2", {"m.bin": LINEAR, "synset.txt": b"two"})
        self.hub.seen.clear()
        self.assertEqual(self.load("hf://a/b"), "6 one")
        self.assertEqual(self.hub.seen, {})
        self.assertEqual(self.load("hf://a/b@refs/pr/1"), "6 two")
        self.assertEqual(self.load("hf://a/b", "refresh"), "6 two")
        self.hub.seen.clear()
        self.environment["SCONCE_OFFLINE"] = "1"
        self.assertEqual(self.load("hf://a/b", "refresh"), "6 two")
        self.assertIn("SCONCE_OFFLINE", self.load("hf://a/other"))
        self.assertEqual(self.hub.seen, {})

    def test_shards(self) -> None:
        index = json.dumps({"weight_map": {"weight": "part 1.bin", "bias": "part 2.bin"}}).encode()
        shards = {"part 1.bin": LINEAR, "part 2.bin": LINEAR}
        self.publish("main", "c1", {"pytorch_model.bin.index.json": index} | shards)
        self.assertEqual(self.load("hf://a/b"), "6")

    def test_faults_are_named_and_not_kept(self) -> None:
        self.assertIn("set HF_TOKEN", self.load("hf://a/b"))
        self.hub.pages["/api/models/a/b/revision/main?blobs=true"] = b"<html>Sign in"
        self.assertIn("JSON", self.load("hf://a/b"))
        self.publish("main", "c1", {"m.bin": LINEAR})
        self.store.pages["/a/b/resolve/c1/m.bin"] = LINEAR[:-1]
        self.assertIn("expected the sha256", self.load("hf://a/b"))
        self.store.pages["/a/b/resolve/c1/m.bin"] = LINEAR
        self.assertEqual(self.load("hf://a/b"), "6")

        self.store.pages["/m"] = b"<html>Sign in"
        self.assertIn("HTML", self.load(f"{self.store.home}/m"))
        self.store.pages["/m"] = LINEAR
        self.assertEqual(self.load(f"{self.store.home}/m"), "6")
        self.environment["SCONCE_OFFLINE"] = "1"
        self.assertIn("https://, unless", self.load("http://localhost.invalid/m"))

    def test_archives(self) -> None:
        (inner := self.folder / "packed/inner").mkdir(parents=True)
        (inner / "linear.pth").write_bytes(LINEAR)
        for form, label in [("zip", "one"), ("gztar", "two"), ("tar", "three"), ("zip", "changed")]:
            (inner / "synset.txt").write_text(label)
            archive = shutil.make_archive(str(self.folder / "model"), form, inner.parent)
            self.assertEqual(self.load(archive), f"6 {label}")
            self.store.pages[f"/{label}"] = Path(archive).read_bytes()
            self.assertEqual(self.load(f"{self.store.home}/{label}"), f"6 {label}")


if __name__ == "__main__":
    unittest.main()
