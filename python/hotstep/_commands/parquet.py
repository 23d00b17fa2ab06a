"""`hotstep export --to parquet`, once the native command has checked its flags."""

import os
from pathlib import Path

from hotstep._capture.errors import HotstepError, require
from hotstep._commands.parser import Parser
from hotstep._commands.reading import add_reading_flags, read


def main(arguments: list[str]) -> int:
    parser = Parser("export", "PATH --to parquet -o FILE", "Write a table as Parquet.", "")
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--table", required=True)
    add_reading_flags(parser)
    flags = parser.parse_args(arguments)
    require("pyarrow", "data")
    from pyarrow import parquet

    table = read(flags.paths, flags).to_arrow(flags.table)
    target = flags.output.resolve()
    draft = target if target.exists() and not target.is_file() else Path(f"{target}.tmp{os.getpid()}")
    try:
        with draft.open("wb") as file:
            parquet.write_table(table, file)
        if draft != target:
            draft.replace(target)
    except OSError as error:
        raise HotstepError(f"cannot write {flags.output}: {error.strerror or error}") from None
    finally:
        if draft != target and draft.is_file():
            draft.unlink()
    return 0
