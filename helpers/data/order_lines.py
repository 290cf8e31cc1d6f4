"""From a user's file or table to the view `lines`, which has the same columns whatever the source."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from helpers.data.engines import DuckDB, Spark
from helpers.findings import UserError, listing
from helpers.tables import files
from helpers.tables.labels import MAYBE_LABELS, PLACEHOLDERS, matches
from helpers.tables.layout import Kind, Table
from helpers.tables.names import find_column

# Money is summed in whole ten-thousandths, so that totals do not depend on the order of the additions.
MONEY_UNIT = 10_000
_NUMBERS = ("amount", "quantity", "price")
_INTEGERS = ("tinyint", "smallint", "int", "bigint")
_NUMERIC = (*_INTEGERS, *(f"u{name}" for name in _INTEGERS), "hugeint", "float", "double", "decimal")
REASONS = {1: "outside `where`", 2: "no date", 3: "no customer", 4: "no price or amount", 5: "excluded product"}
_BLANKS = ", ".join(f"'{word}'" for word in sorted(PLACEHOLDERS | MAYBE_LABELS) if "\\" not in word)


@dataclass(frozen=True)
class LogLayout:
    """How to read a log: its filters, and the column of each role, such as customer, date and amount."""

    columns: dict[str, str]
    exclude_products: list[str] = field(default_factory=list)
    where: dict[str, list[str]] = field(default_factory=dict)
    keep_repeats: bool = False

    @property
    def drops_repeats(self) -> bool:
        """Without an order number, two identical lines may well be two purchases."""
        return "order" in self.columns and not self.keep_repeats

    def found_in(self, names: list[str], file: str) -> dict[str, str]:
        """Each role's column, and each filter's, as the source spells it."""
        wanted = {role: (name, f"{role}_column") for role, name in self.columns.items()}
        wanted |= {f"filter{number}": (name, "where") for number, name in enumerate(self.where)}
        return {role: find_column(name, names, parameter, file) for role, (name, parameter) in wanted.items()}


def _is_ready(types: Mapping[str, str], columns: Mapping[str, str]) -> bool:
    dated = types[columns["date"]].startswith(("date", "timestamp")) and "zone" not in types[columns["date"]]
    return dated and all(types[columns[role]].startswith(_NUMERIC) for role in _NUMBERS if role in columns)


def _typed_batches(table: Table, layout: LogLayout) -> Iterator[pd.DataFrame]:
    for cells in table.batches():
        columns = layout.found_in(list(cells), table.path.name)
        kinds: dict[str, Kind] = {columns[role]: "number" for role in _NUMBERS if role in columns}
        typed = table.parser.typed(cells, kinds | {columns["date"]: "date"})
        roles = {role: typed[name] if name in typed else cells[name].astype("str") for role, name in columns.items()}
        if layout.drops_repeats:
            roles["whole line"] = pd.util.hash_pandas_object(cells, index=False).astype("int64")
        yield pd.DataFrame(roles)


def _attach(engine: DuckDB | Spark, source: Table | str, layout: LogLayout) -> tuple[dict[str, str], dict[str, str]]:
    """Typed Parquet is queried where it lies. Anything else goes through the table reader, a batch at a time."""
    if isinstance(source, str) or files.is_parquet(source.path):
        path = source if isinstance(source, str) else source.path
        with files.reading(Path(path)):
            types = engine.attach("source", path)
        columns = layout.found_in(list(types), Path(path).name)
        if _is_ready(types, columns):
            return types, columns
        if isinstance(source, str):
            raise UserError(
                f"In {source}, the date column must hold dates or timestamps, and the amounts numbers. "
                "Cast them in a view."
            )
    files.write_parquet(_typed_batches(source, layout), copy := engine.scratch / "lines.parquet")
    types = engine.attach("source", copy)
    return types, {role: role for role in types}


def _key(column: str, kind: str) -> str:
    """SQL for an id, with blanks missing and `184.0` the same as `184`.

    Whole numbers stay numbers, which group faster.
    """
    if kind.startswith(("float", "double")):
        return f"TRY_CAST({column} AS BIGINT)"
    if kind.startswith(_NUMERIC):
        return column
    text = f"trim(CAST({column} AS STRING))"
    whole = (
        f"CASE WHEN {text} LIKE '%.0' AND TRY_CAST({text} AS DOUBLE) IS NOT NULL THEN left({text}, "
        f"length({text}) - 2) ELSE {text} END"
    )
    return f"CASE WHEN lower({text}) NOT IN ({_BLANKS}) THEN {whole} END"


def _among(engine: DuckDB | Spark, column: str, wanted: list[str], name: str) -> tuple[str, list[str]]:
    """SQL for whether a column holds a wanted label, however it is spelled, and the labels that it never holds."""
    text = f"coalesce(CAST({column} AS STRING), '')"
    values = engine.fetch(f"SELECT DISTINCT {text} AS value FROM numbered")
    engine.register(name, values[matches(values["value"], wanted)].astype("str"))
    absent = [label for label in wanted if not matches(values["value"], [label]).any()]
    return f"{text} IN (SELECT value FROM {name})", absent


def define_lines(engine: DuckDB | Spark, source: Table | str, layout: LogLayout) -> list[str]:
    """Define `lines`, in which `reason` says why a line is not used. Returns the excluded products that never occur."""
    types, columns = _attach(engine, source, layout)
    numbered = {name: f"c{number}" for number, name in enumerate(types)}
    engine.define("numbered", f"SELECT * FROM source AS named({', '.join(numbered.values())})")
    at = {role: numbered[name] for role, name in columns.items()}
    keys = {
        role: _key(at[role], types[columns[role]]) if role in at else "0" for role in ("customer", "order", "product")
    }
    number = {role: f"CAST({at[role]} AS DOUBLE)" for role in _NUMBERS if role in at}
    # A return may be marked on its quantity, its price or both.
    amount = number.get("amount") or "abs({quantity} * {price}) * sign(least({quantity}, {price}))".format(**number)
    tests: list[str] = []
    absent: list[str] = []
    for position, (name, wanted) in enumerate(layout.where.items()):
        test, missing = _among(engine, at[f"filter{position}"], wanted, f"filter{position}")
        if missing == wanted:
            raise UserError(f"`where` keeps no line: column {name!r} never holds {listing(map(repr, wanted))}.")
        tests.append(f"NOT {test}")
    excluded = "false"
    if layout.exclude_products:
        excluded, absent = _among(engine, at["product"], layout.exclude_products, "excluded")
    engine.define(
        "lines",
        f"""
        SELECT *, CASE WHEN outside THEN 1 WHEN day IS NULL THEN 2 WHEN customer IS NULL THEN 3
                       WHEN coalesce(amount, 0) = 0 THEN 4 WHEN excluded THEN 5 ELSE 0 END AS reason
        FROM (SELECT {keys["customer"]} AS customer, {engine.day_number.format(at["date"])} AS day,
                     TRY_CAST(round({amount} * {MONEY_UNIT}) AS BIGINT) AS amount,
                     coalesce(TRY_CAST(round({number.get("quantity", 1)} * 1000) AS BIGINT), 0) AS units,
                     {keys["order"]} AS order_id, {keys["product"]} AS product,
                     {engine.row_hash}({", ".join(numbered.values())}) AS line,
                     {" OR ".join(tests) or "false"} AS outside, {excluded} AS excluded
              FROM numbered)""",
    )
    return absent
