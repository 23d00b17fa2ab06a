"""Wraps the library's columns as Arrow tables, without a copy."""

import json
from typing import Any

from hotstep._capture.errors import CaptureError, require
from hotstep._engine import Engine
from hotstep._versions import too_old

TABLES = ("spans", "device_ops", "syncs", "gaps", "memory", "steps")


def arrow_table(engine: Engine, name: str) -> Any:
    require("pyarrow", "data")
    import pyarrow as pa

    def buffer(place: list[int]) -> Any:
        return pa.foreign_buffer(*place, base=engine) if place[1] else pa.py_buffer(b"")

    def array(column: dict[str, Any]) -> Any:
        kind = {"integer": pa.int64(), "real": pa.float64(), "text": pa.int32()}[column["type"]]
        values = pa.Array.from_buffers(
            kind, column["size"], [buffer(column["validity"]), buffer(column[column["type"]])]
        )
        if column["type"] != "text":
            return values
        parts = [None, buffer(column["offsets"]), buffer(column["characters"])]
        texts = pa.Array.from_buffers(pa.large_string(), column["offsets"][1] // 8 - 1, parts)
        return pa.DictionaryArray.from_arrays(values, texts)

    if name == "events":
        if refusal := too_old("pyarrow"):
            raise CaptureError(refusal)
        both = [arrow_table(engine, one) for one in ("spans", "device_ops")]
        return pa.concat_tables(both, promote_options="default")
    return pa.table({column["name"]: array(column) for column in json.loads(engine.ask("columns", name))})
