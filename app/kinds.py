"""Which kind of model a file or a data set is for."""

from pathlib import Path

from ..datasets.features import is_feature_table
from ..datasets.waveforms.labelled import is_labelled_set
from ..golden.container import CLASSIFIER, DISAGGREGATOR, kind_of
from .extras import require

__all__ = ["kind_of", "kind_of_data", "kind_of_network"]


def kind_of_data(data: Path) -> str:
    return CLASSIFIER if is_feature_table(data) or is_labelled_set(data) else DISAGGREGATOR


def kind_of_network(source: Path) -> str:
    """Of a model file, or of what `torch.save` wrote."""
    if source.suffix.lower() == ".safetensors":
        return kind_of(source)
    require()
    from ..train.transformer.authors import read_checkpoint

    return DISAGGREGATOR if read_checkpoint(source) else CLASSIFIER
