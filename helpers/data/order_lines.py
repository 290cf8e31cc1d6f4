"""From a user's file or table to the view `lines`, which has the same columns whatever the source."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from helpers.data.engines import DuckDB, Spark
from helpers.findings import UserError, listing
from helpers.tables import files
from helpers.tables.labels import BLANKS, matches
from helpers.tables.layout import Table
from helpers.tables.names import find_column
from helpers.tables.parquet import Parquet, is_parquet, write_parquet
from helpers.tables.parsing import Formats, Kind

# Money is summed in whole ten-thousandths, so that totals do not depend on the order of the additions.
MONEY_UNIT = 10_000
_NUMBERS = ("amount", "quantity", "price")
_INTEGERS = ("tinyint", "smallint", "int", "bigint")
_NUMERIC = (*_INTEGERS, *(f"u{name}" for name in _INTEGERS), "hugeint", "float", "double", "decimal")
_NO_KINDS = ("date", "time", "blob", "binary")
NO_CUSTOMER, STRAY_DATE = 3, 6
REASONS = {
    1: "outside `where`",
    2: "no date",
    NO_CUSTOMER: "no customer",
    4: "no price or amount",
    5: "excluded product",
    STRAY_DATE: "stray date",
}
MOST_KINDS, _MOST_OTHERS = 20, 40
_OTHER = "other: "
_BLANKS = ", ".join(f"'{word}'" for word in sorted(BLANKS) if "\\" not in word)


@dataclass(frozen=True)
class LogLayout:
    """How to read a log: the column of each role, such as customer, date and amount; its filters; and what it means.

    `refunds`, `amount_per` and `anonymous` are None until the user settles them.
    """

    columns: dict[str, str]
    exclude_products: list[str] = field(default_factory=list)
    where: dict[str, list[str]] = field(default_factory=dict)
    keep_repeats: bool = False
    refunds: dict[str, list[str]] | None = None
    amount_per: str | None = None
    anonymous: list[str] | None = None
    one_currency: bool = False
    formats: Formats = field(default_factory=Formats)

    @property
    def drops_repeats(self) -> bool:
        """Without an order number, two identical lines may well be two purchases."""
        return "order" in self.columns and not self.keep_repeats

    def found_in(self, names: list[str], file: str) -> dict[str, str]:
        """Each role's column, and each filter's, as the source spells it."""
        wanted = {role: (name, f"{role}_column") for role, name in self.columns.items()}
        wanted |= {f"filter{number}": (name, "where") for number, name in enumerate(self.where)}
        wanted |= {f"refund{number}": (name, "refunds") for number, name in enumerate(self.refunds or {})}
        return {role: find_column(name, names, parameter, file) for role, (name, parameter) in wanted.items()}


class Lines(NamedTuple):
    """About the view: the columns with no role, by their names in it, and the labels of parameters that never occur."""

    others: dict[str, str]
    absent: dict[str, list[str]]


def _is_typed(schema: pa.Schema, columns: Mapping[str, str]) -> bool:
    amounts = [schema.field(columns[role]).type for role in _NUMBERS if role in columns]
    numeric = all(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind) for kind in amounts
    )
    return numeric and pa.types.is_timestamp(schema.field(columns["date"]).type)


def _typed_batches(table: Table, layout: LogLayout) -> Iterator[pd.DataFrame]:
    """Each role's column, and those others that have few enough values to mark a kind of line."""
    others = None
    for cells in table.batches():
        columns = layout.found_in(list(cells), table.path.name)
        if others is None:
            others = [
                name for name in cells if name not in columns.values() and cells[name][:5_000].nunique() <= MOST_KINDS
            ]
        kinds: dict[str, Kind] = {columns[role]: "number" for role in _NUMBERS if role in columns}
        typed = table.parser.typed(cells, kinds | {columns["date"]: "date"})
        named = columns | {_OTHER + name: name for name in others[:_MOST_OTHERS]}
        roles = {role: typed[name] if name in typed else cells[name].astype("str") for role, name in named.items()}
        if layout.drops_repeats:
            roles["whole line"] = pd.util.hash_pandas_object(cells, index=False).astype("int64")
        yield pd.DataFrame(roles)


def _attach(engine: DuckDB | Spark, source: Table | str, layout: LogLayout) -> tuple[dict[str, str], dict[str, str]]:
    """Typed Parquet is queried as it is. Anything else goes through the table reader, a batch at a time."""
    if isinstance(source, str):
        types = engine.attach("source", source)
        columns = layout.found_in(list(types), source)
        numeric = all(types[columns[role]].startswith(_NUMERIC) for role in _NUMBERS if role in columns)
        if not (numeric and types[columns["date"]].startswith(("date", "timestamp"))):
            raise UserError(
                f"In {source}, the date column must hold dates or timestamps, and the amounts numbers. "
                "Cast them in a view."
            )
        return types, columns
    if is_parquet(source.path):
        with files.reading(source.path):
            stored = Parquet(source.path)
            if _is_typed(stored.schema, columns := layout.found_in(stored.schema.names, source.path.name)):
                return engine.attach("source", stored), columns
    write_parquet(_typed_batches(source, layout), copy := engine.scratch / "lines.parquet")
    types = engine.attach("source", Parquet(copy))
    return types, {role: role for role in types if not role.startswith(_OTHER)}


def _any(engine: DuckDB | Spark, condition: str) -> bool:
    return not engine.fetch(f"SELECT 1 AS found FROM numbered WHERE {condition} LIMIT 1").empty


