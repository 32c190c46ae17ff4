"""Records what a release wrote, and checkpoints that it left, for `tests/cli/frozen.rs` to hold later versions to.

    python3 tests/frozen/freeze.py DEBUG_BINARY ARCHIVE.jsonl.gz

Run it once for each release, with a debug build of that release, since only a debug build can be made to crash.
Each line of the archive is a case: its input `files`, the `flags` and `stdout` of some `runs`, and a `crash`, which
has the flags, the files that the crash left, and the `output` of an unbroken run. A file is text in Latin-1, which
holds any bytes.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "random_sql"))

from main import LEVELS, make_input
from patterns import Recognition
from queries import TABLES, Maker

RANDOM_QUERIES = 100
OPENING = datetime(2024, 3, 1, 9, tzinfo=UTC)
SHOPS = ["Łódź", "a shop whose name is longer than 23 bytes", "Oslo", "Nice, France"]
TYPED_LEVELS = ["--consistency weak", "--block 2m --remember 3m", "--block=-inf", "--remember 1m --late clip"]
TYPED_LEVELS += ["--tick 2m", "--emit update --format csv", "--emit append --format csv", "--clock arrival --block 1m"]
CRASHED = 137


class Case(NamedTuple):
    name: str
    files: dict[str, str]
    runs: list[str]
    # The flags of the run that crashes.
    crash: str
    # The input that this run reads from a pipe or follows, if any.
    piped: str = ""
    followed: str = ""


def at(seconds: int) -> str:
    return f"{OPENING + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def lines(rows: list[str]) -> str:
    return "".join(f"{row}\n" for row in rows)


def typed_inputs() -> dict[str, str]:
    rng = Random(1)
    orders = ["id,shop,amount,weight,gift,ts,seen"]
    shifts = ["shop,clerk,began,ended"]
    rates = ["shop,rate,ts,gone"]
    payments: list[str] = []
    stock: list[str] = []
    offers: list[str] = []
    for number in range(40):
        now = number * 70
        shop = rng.choice(SHOPS)
        start = now - rng.choice([0, 0, 0, 30, 150, 280])
        amount = "" if number % 11 == 5 else f"{rng.randrange(5000) / 100:.2f}"
        weight = rng.randrange(40) / 16
        orders.append(f'{number},"{shop}",{amount},{weight},{rng.random() < 0.4},{at(start)},{at(now)}')
        if number % 4:
            payment = {"id": number - rng.randrange(4), "method": rng.choice(["card", "cash"])}
            payments.append(json.dumps(payment | {"paid": rng.randrange(3000) / 100, "ts": at(now + 5)}))
        if number % 2:
            shifts.append(f'"{rng.choice(SHOPS)}",clerk {number},{at(start)},{at(start + rng.randint(60, 1200))}')
            rates.append(f'"{rng.choice(SHOPS)}",{rng.randrange(500, 1500) / 100},{at(start)},{number % 9 == 0}')
            continue
        row = {"id": number % 5, "shop": shop, "units": rng.randrange(9)}
        source = {"ts_ms": int(OPENING.timestamp() + now) * 1000}
        change = {"op": "d", "before": row} if number % 14 == 12 else {"op": "u" if number > 8 else "c", "after": row}
        stock.append(json.dumps(change | {"source": source}))
        offer = {"op": "insert", "arrival": at(now), "id": number, "start": at(start), "end": None}
        offers.append(json.dumps(offer | {"row": {"shop": shop, "price": rng.randrange(4000) / 100}}))
        if number >= 6:
            offers.append(json.dumps({"op": "retract", "arrival": at(now), "id": number - 6, "new_end": at(now - 20)}))
            offers.append(json.dumps({"op": "sync", "arrival": at(now), "time": at(now - 300)}))
    offers.append(json.dumps({"op": "sync", "arrival": at(3000), "time": None}))
    shops = ["shop,region,opened", f"{SHOPS[0]},north,2001-02-03", f"{SHOPS[1]},south,1999-12-31", "Oslo,south,"]
    files = {"orders.csv": orders, "shifts.csv": shifts, "rates.csv": rates, "shops.csv": shops}
    files |= {"payments.jsonl": payments, "stock.jsonl": stock, "offers.changes": offers}
    return {name: lines(rows) for name, rows in files.items()}


def typed_cases() -> Iterator[Case]:
    tables, queries = (Path(__file__).parent / "queries.sql").read_text().split("\n\n")
    inputs = typed_inputs()
    for number, query in enumerate(queries.splitlines()):
        files = {name: text for name, text in inputs.items() if name.split(".")[0] in query}
        files["q.sql"] = f"{tables}\n{query};\n"
        runs = ["--consistency strong", "--consistency middle", TYPED_LEVELS[number % len(TYPED_LEVELS)]]
        runs.append("--emit history --format csv")
        yield Case(f"typed {number}", files, runs, runs[number % 4])
        if "orders.csv" in files:
            yield Case(f"piped {number}", files, [], f"{runs[(number + 1) % 2]} --input orders=-", piped="orders.csv")
        elif "shifts.csv" in files:
            yield Case(f"piped {number}", files, [], "--input shifts=-", piped="shifts.csv")
        if "offers.changes" in files:
            script = files["q.sql"].replace("'offers.changes'", "'offers.changes', 'follow' = 'true'")
            yield Case(f"followed {number}", files | {"q.sql": script}, [], runs[3], followed="offers.changes")


def random_cases() -> Iterator[Case]:
    for seed in range(RANDOM_QUERIES):
        rng = Random(seed)
        query = Recognition.random(rng) if seed % 10 == 0 else Maker(rng).query(rng.choice([1, 2, 2, 3]))
        with tempfile.TemporaryDirectory() as folder:
            for table in ("revised", "log", "calls", "fixed", "keyed"):
                make_input(rng, table, Path(folder), 15)
            files = {path.name: path.read_text() for path in Path(folder).iterdir()}
        files["q.sql"] = f"{TABLES}{query.ours};\n"
        runs = ["--consistency middle", rng.choice(LEVELS)]
        yield Case(f"random {seed}", files, runs, runs[1])


def latin(content: bytes) -> str:
    return content.decode("latin-1")


def freeze(binary: str, case: Case) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, text in case.files.items():
            (folder / name).write_text(text)

        def run(flags: str, crash: str = "") -> subprocess.CompletedProcess[bytes]:
            command = [binary, "run", "q.sql", *flags.split()]
            stdin = case.files.get(case.piped, "").encode()
            environment = os.environ | {"RECANT_CRASH": crash}
            done = subprocess.run(
                command, cwd=folder, input=stdin, env=environment, capture_output=True, timeout=60, check=False
            )
            if done.returncode not in (0, CRASHED):
                raise RuntimeError(f"{case.name}, {flags}: {done.stderr.decode()}")
            return done

        frozen: dict[str, Any] = {"name": case.name}
        frozen["files"] = {name: latin(text.encode()) for name, text in sorted(case.files.items())}
        frozen["runs"] = [{"flags": flags, "stdout": latin(run(flags).stdout)} for flags in case.runs]
        output = run(case.crash).stdout
        flags = f"{case.crash} --output out"
        whole = case.files.get(case.followed, "").splitlines()
        if case.followed:
            (folder / case.followed).write_text(lines(whole[: len(whole) // 2]))
        every = "300ms" if case.followed else "6" if case.name.startswith("random") else "14"
        if run(f"{flags} --checkpoint saved --checkpoint-every {every}", "renamed:2").returncode == CRASHED:
            paths = [folder / "out", *sorted((folder / "saved").iterdir())]
            left = {str(path.relative_to(folder)): latin(path.read_bytes()) for path in paths}
            if case.followed:
                # A file cannot be restored with its identity, so the resumed run finds that it has been rotated.
                left[case.followed] = latin(lines(whole[len(whole) // 2 :]).encode())
            frozen["crash"] = {"flags": flags, "piped": case.piped, "files": left, "output": latin(output)}
        return frozen


def main(binary: str, archive: str) -> None:
    cases = [freeze(str(Path(binary).resolve()), case) for case in [*typed_cases(), *random_cases()]]
    Path(archive).write_bytes(gzip.compress(lines([json.dumps(case) for case in cases]).encode(), mtime=0))
    print(f"{sum(len(case['runs']) for case in cases)} outputs, {sum('crash' in case for case in cases)} checkpoints")


if __name__ == "__main__":
    main(*sys.argv[1:])
