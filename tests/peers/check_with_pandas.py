"""Reads tables that pandas writes. Usage: check_with_pandas.py READER"""

import csv
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import pandas as pd

READER = sys.argv.pop(1)
ROWS = 60_000  # Enough for several of Arrow's blocks.


def sample() -> pd.DataFrame:
    random = np.random.default_rng(1)
    notes = ["plain", 'a "b", c; d', "two\nlines", "größe\t埃", "two\r\nmore"]
    frame = pd.DataFrame(
        {
            "amount": random.normal(0, 1, ROWS) * 10.0 ** random.integers(-9, 9, ROWS),
            "count": random.integers(-5000, 5000, ROWS),
            "note": random.choice(notes, ROWS),
            "seen": pd.to_datetime(random.integers(2 * 10**9, size=ROWS), unit="s"),
            "label": random.random(ROWS) < 0.3,
        }
    )
    frame.loc[::7, "amount"] = np.nan
    return frame


class Tables(unittest.TestCase):
    def read(self, *label: str) -> dict[str, list[object]]:
        return dict(json.loads(subprocess.check_output([READER, self.file, *label])))

    def setUp(self) -> None:
        self.file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "table"
        self.frame = sample()

    def check(self) -> None:
        frame, ours = self.frame, self.read()
        self.assertEqual(sorted(ours), sorted(frame))
        seconds = frame["seen"].to_numpy("datetime64[s]").astype(float)
        for name, values in {
            "amount": frame["amount"],
            "count": frame["count"],
            "seen": seconds,
        }.items():
            np.testing.assert_array_equal(np.array(ours[name], float), values)
        self.assertTrue(ours["note"] == list(frame["note"]))

        numbers = frame[["amount", "count"]].assign(seen=seconds)
        scaled = ((numbers - numbers.mean()) / numbers.std(ddof=0)).fillna(0)
        waves = [
            f(2 * np.pi * seconds / 86400 / n) for n in [365.2425, 7, 1] for f in [np.sin, np.cos]
        ]
        parts = [
            scaled["amount"],
            frame["amount"].isna(),
            scaled[["count", "seen"]],
            *waves,
            pd.get_dummies(frame["note"]),
        ]
        encoded = self.read("LABEL")
        np.testing.assert_allclose(
            np.array(encoded["inputs"]), np.column_stack(parts).ravel(), 1e-6, 1e-6
        )
        np.testing.assert_array_equal(encoded["labels"], frame["label"])

    def test_text(self) -> None:
        styles: list[dict[str, object]] = [
            {},
            {"sep": "\t", "index": False, "na_rep": "NA", "compression": "gzip"},
            {
                "sep": ";",
                "decimal": ",",
                "encoding": "utf-8-sig",
                "lineterminator": "\r\n",
                "date_format": "%d.%m.%Y %H:%M:%S",
            },
            {"quoting": csv.QUOTE_ALL, "date_format": "%m/%d/%Y %I:%M:%S %p"},
            {"sep": "|", "date_format": "%d %B %Y %H:%M:%S"},
        ]
        for style in styles:
            with self.subTest(style):
                self.frame.to_csv(self.file, **style)
                self.check()

    def test_parquet(self) -> None:
        self.frame.to_parquet(self.file, row_group_size=7000)
        self.check()
        typed = self.frame.astype({"note": "category", "count": "Int16", "seen": "datetime64[ns]"})
        typed.set_axis(np.arange(ROWS) ** 2).to_parquet(self.file, compression="zstd")
        self.check()


if __name__ == "__main__":
    unittest.main()
