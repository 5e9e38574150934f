"""Which networks a model needs: its own, and those whose answers for unseen houses set its decision.

The houses fall into up to five groups. A model without a house of group g, or without one of that house's
devices, takes its held-out answers for each other group h from networks trained without both g and h. So
nothing about it depends on what it will be tested on, and all such models together need only ten further
networks a branch.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..datasets.examples import Example, batch
from ..datasets.pool import TrainingPool
from ..datasets.splits import FOLDS, HeldOut, is_held_out
from ..datasets.waveforms.appliances import OTHER
from ..golden.arith.softmax import LOGIT
from ..golden.branch import BRANCHES
from ..golden.decision import SHARE_FRACTION, Decision, padded
from ..golden.errors import InputError
from ..golden.integers import Integers
from .branches import BranchFit, Trained, train_branches
from .decision import choose_decision
from .recipe import Recipe

_Parts = frozenset[HeldOut]


class Folds:
    """Trains `branches` for each of `held_out`, where None stands for the model of all houses.

    The answers for `examples` set each decision. Without any, no networks are trained for one, and no answer
    is ever unsure.
    """

    def __init__(
        self,
        pool: TrainingPool,
        examples: Sequence[Example],
        branches: Sequence[str],
        held_out: Sequence[HeldOut | None],
        recipe: Recipe,
    ) -> None:
        self._pool, self.branches = pool, branches
        self._examples = [example for example in examples if example.origin]
        houses = sorted({HeldOut(example.label.house) for example in examples})
        self._groups = [frozenset(houses[start::FOLDS]) for start in range(min(FOLDS, len(houses)))]
        self._inner = {part: self._inner_folds(part) for part in held_out}
        absences = [_only(part) for part in held_out]
        absences += [without for inner in self._inner.values() for without in inner.values()]
        self._trained = train_branches(
            pool, [BranchFit(b, without) for without in absences for b in branches], recipe
        )

    def _inner_folds(self, part: HeldOut | None) -> dict[_Parts, _Parts]:
        """For each group that can be answered for, the houses that its networks must not see."""
        own = next((group for group in self._groups if part and HeldOut(part.house) in group), frozenset())
        return {
            group: own | group
            for group in self._groups
            if group != own and self._answerable(group, own | group)
        }

    def _answerable(self, group: _Parts, without: _Parts) -> bool:
        """Whether networks can be trained `without` those houses, and would know a class of the `group`."""
        try:
            classes = self._pool.classes(without)
        except InputError:
            return False
        return any(is_held_out(e.label, group) and e.label.appliance in classes for e in self._examples)

    def trained(self, branch: str, part: HeldOut | None) -> Trained:
        return self._trained[BranchFit(branch, _only(part))]

    def classes(self, branches: Sequence[str], part: HeldOut | None) -> tuple[str, ...]:
        """Those of a model of some of the branches."""
        trained = [self.trained(branch, part) for branch in branches]
        return trained[0].classes[: max(each.branch.network.classes for each in trained)]

    def decision(self, branches: Sequence[str], part: HeldOut | None) -> Decision:
        """For a model of some of the branches."""
        classes = self.classes(branches, part)
        names = (*classes, OTHER)
        logits: dict[str, list[Integers]] = {branch: [] for branch in branches}
        labels = []
        for group, without in self._inner[part].items():
            examples = [
                e for e in self._examples if is_held_out(e.label, group) and e.label.appliance in names
            ]
            labels += [example.label for example in examples]
            for branch in branches if examples else ():
                logits[branch].append(
                    _logits(self._trained[BranchFit(branch, without)], batch(examples, branch), classes)
                )
        if all(label.appliance == OTHER for label in labels):
            share = (1 << SHARE_FRACTION) // len(branches)
            return Decision(*(share * (branch in branches) for branch in BRANCHES))
        records = Counter((label.house, label.device) for label in labels)
        return choose_decision(
            {branch: np.concatenate(parts) for branch, parts in logits.items()},
            np.array([names.index(label.appliance) for label in labels]),
            np.array([1 / records[label.house, label.device] for label in labels]),
        )


def _only(part: HeldOut | None) -> _Parts:
    return frozenset() if part is None else frozenset([part])


def _logits(trained: Trained, inputs: np.ndarray, classes: Sequence[str]) -> Integers:
    """For `classes`; one that the network never met gets the lowest logit."""
    logits = padded(trained.branch.network(inputs).logits, len(trained.classes))
    own = dict(zip(trained.classes, logits.T, strict=True))
    return np.transpose([own.get(name, np.full(len(inputs), LOGIT.min)) for name in classes])
