import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from berts import TINY, as_model, random_readings, random_transformer

from nilm_fpga.app.disaggregation import picture, workers
from nilm_fpga.app.disaggregation.running import disaggregate
from nilm_fpga.datasets.logs.log import Log
from nilm_fpga.golden.transformer.model import disaggregator_file

NAMES = ["fridge", "washer", "microwave", "dishwasher", "kettle", "tumble_dryer"]


@pytest.fixture
def log(tmp_path):
    """Simulated, across the autumn clock change: a fridge, a kettle, and half an hour of nothing."""
    at = np.arange(2400)
    watts = (
        150.0
        + 110 * (at % 400 < 150)
        + 2900 * (abs(at - 1900) < 15)
        + np.random.default_rng(0).uniform(0, 3, 2400)
    )
    times = pd.date_range("2025-10-26 00:30", periods=len(at), freq="6s", tz="Europe/Berlin")
    table = pd.DataFrame({"time": times, "power": watts}).drop(range(600, 900))
    table.to_csv(tmp_path / "log.csv", index=False)
    return table.reindex(at).assign(time=times)


def test_a_log_gives_a_table_a_plot_and_the_energies(log, run, tmp_path):
    status, result, _ = run(
        "disaggregate", "log.csv", "--timezone", "Europe/Berlin", "-o", "out.csv", "--json"
    )
    table = pd.read_csv(tmp_path / "out.csv")
    assert status == 0 and list(table) == [
        "time",
        *(column for name in NAMES for column in (name, f"{name}_on")),
    ]
    assert table["time"].tolist() == [time.isoformat() for time in log["time"]]
    assert table.drop(columns="time").isna().eq(log["power"].isna(), axis=0).all(axis=None)
    assert (table[NAMES].sum(axis=1) <= log["power"].fillna(0)).all()
    assert table["kettle_on"][1890:1910].all() and table["kettle_on"].sum() < 35
    assert table["fridge_on"][1210:1340].all() and not table["fridge_on"][1360:1590].any()
    assert result["kwh"] == pytest.approx((table[NAMES].sum() / 600_000).to_dict())
    assert result["mains_kwh"] == pytest.approx(log["power"].sum() / 600_000)
    assert (result["readings"], result["gap_readings"]) == (2400, 300)
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_it_runs_without_torch_and_without_times(tmp_path):
    (tmp_path / "log.csv").write_text("watts\n" + "300\n" * 24)
    code = "import sys; sys.modules['torch'] = None; from nilm_fpga.app.cli import main; main()"
    arguments = ["disaggregate", "log.csv", "--interval", "60", "-o", "out.csv"]
    subprocess.run([sys.executable, "-c", code, *arguments], cwd=tmp_path, check=True)
    table = pd.read_csv(tmp_path / "out.csv")
    assert (
        table.shape == (240, 12)
        and table.notna().all(axis=None)
        and not table[["kettle", "microwave"]].any(axis=None)
    )


def test_ten_minutes_get_no_answer_and_the_reason(run, tmp_path, caplog):
    (tmp_path / "log.csv").write_text("watts\n" + "200\n" * 40 + "2200\n" * 20 + "200\n" * 40)
    arguments = ["log.csv", "--interval", 6, "-o", "out.csv", "--no-plot", "--json"]
    status, result, _ = run("disaggregate", *arguments)
    assert status == 0 and pd.read_csv(tmp_path / "out.csv").isna().to_numpy().sum() == 100 * 12
    assert "minutes without a gap" in result["unanswered"] and "named for 10.0 minutes" in caplog.text
    assert (result["unanswered_readings"], result["gap_readings"]) == (100, 0)
    assert not any(result["kwh"].values()) and result["unassigned_kwh"] == pytest.approx(0.1)


def test_evaluate_says_why_a_short_log_is_scored_as_off(run, tmp_path, caplog):
    (tmp_path / "log.csv").write_text("mains,kettle\n" + "200,0\n" * 40 + "2200,2000\n" * 20)
    assert run("evaluate", "log.csv", "--interval", 6)[0] == 0
    assert "without a gap, so they are scored as off" in caplog.text


