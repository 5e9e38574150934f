"""Which networks a model needs: its own, and those whose answers for unseen houses set its decision.

The houses fall into up to five groups. A model without a house of group g takes its held-out answers
for each other group h from networks trained without both g and h. So nothing about it depends on the
house that it will be tested on, and all such models together need only ten further networks a branch.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..datasets.examples import Example, batch
from ..datasets.pool import TrainingPool
from ..golden.arith.softmax import LOGIT
from ..golden.branch import BRANCHES
from ..golden.decision import SHARE_FRACTION, Decision
from ..golden.errors import InputError
from ..golden.integers import Integers
from .branches import BranchFit, Trained, train_branches
from .decision import choose_decision
from .recipe import Recipe

_GROUPS = 5


class Folds:
    """Trains `branches` for each of `held_out`, where None stands for the model of all houses.

    Without `cautious`, no networks are trained for a decision, and no answer is ever unsure.
    """

    def __init__(
        self,
        pool: TrainingPool,
        examples: Sequence[Example],
        branches: Sequence[str],
        held_out: Sequence[str | None],
        recipe: Recipe,
        *,
        cautious: bool,
    ) -> None:
        self._pool, self.branches = pool, branches
        self.houses = sorted({part.label.house for part in pool.measured})
        self._examples = [example for example in examples if example.origin]
        houses = sorted({example.label.house for example in examples})
        self._groups = [frozenset(houses[start::_GROUPS]) for start in range(min(_GROUPS, len(houses)))]
        self._inner = {house: self._inner_folds(house) if cautious else {} for house in held_out}
        absences = [_only(house) for house in held_out]
        absences += [without for inner in self._inner.values() for without in inner.values()]
        self._trained = train_branches(
            pool, [BranchFit(b, without) for without in absences for b in branches], recipe
        )

    def _inner_folds(self, house: str | None) -> dict[frozenset[str], frozenset[str]]:
        """For each group that can be answered for, the houses that its networks must not see."""
        own = next((group for group in self._groups if house in group), frozenset())
        folds = {}
        for group in self._groups:
            if group != own:
                with suppress(InputError):  # too little would be left to train on
                    self._pool.classes(own | group)
                    folds[group] = own | group
        return folds

    def trained(self, branch: str, house: str | None) -> Trained:
        return self._trained[BranchFit(branch, _only(house))]

    def decision(self, branches: Sequence[str], house: str | None) -> Decision:
        """For a model of some of the branches."""
        classes = self.trained(branches[0], house).classes
        logits: dict[str, list[Integers]] = {branch: [] for branch in branches}
        labels = []
        for group, without in self._inner[house].items():
            examples = [e for e in self._examples if e.label.house in group and e.label.appliance in classes]
            labels += [example.label for example in examples]
            for branch in branches if examples else ():
                logits[branch].append(
                    _logits(self._trained[BranchFit(branch, without)], batch(examples, branch), classes)
                )
        if not labels:
            share = (1 << SHARE_FRACTION) // len(branches)
            return Decision(*(share * (branch in branches) for branch in BRANCHES))
        records = Counter((label.house, label.device) for label in labels)
        return choose_decision(
            {branch: np.concatenate(parts) for branch, parts in logits.items()},
            np.array([classes.index(label.appliance) for label in labels]),
            np.array([1 / records[label.house, label.device] for label in labels]),
        )


def _only(house: str | None) -> frozenset[str]:
    return frozenset() if house is None else frozenset([house])


def _logits(trained: Trained, inputs: np.ndarray, classes: Sequence[str]) -> Integers:
    """For `classes`; one that the network never met gets the lowest logit."""
    own = dict(zip(trained.classes, trained.branch.network(inputs).logits.T, strict=True))
    return np.transpose([own.get(name, np.full(len(inputs), LOGIT.min)) for name in classes])
