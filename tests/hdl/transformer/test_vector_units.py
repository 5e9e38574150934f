"""Each pipe against its golden twin and its named latency, with gaps and after a reset in mid-row."""

import numpy as np
import pytest
from berts import TINY, extreme_readings, random_transformer
from streams import gaps, run

from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.golden.transformer import operations
from nilm_fpga.golden.transformer.formats import SHARE_FRACTION, WIDE
from nilm_fpga.golden.transformer.graph import ENCODINGS
from nilm_fpga.golden.transformer.parameters import parameters
from nilm_fpga.hdl.transformer.activations import LookUp, narrower
from nilm_fpga.hdl.transformer.embedding import Convolve, Neighbours, Place, encoder, pooler
from nilm_fpga.hdl.transformer.norm import Affine, normaliser
from nilm_fpga.hdl.transformer.softmax import Exponentiate, sharer

EDGES = [WIDE.min, WIDE.max, 0, -1]
NETWORK = random_transformer(np.random.default_rng(0))
LOADED, DENSE = parameters(NETWORK), (1, 1)


def wide_rows(width, spreads=(3, 100, 5000, 100_000)):
    rng = np.random.default_rng(0)
    edges = [np.full(width, WIDE.min), np.resize(EDGES[:2], width), [WIDE.max] + [WIDE.min] * (width - 1)]
    return np.array([*(rng.integers(-spread, spread, width) for spread in spreads), *edges])


def plain(payload):
    return payload if isinstance(payload, int) else [plain(each) for each in payload]


def check(pipe, beats, expected, pace, cycles, *, row=1, spacing=1, **options):
    """`cycles` is the latency from the last of the first `row` beats."""
    beats, expected = np.asarray(beats).tolist(), np.asarray(expected).tolist()
    options = {"before_reset": beats[:3], "linger": 30} | options
    seen = run(pipe, beats, len(expected), pace, spacing=spacing, **options)
    assert [plain(payload) for _, payload in seen] == expected
    assert pipe.latency == cycles
    assert pace != DENSE or seen[0][0] == (row - 1) * spacing + cycles


@gaps
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encoder(encoding, pace):
    windows = [*extreme_readings(TINY), [4, 5, 5999, 6000, 6001, -3] * 2]
    levels = [getattr(operations, encoding)(np.array(window)) for window in windows]
    pipe = encoder(encoding, 12, pace=1)
    check(pipe, np.ravel(windows), np.ravel(levels), pace, latency.encoder(encoding), row=12)


def test_neighbours():
    spans = [[1, 1, 1, 2, 3, 4], [1, 2, 3, 4, 5, 6], [3, 4, 5, 6, 6, 6]]
    check(Neighbours(6, pace=3), np.arange(1, 7), spans, DENSE, latency.NEIGHBOURS, row=4, spacing=3)


@gaps
def test_convolve(pace):
    spans = np.array([*extreme_readings(TINY)[:, :6], [9, -800, 70, 6000, -5, 4]])
    taps = NETWORK.tensors["features.weight"].T
    sums = np.stack([spans[:, :5] @ taps, spans[:, 1:] @ taps], axis=-1).reshape(-1, 2)
    check(Convolve(LOADED.taps), spans, sums, pace, latency.CONVOLVE, spacing=TINY.width)


@gaps
def test_pooler(pace):
    pairs = wide_rows(8).reshape(-1, 2)
    check(pooler(), pairs, operations.pool(pairs.ravel()), pace, latency.POOL)


@gaps
def test_place(pace):
    pooled = abs(wide_rows(TINY.width, spreads=(3, 5000, 100_000)))
    placed = operations.place(pooled, NETWORK.tensors["placed.weight"], NETWORK.tensors["placed.multiplier"])
    pipe = Place(LOADED.positions, LOADED.position_multipliers)
    check(pipe, pooled.ravel(), placed.ravel(), pace, latency.PLACE)


@pytest.mark.parametrize(("width", "pace"), [(6, (0.5, 1)), (26, DENSE), (32, DENSE)], ids=str)
def test_normaliser(width, pace):
    rows, spacing = wide_rows(width), -(-latency.row_spacing(width) // width)
    units = operations.norm(rows, np.int64(2**16), np.int64(0))
    beats, cycles = rows.reshape(-1, 1), latency.normaliser(width)
    check(normaliser(width, vectors=1), beats, units.reshape(-1, 1), pace, cycles, row=width, spacing=spacing)


@gaps
def test_affine(pace):
    network = random_transformer(np.random.default_rng(0))
    gain, offset = (network.tensors[f"block1_norm1.{part}"] for part in ("gain", "offset"))
    gain[:2], offset[:2] = EDGES[:2], EDGES[:2]
    rows = wide_rows(TINY.width, spreads=(3, 100, 5000, 100_000, 700))
    units, expected = operations.norm(rows, np.int64(2**16), np.int64(0)), operations.norm(rows, gain, offset)
    pipe = Affine(parameters(network).norms, width=TINY.width, vectors=2)
    held = [(pipe.first, TINY.width)]
    check(pipe, units.reshape(2, -1).T, expected.reshape(2, -1).T, pace, latency.AFFINE, held=held)


@gaps
def test_narrower(pace):
    near_ends = (64 * step + near for step in (-128, -127, 0, 126, 127) for near in (-33, -32, 31, 32))
    values = np.reshape([*EDGES, *near_ends], (-1, 2))
    check(narrower(2), values, operations.narrow(values), pace, latency.NARROW)


@gaps
def test_look_up(pace):
    tables = np.random.default_rng(0).integers(-128, 128, (2, 1024))
    values, pipe = wide_rows(8).reshape(-1, 2), LookUp(tables.astype("i1").tobytes(), vectors=2)
    check(pipe, values, operations.look_up(values, tables[1]), pace, latency.LOOK_UP, held=[(pipe.table, 1)])


@gaps
@pytest.mark.parametrize("span", [1, 2])
def test_softmax(span, pace):
    beats, sizes = latency.SHARE_SPACING, {"span": span, "vectors": 1}
    scores = wide_rows(row := span * beats, spreads=(3, 60, 200, 300, 100_000))
    terms = operations.exponentiate(scores)
    shares = 2**SHARE_FRACTION // terms.sum(axis=1, keepdims=True)
    scores, terms = (each.reshape(-1, span, 1) for each in (scores, terms))
    check(Exponentiate(row, **sizes), scores, terms, pace, latency.EXPONENTIATE, row=beats)
    check(sharer(row, **sizes), terms, shares, pace, latency.SHARES, row=beats)
