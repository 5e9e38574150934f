"""The latency and the pace, in cycles, of each component that only the `classifier` core has.

A component builds its chain of `valid` flags from its name here or, where its structure fixes the number, is
tested against it. The timing model adds up the same names.
Unless a note says otherwise, a latency runs from the last beat that a component needs to its first result.
A pace is the number of cycles from one beat to the next.
"""

from ...frontend.image import DOTS, MAX_DRAWN_SIZE, STEP_BITS
from ...frontend.routes import CHANNELS, LANES
from ...frontend.settings import LEVEL, MAX_PERIODS, POINTS, REGISTER_FORMATS, SAMPLE, TIME_BITS
from ...house.settings import CONDUCTANCE, POWER
from ..latency import ACCUMULATE, BUFFER, CREDIT, MULTIPLY, RAM, REGISTER, divide

# Arithmetic
CARRY = 1  # cycles by which the high half of a wide sum lags the low half
PRODUCT = MULTIPLY - REGISTER  # a multiplication whose factors already come from registers
DIFFER = 2 * REGISTER  # a wide test for inequality
WIDE_SUM = ACCUMULATE + CARRY
FOLLOW = RAM + PRODUCT  # interpolating a piecewise-linear curve
PLAYBACK = REGISTER + RAM  # from the last value that a block RAM takes to the first that it gives back


def sum_of_products(second_bits: int) -> int:
    return second_bits + WIDE_SUM


def normalise(width: int) -> int:
    """Shifting a signed value's leading one to the top, by two places a cycle."""
    return (width - 1) // 2


def logarithm(width: int) -> int:
    return CARRY + REGISTER + normalise(width) + FOLLOW


# The stages that every sample passes
DELAY_LINE = REGISTER + RAM
ALIGN = DELAY_LINE + REGISTER + PRODUCT
FILTER = RAM + 2 * REGISTER + ACCUMULATE
TRIGGER = 3 * REGISTER  # the magnitude, its comparisons, and the trigger itself
CROSSINGS = FILTER + TRIGGER
WINDOWS = 2 * REGISTER
MARK = ALIGN + CROSSINGS + WINDOWS
ADMIT_SAMPLE = 1
ADMITTED = MARK + BUFFER + ADMIT_SAMPLE  # from the core's input
TOTALS = PRODUCT + WIDE_SUM

# The resampler, from the sample after a boundary
BOUNDARY = REGISTER + divide(TIME_BITS)
MEASURE_PERIOD = 2 * REGISTER  # its end, and then its length
AREA_BEFORE = RAM + REGISTER + PRODUCT
ADD_PART = REGISTER + ACCUMULATE
RESAMPLE = BOUNDARY + MEASURE_PERIOD + 1 + AREA_BEFORE + ADD_PART  # the first part ends at the second edge
EDGES = POINTS + 1  # between and around a period's parts. A channel takes a beat for each, one of them idle.
BOUNDARY_PACE = ADMIT_SAMPLE + BOUNDARY + REGISTER
PERIOD_PACE = ADMIT_SAMPLE + RESAMPLE + EDGES + POINTS - 1 + REGISTER

# Only in the polyphase core
MIXED_TAPS = 2 * CHANNELS
FETCH_TAP = REGISTER + RAM + REGISTER  # the address, the read, and the choice of channel
WEIGH_TAPS = MULTIPLY + REGISTER
MIX = MIXED_TAPS + REGISTER + FETCH_TAP + WEIGH_TAPS + REGISTER
MIX_PACE = MIX + BUFFER + CREDIT
MIXED_LATER = MIX + BUFFER - ALIGN  # than a sample of the single-phase core, from there on
CLAMP_SWEEPS = 2 * (LANES - 1) * EDGES  # by which a period takes longer to resample
REPLAY_LANE = PLAYBACK + REGISTER
NEXT_LANE = 1

# The mean period
SIGN = RAM + CARRY  # reading an area, and finding the sign of its difference from the mean
CENTRE = SIGN + REGISTER + CARRY  # and then that difference's magnitude
LEVEL_PACE = max(divide(LEVEL.bits - 1), LEVEL.bits)  # for the divider, and for the watcher's multiplier
LEVELS = WIDE_SUM + REGISTER + CENTRE + divide(LEVEL.bits - 1) + REGISTER  # from the voltage's last area
MEASURE_POWER = sum_of_products(LEVEL.bits) + REGISTER
FIND_STEPS = 6 * REGISTER
STEP_DECISION = MEASURE_POWER + divide(CONDUCTANCE.bits) + REGISTER + FIND_STEPS
SUBTRACT_REFERENCE = 2 * REGISTER  # and saturate
WATCHER_PACE = 2  # a voltage and a current come from one memory
WATCH = STEP_DECISION + PLAYBACK + SUBTRACT_REFERENCE + WATCHER_PACE - 1
_COUNT_BITS = REGISTER_FORMATS["longest"].bits + (MAX_PERIODS - 1).bit_length()
COUNT_ENERGY = sum_of_products(_COUNT_BITS + TIME_BITS + 1) + CARRY + ACCUMULATE
COUNT_READING = COUNT_ENERGY + 2 * REGISTER + divide(POWER.bits - 1) + REGISTER
TALLY = REGISTER + sum_of_products(SAMPLE.bits)
POLARISE = MULTIPLY + WIDE_SUM + REGISTER

# The image
POSITION_BITS = (MAX_DRAWN_SIZE * DOTS - 1).bit_length() + STEP_BITS
SCALE = PLAYBACK + REGISTER + PRODUCT + divide(POSITION_BITS)
SIDE_PACE = 1 << STEP_BITS
TRACE = 1
FETCH_PIXEL = REGISTER + RAM
INK = REGISTER + (DOTS - 1).bit_length() + REGISTER  # count each row's dots, add the rows, look up the ink
CANVAS = RAM + REGISTER + FETCH_PIXEL + INK  # it first waits until the last dot is written

# The meter
PASS_FACTORS = RAM + REGISTER
PERIOD_SUMS = PLAYBACK + POINTS - 1 + PASS_FACTORS + MULTIPLY + WIDE_SUM
FETCH_VALUE = RAM + REGISTER  # by which a sequencer's operand lags its instruction
SCRIPT = PLAYBACK + FETCH_VALUE
NARROW_FACTOR_BITS = SAMPLE.bits + _COUNT_BITS  # of a moment's terms
MOMENT_BITS = 2 * NARROW_FACTOR_BITS - 1
MOMENT = sum_of_products(NARROW_FACTOR_BITS)
FACTOR_PACE = -(-(MOMENT + CARRY) // 2)  # two factors make a term, and the logarithm reads a moment twice
KEEP_LARGER = 2 * REGISTER
READING = PRODUCT + ACCUMULATE + FOLLOW  # from the last term of its formula
ROUND_FEATURE = 2 * REGISTER
FEATURE = READING + ROUND_FEATURE
# A term's instruction stays until its product is added, and a formula's sum until its feature is rounded.
TERM_PACE = max(FETCH_VALUE + PRODUCT + ACCUMULATE, FOLLOW + ROUND_FEATURE)

# The packet
BLANK = 1  # from the admitted sample that ends a result with no window
COLLECT = 1  # from the later of the decision and the readings
SELECT_WORD = 3  # each a choice among four, which one LUT makes
PACKETISE = SELECT_WORD + BUFFER
