"""Writes swipes.csv: 2,000 made-up swipes over four days, of which a twentieth are reported hours late."""

import csv
from pathlib import Path
from random import Random

HOUR = 3_600
MARCH = 1_772_323_200
STATIONS = {
    "Boston": (42.36, -71.06),
    "Chicago": (41.88, -87.63),
    "Denver": (39.74, -104.99),
    "Miami": (25.76, -80.19),
    "Seattle": (47.61, -122.33),
    "Madrid": (40.42, -3.70),
    "Auckland": (-36.85, 174.76),
}
# The card, the station, the time and the delay.
Swipe = tuple[str, str, int, int]
PLANTED: list[Swipe] = [
    # A clone, used across the country within the hour.
    ("cloned", "Boston", 10 * HOUR, 0),
    ("cloned", "Seattle", 11 * HOUR, 0),
    # Without the late swipe, nothing looks wrong.
    ("hidden", "Miami", 20 * HOUR, 0),
    ("hidden", "Denver", 21 * HOUR, 5 * HOUR),
    # The late swipe is the one to flag, so the alert on the last is withdrawn.
    ("blamed", "Boston", 30 * HOUR, 0),
    ("blamed", "Seattle", 31 * HOUR, 4 * HOUR),
    ("blamed", "Seattle", 32 * HOUR, 0),
    # Halfway round the world: too fast in a day, and out of scope after 25 hours.
    ("antipodes", "Madrid", 5 * HOUR, 0),
    ("antipodes", "Auckland", 29 * HOUR, 0),
    ("antipodes", "Madrid", 54 * HOUR, 0),
]


def main() -> None:
    rng, homes = Random(2007), list(STATIONS)[:5]
    swipes = list(PLANTED)
    # On the third morning, many cards are used in Denver soon after they were at home.
    for card in range(0, 100, 5):
        at_home = 54 * HOUR + rng.randrange(4 * HOUR)
        swipes += [(f"c{card}", "Boston", at_home, 0), (f"c{card}", "Denver", at_home + 600, 0)]
    while len(swipes) < 2_000:
        card = rng.randrange(100)
        station = rng.choice(homes) if rng.random() < 0.08 else homes[card % 5]
        delay = rng.randrange(HOUR, 6 * HOUR) if rng.random() < 0.05 else rng.randrange(60)
        swipes.append((f"c{card}", station, rng.randrange(96 * HOUR), delay))
    with Path(__file__).with_name("swipes.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["card", "station", "lat", "lon", "swiped", "reported"])
        for card_name, station, time, delay in sorted(swipes, key=lambda swipe: swipe[2] + swipe[3]):
            writer.writerow([card_name, station, *STATIONS[station], MARCH + time, MARCH + time + delay])


if __name__ == "__main__":
    main()
