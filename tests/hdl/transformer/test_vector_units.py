"""Each unit that takes a stream, against its golden twin, with stalls on both sides."""

import numpy as np
import pytest
from berts import TINY, extreme_readings, random_readings, random_transformer
from streams import run

from nilm_fpga.golden.transformer import operations
from nilm_fpga.golden.transformer.formats import SHARE_FRACTION, WIDE, length_bits
from nilm_fpga.golden.transformer.graph import ENCODINGS
from nilm_fpga.golden.transformer.parameters import parameters
from nilm_fpga.hdl.transformer.activations import Exponentiate, LookUp, narrower, sharer
from nilm_fpga.hdl.transformer.embedding import Embedding, Neighbours, encoder, pooler
from nilm_fpga.hdl.transformer.norm import Affine, normaliser

paces = pytest.mark.parametrize("pace", [(1, 1), (0.6, 0.5)], ids=str)
EDGES = [WIDE.min, WIDE.max, 0, -1]


def wide_rows(width, spreads=(3, 100, 5000, 100_000)):
    rng = np.random.default_rng(0)
    edges = [np.full(width, WIDE.min), np.resize(EDGES[:2], width), [WIDE.max] + [WIDE.min] * (width - 1)]
    return np.array([*(rng.integers(-spread, spread, width) for spread in spreads), *edges])


def check(stage, beats, expected, pace, latency, **options):
    """`latency` runs from the first beat, where nothing stalls."""
    beats, expected = np.asarray(beats).tolist(), np.asarray(expected).tolist()
    cycles, results = zip(
        *run(stage, beats, len(expected), pace, before_reset=beats[:3], linger=30, **options), strict=True
    )
    assert [each if isinstance(each, int) else list(each) for each in results] == expected
    assert pace != (1, 1) or cycles[0] == latency


@paces
@pytest.mark.parametrize(("encoding", "latency"), list(zip(ENCODINGS, (3, 18), strict=True)))
def test_encoder(encoding, latency, pace):
    windows = [*extreme_readings(TINY), [4, 5, 5999, 6000, 6001, -3] * 2]
    levels = [getattr(operations, encoding)(np.array(window)) for window in windows]
    check(encoder(encoding, 12), np.ravel(windows), np.ravel(levels), pace, 11 + latency)


@paces
def test_neighbours(pace):
    one = [[1, 1, 1, 2, 3, 4], [1, 2, 3, 4, 5, 6], [3, 4, 5, 6, 6, 6]]
    check(Neighbours(6), np.arange(1, 13), [*one, *np.add(one, 6)], pace, 4)


@paces
def test_pooler(pace):
    pairs = wide_rows(8).reshape(-1, 2)
    check(pooler(), pairs, operations.pool(pairs.ravel()), pace, 21)


def test_embedding():
    rng = np.random.default_rng(0)
    network, windows = random_transformer(rng), [*random_readings(rng, TINY), extreme_readings(TINY)[-1]]
    placed = [network.trace(window)["placed"] for window in windows]
    check(
        Embedding(TINY, network.encoding, parameters(network)),
        np.ravel(windows),
        np.ravel(placed),
        (0.6, 0.5),
        None,
    )


@paces
@pytest.mark.parametrize("width", [6, 32])
def test_normaliser(width, pace):
    rows = wide_rows(width)
    units = operations.norm(rows, np.int64(2**16), np.int64(0))
    check(normaliser(width), rows.ravel(), units.ravel(), pace, 2 * width - 1 + length_bits(width) + 37)


@paces
def test_affine(pace):
    network = random_transformer(np.random.default_rng(0))
    network.tensors["block1_norm1.gain"][:2], network.tensors["block1_norm1.offset"][:2] = (
        EDGES[:2],
        EDGES[:2],
    )
    rows = wide_rows(TINY.width, spreads=(3, 100, 5000, 100_000, 700))
    units = operations.norm(rows, np.int64(2**16), np.int64(0))
    expected = operations.norm(
        rows, network.tensors["block1_norm1.gain"], network.tensors["block1_norm1.offset"]
    )
    stage = Affine(parameters(network).norms, width=TINY.width, vectors=2)
    check(stage, units.reshape(2, -1).T, expected.reshape(2, -1).T, pace, 6, held=[(stage.first, TINY.width)])


@paces
def test_narrower(pace):
    values = np.array(
        [*EDGES, *(64 * step + near for step in (-128, -127, 0, 126, 127) for near in (-33, -32, 31, 32))]
    )
    check(narrower(), values, operations.narrow(values), pace, 1)


@paces
def test_look_up(pace):
    tables = np.random.default_rng(0).integers(-128, 128, (2, 1024))
    values, stage = wide_rows(8).ravel(), LookUp(tables.astype("i1").tobytes())
    check(stage, values, operations.look_up(values, tables[1]), pace, 2, held=[(stage.table, 1)])


@paces
def test_softmax(pace):
    scores = wide_rows(20, spreads=(3, 60, 200, 300, 100_000))
    terms = operations.exponentiate(scores)
    check(Exponentiate(20), scores.ravel(), terms.ravel(), pace, 19 + 6)
    check(sharer(20), terms.ravel(), 2**SHARE_FRACTION // terms.sum(axis=1), pace, 19 + 18)
