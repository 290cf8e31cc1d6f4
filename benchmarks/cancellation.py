"""The cancellation study on the city hotel, beside its reference recipe, AutoGluon and FLAML."""

from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.metrics import brier_score_loss, roc_auc_score
from xgboost import XGBClassifier

from benchmarks.common import PEERS, ROOT, WORK, report, run_peer, run_study, timed
from helpers.data.public import locate
from helpers.models.dense import Logistic, Network
from helpers.models.validation import pipeline
from helpers.runs.saved import load_model
from helpers.tables.layout import Table, column_kinds

TARGET, CUT = "is_canceled", pd.Timestamp("2017-04-27")
PARAMETERS = ROOT / "notebooks" / "parameters" / "city_hotel.yaml"
DATE_PARTS = ["arrival_date_year", "arrival_date_month", "arrival_date_day_of_month"]


def hotel(name: str) -> pd.DataFrame:
    """One hotel's bookings in order of arrival, shuffled within a day, without the two reservation-status columns."""
    table = Table(locate("hotel_bookings"))
    cells = (
        table.cells().query("hotel == @name").drop(columns=["hotel", "reservation_status", "reservation_status_date"])
    )
    typed = table.parser.typed(cells, column_kinds(cells.drop(columns=DATE_PARTS), table.parser))
    bookings = typed.assign(arrival=table.parser.row_dates(cells, DATE_PARTS)).astype({TARGET: int})
    return bookings.sample(frac=1, random_state=0).sort_values("arrival", kind="stable").reset_index(drop=True)


def reference_features(rows: pd.DataFrame, train: pd.DataFrame) -> pd.DataFrame:
    guests = (rows["adults"] + rows["children"] + rows["babies"]).replace(0, np.nan)
    nights, day = rows["stays_in_weekend_nights"] + rows["stays_in_week_nights"], rows["arrival"].dt
    wide = ("agent", "company", "country")
    return rows.drop(columns=[TARGET, "arrival"]).assign(
        month=day.month,
        weekday=day.weekday,
        day_index=(rows["arrival"] - train["arrival"].min()).dt.days,
        guests=guests,
        nights=nights,
        adult_share=rows["adults"] / guests,
        weekend_share=rows["stays_in_weekend_nights"] / nights.replace(0, np.nan),
        cost=rows["adr"] * nights,
        cancel_ratio=rows["previous_cancellations"] / (rows["previous_bookings_not_canceled"] + 1),
        requests_per_guest=rows["total_of_special_requests"] / guests,
        parking_per_guest=rows["required_car_parking_spaces"] / guests,
        got_room=rows["reserved_room_type"].astype(str) == rows["assigned_room_type"].astype(str),
        **{f"has_{name}": rows[name] != "NULL" for name in wide},
        **{
            f"{name}_frequency": rows[name].map(train[name].value_counts(normalize=True)).astype(float) for name in wide
        },
    )


def reference_blend(train: pd.DataFrame, test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The rank average, and the mean probability for a Brier score."""
    known, new = reference_features(train, train), reference_features(test, train)
    shared = {"n_estimators": 700, "learning_rate": 0.03, "colsample_bytree": 0.8, "random_state": 0}
    models = [
        LGBMClassifier(
            num_leaves=63, min_child_samples=40, subsample=0.9, subsample_freq=1, reg_lambda=1, verbose=-1, **shared
        ),
        XGBClassifier(
            max_depth=6,
            min_child_weight=10,
            subsample=0.8,
            reg_alpha=0.1,
            reg_lambda=3,
            enable_categorical=True,
            **shared,
        ),
        CatBoostClassifier(
            1200, 0.05, 6, cat_features=list(known.select_dtypes("category")), verbose=0, allow_writing_files=False
        ),
    ]
    scores = pd.DataFrame([model.fit(known, train[TARGET]).predict_proba(new)[:, 1] for model in models]).T
    return scores.rank(pct=True).mean(axis=1).to_numpy(), scores.mean(axis=1).to_numpy()


def judged(test: pd.DataFrame, ranks: np.ndarray, probability: np.ndarray, **more: Any) -> dict[str, Any]:
    return {"AUC": roc_auc_score(test[TARGET], ranks), "Brier": brier_score_loss(test[TARGET], probability), **more}


def ours(name: str, train: pd.DataFrame, test: pd.DataFrame, **parameters: object) -> dict[str, Any]:
    """The study as a user runs it; then the pipeline that it ships, fitted and applied once more on the clock."""
    metrics, cost = run_study("cancellation_risk", name, PARAMETERS, **parameters)
    shipped = load_model(WORK / name).pipeline
    train, test = (part.rename(columns={"arrival": "arrival_date"}) for part in (train, test))
    _, seconds = timed(lambda: clone(shipped).fit(train, train[TARGET]).predict_proba(test))
    delivered, quoted = metrics["delivered"], metrics["expected"]
    return {
        "AUC": delivered["roc_auc"],
        "Brier": delivered["brier"],
        "quoted": quoted["value"],
        "fit s": seconds,
        "low": quoted["low"],
        "high": quoted["high"],
        "study s": cost.seconds,
    }


def published_window(bookings: pd.DataFrame) -> None:
    """Ours on the window of the reference's published figures: fitted before 2017, scored to the cut."""
    bookings[bookings["arrival"] < CUT].to_parquet(file := WORK / "city_early.parquet")
    changes = {"data": file, "where": "null", "date_column": "arrival", "score_from": "2017-01-01"}
    metrics, _ = run_study("cancellation_risk", "city_early", PARAMETERS, **changes)
    features = load_model(WORK / "city_early").pipeline[0]
    train, test = bookings.query("arrival < '2017'"), bookings.query("'2017' <= arrival < @CUT")
    figures = {
        "blend": metrics["delivered"]["roc_auc"],
        "adversarial": metrics["adversarial_auc"],
        "random-split optimism": metrics["random_split_optimism"],
    }
    for name, model in {"logistic": Logistic(), "network": Network()}.items():
        figures[name] = roc_auc_score(
            test[TARGET], pipeline(features, model).fit(train, train[TARGET]).decision_function(test)
        )
    report("City hotel, fitted before 2017 and scored to 2017-04-26", {"Ours": figures})


def main() -> None:
    bookings = hotel("City Hotel")
    train, test = bookings.query("arrival < @CUT"), bookings.query("arrival >= @CUT")
    holdout = int((train["arrival"] >= CUT - pd.Timedelta(days=127)).sum())
    scores, seconds = timed(reference_blend, train, test)
    quoted = roc_auc_score(train[TARGET][-holdout:], reference_blend(train[:-holdout], train[-holdout:])[0])
    rows = {
        "Reference recipe": judged(test, *scores, quoted=quoted) | {"fit s": seconds},
        "Ours, no derived features": ours("city_plain", train, test, derived="null"),
        "Ours, derived features": ours("city", train, test),
    }
    peers = {"AutoGluon medium, time holdout": ("autogluon", holdout), "FLAML, 60 s": ("flaml", 0)}
    for name, (peer, rows_held) in peers.items() if PEERS.exists() else ():
        found = run_peer(peer, train, test, TARGET, rows_held)
        rows[name] = judged(test, found["probability"], found["probability"], quoted=found["quoted"]) | {
            "fit s": found["seconds"]
        }
    report("City hotel, arrivals from 2017-04-27", rows)
    published_window(bookings)
