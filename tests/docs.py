"""Runs the shell commands of the README, the docs and the examples, in a scratch copy: docs.py RECANT.

A `text` block straight after a `sh` block is what that prints, or a part of it. A block that needs a person or another
toolchain follows a comment that begins `<!-- not run`.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"(<!-- not run.*\n)?```sh\n((?s:.*?))```\n(?:\n```text\n((?s:.*?))```)?")


def main(recant: Path, scratch: Path) -> None:
    shutil.copytree(ROOT / "examples", scratch / "examples")
    # A sweep of all the flights would take a debug build many minutes.
    flights = scratch / "examples/flights/flights.csv"
    flights.write_text("".join(flights.read_text().splitlines(keepends=True)[:200]))
    (scratch / "bin").mkdir()
    (scratch / "bin/recant").symlink_to(recant)
    environment = os.environ | {"PATH": f"{scratch / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    count = 0
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/**/*.md"))]:
        for excuse, commands, shown in BLOCK.findall(page.read_text()):
            if excuse:
                continue
            # `cargo test` runs the examples that are in Rust, and `.ci/release` installs.
            script = re.sub(r"(?m)^cargo (run --example|test|install)\b.*", "", commands)
            script = script.replace("cargo run --release --", "recant")
            shell = ["bash", "-euo", "pipefail", "-c", f"exec 2>&1\n{script}\nwait"]
            done = subprocess.run(shell, cwd=scratch, env=environment, capture_output=True, text=True, check=False)
            if done.returncode != 0 or shown not in done.stdout:
                sys.exit(f"{page}: these fail, or print something else:\n{commands}\n{done.stdout[-3000:]}")
            count += 1
    print(f"{count} blocks of commands ran")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), Path(folder))
