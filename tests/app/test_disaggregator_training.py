from dataclasses import replace

import authors
import numpy as np
import pandas as pd
import pytest
import torch

from nilm_fpga.app.disaggregation import training
from nilm_fpga.app.disaggregation.evaluation import crossval, evaluate
from nilm_fpga.app.disaggregation.training import train
from nilm_fpga.datasets.logs.hints import Hints
from nilm_fpga.golden.transformer.model import load_disaggregator
from nilm_fpga.golden.transformer.shape import Shape
from nilm_fpga.train.transformer import remixed
from nilm_fpga.train.transformer.recipe import PaperRecipe, RemixRecipe

SHAPE = Shape(window=32, width=16, depth=1, hidden=16, decoder=8)
QUICK = RemixRecipe(SHAPE, steps=150, batch=8, learning_rate=1e-2)
AS_PAPER = PaperRecipe(SHAPE, epochs=3, stride=4, learning_rate=5e-3)


@pytest.fixture(autouse=True)
def quick(monkeypatch, tmp_path):
    monkeypatch.setenv("NILM_FPGA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(training, "_CALIBRATION_WINDOWS", 64)


def write_house(path, seed, *, without=()):
    """Simulated: a fridge, and a pump that runs now and then."""
    rng, at = np.random.default_rng(seed), np.arange(1200)
    table = pd.DataFrame(
        {"Fridge": 120 * ((at + 7 * seed) % 26 < 13), "Pool pump": 900 * ((at + seed) % 61 < 6)}
    )
    table.insert(0, "Mains", table.sum(axis=1) + rng.integers(80, 86, len(at)))
    table.insert(0, "Time", pd.Timestamp("2025-03-01") + pd.to_timedelta(6 * at, unit="s"))
    path.parent.mkdir(parents=True, exist_ok=True)
    table.drop(columns=list(without)).to_csv(path, index=False)
    return path


@pytest.fixture
def redd(tmp_path):
    for number in (1, 2, 3):
        write_house(tmp_path / "redd" / f"house_{number}.csv", number)
    return tmp_path / "redd"


def test_a_users_own_appliances_are_learnt_and_survive_fixed_point(tmp_path):
    write_house(tmp_path / "own" / "home.csv", 1)
    write_house(tmp_path / "own" / "cabin.csv", 2, without=["Pool pump"])
    model = train(tmp_path / "own", tmp_path / "model", recipe=QUICK)
    assert [(each.name, each.limit) for each in model.appliances] == [("fridge", 400), ("pool_pump", 901)]
    (result,) = evaluate(write_house(tmp_path / "other.csv", 3), model=tmp_path / "model")
    assert not result.trained_on
    for scores in result.appliances.values():
        assert scores.fixed.f1 > 0.9 and scores.fixed.f1 == pytest.approx(scores.floating.f1, abs=0.01)
        assert scores.fixed.mae < scores.always_off.mae / 3 and scores.always_off.f1 == 0


def test_a_run_that_is_cut_off_resumes_to_the_same_model(redd, tmp_path, monkeypatch):
    recipe, loss, calls = replace(QUICK, steps=6), remixed._loss, []
    train(redd, tmp_path / "whole", recipe=recipe)

    def failing_once(*arguments):
        calls.append(None)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setenv("NILM_FPGA_CACHE", str(tmp_path / "other"))
    monkeypatch.setattr(remixed, "_SAVE_STEPS", 3)
    monkeypatch.setattr(remixed, "_loss", failing_once)
    with pytest.raises(KeyboardInterrupt):
        train(redd, tmp_path / "resumed", recipe=recipe)
    train(redd, tmp_path / "resumed", recipe=recipe)
    assert len(calls) == 5 + 3
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


def test_a_test_house_is_never_read_for_training(redd, tmp_path, run):
    (redd / "house_1.csv").write_text("not a log")
    (tmp_path / "manifest.csv").write_text("file,appliance\ncabin.csv,pool pump\n")
    sources = {"also": [write_house(tmp_path / "cabin.csv", 4), redd / "house_2.csv"], "plugs": tmp_path}
    trained_on = train(redd, tmp_path / "model", recipe=replace(QUICK, steps=1), **sources).trained_on
    assert (trained_on["houses"], trained_on["plugs"]) == (["redd/2", "redd/3", "cabin"], 1)
    status, _, err = run("train", "disaggregator", redd / "house_1.csv", "-o", "other")
    assert status == 2 and "only the paper's test houses" in err


def test_the_papers_protocol_scores_its_test_house_beside_its_figures(redd, tmp_path):
    (result,) = crossval(redd, recipe=AS_PAPER)
    scores = result.appliances["fridge"]
    assert (result.house, result.trained_on, scores.published.f1) == ("redd/1", False, 0.756)
    assert scores.fixed.f1 > 0.7 and scores.always_off.mae == pytest.approx(60, abs=1)


def test_more_epochs_go_on_from_fewer_and_fewer_start_afresh(redd, tmp_path):
    short, long = (replace(AS_PAPER, epochs=epochs, stride=32) for epochs in (1, 2))
    for name, recipe in {"short": short, "longer": long, "short again": short}.items():
        train(redd, tmp_path / name, recipe=recipe)
    assert (tmp_path / "short again").read_bytes() == (tmp_path / "short").read_bytes()
    for checkpoint in (tmp_path / "cache" / "checkpoints").iterdir():
        checkpoint.unlink()
    train(redd, tmp_path / "at once", recipe=long)
    assert (tmp_path / "at once").read_bytes() == (tmp_path / "longer").read_bytes()


def test_each_house_is_scored_by_a_model_that_never_saw_it(redd):
    results = crossval(redd, recipe=replace(QUICK, steps=1))
    assert [(each.house, each.trained_on) for each in results] == [(f"redd/{n}", False) for n in (1, 2, 3)]


def test_an_authors_checkpoint_is_imported(redd, tmp_path, run):
    torch.save(state := authors.random_checkpoint(), tmp_path / "best.pth")
    command = [
        "quantize",
        "best.pth",
        "--data",
        redd,
        "-o",
        "model.safetensors",
        "--appliance",
        "Refrigerator",
    ]
    status, _, err = run(*command)
    assert status == 2 and "--mean and the --deviation" in err
    assert run(*command, "--mean", 250, "--deviation", 300)[0] == 0

    readings = pd.read_csv(redd / "house_1.csv")["Mains"].to_numpy()[:320].reshape(-1, 32)
    exact = authors.forward(state, torch.tensor((readings - 250) / 300)).numpy() * 400
    watts, margins = (
        load_disaggregator(tmp_path / "model.safetensors").network(readings)[:, :, 0].transpose(2, 0, 1)
    )
    assert exact.std() > 20 and np.abs(watts - exact.clip(0, 400)).mean() < 1.5
    assert np.abs(margins - (exact - 50)).mean() < 1.5

    assert run("quantize", "model.safetensors", "--data", redd, "-o", "again.safetensors")[0] == 0
    assert (tmp_path / "again.safetensors").read_bytes() == (tmp_path / "model.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "disaggregator", "--image-only"], "--image-only does not apply to a disaggregator"),
        (["train", "classifier", "--interval", 6], "--interval does not apply to a classifier"),
        (["train", "classifier", "--month-first"], "does not apply to a classifier"),
        (["train", "disaggregator", "--epochs", 3], "--epochs with --paper"),
        (["train", "disaggregator", "--paper", "--batch", 3], "--batch without"),
        (["train", "disaggregator", "--paper", "--plugs", "plugs"], "--plugs does not go with --paper"),
        (["train", "disaggregator", "--appliance", "sauna"], "no house meters sauna"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(arguments, message, redd, run):
    status, _, err = run(*arguments, redd, "-o", "model")
    assert status == 2 and message in err


def test_the_last_epoch_is_kept_if_validation_never_sees_the_appliance_run(redd, tmp_path):
    table = pd.read_csv(redd / "house_2.csv")
    table.loc[:130, "Fridge"] = 0
    table.to_csv(redd / "house_2.csv", index=False)
    assert train(redd, tmp_path / "model", recipe=replace(AS_PAPER, stride=32)).trained_on["best_epoch"] == 3


@pytest.mark.parametrize(
    ("content", "message"), [(None, "no such file"), (b"PK cut", "not a BERT4NILM `state_dict`")]
)
def test_quantize_blames_the_checkpoint(content, message, redd, tmp_path, run):
    if content:
        (tmp_path / "best.pth").write_bytes(content)
    status, _, err = run(
        "quantize", "best.pth", "--data", redd, "-o", "m", "--appliance", "fridge", "--mean", 1
    )
    assert status == 2 and message in err


def test_evaluate_tells_a_faulty_manifest_from_a_log_by_its_header(tmp_path, run):
    (tmp_path / "set.csv").write_text("filename,appliance,house\na.csv,Fan,1\n")
    assert "names the columns file and appliance" in run("evaluate", "set.csv")[2]
    assert run("evaluate", write_house(tmp_path / "features_of_home.csv", 1))[0] == 0


def test_crossval_trains_on_further_houses_and_scores_none_of_them(redd):
    (result,) = crossval(redd / "house_2.csv", also=[redd], recipe=replace(QUICK, steps=1))
    assert (result.house, result.trained_on) == ("redd/2", False)


def test_the_options_for_a_users_log_do_not_spoil_further_logs(tmp_path, monkeypatch):
    table, seen = pd.read_csv(write_house(tmp_path / "neighbour.csv", 1)).drop(columns="Time"), []
    (tmp_path / "redd").mkdir()
    table.to_csv(tmp_path / "redd" / "house_2.csv", index=False)
    for name in ("mine", "cabin"):
        table.rename(columns={"Mains": "Clamp"}).to_csv(tmp_path / f"{name}.csv", index=False)

    def stop(logs, *_):
        seen[:] = [(each.name, each.interval) for each in logs]
        raise InterruptedError

    monkeypatch.setattr(training, "trained", stop)
    also = [tmp_path / name for name in ("redd", "neighbour.csv", "cabin.csv")]
    for hints, count in ((Hints(interval=60), 1), (Hints(interval=60, mains=("Clamp",), house="mine"), 3)):
        data = tmp_path / ("mine.csv" if hints.mains else "neighbour.csv")
        with pytest.raises(InterruptedError):
            train(data, tmp_path / "model", also=also[:count], hints=hints)
        assert seen[1:] == [("redd/2", 6), ("neighbour", 6), ("cabin", 60)][:count]
