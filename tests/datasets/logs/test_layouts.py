"""One true series in random layouts gives its energy or a refusal, and never another number."""

import csv
import io
import random

import numpy as np
import pandas as pd

from nilm_fpga.golden.errors import InputError

ROWS = 120
TIMES = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%d.%m.%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%Y%m%d%H%M%S",
]
PHASES = [("L1", "L2", "L3"), ("phase A", "phase B", "phase C"), ("mains_1", "mains_2")]


def word(rng):
    return "".join(rng.choices("bcdfgkrzäéo", k=rng.randint(4, 8)))


def sources(rng, watts):
    """Each source's watts by its name, among which the mains is whole or in phases."""
    if rng.random() < 0.5:
        found = {rng.choice(["mains", "grid", "house", "total", "aggregate"]): watts}
    else:
        phases = rng.choice(PHASES)
        shares = np.array([rng.uniform(1, rng.choice([1, 4])) for _ in phases])
        found = {phase: watts * share / shares.sum() for phase, share in zip(phases, shares, strict=True)}
    for name in rng.sample(["fridge", "kettle", "Küche", word(rng)], rng.randint(0, 2)):
        found[name] = watts * rng.uniform(0.05, 0.4)
    return dict(rng.sample(list(found.items()), len(found)))


def readings(rng, watts):
    """A row for each source, quantity and time."""
    unit, named = rng.choice(["W", "kW"]), rng.random() < 0.6
    power = rng.choice(["power", "Active Power", "Leistung"]) + f" ({unit})" * named
    extras, parts = rng.sample(["voltage", "current", "energy", "frequency"], rng.randint(0, 3)), []
    for source, own in sources(rng, watts).items():
        values = {"voltage": 231 - own / 900, "current": own / 230, "energy": 812 + own.cumsum() / 6e5}
        values |= {"frequency": 50 + own % 3 / 100, power: own / (1000 if unit == "kW" else 1)}
        for quantity in [*extras, power]:
            cells = {"step": range(ROWS), "source": source, "quantity": quantity}
            parts.append(pd.DataFrame(cells | {"value": values[quantity].round(5)}))
    return pd.concat(parts, ignore_index=True)


def laid_out(rng, table):
    """Each of source and quantity is in the header or has a column of any name."""
    shape = rng.choice(["wide", "source", "quantity", "both", "joined"])
    if shape in ("wide", "joined"):
        table = table.assign(source=table["source"] + " " + table.pop("quantity"))
    across = {"wide": "source", "source": "quantity", "quantity": "source"}.get(shape)
    labels = [name for name in ("source", "quantity") if name in table and name != across]
    if across:
        table = table.pivot(index=[*labels, "step"], columns=across, values="value").reset_index()
    if rng.random() < 0.6:
        table = table.sort_values("step", kind="stable", ascending=rng.random() < 0.8)
    seconds = 6.0 * table.pop("step")
    if labels and rng.random() < 0.3:  # polled one after another
        seconds += table.groupby(labels).ngroup() * rng.choice([0.02, 0.2])
    if rng.random() < 0.3:
        table[word(rng)] = np.where(seconds < 200, "low", "high") if rng.random() < 0.5 else "ok"
    times = pd.Timestamp("2025-03-17 12:00") + pd.to_timedelta(seconds, unit="s")
    cells = times.dt.strftime(rng.choice(TIMES)) if rng.random() < 0.8 else seconds + 1_742_212_800
    table.insert(rng.choice([0, len(table.columns)]), rng.choice(["time", "Timestamp", "Zeit"]), cells)
    names = {
        label: rng.choice([word(rng), word(rng), label, "name"][: 4 - n]) for n, label in enumerate(labels)
    }
    return table.rename(columns=names | {"value": rng.choice(["value", "_value", "reading", word(rng)])})


def saved(rng, table):
    separator = rng.choice(",,;\t|")
    text = io.StringIO(newline="")
    text.write(rng.choice(["", "", "Export of Zähler 7\n\n"]))
    table.to_csv(
        text,
        sep=separator,
        decimal=rng.choice(".," if separator in ";\t" else "."),
        index=False,
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=rng.choice(["\n", "\r\n"]),
    )
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def example(seed):
    rng = random.Random(seed)
    steps = np.repeat(rng.choices([0, 0, 90, 2100], k=ROWS // 10), 10)
    watts = rng.uniform(150, 600) + steps + np.array([rng.uniform(0, 9) for _ in range(ROWS)])
    return saved(rng, laid_out(rng, readings(rng, watts))), watts.sum()


def test_any_layout_gives_the_true_energy_or_a_refusal(read):
    right, seeds = 0, range(120)
    for seed in seeds:
        contents, total = example(seed)
        try:
            mains = read(contents).mains
        except InputError:
            continue
        assert abs(np.nansum(mains) / total - 1) < 1e-3, seed
        right += 1
    assert right >= 0.9 * len(seeds)