def test_no_answer_is_not_shown_as_zero_watts(tmp_path, monkeypatch):
    drawn, short = [], [200] * 100
    monkeypatch.setattr(picture, "timeline_picture", lambda timeline, title: drawn.append(timeline) or b"")
    disaggregate(Log(np.float32([*short, np.nan, *[200] * 300])), plot=tmp_path / "partly.png")
    mains, fridge, *_ = drawn[0].panels
    assert (np.isnan(mains.watts).sum(), np.isnan(fridge.watts).sum()) == (1, 101)
    disaggregate(Log(np.float32(short)), plot=tmp_path / "none.png", report=tmp_path / "none.html")
    page = (tmp_path / "none.html").read_text()
    assert len(drawn[1].panels) == 1 and "without a gap" in page and "microwave" not in page


def test_several_processes_give_what_one_does(monkeypatch):
    monkeypatch.setattr(workers, "cpu_count", lambda: 2)
    network = random_transformer(rng := np.random.default_rng(0))
    windows = random_readings(rng, network.shape, 17)
    assert np.array_equal(workers.on_all_cores(network)(windows), network(windows))


def test_float_is_close_to_fixed_point(log, run):
    fixed, floating = (
        run("disaggregate", "log.csv", "-o", f"{engine}.csv", "--no-plot", "--engine", engine, "--json")[1][
            "kwh"
        ]
        for engine in ("golden", "torch")
    )
    assert fixed != floating and fixed == pytest.approx(floating, rel=0.03)


def test_the_rtl_gives_the_same_table_and_verifies(run, tmp_path):
    network = random_transformer(np.random.default_rng(1), replace(TINY, window=4, heads=1, hidden=2))
    (tmp_path / "model").write_bytes(disaggregator_file(as_model(network)))
    (tmp_path / "log.csv").write_text("watts\n" + "".join(f"{9000 + 37 * n * n % 900}\n" for n in range(6)))
    common = ["log.csv", "--interval", 6, "--model", "model", "--profile", "small", "--engine"]
    for engine in ("golden", "amaranth"):
        assert run("disaggregate", *common, engine, "-o", engine, "--no-plot")[0] == 0
    assert (tmp_path / "amaranth").read_text() == (tmp_path / "golden").read_text()
    assert pd.read_csv(tmp_path / "golden").nunique().max() > 3
    status, result, _ = run("verify", *common, "amaranth", "--core", "disaggregator", "--json")
    assert (status, result["compared"], result["mismatches"]) == (0, 2, 0)
    assert result["latency_cycles"] == result["predicted_cycles"] == result["interval_cycles"]


@pytest.mark.parametrize("taken", ["out.csv", "out.png"])
def test_nothing_is_replaced_unasked(taken, log, run, tmp_path):
    (tmp_path / taken).write_text("mine")
    status, _, err = run("disaggregate", "log.csv", "-o", "out.csv")
    assert status == 2 and "--force" in err
    assert {path.name for path in tmp_path.iterdir()} == {"log.csv", taken}
    assert (tmp_path / taken).read_text() == "mine"


def test_the_log_is_not_replaced_even_by_force(log, run):
    status, _, err = run("disaggregate", "log.csv", "-o", "./log.csv", "--force")
    assert status == 2 and "different files" in err


def test_a_coarse_export_is_refused_with_both_intervals(shared_data, run):
    status, _, err = run(
        "disaggregate", shared_data / "as_saved" / "homewizard_p1_15min.csv", "-o", "out.csv"
    )
    assert status == 2 and "15 min" in err and "60 s" in err


def test_evaluate_knows_a_log_and_says_what_it_was_trained_on(shared_data, run):
    status, result, _ = run(
        "evaluate", shared_data / "power" / "ukdale_6s" / "house_1_2014-11-09.csv.gz", "--json"
    )
    (house,) = result["results"]
    assert (status, house["house"], house["trained_on"]) == (0, "ukdale/1", True)
    assert list(house["appliances"]) == NAMES[:4]
    assert house["mean"]["fixed"]["mae"] < house["mean"]["always_off"]["mae"]
