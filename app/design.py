"""What `--core`, `--model`, `--profile` and the sensor's options add up to."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ..golden.container import DISAGGREGATOR
from ..golden.errors import InputError
from ..golden.house.settings import Watch
from ..golden.identity import CLASSIFIER, CNN, Identity, kind_for
from ..golden.model import Model, load_model
from ..golden.plan.cnn.plan import Plan, serial_plan, stages
from ..golden.plan.cnn.profiles import DEFAULT_PROFILE, resolve_plan
from ..golden.plan.transformer import plan as transformer
from ..golden.plan.transformer.program import Program
from ..golden.transformer.model import Disaggregator, load_disaggregator

if TYPE_CHECKING:
    from ..sim.verify import Runs


@dataclass(frozen=True, eq=False)
class Design:
    core: str
    model: Model
    plan: Plan
    watch: Watch | None = None  # for a `classifier` that watches a whole house

    @staticmethod
    def of(
        core: str = CLASSIFIER,
        *,
        model: Path | None = None,
        profile: str | Path | Plan | None = DEFAULT_PROFILE,
        image_only: bool = False,
        **settings: Any,
    ) -> "Design":
        """`settings` are fields of the front end's `Settings`; None keeps the model's own.

        A `profile` of None spares the planning, where no hardware is wanted.
        """
        if kind_for(core) != CLASSIFIER:
            raise InputError(f"the {core} core is a TransformerDesign")
        loaded = load_model(model).without_meter() if image_only else load_model(model)
        changes = {name: value for name, value in settings.items() if value is not None}
        loaded = replace(loaded, settings=replace(loaded.settings, **changes))
        plan = serial_plan(loaded.network) if profile is None else resolve_plan(loaded.network, profile)
        stages(loaded.network, plan)
        return Design(core, loaded, plan)

    @property
    def top(self) -> str:
        return f"nilm_{self.core}"

    @property
    def identity(self) -> Identity:
        return Identity.of(self.core, self.model)

    def under(self, profile: str | Path | Plan) -> "Design":
        return replace(self, plan=resolve_plan(self.model.network, profile))

    def runs(self) -> "Runs":
        from ..sim.classifier import ClassifierRuns
        from ..sim.cnn import CnnRuns

        return (
            CnnRuns(self.model.network, self.plan)
            if self.core == CNN
            else ClassifierRuns(self.model, self.plan, watching=bool(self.watch))
        )


@dataclass(frozen=True, eq=False)
class TransformerDesign:
    """Of the `disaggregator` core."""

    model: Disaggregator
    plan: transformer.TransformerPlan
    core: ClassVar[str] = DISAGGREGATOR
    top: ClassVar[str] = f"nilm_{DISAGGREGATOR}"

    @staticmethod
    def of(
        *,
        model: Path | Disaggregator | None = None,
        profile: str | Path | transformer.TransformerPlan = DEFAULT_PROFILE,
    ) -> "TransformerDesign":
        loaded = model if isinstance(model, Disaggregator) else load_disaggregator(model)
        return TransformerDesign(loaded, transformer.resolve_plan(loaded.network, profile))

    @cached_property
    def program(self) -> Program:
        return Program(self.model.network, self.plan)

    @cached_property
    def identity(self) -> Identity:
        return Identity.of(self.core, self.model, streamed=self.plan.streamed)

    def under(self, profile: str | Path | transformer.TransformerPlan) -> "TransformerDesign":
        return TransformerDesign.of(model=self.model, profile=profile)

    def runs(self) -> "Runs":
        from ..sim.disaggregator import DisaggregatorRuns

        return DisaggregatorRuns(self.program)


AnyDesign = Design | TransformerDesign
