import numpy as np
from timeline import Timeline, spaced, timed
from waves import codes

from nilm_fpga.golden.arith.logarithm import LOG_FRACTION
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.frontend.windows import windows
from nilm_fpga.golden.meter.formulas import (
    FEATURE,
    FEATURES,
    FORMULA_FRACTION,
    GAINS,
    MOMENTS,
    QUANTITIES,
    READINGS,
    Formula,
)
from nilm_fpga.golden.meter.meter import evaluate_formulas, meter
from nilm_fpga.golden.plan.classifier import latency
from nilm_fpga.hdl.meter.formulas import EvaluateFormulas

REGISTERS = Settings(periods=1).registers(4000)
TYPICAL = meter(next(windows(*codes(4000, periods=3, dirt=0.02), REGISTERS)), REGISTERS).logarithms
FORMULAS = [*(QUANTITIES[feature.quantity] for feature in FEATURES), *READINGS.values()]
LAST_TERMS = latency.SCRIPT + latency.TERM_PACE * (np.cumsum([len(each.halves) for each in FORMULAS]) - 1)


def check(cases, gap=0):
    """Each case is the logarithms of the moments. The current leads in every second. Gives the features."""
    stage, features, readings = EvaluateFormulas(), [], []
    timeline, start = Timeline(stage), 61
    timeline.set(0, stage.gains, [getattr(REGISTERS, name) for name in GAINS])
    timeline.send(stage.i, range(len(MOMENTS) + 3), [*TYPICAL.tolist(), 1, 2, 3])
    timeline.reset(60)
    seen = [timeline.watch(port, since=start) for port in (stage.o, stage.readings)]
    for number, logarithms in enumerate(cases):
        timeline.set(start, stage.leading, number % 2)
        timeline.send(stage.i, cycles := spaced(start, len(MOMENTS), gap=gap), logarithms.tolist())
        floats, encoded = evaluate_formulas(logarithms, REGISTERS, -1 if number % 2 else 1)
        first, then = np.split(cycles[-1] + LAST_TERMS, [len(FEATURES)])
        features += timed(first + latency.FEATURE, encoded)
        readings += timed(then + latency.READING, floats.view(np.uint32))
        start = readings[-1][0] + 1
    timeline.expect(start, stage.readings.valid, 0)
    timeline.run(20)
    assert seen == [features, readings]
    return np.array([value for _, value in features]).reshape(len(cases), -1)


def test_logarithms_near_and_far_from_those_of_a_real_load():
    rng = np.random.default_rng(0)
    spreads = [1, 2**14, 2**16, 2**17, 2**19, 2**20]
    features = check([TYPICAL + rng.integers(-each, each, len(MOMENTS)) for each in spreads], gap=2)
    assert (features.min(), features.max()) == (FEATURE.min, FEATURE.max)


def test_linear_features_just_under_on_and_just_over_a_power_of_two():
    """The third, fifth and seventh harmonics are set to those three values, in their features' unit."""
    names, linear = list(MOMENTS), [FEATURES.index(each) for each in FEATURES if each.unit == 1 / 110]
    unit, cases = (Formula() / (1 / 110)).constant, []
    for exponent in (-8, 0, 1, 3, 6, 7, 8):
        cases.append(logarithms := TYPICAL.copy())
        for name, excess in (("i3", -1), ("i5", 0), ("i7", 1 << LOG_FRACTION)):
            logarithms[names.index(name)] = (
                TYPICAL[names.index("i1")] - unit + (exponent << FORMULA_FRACTION) + excess
            )
    expected = [[0, 0, 0], [0, 1, 1], [1, 2, 2], [7, 8, 11], [63, 64, 90], [127] * 3, [127] * 3]
    assert check(cases)[:, linear].tolist() == expected
