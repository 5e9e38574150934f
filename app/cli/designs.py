"""From the options of a hardware command to its designs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...golden.frontend.settings import DEFAULT_RATE
from . import options

if TYPE_CHECKING:
    from ..design import AnyDesign


def designs_of(
    cores: Sequence[options.CoreName],
    models: Sequence[Path | None],
    profile: str | None,
    *,
    image_only: bool = False,
    rate: float | None = None,
    current_lead_us: float | None = None,
    **settings: float | None,
) -> "list[AnyDesign]":
    """The keywords are only for a classifier's model. A `profile` of None leaves the planning for later."""
    from ...golden.identity import CLASSIFIER, DISAGGREGATOR, models_by_kind
    from ..design import Design, TransformerDesign

    names = [core.value for core in cores]
    if names == [DISAGGREGATOR]:
        options.not_for(
            DISAGGREGATOR, image_only=image_only, rate=rate, current_lead_us=current_lead_us, **settings
        )
    paths = models_by_kind(filter(None, models), names)
    return [
        TransformerDesign.of(model=paths.get(DISAGGREGATOR), profile="small" if profile is None else profile)
        if name == DISAGGREGATOR
        else Design.of(
            name,
            model=paths.get(CLASSIFIER),
            profile=profile,
            image_only=image_only,
            current_lead_s=options.seconds(current_lead_us),
            **settings,
        )
        for name in names
    ]


def rate_or_default(rate: float | None) -> float:
    return DEFAULT_RATE if rate is None else rate
