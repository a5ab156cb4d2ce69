"""Names the columns of emonHub's comma-separated frames, whose order depends on the firmware."""

from itertools import count, takewhile

from wattsplit.sources.payload import Table

CONTINUOUS_COLUMNS = 14  # the older, sampling firmware sends fewer, and begins with its powers
THREE_PHASE_COLUMNS = 18


def named(table: Table) -> Table:
    """With `p1`, `p2`... for the powers, and `vrms` where it comes before them."""
    cells = [table[key] for key in takewhile(table.__contains__, map(str, count(1)))]
    try:
        first = _first_power([float(cell) for cell in cells[:5]], len(cells))
    except (TypeError, ValueError, OverflowError):
        first = 0
    powers = {f"p{channel}": cell for channel, cell in enumerate(cells[first:], 1)}
    return table | powers | ({"vrms": cells[1]} if first > 1 else {})


def _first_power(numbers: list[float], columns: int) -> int:
    """Continuous monitoring begins with a message counter. Only volts have fractions."""
    _, second, third, fourth, *_ = numbers
    is_long = columns >= CONTINUOUS_COLUMNS
    if is_long and second.is_integer() and fourth == second + third and 90 < numbers[4] < 280:
        return 1  # an emonPi: power1, power2, their sum, volts
    if not 90 < second < 280 or (second.is_integer() and not is_long):
        return 0
    are_volts = not (third.is_integer() and fourth.is_integer())
    return 4 if are_volts and columns >= THREE_PHASE_COLUMNS else 2
