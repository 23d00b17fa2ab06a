"""`hotstep sql`"""

import json
import math
import os
import shutil
import signal
from decimal import Decimal
from typing import Any, NoReturn

from hotstep._capture.errors import HotstepError, require
from hotstep._commands.parser import Parser
from hotstep._commands.reading import add_reading_flags, read

EXAMPLES = """  hotstep sql trace.json.gz "select name, sum(duration_us) from device_ops group by 1 order by 2 desc"

The tables are spans, device_ops, syncs, gaps, memory, steps and events."""


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(one) for one in value]
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def main(arguments: list[str]) -> NoReturn:
    parser = Parser("sql", "TRACE QUERY [options]", "Run a DuckDB query on a trace's tables.", EXAMPLES)
    parser.add_argument("trace", metavar="TRACE")
    parser.add_argument("query", metavar="QUERY")
    parser.add_argument("--json", action="store_true", help="print one JSON object, with every row")
    parser.add_argument(
        "--row-limit", type=int, default=100, metavar="N", help="rows of text; -1 for all (default: 100)"
    )
    add_reading_flags(parser)
    flags = parser.parse_args(arguments)
    require("duckdb", "data")
    import duckdb

    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    result = read([flags.trace], flags)
    try:
        rows = result.sql(flags.query)
        if flags.json:
            columns, values = ([], []) if rows is None else (rows.columns, rows.fetchall())
            columns = [f"{name}_{at}" if name in columns[:at] else name for at, name in enumerate(columns)]
            answer = {"columns": columns, "rows": [dict(zip(columns, _plain(row), strict=True)) for row in values]}
            print(json.dumps({"schema": 1, "warnings": result.to_dict()["warnings"], **answer}, indent=2, default=str))
        elif rows is not None:
            most = flags.row_limit if flags.row_limit > 0 else 1 << 30
            rows.show(max_rows=most, max_width=shutil.get_terminal_size((160, 0)).columns)
    except duckdb.Error as error:
        raise HotstepError(" ".join(str(error).partition("\n\n")[0].split())) from None
    # Arrow's threads may still be letting go of the tables, and can abort a Python that shuts down under them.
    print(end="", flush=True)
    os._exit(0)
