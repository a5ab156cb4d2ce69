"""pandas and Polars frames in, and the same sort out. Neither pandas nor pyarrow is required."""

import sys
from typing import Any

import numpy as np
import polars as pl

from wattsplit.importing import zones
from wattsplit.importing.blocks import Frame
from wattsplit.importing.header import Header, find_time_columns
from wattsplit.importing.long_table import LongTable
from wattsplit.importing.meter_ids import METER_ID
from wattsplit.importing.names import is_time_name
from wattsplit.importing.options import FileOptions
from wattsplit.library.nilmtk import name_columns
from wattsplit.settings.fields import zone_named
from wattsplit_models.errors import InputError


class UserFrame:
    """A caller's frame: `table` is what the reader takes, and answers come back in its sort."""

    def __init__(self, frame: Any, name: str = "frame") -> None:
        self._pandas: Any = None
        self._pandas_columns: list[Any] = []
        self._index_from = 0  # the levels of a pandas index follow its columns
        pandas = sys.modules.get("pandas")  # whoever has such a frame has imported it
        if isinstance(frame, pl.DataFrame):
            if any(dtype == pl.Object for dtype in frame.dtypes):
                raise InputError(f"{name}: has a column of Python objects: cast it, or drop it")
            header, columns = Header.of(frame.columns), frame.get_columns()
        elif pandas and isinstance(frame, pandas.DataFrame | pandas.Series):
            self._pandas = pandas
            header = self._take_pandas(frame)
            columns = list(map(_to_polars, self._pandas_columns))
        else:
            fix = ": call its collect()" if isinstance(frame, pl.LazyFrame) else ""
            raise InputError(
                f"{name} must be a pandas or Polars DataFrame, not a {type(frame).__name__}{fix}"
            )
        self._rows = pl.DataFrame({str(c): column for c, column in enumerate(columns)})
        self.table = Frame(name, header, self._rows.lazy())

    def _take_pandas(self, frame: Any) -> Header:
        pandas = self._pandas
        if isinstance(frame, pandas.Series):
            frame = frame.to_frame("power_w" if frame.name is None else frame.name)
        places, names = name_columns(list(frame.columns))
        self._pandas_columns, self._index_from = [frame.iloc[:, c] for c in places], len(places)
        index = frame.index
        if not isinstance(index, pandas.RangeIndex) or index.start != 0:  # not row numbers
            for level in map(index.get_level_values, range(index.nlevels)):
                name = "" if level.name is None else str(level.name)
                if isinstance(level, pandas.PeriodIndex):
                    level = level.to_timestamp()
                is_time = isinstance(level, pandas.DatetimeIndex)
                names.append("ts" if is_time and not is_time_name(name) else name)
                self._pandas_columns.append(pandas.Series(level))
        return Header.of(names)

    def same_sort(self, columns: dict[str, Any]) -> Any:
        if self._pandas:
            return self._pandas.DataFrame(columns)
        return pl.DataFrame(columns, nan_to_null=True)

    def ids_alike(self, table: LongTable, ids: pl.Series) -> Any:
        """The caller's own values for these ids, in the type that they had."""
        origin, _ = table.first_rows[table.ids[0]]
        firsts = {meter: table.first_rows[meter][1] for meter in table.ids}
        rows = ids.replace_strict(firsts, return_dtype=pl.Int64).to_numpy()
        if self._pandas:
            return self._pandas_columns[origin.id_column or 0].array.take(rows)
        return self._rows[str(origin.id_column)].gather(rows)

    def long_alike(self, rows: pl.DataFrame, table: LongTable) -> Any:
        """`meter_id`, like `ts`, goes where the caller had it."""
        columns = {c.name: c.to_numpy() if self._pandas else c for c in rows.drop(METER_ID)}
        ids = {METER_ID: self.ids_alike(table, rows[METER_ID])}
        answer = self.timed_alike(ids | columns, table.options)
        place = table.first_rows[table.ids[0]][0].id_column or 0
        if not self._pandas or place < self._index_from:
            return answer
        if "ts" in answer:
            return answer.set_index(METER_ID)
        answer = answer.set_index(METER_ID, append=True)
        return answer.swaplevel() if place == self._index_from else answer

    def timed_alike(self, columns: dict[str, Any], options: FileOptions) -> Any:
        """`ts`, in Unix seconds, goes where the caller's times were, and takes their type."""
        header, answer = self.table.header, self.same_sort(columns)
        place = find_time_columns(header, self._rows, options)[0]
        dtype = self._rows.dtypes[place]
        zone = zone_named(zones.stated_zone(header.names[place]) or options.timezone or "UTC")
        if self._pandas:
            own = self._pandas_columns[place]
            if isinstance(dtype, pl.Datetime):
                utc = self._pandas.to_datetime(answer["ts"], unit="s", utc=True)
                local = utc.dt.tz_convert(own.dt.tz or zone)
                answer["ts"] = (local if own.dt.tz else local.dt.tz_localize(None)).astype(
                    own.dtype
                )
            if place >= self._index_from:
                return answer.set_index("ts").rename_axis(own.name)
        elif isinstance(dtype, pl.Datetime):
            utc = pl.from_epoch("ts").dt.replace_time_zone("UTC")
            local = utc.dt.convert_time_zone(dtype.time_zone or zone)
            local = local if dtype.time_zone else local.dt.replace_time_zone(None)
            return answer.with_columns(local.dt.cast_time_unit(dtype.time_unit))
        return answer


def _to_polars(column: Any) -> pl.Series:
    """By way of NumPy, since `polars.from_pandas` needs pyarrow."""
    if column.dtype.kind == "M":
        times = pl.Series(column.to_numpy("datetime64[us]"))  # in UTC, if it has a zone
        return times if column.dt.tz is None else times.dt.replace_time_zone("UTC")
    if column.dtype.kind in "iu" and not column.hasnans:
        return pl.Series(column.to_numpy())
    if column.dtype.kind in "iuf":
        return pl.Series(column.to_numpy(float, na_value=np.nan), nan_to_null=True)
    codes, texts = column.astype("string").factorize()  # a missing cell's is -1
    return pl.Series([*texts, None], dtype=pl.String).gather(codes % (len(texts) + 1))
