import numpy as np
import pytest

from nilm_fpga.app.monitoring.running import monitor
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.house.settings import Watch
from nilm_fpga.golden.house.tally import Tallier, Tally

RATE = 5000


def counted(tmp_path, level, *, hertz=50.0, sign=1):
    """The summary, and the true joules, for a motor whose voltage and current follow `level`."""
    angle = 2 * np.pi * hertz * np.arange(len(level)) / RATE
    voltage, current = 325 * np.sin(angle) * level, 10 * np.sin(angle - 0.6) * level
    np.savez(path := tmp_path / "dips.npz", voltage=voltage + 4, current=sign * current - 0.3, rate=RATE)
    return monitor(path, watch=Watch(reversed=sign < 0)), voltage @ current / RATE


@pytest.mark.parametrize("seed", range(24))
def test_dips_of_any_length_depth_and_phase_lose_no_energy(tmp_path, seed):
    rng, times = np.random.default_rng(seed), np.arange(5 * RATE) / RATE
    every, lasting = rng.choice([0.25, 0.45, 1.0]), rng.choice([0.003, 0.01, 0.03, 0.1])
    dipped = ((times + rng.uniform(0, 1)) % every < lasting) & (times > 0.5)
    level = np.where(dipped, rng.choice([0, 0, 0.1, 0.4, 0.7]), 1)
    summary, joules = counted(tmp_path, level, hertz=rng.choice([49.7, 50, 60]), sign=rng.choice([-1, 1]))
    assert summary.imported_kwh * 3.6e6 == pytest.approx(joules, rel=0.005)
    assert summary.exported_kwh * 3.6e6 < 0.001 * joules


@pytest.mark.parametrize("outage", [(1.23, 1.7), (2.01, 17.5), (3.3, 20)])
def test_an_outage_counts_for_nothing_and_the_time_around_it_does(tmp_path, outage):
    times = np.arange(20 * RATE) / RATE
    summary, joules = counted(tmp_path, (times < outage[0]) | (times >= outage[1]))
    assert summary.imported_kwh * 3.6e6 == pytest.approx(joules, rel=0.005)


def test_dips_leave_no_gap_in_the_readings(tmp_path):
    summary, joules = counted(tmp_path, np.arange(26 * RATE) % RATE < 0.97 * RATE)
    assert summary.readings.tolist() == pytest.approx([joules / 26] * 4, rel=0.01)


def test_the_tally_does_not_depend_on_where_the_pieces_are_cut():
    codes = np.random.default_rng(0).integers(-(2**15), 2**15, (2, 500))
    tallies = set()
    for cuts in ([], [1, 2, 3, 250], [499]):
        tallier = Tallier(Watch().registers(Settings(current_lead_s=9.3e-4), RATE))
        list(tallier.passing(tuple(piece) for piece in np.split(codes, cuts, axis=1)))
        tallies.add(tallier.at_end())
    assert len(tallies) == 1 and Tally() not in tallies
