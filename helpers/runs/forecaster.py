"""A finished customer-value model, with all that is needed to forecast from a newer log."""

import datetime as dt
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.pipeline import Pipeline

from helpers.data.order_lines import LogLayout
from helpers.data.transactions import Log, to_date
from helpers.evaluation.intervals import Interval
from helpers.evaluation.money import UNLIKELY, SpendBands, segment_limits, segments
from helpers.findings import Finding, listing
from helpers.models import lifetime
from helpers.models.backtest import total_range
from helpers.models.hurdle import Hurdle
from helpers.models.season import growth_in_doubt, in_season, level_factor, season_total
from helpers.models.snapshots import History
from helpers.studies.value.log_checks import check_log
from helpers.tables.layout import Table, open_table
from helpers.tables.parsing import Formats

FORECAST_COLUMNS = ["expected_spend", "p_purchase", "low", "high", "segment"]


def forecast_table(
    spend: np.ndarray, probability: np.ndarray, bands: SpendBands, limits: list[float] | None, index: pd.Index
) -> pd.DataFrame:
    """Without `limits`, the segments are cut from this very forecast, among those likely to buy."""
    limits = limits or segment_limits(spend[probability >= UNLIKELY])
    values = [spend, probability, *bands.around(spend, probability), segments(spend, probability, limits)]
    return pd.DataFrame(dict(zip(FORECAST_COLUMNS, values, strict=True)), index)


def purchase_chance(
    hurdle: Hurdle | None, features: pd.DataFrame, sample: pd.DataFrame, total: float | None
) -> np.ndarray:
    """The hurdle's P(buys), or else BG/NBD's, moved to the season as far as its total for the sample has to be."""
    if hurdle is None:
        return in_season(features[lifetime.BUYS].to_numpy(), level_factor(sample[lifetime.SPEND].to_numpy(), total))
    return in_season(hurdle.purchase_probability(features), level_factor(hurdle.predict(sample), total))


@dataclass
class Forecaster:
    """What a customer-value run saves. The pipeline goes from the per-customer summary to spend, before the season.

    Only a model of format 1 has fixed `limits` for its segments, or is not `seasonal`.
    """

    pipeline: Pipeline
    hurdle: Hurdle | None
    bands: SpendBands
    limits: list[float] | None
    spread: float
    layout: LogLayout
    sample_size: int
    seasonal: bool = True
    reading: dict[str, str | None] = field(default_factory=dict)

    @property
    def formats(self) -> Formats:
        return self.layout.formats

    @property
    def origin(self) -> LogLayout:
        return self.layout

    def columns(self) -> list[str]:
        return [self.layout.columns["customer"], *FORECAST_COLUMNS]

    def forecast(self, history: History) -> pd.DataFrame:
        """Everyone who bought before `as_of`. The season is measured on the log's own past."""
        log = history.log
        features = self.pipeline[:-1].transform(log.summary(log.as_of, history.horizon))
        total = season_total(history, log.as_of) if self.seasonal else None
        sampled = (
            np.ones(len(features), dtype=bool)
            if total is None
            else features.index.isin(history.at(log.as_of).features.index)
        )
        spend = np.maximum(self.pipeline[-1].predict(features), 0)
        chance = purchase_chance(self.hurdle, features, features[sampled], total)
        table = forecast_table(
            spend * level_factor(spend[sampled], total), chance, self.bands, self.limits, features.index
        )
        return table.rename_axis(self.columns()[0]).sort_values("expected_spend", ascending=False, kind="stable")

    def expected(self, history: History, forecasts: pd.DataFrame) -> Interval:
        """The total, with a range that also allows for a season measured on few days."""
        doubt = growth_in_doubt(history, history.log.as_of) if self.seasonal else 0.0
        return total_range(forecasts["expected_spend"].sum(), np.hypot(self.spread, special.ndtri(0.95) * doubt))

    def predict_table(self, rows: pd.DataFrame | Path | str, as_of: Any = None, **reading: Any) -> pd.DataFrame:
        """What `studies score` writes. `reading` takes `sheet`, `date_format`, `decimal` and `encoding`."""
        table = open_table(rows, **self.reading | {"encoding": None} | reading, trained=self.formats)
        return pd.concat(self.score_file(table, [], as_of and pd.Timestamp(as_of).date()))

    def score_file(
        self, table: Table | str, notes: list[str], as_of: dt.date | None = None, engine: str = "duckdb"
    ) -> Iterator[pd.DataFrame]:
        """The forecast from a newer log. Once it is exhausted, `notes` holds the total and what was dropped."""
        with closing(Log(table, self.layout, as_of, engine)) as log:
            notes += map(str, check_log(log, table.path.name if isinstance(table, Table) else "the table"))
            log.sample(self.sample_size)
            history = History(log, self.pipeline[-2].horizon, self.pipeline[0] if len(self.pipeline) > 2 else None)
            forecasts, (read, dropped, _) = self.forecast(history), log.account()
            total = self.expected(history, forecasts)
            reasons = listing(f"{reason} ({lines:,})" for reason, lines in (+dropped).items())
            notes.append(f"Read {read:,} lines. Dropped: {reasons}.")
            if season_total(history, log.as_of) is None:
                message = "This log does not show last year's season. Give the whole history, not only the new lines."
                notes.append(str(Finding("NO_SEASON", None, message)))
            notes.append(f"Expected total for the {history.horizon} days from {to_date(log.as_of)}: {total:,.0f}.")
            if (actual := delivered_spend(log, history.horizon, forecasts.index)) is not None:
                notes.append(f"Delivered total: {actual.sum():,.0f}, {total.place(actual.sum())} the range.")
        if isinstance(table, Table):
            notes += map(str, [*table.findings(scored=False), *table.parser.findings()])
        yield forecasts.reset_index()


def delivered_spend(log: Log, horizon: int, customers: pd.Index) -> np.ndarray | None:
    """What the customers went on to spend, if the log covers the whole window."""
    return (
        log.spend(log.as_of, horizon).reindex(customers, fill_value=0).to_numpy()
        if log.as_of + horizon <= log.end
        else None
    )
