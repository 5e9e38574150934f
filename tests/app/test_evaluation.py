import json
import shutil
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster

from nilm_fpga.app.evaluation import crossval, evaluate
from nilm_fpga.app.training import train, train_folds
from nilm_fpga.datasets.examples import read_examples
from nilm_fpga.datasets.simulated.sensor import simulate
from nilm_fpga.datasets.splits import HeldOut
from nilm_fpga.datasets.waveforms.appliances import APPLIANCES, CLASSES
from nilm_fpga.golden.cnn.parameters import parameter_bytes
from nilm_fpga.golden.errors import InputError, ToolError
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.model import save_model
from nilm_fpga.train import branches
from nilm_fpga.train.recipe import PAPER, PAPER_PERIODS, Recipe

QUICK = Recipe(epochs=1, draws=64, copies=1, simulated=2, tuning_steps=2, meter_steps=30)


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("NILM_FPGA_CACHE", str(tmp_path / "cache"))


def test_a_fold_owes_nothing_to_its_held_out_house(simulated_set):
    examples = read_examples(simulated_set, Settings())
    swapped = [
        replace(examples[-1], label=replace(example.label, appliance="Kiln"))
        if example.label.house == "A"
        else example
        for example in examples
    ]

    def trained(examples, name):
        house = HeldOut(name)
        folds = train_folds(examples, [house], Settings(), QUICK)
        networks = [folds.trained(branch, house) for branch in ("image", "meter")]
        weights = [parameter_bytes(each.branch.network) for each in networks]
        return networks[0].classes, weights, folds.decision(folds.branches, house)

    classes, _, decision = first = trained(examples, "A")
    assert (classes, decision.threshold > 0) == (CLASSES, True)
    assert first == trained(swapped, "A")
    assert trained(examples, "B") != trained(swapped, "B")


def test_a_fold_owes_nothing_to_its_held_out_device(simulated_set):
    first, *rest = read_examples(simulated_set, Settings())
    device = HeldOut(first.label.house, first.label.device)

    def trained(example):
        folds = train_folds([example, *rest], [device], Settings(), QUICK)
        weights = [parameter_bytes(folds.trained(branch, device).branch.network) for branch in folds.branches]
        return weights, folds.decision(folds.branches, device)

    assert trained(first) == trained(replace(rest[-1], label=first.label))


def test_one_house_in_class_folders_is_split_by_device_or_recording_and_says_which(run, tmp_path, caplog):
    rng = np.random.default_rng(0)
    for appliance, device, number in product(("Heater", "Laptop"), "ab", (1, 2)):
        recording = simulate(appliance, rng, rate=4000)
        for folder in (f"devices/{appliance}/{device}", f"files/{appliance}"):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            np.savez(tmp_path / folder / f"{device}{number}.npz", **asdict(recording))
    recipe = replace(PAPER, epochs=1, tuning_steps=1)
    assert [result.split for result in crossval(tmp_path / "devices", recipe=recipe)] == ["device"]
    assert "near copies" not in caplog.text
    (result,) = crossval(tmp_path / "files", recipe=recipe)
    assert (result.split, result.scored) == ("recording", 8)
    assert "split by recording" in caplog.text
    assert "8 of 8 recordings scored" in run("evaluate", tmp_path / "files")[1]


@pytest.mark.parametrize("command", [crossval, partial(train, output=Path("never written"))])
def test_further_recordings_share_a_devices_fold_and_a_class_spelling(command, tmp_path, monkeypatch):
    rng, labels = np.random.default_rng(0), []
    for part, kettle in (("scored", "Kettle"), ("further", "kettle")):
        (tmp_path / part).mkdir()
        rows = ["file,appliance,device,house"]
        for appliance, device in product(("Heater", "Laptop"), "ab"):
            np.savez(
                tmp_path / part / f"{appliance}{device}.npz", **asdict(simulate(appliance, rng, rate=4000))
            )
            name = kettle if appliance == "Heater" else appliance
            rows.append(f"{appliance}{device}.npz,{name},{appliance} {device},home")
        (tmp_path / part / "manifest.csv").write_text("\n".join(rows))

    def stop(examples, *_):
        labels.extend((example.label.house, example.label.appliance) for example in examples)
        raise InterruptedError

    monkeypatch.setattr("nilm_fpga.app.evaluation.train_folds", stop)
    monkeypatch.setattr("nilm_fpga.app.training.train_folds", stop)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InterruptedError):
        command(tmp_path / "scored", also=tmp_path / "further")
    assert labels[4:] == labels[:4] and len({fold for fold, _ in labels}) > 1


def test_train_fits_no_fold_that_knows_none_of_its_held_out_classes(simulated_set, tmp_path, monkeypatch):
    data, real, fitted = shutil.copytree(simulated_set, tmp_path / "data"), branches._train, []
    rows = [f"{n}.npy,thing {n},house {n},4000" for n in (1, 2, 3)]
    (data / "manifest.csv").write_text("\n".join(["file,appliance,house,rate", *rows]))
    for n in (1, 2, 3):
        recording = simulate("Heater", np.random.default_rng(n), rate=4000)
        np.save(data / f"{n}.npy", [recording.voltage, recording.current])
    monkeypatch.setattr(branches, "_train", lambda *given: fitted.append(given[0]) or real(*given))
    model = train(data, tmp_path / "model", recipe=QUICK)
    assert (fitted, model.decision.threshold) == (["image", "meter"], 0)


def test_crossval_learns_what_other_houses_have_and_no_more(simulated_set):
    recipe = replace(PAPER, epochs=60, tuning_steps=10, meter_steps=200)
    results = crossval(simulated_set, recipe=recipe)
    assert [result.branches for result in results] == [("image", "meter"), ("image",), ("meter",)]
    for result in results:
        assert (result.recordings, result.scored, result.refused) == (40, 40, 0)
        for scores in (result.fixed, result.floating):
            assert scores.f_score_by_class["Vacuum"] == 0
            assert scores.f_score_by_class["Laptop"] > 0.6
        assert result.agreement > 0.8


