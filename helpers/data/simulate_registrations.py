"""Simulated course registrations, with faults planted for the cancellation study to find.

Planted: drift in prices, lead times and sales channel, and in the effect of the channel; dirty labels; the codes 9999
and 10000 and negative hours; two useless columns; kits that are only handed out to those who come; and a payment term
that first appears in the rows to score.
"""

import numpy as np
import pandas as pd
from scipy import special

from helpers.data.example import Example

USELESS = ("Welcome_Gift_Type", "Lanyard_Color")
LATE = "Physical_Course_Kits"
DRIFTING = ("Daily_Tuition_Cost", "Submission_Source", "Registration_Days_Before")
NEW_TERMS = "Pay In Instalments"
_FIRST_DAY, _LABELLED_DAYS, _SCORED_DAYS = pd.Timestamp("2022-01-03"), 660, 120
_COUNTRIES = [
    "PRT",
    "FRA",
    "DEU",
    "GBR",
    "ESP",
    "ITA",
    "BEL",
    "BRA",
    "USA",
    "NLD",
    "CHE",
    "IRL",
    "AUT",
    "POL",
    "SWE",
    "ISR",
]
_LABS = ["Windows PC", "Linux Workstation", "Mac Station", "Two Monitors", "GPU Unit"]
_DIRTY = (
    "Origin_Country",
    "Catering_Package",
    "Enrollment_Type",
    "Lanyard_Color",
    "Client_Category",
    "Submission_Source",
    "Payment_Terms",
)


def _dirty(labels: np.ndarray, rng: np.random.Generator) -> list[str]:
    def spoil(label: str, kind: int, at: int) -> str:
        ways = [
            label.upper(),
            label.lower(),
            f"  {label} ",
            f"{label[:at]}#{label[at:]}",
            ["?", "Unknown", "n/a", ""][at],
        ]
        return ways[kind] if kind < len(ways) else label

    kinds = rng.choice(6, len(labels), p=[0.025, 0.025, 0.04, 0.01, 0.01, 0.89])
    return list(map(spoil, labels.tolist(), kinds, rng.integers(4, size=len(labels))))


def simulate_registrations(rows: int = 9_000, seed: int = 0) -> Example:
    """Labelled registrations, later ones to score, and the truth about those."""
    rng = np.random.default_rng(seed)

    def pick(options: list[str], falling: float = 0.6) -> np.ndarray:
        weights = falling ** np.arange(len(options))
        return rng.choice(options, rows, p=weights / weights.sum())

    day = rng.integers(_LABELLED_DAYS + _SCORED_DAYS, size=rows)
    era, later = day / (_LABELLED_DAYS + _SCORED_DAYS), day >= _LABELLED_DAYS
    lead = rng.gamma(1.4, 45 + 55 * era).round()
    online = rng.random(rows) < 0.2 + 0.55 * era
    agent = np.minimum(rng.geometric(0.09, rows), 60)
    country, lab, terms = pick(_COUNTRIES, 0.8), pick(_LABS, 0.4), pick(["Pay Upon Start", "Prepaid"], 0.2)
    tickets, dropouts, changes = rng.poisson(0.6, rows), rng.poisson(0.08, rows), rng.poisson(0.2, rows)
    returning = rng.random(rows) < 0.06
    cost = rng.normal(85 + 50 * era, 22).clip(20).round(1)
    # An agent's habits wander from quarter to quarter, which a random split can learn and a forecast cannot.
    habit = rng.normal(0, 0.5, (61, 1)) + rng.normal(0, 0.45, (61, 9)).cumsum(axis=1)
    risk = (
        -1.0 + 0.75 * np.log1p(lead / 30) - 0.9 * tickets + 1.5 * np.minimum(dropouts, 2) - 0.5 * changes
        - 0.9 * returning + 1.0 * (country == "PRT") - 1.2 * (terms == "Prepaid") + online * (2.0 * era - 0.9)
        + habit[agent, day // 90]
    )  # fmt: skip
    dropped = rng.random(rows) < special.expit(risk)
    table = pd.DataFrame(
        {
            "Client_ID": rng.permutation(rows) + 1,
            "Professionals_Count": 1 + rng.binomial(3, 0.3, rows),
            "Students_Count": np.where(rng.random(rows) < 0.003, 9999, rng.poisson(0.15, rows)),
            "Observers_Count": rng.poisson(0.02, rows),
            "Course_Start_Date": (_FIRST_DAY + pd.to_timedelta(day, unit="D")).strftime("%Y-%m-%d"),
            "Practical_Hours": np.where(
                rng.random(rows) < 0.004, rng.choice([-5, -1, 10_000], rows), rng.poisson(0.9, rows)
            ),
            "Theory_Hours": rng.poisson(2.2, rows),
            "Registration_Days_Before": np.where(rng.random(rows) < 0.04, np.nan, lead),
            "Origin_Country": country,
            "Catering_Package": pick(["Coffee Only", "No Food Plan", "Lunch Included"], 0.3),
            "Welcome_Gift_Type": pick(["Notebook", "Water Bottle", "USB Drive", "Charger"]),
            "Requested_Lab_Config": lab,
            "Assigned_Lab_Config": np.where(rng.random(rows) < 0.1, pick(_LABS), lab),
            "Prev_Course_Dropouts": dropouts,
            "Prev_Course_Attended": returning * rng.geometric(0.4, rows),
            "Pre_Course_Supports_Tickets": tickets,
            LATE: (~dropped & (rng.random(rows) < 0.15)).astype(int),
            "Waiting_List_Days": (rng.random(rows) < 0.04) * rng.geometric(0.03, rows),
            "Registration_Changes": changes,
            "Enrollment_Type": pick(["General Admission", "Affiliated Admission", "Contract"], 0.3),
            "Lanyard_Color": pick(["Blue", "Black", "Red", "Orange", "Green"]),
            "Client_Category": pick(["Software", "Telecoms", "Multinational", "Banking", "Industry"]),
            "Submission_Source": np.where(online, "Website", pick(["Reseller", "Sales Team"], 0.3)),
            "Returning_Client": returning.astype(int),
            "Agent_ID": np.where(rng.random(rows) < 0.1, np.nan, 100 + agent),
            "Company_ID": np.where(
                rng.random(rows) < np.where(dropped, 0.02, 0.09), 5000 + rng.integers(25, size=rows), np.nan
            ),
            "Payment_Terms": np.where(later & (rng.random(rows) < 0.02), NEW_TERMS, terms),
            "Daily_Tuition_Cost": cost,
            "Dropped_Course": dropped.astype(int),
        }
    )
    table = table.assign(**{name: _dirty(table[name].to_numpy(), rng) for name in _DIRTY}).astype("str").fillna("")
    return Example(
        source="Data: simulated course registrations, the built-in example. No row is real.",
        parameters={
            "target": "Dropped_Course",
            "id_column": "Client_ID",
            "date_column": "Course_Start_Date",
            "late_columns": [LATE],
        },
        table=table[~later].reset_index(drop=True),
        to_score=table[later].drop(columns="Dropped_Course").reset_index(drop=True),
        truth=pd.DataFrame({"outcome": dropped[later].astype(int)}),
    )
