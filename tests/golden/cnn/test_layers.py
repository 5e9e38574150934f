from dataclasses import replace

import networks
import numpy as np
import pytest

from nilm_fpga.golden.arith.requantise import accumulator
from nilm_fpga.golden.cnn.layers import LAYERS, AvgPool, Conv, MaxPool, Relu
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.frontend.image import PIXEL
from nilm_fpga.golden.identity import Identity
from nilm_fpga.golden.model import load_model, save_model


def test_a_convolution_worked_by_hand():
    weight = np.array([[[1, 2], [3, 4]], [[-1, 0], [0, 0]], [[127, 127], [127, 127]]])[..., None]
    conv = Conv("conv", weight, np.array([3, 0, 0]), np.array([128, 128, 256]), np.full(3, 8), bits=9)
    result = conv(np.arange(1, 10).reshape(1, 3, 3, 1))
    assert result[0, :, :, 0].tolist() == [[20, 25], [35, 40]]
    assert result[0, :, :, 1].tolist() == [[-1, -1], [-2, -3]]  # rounded down
    assert result[0, :, :, 2].tolist() == [[255, 255], [255, 255]]  # saturated


def test_pooling_drops_the_odd_edge_and_relu_the_sign():
    values = np.arange(25).reshape(1, 5, 5, 1) - 10
    assert MaxPool("pool", 2, 2)(values).ravel().tolist() == [-4, -2, 6, 8]
    assert Relu("relu")(values).ravel()[8:13].tolist() == [0, 0, 0, 1, 2]


@pytest.mark.parametrize(
    ("kernel", "total", "mean"),
    [(2, 5, 1), (2, 6, 2), (2, -6, -1), (2, -7, -2), (3, 4, 0), (3, 5, 1), (3, -4, 0), (3, -5, -1)],
)
def test_a_mean_is_rounded_to_nearest_and_a_half_up(kernel, total, mean):
    values = np.zeros((1, kernel, kernel, 1), np.int64)
    values[0, -1, 0] = total
    assert AvgPool("pool", kernel, 1)(values).item() == mean


def test_the_accumulator_is_just_wide_enough():
    assert accumulator(PIXEL, 9).bits == 20  # 9 × 255 × 127 = 291,465
    assert accumulator(PIXEL, 1458).bits == 27


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"weight": np.full((2, 3, 3, 1), -128)}, "outside ±127"),
        ({"weight": np.zeros((2, 3, 3, 2), int)}, "do not fit 1 channels"),
        ({"bias": np.array([0, 2**23])}, "outside its format"),
        ({"shift": np.array([8, 9])}, "outside its format"),
        ({"bits": 12}, "at most 8"),
        ({"stride": 0}, "does not fit"),
        ({"name": "x; endmodule"}, "layer names"),
    ],
)
def test_what_the_hardware_would_cut_is_refused(change, cause):
    network = networks.tiny()
    with pytest.raises(InputError, match=cause):
        replace(network, layers=(replace(network.layers[0], **change), *network.layers[1:]))


def test_a_layer_type_that_is_not_declared_is_refused_and_not_taken_for_its_parent():
    with pytest.raises(InputError, match="layer low: no operation is declared for MinPool, only for Conv"):
        networks.with_min_pool()


def test_one_entry_puts_a_layer_type_in_model_files_and_in_a_cores_identity(tmp_path, monkeypatch):
    monkeypatch.setitem(LAYERS, networks.MinPool, "min_pool")
    model = networks.model(networks.with_min_pool())
    save_model(model, tmp_path / "model.safetensors")
    assert load_model(tmp_path / "model.safetensors").network.layers[0] == networks.MinPool("low", 2, 2)
    with_max_pool = networks.model(networks.build(4, [("pool", 2, 2)], 2))
    assert Identity.of("cnn", model).shape != Identity.of("cnn", with_max_pool).shape


def test_a_model_file_with_an_unknown_operation_is_refused_by_name(tmp_path, monkeypatch):
    with monkeypatch.context() as later_version:
        later_version.setitem(LAYERS, networks.MinPool, "min_pool")
        save_model(networks.model(networks.with_min_pool()), tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="layer low: the operation 'min_pool' is not one of conv, dense"):
        load_model(tmp_path / "model.safetensors")
