"""Spreadsheets."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

import polars as pl

from apphabit.errors import ApphabitError
from apphabit.settings import memory_bytes
from apphabit.tabular.files import File, WrongKind
from apphabit.tabular.grids.base import HEAD_LINES, Header
from apphabit.tabular.grids.typed import Frame
from apphabit.tabular.tally import LINE

# The library holds every cell of the rectangle around a sheet's content, the empty ones too.
MAX_CELLS = 100_000_000
_BYTES_A_CELL = 100
_BYTES_A_BYTE_OF_XML = 4


class Workbook:
    """A spreadsheet, with every cell as text."""

    def __init__(self, file: File) -> None:
        self._file = file

    @cached_property
    def _sheets(self) -> dict[str, pl.DataFrame]:
        import fastexcel

        with self._file.open() as stream:
            content = stream.read()
        self._check_size(content)
        try:
            book = fastexcel.read_excel(content)
            return {
                name: pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string"))
                for name in book.sheet_names
            }
        except fastexcel.FastExcelError:
            raise WrongKind(f"{self._file} is not a workbook that can be read. Save it as .xlsx or .csv.") from None

    def _check_size(self, content: bytes) -> None:
        """Refuse what the library would try to allocate, since its failure ends the whole process."""
        most = min(MAX_CELLS, memory_bytes() // _BYTES_A_CELL)
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(part.file_size for part in archive.infolist()) * _BYTES_A_BYTE_OF_XML > memory_bytes():
                raise ApphabitError(f"{self._file} is too large a workbook for this computer. Save it as .csv.")
            for name in archive.namelist():
                if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name) and _may_exceed(most, sheet := archive.read(name)):
                    column, row = _last_cell(sheet)
                    if _column_number(column) * row > most:
                        raise ApphabitError(
                            f"{self._file} has a sheet that reaches to the cell {column}{row}, which is too far. "
                            "Delete any stray cell outside the table, or save the table as .csv."
                        )

    def headers(self) -> list[Header]:
        return [
            Header([cell or "" for cell in row], line, name)
            for name, sheet in self._sheets.items()
            for line, row in enumerate(sheet.head(HEAD_LINES).rows(), 1)
            if any(row)
        ]

    def batches(self, header: Header, columns: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        for batch in Frame(self._sheets[header.part].slice(header.line)).batches(header, columns):
            yield batch.with_columns(pl.col(LINE) + header.line)


def _may_exceed(cells: int, sheet: bytes) -> bool:
    """Whether a sheet goes past column Z, or far enough down. This takes a tenth of the time of `_last_cell`."""
    return bool(re.search(rb'r="[A-Z](?:[A-Z]|\d{%d})' % len(str(cells // 26)), sheet))


def _last_cell(sheet: bytes) -> tuple[str, int]:
    """The last column and row in which a sheet has a value. A cell that is only formatted is an empty tag."""
    column, row = b"A", 0
    for cell in re.finditer(rb'\br="([A-Z]{1,3})(\d{1,9})"[^<>/]*>', sheet):
        letters, row = cell[1], max(row, int(cell[2]))
        if (len(letters), letters) > (len(column), column):
            column = letters
    return column.decode(), row


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * int(26**power) for power, letter in enumerate(reversed(letters)))