def test_an_interrupted_run_resumes_and_a_cluster_gives_the_same(simulated_set, monkeypatch, tmp_path):
    real, calls = branches._train, []

    def interrupted_once(*arguments):
        calls.append(arguments)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(branches, "_train", interrupted_once)
        with pytest.raises(KeyboardInterrupt):
            crossval(simulated_set, recipe=QUICK)
        resumed = crossval(simulated_set, recipe=QUICK)
    assert len(calls) == 2 * (3 + 3) + 1  # each house and each pair left out, and the one that was cut off

    monkeypatch.setenv("NILM_FPGA_CACHE", str(tmp_path / "second"))
    # Its worker lives in this process, which spares it the import of torch. Tasks still travel over TCP.
    place = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=2, **place) as cluster:
        assert crossval(simulated_set, recipe=QUICK, scheduler=cluster.scheduler_address) == resumed
        assert cluster.scheduler.n_tasks >= 12
    monkeypatch.setenv("NILM_FPGA_CACHE", str(tmp_path / "third"))
    assert crossval(simulated_set, recipe=QUICK, jobs=2) == resumed


def test_a_bad_scheduler_address_is_named(simulated_set):
    with pytest.raises(ToolError, match="no Dask scheduler"):
        crossval(simulated_set, recipe=QUICK, scheduler="nonsense://127.0.0.1")


def test_the_papers_protocol_scores_both_campaigns_at_three_lengths(tmp_path):
    rng = np.random.default_rng(0)
    for name, ids in (("meta_2014.json", (1, 2)), ("meta_2017.json", (1075, 1076))):
        records = []
        for number, appliance in zip(ids, ("Heater", "Laptop"), strict=True):
            records.append(
                {"id": str(number), "meta": {"appliance": {"type": appliance}, "location": "house1"}}
            )
            recording = simulate(appliance, rng, rate=30_000)
            np.savetxt(tmp_path / f"{number}.csv", np.c_[recording.current, recording.voltage], "%.4f", ",")
        (tmp_path / name).write_text(json.dumps(records))
    results = crossval(tmp_path, periods=PAPER_PERIODS, recipe=replace(PAPER, epochs=1, tuning_steps=1))
    assert [
        (result.periods, result.group, result.branches, result.scored, result.refused) for result in results
    ] == [(periods, group, ("image",), 2, 0) for periods in (5, 10, 20) for group in ("PLAID 1", "PLAID 2")]


def test_a_table_of_features_scores_the_meter_alone_and_makes_no_model(shared_data, tmp_path):
    header, *rows = (shared_data / "plaid" / "features.csv").read_text().splitlines()
    table = tmp_path / "features.csv"
    table.write_text(
        "\n".join([header, *(row for row in rows if "-house3," in row or "plaid2-house4," in row)])
    )
    results = crossval(table, recipe=replace(QUICK, meter_steps=200))
    assert [(result.group, result.branches) for result in results] == [
        ("PLAID 1", ("meter",)),
        ("PLAID 2", ("meter",)),
    ]
    assert results[1].fixed.f_score_by_class["Compact Fluorescent Lamp"] > 0.5
    assert not any("unknown" in result.fixed.labels for result in results)
    with pytest.raises(InputError, match="needs recordings"):
        train(table, tmp_path / "model", recipe=QUICK)


def test_refused_and_unknown_count_as_wrong_and_trained_houses_are_named(simulated_set, tmp_path, caplog):
    data = shutil.copytree(simulated_set, tmp_path / "data")
    np.save(data / "1.npy", np.load(data / "1.npy") * [[1], [0]])
    (data / "manifest.csv").write_text((data / "manifest.csv").read_text().replace("Vacuum", "other"))
    model = train(data, tmp_path / "model", recipe=QUICK)
    assert (model.trained_on["houses"], model.trained_on["recordings"]) == (["A", "B", "C"], 35)
    assert (model.classes, model.image_classes) == (CLASSES, APPLIANCES)

    for name, threshold in (("bold", 0), ("shy", 2**15 + 1)):
        save_model(replace(model, decision=replace(model.decision, threshold=threshold)), tmp_path / name)
    (bold,), (shy,) = (evaluate(data, model=tmp_path / name) for name in ("bold", "shy"))
    assert (bold.scored, bold.refused, bold.others_caught, bold.right_answers_lost) == (36, 1, 0, 0)
    assert bold.fixed.confusion[bold.fixed.labels.index("Fridge")][bold.fixed.labels.index("(refused)")] == 1
    assert (shy.fixed.accuracy, shy.others_caught, shy.other_devices) == (0, 4, (4, 4))
    assert shy.confident == 0
    assert shy.right_answers_lost == round(36 * bold.fixed.accuracy) > 0
    assert "trained on 3 of these houses" in caplog.text
    assert "no load" in caplog.text


@pytest.mark.parametrize("image_only", [False, True])
def test_the_shipped_model_agrees_with_its_float_twin_on_measured_recordings(
    shared_data, image_only, tmp_path
):
    """On every fifth recording. The benchmark holds all 547 to the same bound."""
    header, *rows = (shared_data / "waveforms/manifest.csv").read_text().splitlines()
    (tmp_path / "manifest.csv").write_text(f"\n{shared_data}/waveforms/".join([header, *rows[::5]]))
    (result,) = evaluate(tmp_path, image_only=image_only)
    assert (result.recordings, result.refused) == (110, 0)
    assert result.agreement >= 0.98
