"""A simulated loan book and a simulated stream of payments. Neither has a real customer's fields or resembles any bank.

Each keeps the true outcome of every row apart from what its owner could see.
"""

import numpy as np
import pandas as pd
from scipy import optimize, special

from helpers.data.example import Example

CREDIT_DELAY, FRAUD_DELAY = 270, 10
_START = pd.Timestamp("2021-01-01")
_RANDOM_APPROVALS = 0.05


def _chances(risk: np.ndarray, among: np.ndarray, prevalence: float) -> np.ndarray:
    """Probabilities that follow the risk, with the given mean among some rows."""
    return special.expit(
        risk + optimize.bisect(lambda shift: special.expit(risk[among] + shift).mean() - prevalence, -40, 40)
    )


def _returning(rng: np.random.Generator, rows: int, share: float) -> np.ndarray:
    """Each row's person, in time order: a share of the rows repeat the person of an earlier row."""
    person = np.arange(rows)
    for row in np.flatnonzero(rng.random(rows) < share):
        person[row] = person[rng.integers(row + 1)]
    return person


def simulate_credit(rows: int = 40_000, prevalence: float = 0.04, seed: int = 0) -> Example:
    """Applications over four years. `prevalence` is the bad rate of booked loans."""
    rng, days = np.random.default_rng(seed), 4 * 365
    day, person = np.sort(rng.integers(days, size=rows)), _returning(rng, rows, 0.15)
    era, trait = day / days, rng.normal(size=rows)[person]
    online = rng.random(rows) < 0.25 + 0.4 * era
    channel = np.where(online, "online", rng.choice(["branch", "broker"], rows, p=[0.65, 0.35]))
    product = rng.choice(["instalment", "card", "car"], rows, p=[0.5, 0.35, 0.15])
    score = (660 - 38 * trait + rng.normal(0, 40, rows)).round()
    income = (rng.lognormal(10.6 + 0.15 * era, 0.45)).round(-2)
    burden = rng.beta(2 + 0.8 * era, 5).round(3)
    enquiries = rng.poisson(np.exp(0.1 + 0.3 * trait))
    tenure = rng.gamma(1.5, 40, rows).round()
    amount = (income * rng.lognormal(-1.7, 0.5, rows) * np.where(product == "car", 2, 1)).round(-2).clip(500)
    risk = 0.9 * trait + 2.6 * burden + 2.2 * np.maximum(burden - 0.45, 0) * (1 + (product == "card")) - 0.005 * tenure
    risk += 0.16 * enquiries + 0.9 * amount / income + 0.35 * (channel == "broker") + 0.5 * era * online + 0.2 * era
    # The old policy saw the score, the burden and an underwriter's impression that no column records.
    policy = (score - 660) / 50 - 2.5 * burden - 0.35 * trait + rng.normal(0, 0.4, rows)
    passed = policy > np.quantile(policy, 0.3)
    at_random = ~passed & (rng.random(rows) < _RANDOM_APPROVALS)
    booked = (passed | at_random) & (rng.random(rows) < 0.88)
    bad = rng.random(rows) < _chances(risk, booked, prevalence)
    months_to_bad = rng.integers(2, CREDIT_DELAY // 30 + 1, rows)
    # An immature account that has not yet gone bad is on the books as good, as it would be in a real extract.
    seen_bad = bad & (day + 30 * months_to_bad < days)
    table = pd.DataFrame(
        {
            "application": np.arange(1, rows + 1),
            "borrower": [f"B{number}" for number in person],
            "applied_on": _START + pd.to_timedelta(day, unit="D"),
            "channel": channel,
            "product": product,
            "bureau_score": np.where(rng.random(rows) < 0.04, np.nan, score),
            "income": income,
            "debt_burden": burden,
            "enquiries": enquiries,
            "months_employed": tenure,
            "amount": amount,
            "approved": (passed | at_random).astype(int),
            "approved_at_random": at_random.astype(int),
            "booked": booked.astype(int),
            "bad": np.where(booked, seen_bad, np.nan),
            "kind_of_bad": np.where(
                booked & seen_bad, np.where(months_to_bad <= 4, "early default", "later default"), ""
            ),
        }
    )
    columns = {
        "id": "application",
        "entity": "borrower",
        "date": "applied_on",
        "approval": "approved",
        "booked": "booked",
    }
    columns |= {"random_approval": "approved_at_random", "exposure": "amount", "bad_kind": "kind_of_bad"}
    parameters: dict[str, object] = {f"{role}_column": name for role, name in columns.items()}
    parameters |= {
        "target": "bad",
        "label_delay_days": CREDIT_DELAY,
        "segment_columns": ["channel", "product"],
        "false_alarm_cost": 0.06,
        "miss_cost": 0.6,
    }
    source = "Data: a simulated loan book, the built-in example. No row is real, and it resembles no bank."
    return Example(source, parameters, table, truth=pd.DataFrame({"outcome": bad.astype(int)}))


def simulate_fraud(rows: int = 40_000, prevalence: float = 0.02, seed: int = 0) -> Example:
    """Payments over five months, in which fraud moves from large foreign payments to small ones from new devices."""
    rng, days = np.random.default_rng(seed), 150
    day, person = np.sort(rng.integers(days, size=rows)), _returning(rng, rows, 0.2)
    era = day / days
    channel = np.where(rng.random(rows) < 0.25 + 0.3 * era, "app", rng.choice(["web", "shop"], rows))
    amount, hour = rng.lognormal(3.5 + 0.25 * era, 1.0).round(2), rng.integers(24, size=rows)
    abroad, new_device = rng.random(rows) < 0.1, rng.random(rows) < 0.08 + 0.12 * era
    recent, account_age = rng.poisson(0.8, rows), rng.gamma(1.3, 400, rows).round()
    old_ways = 1.9 * abroad + 0.7 * np.log(amount / 35)
    risk = (1.2 - era) * old_ways + (0.8 + 1.6 * era) * new_device + 1.2 * era * new_device * (amount < 20)
    risk += 0.75 * recent + 1.0 * (hour < 5) - 0.45 * np.log1p(account_age / 30) + 0.7 * (channel != "shop")
    fraud = rng.random(rows) < _chances(risk, np.ones(rows, dtype=bool), prevalence)
    capacity = max(1, round(0.03 * rows / days))
    reviewed = pd.Series(-old_ways - rng.normal(0, 0.5, rows)).groupby(day).rank().to_numpy() <= capacity
    reported = (rng.random(rows) < 0.85) & (day + rng.integers(2, FRAUD_DELAY + 1, rows) < days)
    known = fraud & (reviewed | reported)
    table = pd.DataFrame(
        {
            "payment": np.arange(1, rows + 1),
            "card": [f"C{number}" for number in person],
            "paid_on": _START + pd.to_timedelta(day, unit="D"),
            "channel": channel,
            "amount": amount,
            "hour": hour,
            "abroad": abroad.astype(int),
            "new_device": new_device.astype(int),
            "payments_last_hour": recent,
            "account_age_days": account_age,
            "fraud": known.astype(int),
            "found_by": np.where(known, np.where(reviewed, "review", "late report"), ""),
        }
    )
    columns = {"id": "payment", "entity": "card", "date": "paid_on", "bad_kind": "found_by"}
    parameters: dict[str, object] = {f"{role}_column": name for role, name in columns.items()}
    parameters |= {
        "target": "fraud",
        "label_delay_days": FRAUD_DELAY,
        "segment_columns": ["channel"],
        "daily_capacity": capacity,
        "miss_cost": 20,
    }
    source = "Data: simulated payments, the built-in fraud example. No row is real."
    return Example(source, parameters, table, truth=pd.DataFrame({"outcome": fraud.astype(int)}))
