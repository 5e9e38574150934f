import numpy as np
import pytest
from scipy import special

from nilm_fpga.golden.transformer import operations
from nilm_fpga.golden.transformer.formats import WIDE
from nilm_fpga.golden.transformer.tables import TERMS

RNG = np.random.default_rng(0)


def test_the_terms_are_the_rounded_exponential_down_to_nothing():
    assert np.abs(TERMS - 127 * 256 * np.exp(-np.arange(512) / 32)).max() < 1.5
    assert (TERMS[0], TERMS[-1]) == (127 * 256, 0)


def test_a_long_faint_tail_keeps_its_weight():
    terms = operations.exponentiate(np.array([0] + [-6 * 32] * 239))
    assert terms[0] == 127 and terms[1:].sum() == pytest.approx(239 * 127 * np.exp(-6), abs=1.5)


def test_the_papers_input_drops_noise_and_is_clipped():
    assert operations.clip(np.array([-300, 4, 5, 6000, 6001])).tolist() == [0, 0, 5, 6000, 6000]


def test_our_input_is_the_root_above_the_standing_load():
    assert operations.root(np.array([-300, -200, -298, 32767])).tolist() == [0, 1280, 181, 23275]
    assert operations.root(np.array([-32768, 32767])).tolist() == [0, 32767]


def test_the_embedding_repeats_the_edges():
    picks = np.eye(5, dtype=np.int64)[[0, 4]]
    result = operations.embed(np.array([1, 2, 3, 4]), picks, np.array([0, 10]), np.array(256), np.array(8))
    assert result.T.tolist() == [[1, 1, 1, 2], [13, 14, 14, 14]]


def test_pooling_is_the_length_of_each_pair_rounded_down():
    features = np.array([[3, WIDE.min, 1], [-4, WIDE.min, 1]])
    assert operations.pool(features).tolist() == [[5, 185363, 1]]


@pytest.mark.parametrize("terms", [1024, 2048])
def test_the_longest_sums_are_exact(terms):
    operands = np.array([[-128] * (terms - 1) + [1], [127] * terms])
    weight = np.array([[-127] * terms, [127] * (terms - 1) + [126]])
    sums = operands @ weight.T
    for row in range(2):  # the bias leaves only the lowest bits, where a float would be wrong
        result = operations.dense(operands, weight, 7 - sums[row], np.array(256), np.array(8))
        assert result[row].tolist() == [7, 7]


@pytest.mark.parametrize("width", [6, 64, 256])
@pytest.mark.parametrize("spread", [500, 30_000])
def test_the_norm_is_within_a_quarter_of_an_operands_step(width, spread):
    values = RNG.normal(spread / 2, spread, (50, width)).clip(-1e5, 1e5).astype(np.int64)
    gains, offsets = RNG.uniform(-2000, 2000, width), RNG.integers(-999, 999, width)
    exact = (values - values.mean(1, keepdims=True)) / values.std(1, keepdims=True) * gains + offsets
    result = operations.norm(values, np.rint(gains * width**0.5).astype(np.int64), offsets)
    assert np.abs(result - exact).max() < 16


def test_a_constant_row_is_normalised_to_the_offsets():
    offsets = np.array([5, -7, 0, 9])
    assert operations.norm(np.full((1, 4), 12345), np.full(4, 9000), offsets).tolist() == [offsets.tolist()]


def test_attention_is_close_to_float_for_each_head():
    queries, keys, values = RNG.integers(-127, 128, (3, 40, 16))
    multipliers = np.array([300, 150])
    scores = operations.score(queries, keys, multipliers, np.array([16, 16]), heads=2)
    context = operations.narrow(operations.attend(operations.exponentiate(scores), values))
    for head, own in enumerate((slice(0, 8), slice(8, 16))):
        weights = special.softmax(queries[:, own] @ keys[:, own].T * multipliers[head] / 2**21, axis=1)
        assert np.abs(context[:, own] - weights @ values[:, own]).max() < 3


def test_narrowing_rounds_to_nearest_and_never_gives_minus_128():
    assert operations.narrow(np.array([31, 32, -32, -33, WIDE.max, WIDE.min])).tolist() == [
        0,
        1,
        0,
        -1,
        127,
        -127,
    ]


def test_a_table_holds_its_ends_beyond_them():
    arguments = np.array([WIDE.min, -1, 0, 64, WIDE.max])
    assert operations.look_up(arguments, np.arange(1024)).tolist() == [0, 511, 512, 513, 1023]
