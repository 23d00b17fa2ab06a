"""Runs DuckDB on the library's tables."""

import re
import weakref
from typing import Any

from hotstep._arrow import TABLES, arrow_table
from hotstep._capture.errors import CaptureError, require
from hotstep._engine import Engine
from hotstep._versions import too_old


class Database:
    """Before DuckDB 1.5, a relation does not keep its connection open. So both this and the relation hold it."""

    def __init__(self, engine: Engine) -> None:
        require("duckdb", "data")
        import duckdb

        if refusal := too_old("duckdb"):
            raise CaptureError(refusal)
        self._engine = engine
        self._tables: dict[str, Any] = {}
        self._connections = [duckdb.connect(config={"autoinstall_known_extensions": False})]

    def query(self, text: str) -> Any:
        # Each query has a connection of its own, so that it cannot cut short the reading of another.
        self._connections.append(connection := self._connections[0].cursor())
        named = [name for name in (*TABLES, "events") if re.search(rf"\b{name}\b", text, re.IGNORECASE)]
        for name in named or TABLES:
            if name not in self._tables:
                self._tables[name] = arrow_table(self._engine, name)
            connection.register(name, self._tables[name])
        relation = connection.sql(text)
        if relation is not None:
            weakref.finalize(relation, lambda _: None, self)
        return relation
