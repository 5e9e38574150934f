import gzip
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hdf5_files import save_hdf5

from nilm_fpga.datasets.delimited import chunks
from nilm_fpga.datasets.waveforms import pieces, sources
from nilm_fpga.datasets.waveforms.adc import digitise
from nilm_fpga.datasets.waveforms.pieces import open_recording
from nilm_fpga.datasets.waveforms.read import ReadOptions, read_recording
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.frontend.settings import Settings

RATE = 6000
DEFAULTS, SETTINGS = ReadOptions(), Settings()


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(pieces, "OPENING_ROWS", 2400)
    monkeypatch.setattr(pieces, "PIECE_SAMPLES", 1000)
    monkeypatch.setattr(sources, "_BLOCK_ROWS", 700)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 90_000)


def house(rows: int = 6000, rate: float = RATE) -> np.ndarray:
    """Time, voltage and current. Nothing is on for the first half, and then the house exports."""
    time = np.arange(rows) / rate
    wave = np.sin(2 * np.pi * 50 * time)
    current = 0.25 - 5 * wave * (np.arange(rows) > rows // 2)
    return np.column_stack([time.round(6), (325 * wave).round(2), current.round(3)])


def lines_of(table: np.ndarray) -> list[str]:
    return ["time,voltage,current", *(",".join(map(str, row)) for row in table.tolist())]


def write(path: Path, lines: list[str]) -> Path:
    path.write_text("\n".join(lines) + "\n")
    return path


def codes(path: Path, options: ReadOptions = DEFAULTS) -> np.ndarray:
    return np.hstack(list(open_recording(path, options, SETTINGS).pieces()))


def check_codes(found: np.ndarray, table: np.ndarray) -> None:
    # Half a code each from rounding the wave and its offset.
    units = [SETTINGS.volts_per_code, SETTINGS.amperes_per_code]
    assert found.shape == (2, len(table))
    assert np.abs(found.T - table[:, 1:] / units).max() <= 1


def structured(table: np.ndarray) -> np.ndarray:
    return np.rec.fromarrays(list(table.T[::-1]), dtype=[(name, float) for name in "ivt"])


WRITERS: dict[str, Callable[[Path, np.ndarray], object]] = {
    "plain.csv": lambda path, table: write(path, lines_of(table)),
    "windows.csv": lambda path, table: path.write_text(
        "\ufeffScope\r\n" + "\r\n# note\r\n".join(lines_of(table)).replace(",", ";").replace(".", ",")
    ),
    "typeset.csv": lambda path, table: write(path, [line.replace("-", "−") for line in lines_of(table)]),
    "spaces.txt": lambda path, table: np.savetxt(path, table, "%12.6f"),
    "sideways.csv": lambda path, table: np.savetxt(path, table.T, delimiter=","),
    "tall.npy": np.save,
    "wide.npy": lambda path, table: np.save(path, table.T.copy()),
    "fortran.npy": lambda path, table: np.save(path, np.asfortranarray(table)),
    "fields.npy": lambda path, table: np.save(path, structured(table)),
    "named.npz": lambda path, table: np.savez(path, v=table[:, 1], i=table[:, 2], fs=RATE),
    "matrix.h5": lambda path, table: save_hdf5(path, {"run/samples": table}),
    "fields.h5": lambda path, table: save_hdf5(path, {"run": structured(table)}),
    "floats.wav": lambda path, table: soundfile.write(path, table[:, 1:], RATE, "DOUBLE"),
    "Kettle_1800W_r1_MK2_20151009173102.flac": lambda path, table: soundfile.write(
        path, table[:, 1:] / (861.15, 60.2), RATE, "PCM_24"
    ),
}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_codes(tmp_path: Path, name: str, zipped: bool) -> None:
    path, table = tmp_path / name, house(5602)
    WRITERS[name](path, table)
    if zipped:
        contents, path = path.read_bytes(), tmp_path / f"{name}.gz"
        path.write_bytes(gzip.compress(contents, 1))
    recording, fractions = open_recording(path, ReadOptions(), SETTINGS), []
    found = list(recording.pieces(fractions.append))
    assert [len(voltage) for voltage, _ in found] == [1000] * 5 + [602]
    check_codes(np.hstack(found), table)
    assert recording.rate == pytest.approx(RATE, rel=2e-6)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


def test_a_short_file_equals_the_whole_reading(tmp_path: Path) -> None:
    path = write(tmp_path / "a.csv", lines_of(house(2000)))
    whole, recording = digitise(read_recording(path), SETTINGS), open_recording(path, ReadOptions(), SETTINGS)
    assert recording.rate == whole.rate
    for _ in range(2):
        assert np.array_equal(np.hstack(list(recording.pieces())), [whole.voltage, whole.current])


def test_cuts_do_not_change_averaged_codes(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    np.save(path := tmp_path / "a.npy", house(9001, 120_000)[:, 1:])
    options = ReadOptions(rate=120_000)
    assert open_recording(path, options, SETTINGS).rate == 40_000
    first = codes(path, options)
    monkeypatch.setattr(pieces, "PIECE_SAMPLES", 77)
    assert first.shape == (2, 3000)
    assert np.array_equal(codes(path, options), first)


@pytest.mark.parametrize("piece", [17, 1000])
def test_cuts_do_not_change_doubled_codes(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, piece: int
) -> None:
    np.save(path := tmp_path / "a.npy", house(2001, 3200))
    monkeypatch.setattr(pieces, "PIECE_SAMPLES", piece)
    whole = digitise(read_recording(path), SETTINGS)
    assert open_recording(path, DEFAULTS, SETTINGS).rate == whole.rate == pytest.approx(6400)
    assert np.array_equal(codes(path), [whole.voltage, whole.current])
    assert len(whole.voltage) == 4002


def test_at_a_high_rate_the_opening_holds_periods_and_a_piece_stays_small(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(pieces, "OPENING_ROWS", 26_000)
    monkeypatch.setattr(pieces, "_PIECE_ROWS", 10_000)
    monkeypatch.setattr(sources, "_BLOCK_ROWS", 50_000)
    table = house(300_000, 1e6)
    np.savez(path := tmp_path / "a.npz", v=table[:, 1], i=table[:, 2], fs=1e6)
    recording = open_recording(path, DEFAULTS, SETTINGS)
    assert recording.rate == 50_000
    assert [len(voltage) for voltage, _ in recording.pieces()] == [500] * 30


def test_an_offset_that_overflows_is_taken_out(tmp_path: Path) -> None:
    np.save(path := tmp_path / "a.npy", house() + np.array([0, 600, 200]))
    check_codes(codes(path, ReadOptions(None, None, 1, 1)), house() - np.array([0, 0, 0.25]))


@pytest.mark.parametrize("columns", [None, "current,voltage"])
def test_an_idle_current_and_a_power_cut(tmp_path: Path, columns: str | None) -> None:
    table = house()
    table[:500, 2] = 0.24  # its only step in the opening looks like a clock's
    table[:, 1] *= 0.5
    table[600:4000, 1] = 0
    np.save(path := tmp_path / "a.npy", structured(table))
    check_codes(codes(path, ReadOptions(rate=RATE, columns=columns)), table)


@pytest.mark.parametrize("row", [4000, 4321])  # at a cut, and within a piece
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda lines: lines[1:], "has a gap or an uneven step"),
        (lambda lines: ["0.1,1,1", *lines], "goes backwards"),
        (lambda lines: ["x,1,1", *lines[1:]], "the time is empty.*number"),
        (lambda lines: [lines[0] + "e", *lines[1:]], "the current is empty.*number"),
        (lambda lines: [lines[0] + "\0\0", *lines[1:]], "the current is empty.*number"),
    ],
)
def test_a_late_fault_names_its_line(
    tmp_path: Path, row: int, fault: Callable[[list[str]], list[str]], message: str
) -> None:
    lines = lines_of(house())
    path = write(tmp_path / "a.csv", [*lines[: row + 1], "", "# note", *fault(lines[row + 1 :])])
    found = open_recording(path, ReadOptions(), SETTINGS).pieces()
    next(found)
    with pytest.raises(InputError, match=rf"a\.csv: .*{message} at line {row + 4} "):
        list(found)


