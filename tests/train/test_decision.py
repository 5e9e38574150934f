import numpy as np

from nilm_fpga.train.decision import choose_decision


def test_a_network_that_only_guesses_gets_the_least_share_and_the_threshold_costs_two_per_cent():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 4, 2000)
    evidence = 2 * (2 * np.eye(4)[truth] + rng.standard_normal((2000, 4)))  # true log-likelihoods
    logits = {
        "image": rng.integers(-9000, 9000, (2000, 4)),
        "meter": np.rint(2 * evidence * 1024).astype(np.int64),
    }
    decision = choose_decision(logits, truth, np.ones(2000))
    assert decision.meter_share >= 16 * decision.image_share > 0
    verdict = decision(**logits)
    right = verdict.winners == truth
    assert 0.015 < verdict.unsure[right].mean() <= 0.02
    assert verdict.unsure[~right].mean() > 0.08


def test_devices_of_no_class_lower_the_probabilities_until_confident_answers_are_right():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 5, 3000)  # the fifth is no class, and looks a little like any
    looks = np.vstack([2 * np.eye(4), np.zeros(4)])[truth]
    logits = {"meter": np.rint(2048 * (looks + rng.standard_normal((3000, 4)))).astype(np.int64)}

    def right_when_confident(kept):
        decision = choose_decision({"meter": logits["meter"][kept]}, truth[kept], np.ones(kept.sum()))
        verdict = decision(**logits)
        return (verdict.winners == truth)[verdict.probabilities.max(axis=1) >= 0.9 * 2**15].mean()

    assert right_when_confident(truth < 4) < 0.9
    assert 0.925 < right_when_confident(truth < 5) < 0.94
