# amaranth: UnusedElaboratable=no
import numpy as np
import pytest
from front_end_beats import point_beats
from timeline import Timeline, spaced, timed

from nilm_fpga.golden.frontend.image import DOTS, MAX_DRAWN_SIZE, scale, shrink, trace
from nilm_fpga.golden.frontend.settings import LEVEL, POINTS
from nilm_fpga.golden.plan.classifier.latency import POSITION_BITS, SIDE_PACE
from nilm_fpga.golden.plan.latency import RAM
from nilm_fpga.hdl.frontend.image import Canvas, ScalePoints, TraceLines

CLOSED = np.arange(POINTS + 1) % POINTS
POLYGON_DOTS, WIPE = POINTS * SIDE_PACE, MAX_DRAWN_SIZE**2


def check_scale(size, periods, gap):
    stage, expected = ScalePoints(size=size), []
    timeline, start = Timeline(stage), 171
    timeline.send(stage.i, range(POINTS + 40), point_beats(*np.full((2, POINTS + 40), LEVEL.min)))
    timeline.reset(170)
    seen = timeline.watch(stage.o, since=start)
    for voltage, current in periods:
        timeline.send(stage.i, cycles := spaced(start, POINTS, gap=gap), point_beats(voltage, current))
        due = cycles[-1] + stage.latency + SIDE_PACE * np.arange(POINTS + 1)
        expected += timed(due, np.c_[scale(voltage, size * DOTS), scale(-current, size * DOTS)][CLOSED])
        start = due[-1] + SIDE_PACE
        for cycle, point in enumerate((0, POINTS - 1, 42), start):
            timeline.set(cycle, stage.point, point)
            timeline.expect(cycle + RAM, stage.stored, {"voltage": voltage[point], "current": current[point]})
    timeline.expect(start, stage.o.valid, 0)
    timeline.run(SIDE_PACE)
    assert seen == expected


def test_points_over_the_whole_range_and_then_over_a_few_codes():
    """The extremes are the first and the last point, and the second period lies within the first."""
    rng = np.random.default_rng(0)
    wide = rng.integers(LEVEL.min, LEVEL.max, (2, POINTS))
    wide[:, [0, -1]] = [[LEVEL.min, LEVEL.max], [LEVEL.max, LEVEL.min]]
    check_scale(50, [wide, (rng.integers(-3, 4, POINTS), rng.integers(900, 911, POINTS))], gap=2)


def test_the_largest_canvas_and_a_flat_current():
    check_scale(MAX_DRAWN_SIZE, [(np.arange(POINTS) ** 2, np.full(POINTS, -7))], gap=0)


def test_the_lines_of_two_polygons_with_the_longest_sides():
    stage, rng, expected = TraceLines(), np.random.default_rng(0), []
    timeline, start = Timeline(stage), 41
    timeline.send(stage.i, [0, SIDE_PACE], [[9, 9], [999, 99]])
    timeline.reset(40)
    seen = timeline.watch(stage.o, since=start)
    for _ in range(2):
        corners = rng.integers(0, 2**POSITION_BITS, (POINTS, 2))
        corners[3:7] = np.array([[0, 1], [1, 0], [0, 1], [0, 1]]) * (2**POSITION_BITS - 1)
        timeline.send(stage.i, cycles := spaced(start, POINTS + 1, pace=SIDE_PACE), corners[CLOSED].tolist())
        dots = np.c_[trace(corners[:, 0]), trace(corners[:, 1])]
        expected += timed(cycles[1] + stage.latency + np.arange(POLYGON_DOTS), dots)
        start = cycles[-1] + 2 * SIDE_PACE
    timeline.run(3 * SIDE_PACE)
    assert seen == expected


def check_canvas(size, images, *, interrupted=()):
    """Each image is its dots as (column, row). Most come in consecutive cycles."""
    stage, expected, rng = Canvas(size=size), [], np.random.default_rng(0)
    timeline, start = Timeline(stage), WIPE
    if interrupted:
        timeline.send(stage.i, spaced(start, len(interrupted)), interrupted)
        timeline.reset(start + len(interrupted) + 1)
        start += len(interrupted) + 2 + WIPE
    for dots in images:
        cycles = start - 1 + np.cumsum(np.r_[1, rng.choice([1] * 14 + [2, 3], len(dots) - 1)])
        timeline.send(stage.i, cycles, dots.tolist())
        due = cycles[-1] + stage.latency + np.arange(size**2)
        expected, start = expected + timed(due, shrink(*dots.T, size).ravel()), due[-1] + 1
    seen = timeline.watch(stage.o)
    timeline.run(stage.latency + size**2 + 9)
    assert seen == expected


def test_no_dot_is_lost_however_soon_its_pixel_comes_again_and_none_outlasts_a_reset():
    """Each four pixels share sixteen dots in a random order, so that few reach the darkest ink."""
    rng, size = np.random.default_rng(0), MAX_DRAWN_SIZE
    rows, columns = np.divmod(np.arange(POLYGON_DOTS) // 16 * 16 + rng.integers(0, 4, POLYGON_DOTS), size)
    dots = np.c_[columns, rows] * DOTS + rng.integers(0, DOTS, (POLYGON_DOTS, 2))
    corners = [[x, y] for x in (0, size * DOTS - 1) for y in (0, size * DOTS - 1)]
    check_canvas(size, [dots], interrupted=[*corners, [50, 201]])


def test_every_number_of_dots_in_a_pixel_and_a_second_image_on_the_wiped_canvas():
    rng, size = np.random.default_rng(0), 5
    images = []
    for counts in (np.arange(size**2) % (DOTS**2 + 1), np.arange(size**2)[::-1] % 7):
        dots = [
            (pixel % size * DOTS + dot % DOTS, pixel // size * DOTS + dot // DOTS)
            for pixel, count in enumerate(counts)
            for dot in rng.permutation(DOTS**2)[:count]
        ]
        images.append(np.array([*dots[:-1], *[dots[0]] * (POLYGON_DOTS - len(dots)), dots[-1]]))
    check_canvas(size, images)


def test_too_large_a_canvas_is_refused():
    with pytest.raises(ValueError, match="64 pixels a side, not 65"):
        Canvas(size=MAX_DRAWN_SIZE + 1)