def _key(engine: DuckDB | Spark, column: str, kind: str) -> str:
    """SQL for an id, with blanks missing and `184.0` the same as `184`.

    Whole numbers stay numbers, which group faster.
    """
    if kind.startswith(("float", "double", "decimal")):
        whole = f"TRY_CAST({column} AS BIGINT)"
        inexact = f"{whole} <> {column} OR ({whole} IS NULL AND {column} IS NOT NULL AND NOT isnan({column}))"
        if not _any(engine, inexact):
            return whole
    elif kind.startswith(_NUMERIC):
        return column
    text = f"trim(CAST({column} AS STRING))"
    whole = (
        f"CASE WHEN {text} LIKE '%.0' AND TRY_CAST({text} AS DOUBLE) IS NOT NULL THEN left({text}, "
        f"length({text}) - 2) ELSE {text} END"
    )
    return f"CASE WHEN lower({text}) NOT IN ({_BLANKS}) THEN {whole} END"


def _address_spellings(engine: DuckDB | Spark, column: str, kind: str) -> str:
    """SQL that joins each email address to one `spelling`, whatever its letter case. Other ids may depend on theirs."""
    if kind.startswith(_NUMERIC):
        return ""
    text = f"trim(CAST({column} AS STRING))"
    is_address = f"CAST({column} AS STRING) LIKE '%@%.%'"
    if not _any(engine, is_address):
        return ""
    spellings = f"SELECT lower({text}) AS address, max({text}) AS spelling FROM numbered WHERE {is_address} GROUP BY 1"
    engine.define("addresses", spellings, keep=True)
    return f"LEFT JOIN addresses ON lower({text}) = address"


def _among(engine: DuckDB | Spark, column: str, wanted: list[str], name: str) -> tuple[str, list[str]]:
    """SQL for whether a column holds a wanted label, however it is spelled, and the labels that it never holds."""
    text = f"coalesce(CAST({column} AS STRING), '')"
    values = engine.fetch(f"SELECT DISTINCT {text} AS value FROM numbered")
    engine.register(name, values[matches(values["value"], wanted)].astype("str"))
    absent = [label for label in wanted if not matches(values["value"], [label]).any()]
    return f"{text} IN (SELECT value FROM {name})", absent


def define_lines(engine: DuckDB | Spark, source: Table | str, layout: LogLayout) -> Lines:
    """Define `lines`, in which `reason` says why a line is not used."""
    types, columns = _attach(engine, source, layout)
    engine.define("numbered", f"SELECT * FROM source AS named({', '.join(f'c{n}' for n in range(len(types)))})")
    numbered = {name: f"c{n}" for n, name in enumerate(types) if not name.startswith("__index_level_")}
    at = {role: numbered[name] for role, name in columns.items()}
    keys = {
        role: _key(engine, at[role], types[columns[role]]) if role in at else "0"
        for role in ("customer", "order", "product")
    }
    if join := _address_spellings(engine, at["customer"], types[columns["customer"]]):
        keys["customer"] = f"coalesce(spelling, {keys['customer']})"
    number = {role: f"CAST({at[role]} AS DOUBLE)" for role in _NUMBERS if role in at}
    # A return may be marked on its quantity, its price or both.
    amount = number.get("amount") or "abs({quantity} * {price}) * sign(least({quantity}, {price}))".format(**number)
    if {"amount", "quantity"} <= set(number):
        amount = f"CASE WHEN {number['quantity']} < 0 THEN -abs({amount}) ELSE {amount} END"
    outside = ["false"]
    absent: dict[str, list[str]] = {"refunds": []}
    for position, (name, wanted) in enumerate(layout.where.items()):
        test, missing = _among(engine, at[f"filter{position}"], wanted, f"filter{position}")
        if missing == wanted:
            raise UserError(f"`where` keeps no line: column {name!r} never holds {listing(map(repr, wanted))}.")
        outside.append(f"NOT {test}")
    for position, wanted in enumerate((layout.refunds or {}).values()):
        test, missing = _among(engine, at[f"refund{position}"], wanted, f"refund{position}")
        amount = f"CASE WHEN {test} THEN -abs({amount}) ELSE {amount} END"
        absent["refunds"] += missing
    excluded = "false"
    if layout.exclude_products:
        excluded, absent["exclude_products"] = _among(engine, at["product"], layout.exclude_products, "excluded")
    plain = [name for name in numbered if name not in columns.values() and not types[name].startswith(_NO_KINDS)]
    others = {name.removeprefix(_OTHER): numbered[name] for name in plain[:_MOST_OTHERS]}
    engine.define(
        "lines",
        f"""
        SELECT *, CASE WHEN outside THEN 1 WHEN day IS NULL THEN 2 WHEN customer IS NULL THEN {NO_CUSTOMER}
                       WHEN coalesce(amount, 0) = 0 THEN 4 WHEN excluded THEN 5 ELSE 0 END AS reason
        FROM (SELECT {keys["customer"]} AS customer, {engine.day_number.format(at["date"])} AS day,
                     TRY_CAST(round({amount} * {MONEY_UNIT}) AS BIGINT) AS amount,
                     coalesce(TRY_CAST(round({number.get("quantity", 1)} * 1000) AS BIGINT), 0) AS units,
                     {keys["order"]} AS order_id, {keys["product"]} AS product,
                     {"".join(f"CAST({column} AS STRING) AS {column}, " for column in others.values())}
                     {engine.row_hash}({", ".join(numbered.values())}) AS line,
                     {" OR ".join(outside)} AS outside, {excluded} AS excluded
              FROM numbered {join})""",
    )
    return Lines(others, absent)
