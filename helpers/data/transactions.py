"""A transaction log: lines become customer-days once, and customer-days become features at any anchor."""

import datetime as dt
from collections import Counter

import numpy as np
import pandas as pd

from helpers.data.engines import ENGINES
from helpers.data.order_lines import MONEY_UNIT, NO_CUSTOMER, REASONS, STRAY_DATE, LogLayout, define_lines
from helpers.findings import UserError
from helpers.tables.labels import matches
from helpers.tables.layout import Table
from helpers.tables.strays import stray_days

YEAR = 365
WINDOWS = (30, 90, 180, YEAR)
_CHECKED_LINES, _BUSIEST = 100_000, 200
_EPOCH = dt.date(1970, 1, 1)


def to_day(date: dt.date) -> int:
    return (date - _EPOCH).days


def to_date(day: int) -> dt.date:
    return _EPOCH + dt.timedelta(days=int(day))


def _total(value: str, condition: str = "true") -> str:
    return f"CAST(coalesce(sum(CASE WHEN {condition} THEN {value} END), 0) AS BIGINT)"


def shared_ids(lines: pd.Series) -> pd.Series:
    """Of the busiest ids' numbers of lines, those of ids that stand for many buyers, such as `GUEST` or `0`.

    Ids do that look unlike the rest and have twice the lines of any of those, and up to three more with five times.

    >>> shared_ids(pd.Series({"GUEST": 90, **{f"C{n}": 40 - n for n in range(40)}})).to_dict()
    {'GUEST': 90}
    """
    lines = lines.sort_values(ascending=False, kind="stable")
    numbered = lines.index.str.contains(r"\d")
    odd = lines.index.str.fullmatch(r"0+|9{3,}|-\d+") | (~numbered & (numbered.mean() > 0.9))
    usual = lines[~odd]
    count = next((n for n in range(min(3, len(usual) // 10), 0, -1) if usual.iloc[n - 1] >= 5 * usual.iloc[n]), 0)
    shared = [*usual.index[:count], *lines.index[odd & (lines >= 2 * usual[count:].max())]]
    return lines[lines.index.str.casefold().isin([name.casefold() for name in shared])]


class Log:
    """Days are whole numbers since 1970. `as_of` is the forecast's first day; `start` is the day of the first sale."""

    def __init__(
        self, source: Table | str, layout: LogLayout, as_of: dt.date | None = None, engine: str = "duckdb"
    ) -> None:
        self.layout, self.engine = layout, ENGINES[engine]()
        try:
            self._others, self.absent = define_lines(self.engine, source, layout)
            self._group_lines()
            self._define_days(f"CASE WHEN reason > 0 THEN reason {self._settle_dates(as_of)} {self._settle_ids()} END")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.engine.close()

    def _group_lines(self) -> None:
        """One pass over the lines. Lines that are not used are grouped too, so that each is accounted for."""
        fields = "reason, customer, day, amount, order_id"
        lines = f"SELECT {fields}, units, 1 AS copies FROM lines"
        if self.layout.amount_per == "order":
            lines = f"SELECT {fields}, sum(units) AS units, count(*) AS copies FROM lines GROUP BY {fields}"
        elif self.layout.drops_repeats:
            lines = f"SELECT {fields}, units, count(*) AS copies FROM lines GROUP BY {fields}, units, line"
        orders = "count(DISTINCT CASE WHEN amount > 0 THEN order_id END)" if "order" in self.layout.columns else "0"
        grouped = f"""
            SELECT reason, customer, day, {_total("copies")} AS copies, count(*) AS line_count,
                   {_total("1", "amount < 0")} AS return_lines, {_total("amount")} AS net,
                   {_total("amount", "amount > 0")} AS sales,
                   {_total("units", "amount > 0")} AS units, {orders} AS orders
            FROM ({lines}) GROUP BY reason, customer, day"""
        self.engine.define("by_day", grouped, keep=True)

    def _settle_dates(self, as_of: dt.date | None) -> str:
        """SQL that marks the stray days. Those before `as_of` are found without looking past it."""
        found = self.engine.fetch(
            f"SELECT day, {_total('copies')} AS copies, max(sales) AS sales FROM by_day WHERE reason = 0 GROUP BY day"
        )
        days = found.set_index(found["day"].to_numpy(dtype=int).astype("datetime64[D]")).sort_index()
        usual = days.drop(stray_days(days["copies"]).index)
        if not usual["sales"].any():
            raise UserError(
                "The log has no sale with a customer, a date and a positive amount. Check the columns that you named."
            )
        self.end = int(usual["day"][usual["sales"] > 0].max()) + 1
        self.as_of = to_day(as_of) if as_of else self.end
        past = days[days["day"] < self.as_of]
        past = past.drop(stray_days(past["copies"]).index)
        sold = past["day"][past["sales"] > 0]
        if sold.empty:
            first_sale = to_date(usual["day"][usual["sales"] > 0].min())
            raise UserError(f"`as_of` is {as_of}, but the first sale is on {first_sale}. Choose a later day.")
        self.start, self.last_sale = int(sold.min()), int(sold.max())
        first, last = int(past["day"].min()), max(int(usual["day"].max()), self.as_of - 1)
        self.strays = days["copies"][~days["day"].between(first, last)]
        return f"WHEN day NOT BETWEEN {first} AND {last} THEN {STRAY_DATE}"

    def _settle_ids(self) -> str:
        """SQL that marks the ids that are no one customer."""
        declared = self.layout.anonymous
        lines = self.engine.fetch(
            f"""SELECT CAST(customer AS STRING) AS value, {_total("copies")} AS copies FROM by_day
                WHERE reason = 0 AND day < {self.as_of} GROUP BY customer
                ORDER BY 2 DESC, 1 {"" if declared else f"LIMIT {_BUSIEST}"}"""
        ).set_index("value")["copies"]
        self.anonymous = shared_ids(lines) if declared is None else lines[matches(lines.index.to_series(), declared)]
        if self.anonymous.empty:
            return "ELSE 0"
        self.engine.register("anonymous", self.anonymous.index.to_frame(index=False))
        return f"WHEN CAST(customer AS STRING) IN (SELECT value FROM anonymous) THEN {NO_CUSTOMER} ELSE 0"

    def _define_days(self, reason: str) -> None:
        """The customer-days that are used, once `reason` has had its say on each."""
        totals = "copies, line_count, return_lines, net, sales, units, orders"
        self.engine.define("grouped", f"SELECT {reason} AS reason, customer, day, {totals} FROM by_day")
        new_products, join = "0", ""
        if "product" in self.layout.columns:
            firsts = f"""SELECT customer, min(day) AS day FROM lines
                         WHERE reason = 0 AND amount > 0 AND day >= {self.start} GROUP BY customer, product"""
            self.engine.define(
                "firsts",
                f"SELECT customer, day, count(*) AS products FROM ({firsts}) GROUP BY customer, day",
                keep=True,
            )
            new_products, join = "coalesce(products, 0)", "LEFT JOIN firsts USING (customer, day)"
        days = f"""
            SELECT customer, day, net, sales, units, orders, {new_products} AS new_products,
                   day - lag(day) OVER (PARTITION BY customer, sales > 0 ORDER BY day) AS gap
            FROM grouped {join} WHERE reason = 0"""
        self.engine.define("days", days, keep=True)
        self.engine.define("sampled", "SELECT * FROM days")

    def some_lines(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """All the lines before `as_of` of some customers, and beside them the columns that have no role, as text."""
        every = int(self.engine.fetch(f"SELECT {_total('copies')} AS n FROM by_day")["n"][0]) // _CHECKED_LINES + 1
        own = ["customer", "day", "order_id", "amount", "line"]
        found = self.engine.fetch(
            f"""SELECT {", ".join([*own, *self._others.values()])} FROM lines
                WHERE reason = 0 AND day < {self.as_of} AND {self.engine.row_hash}(customer) % {every} = 0"""
        )
        return found[own], found[list(self._others.values())].set_axis(list(self._others), axis="columns")

    def coverage(self) -> float:
        """The share of the sales before `as_of` that have a customer."""
        sales = self.engine.fetch(
            f"""SELECT {_total("sales", "reason = 0")} AS known, {_total("sales", f"reason = {NO_CUSTOMER}")} AS rest
                FROM grouped WHERE day < {self.as_of}"""
        ).iloc[0]
        return float(sales["known"] / sales.sum())

    def account(self) -> tuple[int, Counter[str], int]:
        """How many lines were read, how many were dropped for each reason, and how many of those used are returns."""
        counts = self.engine.fetch(
            f"""SELECT reason, coalesce(day >= {self.as_of}, false) AS later, {_total("copies")} AS copies,
                       {_total("line_count")} AS line_count, {_total("return_lines")} AS return_lines
                FROM grouped GROUP BY 1, 2 ORDER BY 1, 2"""
        )
        dropped: Counter[str] = Counter()
        repeated = "repeats its order's total" if self.layout.amount_per == "order" else "identical to another line"
        for reason, later, copies, lines, _ in counts.itertuples(index=False):
            name = "on or after `as_of`" if later and reason != STRAY_DATE else REASONS.get(reason)
            dropped[name or repeated] += copies if name else copies - lines
        used = counts[(counts["reason"] == 0) & ~counts["later"]]
        return int(counts["copies"].sum()), dropped, int(used["return_lines"].sum())

    def sample(self, most: int) -> float:
        """Let backtests use about `most` customers, chosen by their ids alone. Returns the share that they are."""
        ids = self.engine.fetch(
            f"SELECT DISTINCT CAST(customer AS STRING) AS value FROM days WHERE day < {self.as_of} AND sales > 0"
        )
        if len(ids) <= most:
            return 1.0
        self.engine.register(
            "chosen", ids.iloc[np.argsort(pd.util.hash_array(ids["value"].to_numpy(dtype=object)))[:most]]
        )
        self.engine.define(
            "sampled_days", "SELECT * FROM days WHERE CAST(customer AS STRING) IN (SELECT value FROM chosen)", keep=True
        )
        self.engine.define("sampled", "SELECT * FROM sampled_days")
        return most / len(ids)

    def summary(self, anchor: int, horizon: int, sampled: bool = False) -> pd.DataFrame:
        """A row for everyone who bought before the anchor, from the days before it and nothing else."""
        money = {"spend": "true", "first_spend": "sales > 0 AND gap IS NULL"} | {
            f"spend_{days}": f"day >= {anchor - days}" for days in WINDOWS
        }
        money |= {
            "last_period": f"day >= {anchor - horizon}",
            "last_year": f"day >= {anchor - YEAR} AND day < {anchor - YEAR + horizon}",
        }
        totals = {name: _total("net", condition) for name, condition in money.items()}
        totals |= {name: _total(name) for name in ("sales", "units", "orders", "new_products")}
        totals |= {f"days_{days}": _total("1", f"sales > 0 AND day >= {anchor - days}") for days in (90, YEAR)}
        raw = self.engine.fetch(
            f"""SELECT CAST(customer AS STRING) AS customer,
                       {", ".join(f"{sql} AS {name}" for name, sql in totals.items())},
                       {_total("1", "sales > 0")} AS bought, {_total("gap * gap", "sales > 0")} AS gap_squares,
                       max(net) AS largest, min(CASE WHEN sales > 0 THEN day END) AS first_day,
                       max(CASE WHEN sales > 0 THEN day END) AS last_day
                FROM {"sampled" if sampled else "days"} WHERE day < {anchor} GROUP BY 1 HAVING max(sales) > 0"""
        )
        raw = raw.set_index("customer").sort_index().astype(float)
        raw[[*money, "sales", "largest"]] /= MONEY_UNIT
        return self._features(raw, anchor)

    def _features(self, raw: pd.DataFrame, anchor: int) -> pd.DataFrame:
        repeats, span, age = raw["bought"] - 1, raw["last_day"] - raw["first_day"], anchor - raw["first_day"]
        gaps, spend = repeats.where(repeats > 0), raw["spend"].clip(lower=0)
        features = {
            "frequency": repeats,
            "recency": span,
            "age": age,
            "monetary value": ((raw["spend"] - raw["first_spend"]) / gaps).clip(lower=0).fillna(0),
            "purchase days": raw["bought"],
            "days since purchase": anchor - raw["last_day"],
            "purchases a day": raw["bought"] / age,
            "spread of gaps": np.sqrt((raw["gap_squares"] / gaps - (span / gaps) ** 2).clip(lower=0)).where(
                repeats > 1
            ),
            "total spend": spend,
            "revenue a day": spend / age,
            "spend a purchase day": spend / raw["bought"],
            "largest order": raw["largest"].clip(lower=0),
            "return rate": (1 - spend / raw["sales"]).clip(0, 1),
            **{f"spend in {days} days": raw[f"spend_{days}"].clip(lower=0) for days in WINDOWS},
            **{f"purchase days in {days}": raw[f"days_{days}"] for days in (90, YEAR)},
            "last period's spend": raw["last_period"].clip(lower=0),
            "last year's window": raw["last_year"].clip(lower=0).where(age >= YEAR),
        }
        if "product" in self.layout.columns:
            features["distinct products"] = raw["new_products"]
        if "order" in self.layout.columns:
            features["basket size"] = raw["units"] / 1000 / raw["orders"].clip(lower=1)
        return pd.DataFrame(features)

    def spend(self, anchor: int, horizon: int, sampled: bool = False) -> pd.Series:
        """The target: each customer's sales less returns in the window from the anchor, floored at zero."""
        found = self.engine.fetch(
            f"""SELECT CAST(customer AS STRING) AS customer, {_total("net")} AS spend
                FROM {"sampled" if sampled else "days"} WHERE day >= {anchor} AND day < {anchor + horizon} GROUP BY 1"""
        )
        return found.set_index("customer")["spend"].sort_index().clip(lower=0) / MONEY_UNIT

    def daily(self) -> pd.DataFrame:
        """The sampled customers' net revenue, first purchases and repeat purchases on each day before `as_of`."""
        found = self.engine.fetch(
            f"""SELECT day, {_total("net")} AS revenue, {_total("1", "sales > 0 AND gap IS NULL")} AS first_purchases,
                       {_total("1", "sales > 0 AND gap IS NOT NULL")} AS repeat_purchases FROM sampled GROUP BY day"""
        )
        found = found.set_index("day").reindex(range(self.start, self.as_of), fill_value=0)
        return found.assign(revenue=found["revenue"] / MONEY_UNIT)
