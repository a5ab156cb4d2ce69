"""`wattsplit judge`."""

from wattsplit.cli.data import Data, Meter, Table, file_options, open_files, telling
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar
from wattsplit.outputs.tables import STDOUT, check_output, write_frames


@file_options
def command(
    data: Data,
    options: FileOptions,
    output: Table = STDOUT,
    meter: Meter = None,
) -> None:
    from wattsplit.importing.gather import data_files
    from wattsplit.importing.long_table import LongTable
    from wattsplit.library.judging import judge_each, judge_home

    check_output(output, data_files(data))
    opened = open_files(data, options, meter, keeps_one=True)
    if not isinstance(opened, LongTable):
        rows = judge_home(opened, options)
        return write_frames([rows], rows.schema, output)
    with progress_bar("Judging") as progress:
        rows, tally = judge_each(opened, progress)
    with telling(tally):
        write_frames([rows], rows.schema, output)
