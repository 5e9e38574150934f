"""The paper's experiments: which houses serve for what, and what it published."""

from dataclasses import dataclass

from .scores import PowerScores

VALIDATION_SHARE = 10  # one part in this many, from the start of the validation house


@dataclass(frozen=True)
class Protocol:
    test: str
    validation: str
    epochs: int  # the paper gives none, nor a stride; these are from its authors' code
    stride: int
    absolute_weights: dict[str, float]  # λ of Table 1
    published: dict[str, PowerScores]  # Tables 3 and 4


PROTOCOLS = {
    "redd": Protocol(
        test="1",
        validation="2",
        epochs=100,
        stride=120,
        absolute_weights={"fridge": 1e-6, "washer": 1e-3, "microwave": 1, "dishwasher": 1},
        published={
            "fridge": PowerScores(0.841, 0.756, 0.806, 32.35),
            "washer": PowerScores(0.991, 0.559, 0.022, 34.96),
            "microwave": PowerScores(0.989, 0.476, 0.057, 17.58),
            "dishwasher": PowerScores(0.969, 0.523, 0.039, 20.49),
        },
    ),
    "ukdale": Protocol(
        test="2",
        validation="1",
        epochs=20,
        stride=240,
        absolute_weights={"fridge": 1e-6, "washer": 1e-2, "microwave": 1, "dishwasher": 1, "kettle": 1},
        published={
            "fridge": PowerScores(0.813, 0.766, 0.732, 25.49),
            "washer": PowerScores(0.966, 0.325, 0.040, 6.98),
            "microwave": PowerScores(0.995, 0.014, 0.014, 6.57),
            "dishwasher": PowerScores(0.966, 0.667, 0.049, 16.18),
            "kettle": PowerScores(0.998, 0.907, 0.002, 6.82),
        },
    ),
}


def is_test_house(data_set: str, house: str) -> bool:
    return data_set in PROTOCOLS and PROTOCOLS[data_set].test == house
