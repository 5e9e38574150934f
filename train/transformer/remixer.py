"""Training windows: a measured house, with the runs of devices from anywhere added, as some meter logs it.

A few houses have only a few models of each appliance. Stretching and scaling their runs, and showing each
against every background, is what carries over to a house that the model has not seen. Whole batches are mixed
at once, where the network trains, since a GPU uses windows far faster than a loop could make them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...datasets.houses.library import Donor, Habit, Library, Source
from ...datasets.houses.mix import Mix
from ...golden.transformer.appliances import READING_SECONDS, Appliance
from ...golden.transformer.formats import READING

_INTERVALS = (8, 10, 10, 15, 20, 30, 30, 30, 33, 45, 60, 60, 60, 60)  # seconds, of slower meters
_FINE_INTERVAL = 10  # a source up to this serves for any meter
_LAST_RESORT = 1e-4  # of its weight, for a source that does not suit
_MOTOR_WATTS = 300  # a long run's motor, below this, and its heater, above, are scaled apart
_REPLACED, _SECOND = 0.9, 0.1  # the chances of a fridge in place of one taken out, and of a further one
_BRIEF_TRIES, _UNKNOWN_TRIES = 3, 4
_HOUSE_STRETCH = 1.25
_NOISE_WATTS, _NOISE_SHARE = 6, 0.008  # the largest deviations that a meter adds
_SHORTEST = 0.1  # of a window


class Remix(NamedTuple):
    """`mains` is shaped (window, reading), and the others (window, appliance, reading)."""

    mains: Tensor
    watts: Tensor
    on: Tensor
    trust: Tensor  # the weight of each label, from 0 to 1


class _Dice:
    def __init__(self, seed: Sequence[int], device: torch.device) -> None:
        self._generator = torch.Generator(device).manual_seed(
            int(np.random.default_rng(seed).integers(2**63))
        )

    def uniform(self, *size: int) -> Tensor:
        return torch.rand(size, generator=self._generator, device=self._generator.device)

    def normal(self, *size: int) -> Tensor:
        return torch.randn(size, generator=self._generator, device=self._generator.device)

    def below(self, stop: Tensor | int, *size: int) -> Tensor:
        return torch.randint(2**62, size, generator=self._generator, device=self._generator.device) % stop

    def factor(self, largest: Tensor | float, *size: int) -> Tensor:
        return largest ** (2 * self.uniform(*size) - 1)


class _Shelf:
    """Houses or devices whose readings lie end to end in one tensor."""

    def __init__(
        self, sources: Sequence[Source], lengths: Sequence[int], data_sets: list[str], device: torch.device
    ) -> None:
        firsts = np.cumsum([0, *lengths])
        places = [source.places + first for source, first in zip(sources, firsts, strict=False)]
        self._places = torch.tensor(np.concatenate(places), device=device)
        self._counts = torch.tensor([len(each) for each in places], device=device)
        self._offsets = self._counts.cumsum(0) - self._counts
        self._firsts = torch.tensor(firsts, device=device)
        self._weights = torch.tensor([source.weight for source in sources], device=device)
        self._intervals = torch.tensor([source.interval for source in sources], device=device)
        self.data_sets = torch.tensor([data_sets.index(each.data_set) for each in sources], device=device)

    def draw(self, dice: _Dice, interval: Tensor, favour: Tensor | float, steps: Tensor) -> list[Tensor]:
        """A source for each row of `steps`, and the indices that lie those steps from one of its places.

        A source that is slower than the window's meter, whose seconds are `interval`, is a last resort.
        """
        suits = self._intervals <= interval.clamp(min=_FINE_INTERVAL)[..., None] + 1
        running = (self._weights * favour * torch.where(suits, 1, _LAST_RESORT)).cumsum(-1)
        size = steps.shape[:-1]
        chosen = (running[..., :-1] <= dice.uniform(*size, 1) * running[..., -1:]).sum(-1)
        place = self._places[self._offsets[chosen] + dice.below(self._counts[chosen], *size)]
        first, stop = self._firsts[chosen, None], self._firsts[chosen + 1, None]
        return [chosen, (place[..., None] + steps.round().long()).clamp(first, stop - 1)]

    def slower(self, chosen: Tensor) -> Tensor:
        return self._intervals[chosen] > _FINE_INTERVAL


class _Try(NamedTuple):
    """One chance to add a run to a window."""

    row: int  # of the library's donors
    chance: float
    replaces: bool = False  # only where the house's own appliance was taken out


class Remixer:
    def __init__(
        self, library: Library, appliances: Sequence[Appliance], window: int, mix: Mix, device: torch.device
    ) -> None:
        def tensor(values: object) -> Tensor:
            return torch.tensor(values, device=device)

        def joined(parts: Sequence[object], name: str) -> Tensor:
            return tensor(np.concatenate([getattr(part, name) for part in parts], axis=-1))

        self._mix, self._device, self._time = mix, device, torch.arange(window, device=device)
        houses = library.backgrounds
        # One silent device stands last, so that the shelf is never empty.
        silent = Donor(Source("", 0, 1, np.zeros(1, np.int64)), np.zeros(1, np.float32), np.zeros(1, bool))
        donors = [*(donor for row in library.donors for donor in row), silent]
        data_sets = sorted({each.source.data_set for each in (*houses, *donors)})
        self._houses, self._donors = (
            _Shelf([each.source for each in parts], [each.on.shape[-1] for each in parts], data_sets, device)
            for parts in (houses, donors)
        )
        self._mains, self._bare, self._watts, self._on = (
            joined(houses, name) for name in ("mains", "bare", "watts", "on")
        )
        self._run_watts, self._run_on = joined(donors, "watts"), joined(donors, "on")

        tries = [each for row, habit in enumerate(library.habits) for each in _tries(row, habit, mix)]
        rows, habits = [each.row for each in tries], [library.habits[each.row] for each in tries]
        donor_rows = [row for row, own in enumerate(library.donors) for _ in own]
        self._may_give = tensor(
            [[*(row == own for own in donor_rows), row not in donor_rows] for row in rows]
        )
        self._feeds = tensor([[float(row == own) for row in rows] for own in range(len(appliances))])
        self._chances = tensor([each.chance for each in tries])
        self._replaces = tensor([each.replaces for each in tries])
        self._named = tensor([habit != Habit.UNKNOWN for habit in habits])
        self._long = tensor([[habit == Habit.LONG] for habit in habits])
        self._scales = tensor([[mix.brief_scale if each == Habit.BRIEF else mix.scale] for each in habits])
        self._mostly_on = tensor([[habit == Habit.MOSTLY_ON] for habit in library.habits[:-1]])
        self._thresholds = tensor([[each.threshold] for each in appliances])
        self._intervals = tensor(_INTERVALS)

    def batch(self, seed: Sequence[int], size: int) -> Remix:
        """Its mains is in whole watts, as the golden model takes it."""
        mix, dice = self._mix, _Dice(seed, self._device)
        real, empty, crowded, swapped, coarse = (
            dice.uniform(size) < chance
            for chance in (mix.real, mix.empty, mix.crowded, mix.swapped, mix.coarse)
        )
        interval = torch.where(coarse, self._intervals[dice.below(len(_INTERVALS), size)], READING_SECONDS)
        empty, crowded, swapped = empty & ~real, crowded & ~real, (swapped | empty) & ~real

        house, first = self._house(dice, interval, present=~empty, bare=swapped, varied=~real)
        _, second = self._house(dice, interval, present=crowded, bare=crowded, varied=crowded)
        added = self._runs(dice, interval, self._houses.data_sets[house], swapped, varied=~real)
        mixed = Remix(
            first.mains + second.mains + added.mains,
            first.watts + second.watts + added.watts,
            first.on | second.on | added.on,
            torch.minimum(first.trust, second.trust),
        )
        logged = self._logged(
            dice, mixed, torch.where(real & self._houses.slower(house), READING_SECONDS, interval)
        )
        cut = self._cut_short(dice, logged)
        return cut._replace(mains=cut.mains.clamp(READING.min, READING.max).floor())

    def _house(
        self, dice: _Dice, interval: Tensor, *, present: Tensor, bare: Tensor, varied: Tensor
    ) -> tuple[Tensor, Remix]:
        """Which house each window has, and its readings. With `bare`, those without its fridge."""
        size, mix = len(interval), self._mix
        pace = torch.where(varied[:, None], dice.factor(_HOUSE_STRETCH, size, 1), 1)
        chosen, at = self._houses.draw(dice, interval, 1, self._time * pace)
        mains = torch.where(bare[:, None], self._bare[at], self._mains[at])
        watts, on = self._watts[:, at].transpose(0, 1), self._on[:, at].transpose(0, 1)
        # An appliance that is not metered may be hidden in the mains, and a fridge surely is.
        doubtful = watts.isnan() & present[:, None, None]
        trust = torch.where(doubtful, torch.where(self._mostly_on, 0, mix.unmetered), 1)
        kept = present[:, None, None] & ~(bare[:, None, None] & self._mostly_on)
        in_use = (on & ~self._mostly_on).any(dim=(1, 2))
        scale = dice.factor(torch.where(in_use, mix.brief_scale, mix.scale), size)
        scale = (torch.where(varied, scale, 1) * present)[:, None]
        return chosen, Remix(mains * scale, watts.nan_to_num() * kept * scale[:, None], on & kept, trust)

    def _runs(
        self, dice: _Dice, interval: Tensor, data_set: Tensor, swapped: Tensor, *, varied: Tensor
    ) -> Remix:
        """What is added to each window's house, with the meter's noise."""
        mix, window, size = self._mix, len(self._time), (len(interval), len(self._chances))
        used = (dice.uniform(*size) < self._chances) & varied[:, None] & (swapped[:, None] | ~self._replaces)
        native = (dice.uniform(*size) < mix.native) & self._named
        foreign = native[..., None] & (self._donors.data_sets != data_set[:, None, None])
        favour = self._may_give * torch.where(foreign, _LAST_RESORT**0.5, 1)
        since = self._time - dice.below(window, *size, 1)
        before, after = dice.factor(mix.stretch, 2, *size, 1)
        _, at = self._donors.draw(
            dice, interval[:, None], favour, since * torch.where(since < 0, before, after)
        )

        watts, on = self._run_watts[at] * used[..., None], self._run_on[at] & used[..., None]
        motor, heater = dice.factor(self._scales, 2, *size, 1)
        low = watts.clamp(max=_MOTOR_WATTS)
        watts = low * motor + (watts - low) * torch.where(self._long, heater, motor)
        mains = (watts * mix.apparent ** dice.uniform(*size, 1) ** 2).sum(dim=1)
        floor, share = dice.uniform(2, size[0], 1) ** 3 * varied[:, None]
        mains += dice.normal(size[0], window) * (floor * _NOISE_WATTS + share * _NOISE_SHARE * mains)
        each_watts, each_on = (self._feeds @ part.float() for part in (watts, on))
        return Remix(mains, each_watts, each_on > 0, torch.ones_like(each_watts))

    def _logged(self, dice: _Dice, remix: Remix, interval: Tensor) -> Remix:
        """As a meter logs it every `interval` seconds, held on the grid. Half log means, and half samples."""
        size, window = len(interval), len(self._time)
        readings = (interval / READING_SECONDS)[:, None]
        phase = dice.uniform(size, 1) * (readings - 1)
        number = ((self._time + phase) / readings).floor()
        first, stop = (torch.searchsorted(number, number, right=right) for right in (False, True))
        stop = torch.where(dice.uniform(size, 1) < 0.5, stop, first + 1)

        def held(values: Tensor) -> Tensor:
            sums = torch.nn.functional.pad(values.double().cumsum(-1), (1, 0))
            ends = [
                sums.gather(-1, end[:, None].expand(size, values.shape[1], window)) for end in (stop, first)
            ]
            return (ends[0] - ends[1]).float() / (stop - first)[:, None]

        watts, share_on = held(remix.watts), held(remix.on)
        on = (share_on > 0.5) | ((share_on > 0) & (watts >= self._thresholds))
        return Remix(held(remix.mains[:, None])[:, 0], watts, on, held(remix.trust))

    def _cut_short(self, dice: _Dice, remix: Remix) -> Remix:
        """The golden model continues too few readings with their last. Nothing is learnt of that part."""
        size, window = remix.mains.shape
        share = _SHORTEST + (1 - _SHORTEST) * dice.uniform(size, 1)
        last = (torch.where(dice.uniform(size, 1) < self._mix.short, share, 1) * (window - 1)).long()
        return remix._replace(
            mains=remix.mains.gather(1, torch.minimum(self._time, last)),
            trust=remix.trust * (self._time <= last)[:, None],
        )


def _tries(row: int, habit: Habit, mix: Mix) -> list[_Try]:
    return {
        Habit.MOSTLY_ON: [_Try(row, _REPLACED, replaces=True), _Try(row, _SECOND)],
        Habit.LONG: [_Try(row, mix.added)],
        Habit.BRIEF: [_Try(row, mix.brief)] * _BRIEF_TRIES,
        Habit.UNKNOWN: [_Try(row, mix.unknown)] * _UNKNOWN_TRIES,
    }[habit]
