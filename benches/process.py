"""W1 in SQL from a CSV file beside DuckDB, and the time to start: process.py RECANT EVENTS."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import assert_answer, batch_seconds, duckdb, print_header, print_row, run

ROUNDS = 5

SPLITMIX = """
CREATE MACRO wrapped(x) AS (x & 18446744073709551615::UHUGEINT)::UBIGINT;
CREATE MACRO mixed(z, shift, factor) AS wrapped(xor(z, z >> shift)::UHUGEINT * factor::UHUGEINT);
CREATE MACRO shifted(z) AS xor(z, z >> 31);
CREATE TABLE events AS
WITH first AS (SELECT i AS ts, wrapped(i::UHUGEINT + 11400714819323198485::UHUGEINT) AS z FROM range({events}) all_(i)),
  second AS (SELECT ts, mixed(z, 30, 13787848793156543929) AS z FROM first),
  third AS (SELECT ts, mixed(z, 27, 10723151780598845931) AS z FROM second)
SELECT ts, shifted(z) AS h FROM third;
"""

QUERY = """
CREATE TABLE t ({columns}, WATERMARK FOR ts AS ts - 1000) WITH ('path' = 'events.csv' {options});
SELECT k, window_start, COUNT(*) AS n, SUM(v) AS total
FROM TUMBLE(TABLE t, DESCRIPTOR(ts), 100000) GROUP BY k, window_start;
"""


def from_csv(recant: Path, events: int, folder: Path) -> None:
    database = duckdb.connect()
    database.execute(SPLITMIX.format(events=events))
    assert database.execute("SELECT h FROM events WHERE ts = 0").fetchone() == (0xE220A8397B1DCDAF,)
    file, script, answer = folder / "events.csv", folder / "query.sql", folder / "answer.csv"
    title = f"W1 from a CSV file of {events:,} rows, whole process: CPU seconds, the least of {ROUNDS} turns."
    print_header(title, "input", "DuckDB", "strong", "middle", "× DuckDB", "MB")
    for name, arrival in [
        ("ordered", ""),
        ("disordered", ", ts + IF((h >> 10) % 10 = 0, (h >> 20) % 1000, 0) AS seen"),
    ]:
        rows = f"SELECT ts, h % 1000 AS k, (h >> 32) % 100 AS v {arrival} FROM events"
        database.execute(f"COPY ({rows} ORDER BY {'seen, ' if arrival else ''}ts) TO '{file}'")
        types = dict.fromkeys(["ts", "k", "v", "seen"][: 4 if arrival else 3], "BIGINT")
        columns = ", ".join(f"{column} BIGINT" for column in types)
        script.write_text(QUERY.format(columns=columns, options=", 'arrival' = 'seen'" if arrival else ""))
        batch = f"""
            SELECT k, ts - ts % 100000 AS window_start, COUNT(*) AS n, SUM(v) AS total
            FROM read_csv('{file}', header = true, auto_detect = false, columns = {types}) GROUP BY 1, 2"""
        turns = []
        for turn in range(ROUNDS):
            theirs, ours = batch_seconds(database, batch, answer), []
            for level in ["strong", "middle"]:
                ours.append(run(recant, script, level, answer))
                if turn == 0:
                    assert_answer(database, batch, answer, f"W1, {name}, at {level}")
            turns.append((theirs, ours[0].cpu_seconds, ours[1].cpu_seconds, max(cost.megabytes for cost in ours)))
        peer, strong, middle = (min(turn[place] for turn in turns) for place in range(3))
        seconds = (f"{figure:.2f}" for figure in (peer, strong, middle))
        print_row(name, *seconds, f"{strong / peer:.2f} / {middle / peer:.2f}", f"{max(turn[3] for turn in turns):.0f}")


def milliseconds_to_first_result(command: list[str]) -> float:
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None and b"insert" in next(line for line in process.stdout if b"sync" not in line)
        return 1_000 * (time.perf_counter() - began)


def start_up(recant: Path) -> None:
    print_header("Milliseconds from starting the process to its first result, of 20 runs.", "workers", "median", "most")
    query = Path(__file__).parent.parent / "examples/levels/busy.sql"
    for workers in ["1", "2"]:
        times = [
            milliseconds_to_first_result([str(recant), "run", str(query), "--workers", workers]) for _ in range(20)
        ]
        print_row(workers, f"{statistics.median(times):.1f}", f"{max(times):.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        from_csv(Path(sys.argv[1]), int(sys.argv[2]), Path(scratch))
    start_up(Path(sys.argv[1]))