def test_a_change_of_rate_is_refused(tmp_path: Path) -> None:
    table = house()
    table[3000:, 0] = 0.5 + np.arange(3000) / 5000
    np.save(path := tmp_path / "a.npy", table)
    with pytest.raises(InputError, match=r"drifted from the opening's 6000.* Hz at sample 450\d"):
        codes(path)


def test_a_cut_gzip_file_is_refused(tmp_path: Path) -> None:
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress("\n".join(lines_of(house())).encode())[:-99])
    with pytest.raises(InputError, match="cut short"):
        codes(path)


@pytest.mark.parametrize("name", ["tall.npy", "matrix.h5", "floats.wav"])
def test_an_unzipped_copy_does_not_stay(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, name: str) -> None:
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    WRITERS[name](path := tmp_path / name, house())
    path.write_bytes(gzip.compress(path.read_bytes(), 1))
    check_codes(codes(path), house())
    assert list(tmp_path.iterdir()) == [path]


def test_columns_that_differ_in_length_late(tmp_path: Path) -> None:
    np.savez(path := tmp_path / "a.npz", v=house()[:, 1], i=house()[:-1, 2], fs=RATE)
    with pytest.raises(InputError, match="voltage 6000, current 5999"):
        open_recording(path, ReadOptions(), SETTINGS)


@pytest.mark.parametrize("name", ["plain.csv", "tall.npy", "tall.npy.gz", "matrix.h5", "floats.wav.gz"])
def test_memory_does_not_grow(tmp_path: Path, name: str) -> None:
    peaks = []
    for rows in (9000, 45_000):
        path = tmp_path / f"{rows}{name}"
        plain = tmp_path / name.removesuffix(".gz")
        WRITERS[plain.name](plain, house(rows))
        path.write_bytes(gzip.compress(plain.read_bytes(), 1) if ".gz" in name else plain.read_bytes())
        tracemalloc.start()
        assert sum(len(v) for v, _ in open_recording(path, ReadOptions(), SETTINGS).pieces()) == rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 300_000
