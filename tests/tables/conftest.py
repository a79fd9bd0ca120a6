import polars as pl
import pytest

from wardlight.tables import ReadOptions, read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it."""

    def read(content, name="data.csv", keep_empty_rows=False, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options), keep_empty_rows=keep_empty_rows)

    return read


@pytest.fixture(scope="session")
def column():
    """A table whose one column, x, holds these cells."""

    def column(cells, **options):
        return read_table(pl.DataFrame({"x": cells}), ReadOptions(**options))

    return column
