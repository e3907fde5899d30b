"""Progress for the terminal, and the full record of a run for the `--out` folder."""

import json
import time
from pathlib import Path

from engines import Record

# A program that fails in the same way thousands of times must not make the log unwieldy.
_MAX_TEXT = 2_000_000


class Log:
    """Everything is written at once, so a run that is killed leaves what it had."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._start = folder, time.monotonic()
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "log.txt").write_text("")

    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def progress(self, text: str) -> None:
        self.show(f"[{self.elapsed():3.0f} s] {text}")

    def show(self, text: str) -> None:
        print(text, flush=True)
        self.record(text)

    def record(self, *texts: str) -> None:
        if not self._folder:
            return
        with (self._folder / "log.txt").open("a", encoding="utf-8") as file:
            for text in filter(None, texts):
                if len(text) > _MAX_TEXT:
                    text = f"{text[: _MAX_TEXT // 2]}\n[...]\n{text[-_MAX_TEXT // 2 :]}"
                print(text.rstrip("\n"), file=file)

    def save(self, results: Record) -> None:
        if self._folder:
            (self._folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
