"""Lists and tables as plain text, which reads the same in a terminal, a pipe and a log."""

import textwrap
from collections.abc import Sequence


def print_wrapped(label: str, items: list[str]) -> None:
    text = f"{label}: {', '.join(items) or 'none'}"
    print(
        textwrap.fill(
            text, 100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        ),
        flush=True,
    )


def print_table(
    rows: Sequence[Sequence[str]], *, last_is_text: bool = False, markdown: bool = False
) -> None:
    """The first row is the header, and the first column holds names."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if last_is_text:
        widths[-1] = 0
    if markdown:
        rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    for name, *others in rows:
        cells = [name.ljust(widths[0]), *map(str.rjust, others, widths[1:])]
        print(f"| {' | '.join(cells)} |" if markdown else "  ".join(cells).rstrip())
