"""`train` and `quantize`: from a labelled set to a model file."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..datasets.examples import Example, batch, read_examples, table_examples
from ..datasets.pool import TrainingPool
from ..datasets.splits import HeldOut, split
from ..datasets.waveforms.appliances import APPLIANCES, CLASSES, OTHER
from ..datasets.waveforms.labelled import Spellings
from ..golden.branch import BRANCHES, IMAGE, METER
from ..golden.errors import InputError
from ..golden.extras import require
from ..golden.files import check_writable
from ..golden.frontend.settings import Settings
from ..golden.model import Model, load_model, save_model
from ..golden.progress import progress
from ..train.recipe import PAPER, Recipe
from .support.workers import workers

if TYPE_CHECKING:
    from ..train.folds import Folds
    from ..train.sequential import Sequential

log = logging.getLogger(__name__)


Paths = Path | Sequence[Path] | None


def further_examples(also: Paths, features: Paths, settings: Settings) -> list[Example]:
    """From labelled sets and tables of features that are trained on, and not scored."""

    def listed(paths: Paths) -> Sequence[Path]:
        return [paths] if isinstance(paths, Path) else paths or ()

    return [
        *(example for data in listed(also) for example in read_examples(data, settings)),
        *(example for table in listed(features) for example in table_examples(table)),
    ]


def in_folds(examples: Sequence[Example], folds: Sequence[str], further: Sequence[Example]) -> list[Example]:
    """Both lists as one, with the name of its fold as each one's house, which is what training leaves out.

    Further recordings of a device are held out with it. A class keeps its first spelling in every set.
    """
    fold_of = {(e.label.house, e.label.device): fold for e, fold in zip(examples, folds, strict=True)}
    folds = [*folds, *(fold_of.get((e.label.house, e.label.device), e.label.house) for e in further)]
    spell = Spellings()
    return [
        replace(example, label=replace(example.label, appliance=spell(example.label.appliance), house=fold))
        for example, fold in zip([*examples, *further], folds, strict=True)
    ]


def train_folds(
    examples: Sequence[Example], held_out: Sequence[HeldOut | None], settings: Settings, recipe: Recipe
) -> "Folds":
    """Trains the image and meter networks, leaving out one for which there are no inputs or no steps.

    Only a model with both networks learns to be unsure, from held-out recordings.
    """
    from ..train.folds import Folds

    wanted = BRANCHES if recipe.meter_steps else [IMAGE]
    branches = [branch for branch in wanted if any(branch in example.inputs for example in examples)]
    if not branches:
        raise InputError("a table of features has no images; leave out --paper and --image-only")
    log.info("making the training inputs")
    # The CNN has outputs for the paper's classes, so any other needs the meter's network.
    simulated = dict.fromkeys(CLASSES if METER in branches else APPLIANCES, recipe.simulated)
    pool = TrainingPool.build(
        examples,
        settings,
        copies=recipe.copies,
        simulated=simulated | {OTHER: 2 * recipe.simulated},
        seed=recipe.seed,
    )
    recorded = [example for example in examples if IMAGE in example.inputs and METER in branches]
    return Folds(pool, recorded, branches, held_out, recipe)


@progress("training")
def train(
    data: Path,
    output: Path,
    *,
    also: Paths = None,
    features: Paths = None,
    periods: int = 20,
    recipe: Recipe | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    force: bool = False,
) -> Model:
    """Trains on all of a labelled set. `also` adds further sets, and `features` tables for the meter."""
    require()
    check_writable(output, overwrite=force)
    settings, recipe = Settings(periods=periods), recipe or Recipe()
    examples = read_examples(data, settings)
    batch(examples, IMAGE)  # refuses a set without images, as every model has a CNN
    further = further_examples(also, features, settings)
    dealt = in_folds(examples, split([example.label for example in examples]).folds, further)
    with workers(jobs, scheduler):
        folds = train_folds(dealt, [None], settings, recipe)
    used = [example for example in (*examples, *further) if example.origin]
    model = Model(
        {branch: folds.trained(branch, None).branch for branch in folds.branches},
        folds.classes(folds.branches, None),
        settings,
        folds.decision(folds.branches, None),
        {
            "houses": sorted({example.label.house for example in used}),
            "recordings": sum(IMAGE in e.inputs and e.label.appliance != OTHER for e in used),
            "recipe": asdict(recipe),
        },
    )
    if METER in model.branches and not model.decision.threshold:
        log.warning("no class is in enough houses or devices to hold one out, so this model is never unsure")
    save_model(model, output, overwrite=force)
    return model


@progress("quantising")
def quantize(
    source: "Path | Sequential",
    data: Path,
    output: Path,
    *,
    classes: Sequence[str] | None = None,
    periods: int | None = None,
    image_size: int | None = None,
    recipe: Recipe | None = None,
    force: bool = False,
) -> Model:
    """Quantises a Sequential, a file of one, or the float networks in a model file, on the inputs of `data`.

    A Sequential's outputs are named by `classes`, or else by the set's labels in sorted order.
    """
    require()
    from ..train.quantise import quantise
    from ..train.sequential import class_count, float_network, load_sequential

    check_writable(output, overwrite=force)
    earlier = None
    if isinstance(source, Path) and source.suffix.lower() == ".safetensors":
        earlier = load_model(source)
        networks = {name: float_network(branch) for name, branch in earlier.branches.items()}
    else:
        networks = {IMAGE: load_sequential(source) if isinstance(source, Path) else source}
    chosen = {
        name: value for name, value in (("periods", periods), ("image_size", image_size)) if value is not None
    }
    settings = replace(earlier.settings if earlier else Settings(), **chosen)
    outputs = class_count(networks[IMAGE], settings.image_size)
    outputs = len(earlier.classes) if earlier else outputs

    examples = read_examples(data, settings)
    classes = classes or (
        earlier.classes if earlier else sorted({e.label.appliance for e in examples} - {OTHER})
    )
    classes = list(map(Spellings(*CLASSES, *(example.label.appliance for example in examples)), classes))
    if len(classes) != outputs:
        raise InputError(
            f"the network has {outputs} outputs and there are {len(classes)} names; give --classes"
        )
    branches = {name: quantise(net, batch(examples, name), recipe or PAPER) for name, net in networks.items()}
    model = Model(branches, tuple(classes), settings)
    if earlier:
        model = replace(model, decision=earlier.decision, trained_on=earlier.trained_on)
    save_model(model, output, overwrite=force)
    return model
