"""`wattsplit judge`."""

from pathlib import Path
from typing import Annotated

import typer

from wattsplit.cli.data import Data, Meter, file_options, telling
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar
from wattsplit.outputs.tables import STDOUT, check_output, write_frames


@file_options
def command(
    data: Data,
    options: FileOptions,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="OUT.csv", help="Or .csv.gz or .parquet; - is printed."
        ),
    ] = STDOUT,
    meter: Meter = None,
) -> None:
    from wattsplit.importing.gather import data_files
    from wattsplit.importing.long_table import LongTable, open_data
    from wattsplit.library.judging import judge_each, judge_home

    check_output(output, data_files(data))
    with progress_bar("Reading") as progress:
        opened = open_data(data, options, meter, progress, keeps_one=True)
    if not isinstance(opened, LongTable):
        rows = judge_home(opened, options)
        return write_frames([rows], rows.schema, output)
    with progress_bar("Judging") as progress:
        rows, tally = judge_each(opened, progress)
    with telling(tally):
        write_frames([rows], rows.schema, output)
