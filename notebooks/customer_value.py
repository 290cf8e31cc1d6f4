# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     notebook_metadata_filter: kernelspec,jupytext,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Customer value
#
# A retailer has order lines, and wants to know what each customer will spend in the coming months, to aim a retention
# budget. Most will spend nothing and a few a fortune, so the forecast is a mean: right in total, seldom for one person.
#
# An **anchor** is a day that separates what a model may see from what it must forecast. The **window** is the
# `horizon_days` from the anchor on. A customer's **spend** is sales less returns in the window, floored at zero.
# A **backtest** puts the anchor in the past, forecasts, and compares.

# %% tags=["parameters"]
# Parameters. Leave `data` unset for the built-in example. `studies list customer_value` describes them all.
data = None
customer_column = None
date_column = None
amount_column = None
order_column = None
as_of = None
horizon_days = 90
currency = ""
budget = None
seed = 0
output_dir = None

# %%
from helpers.runs.run import start_run

run = start_run("customer_value", globals())

# %%
import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from helpers.checks.own_effect import WITH, WITHOUT
from helpers.data.transactions import to_date
from helpers.diagnostics import purchase_fit
from helpers.diagnostics.describe import summaries
from helpers.diagnostics.explain import Explanation
from helpers.evaluation import money
from helpers.findings import listing
from helpers.models import backtest, lifetime, season
from helpers.models.backtest import Backtest
from helpers.models.snapshots import History, plan_history
from helpers.models.spend import AVERAGE, BG_NBD, ENSEMBLE, NAIVE, RELATIVE, SpendAverage, candidates
from helpers.models.tuning import tree_space, tune
from helpers.models.validation import fit
from helpers.reporting import model_plots, plots, spend_plots
from helpers.reporting.text import amount, gain_sentence, preview, say, show
from helpers.runs.forecaster import Forecaster, delivered_spend, forecast_table, purchase_chance
from helpers.runs.logs import open_log, own_summary_features
from helpers.runs.run import Tile
from helpers.studies.value.log_checks import coverage_sentence

# %% [markdown] tags=["editing"]
# The next cell is yours. `add_features` gets the summary of each customer and returns it with numbers added or changed.
# It is plain pandas, and each row's result must follow from that row alone. `own_models` takes any scikit-learn
# regressor, as `{"My forest": RandomForestRegressor()}`. Both are judged like ours, and saved with the model.


# %% tags=["your-code"]
def add_features(table):
    return table


own_models = {}

# %%
run.adopt(add_features, own_models)

# %% [markdown]
# ## 1. Where did every line go?
#
# A line needs a customer, a date and an amount. Returns stay, and are netted against sales: a huge order that is
# cancelled minutes later is no sign of a great customer. Identical lines are dropped only if there is an order column,
# since without one they may be two purchases; `keep_repeated_lines` keeps them. No model sees `as_of` or later.
# A line dated far from the rest is set aside, and an id that stands for many buyers, such as `GUEST`, is no customer.

# %%
log, returns = open_log(run)
given = run.parameters
horizon, symbol, covered = given.horizon_days, given.currency, coverage_sentence(log)
show(run.row_account())
say(
    run.source,
    f"Sales run from {to_date(log.start)} to {to_date(log.last_sale)}. Returns among the lines used: {returns:,}.",
    covered,
)

# %% [markdown]
# ## 2. Which days train, which choose and which judge?
#
# Training and testing on different customers in the *same* window is no forecast: the model has seen that season. Here
# a model learns from anchors a third of a window apart, all of whose windows end before the judged one begins. Earlier
# backtests choose the model. The last one chooses nothing, and gives the figures that we quote.

# %%
sampled_share = log.sample(given.effort.rows)
own_features = own_summary_features(run, log)
full, history = plan_history(log, horizon, own_features)
backtested, most_rows = history is full, 2 * given.effort.rows
*validation, last = (Backtest.at(history, anchor, most_rows) for anchor in history.judged_anchors())
anchors = backtest.describe_backtests([*validation, last])
show(anchors)
say(
    f"Backtests use a sample of {sampled_share:.0%} of the customers; the forecast covers them all."
    if sampled_share < 1
    else ""
)
if not backtested:
    message = (
        f"{log.as_of - log.start} days of history are too little to backtest a {horizon}-day forecast, "
        f"so it falls back to BG/NBD, with a wider range. The leaderboard uses {history.horizon}-day windows "
        "and chooses nothing. Give a longer log, or lower `horizon_days`."
    )
    run.flag("SHORT_HISTORY", message)

# %% [markdown]
# ## 3. What do we know about a customer at an anchor?
#
# One query turns the lines into customer-days, and those before the anchor into a row per customer. *Frequency* counts
# repeat purchase days, *recency* is the customer's age at the last of them, and *monetary value* is their mean, net of
# returns. Two purchases on one day are one. Nothing is capped. Here are the features as of the forecast's first day;
# the high end is the 99th percentile, rounded.

# %%
today = full.at(log.as_of)
preview(today.features)
show(summaries(today.features)[["mean", "median", "high end"]], ",.2f")

# %% [markdown]
# Two classic models supply some of them. BG/NBD assumes that each customer buys at a steady rate of their own, and may
# leave for good after any purchase. Gamma-Gamma draws a customer's mean order towards everyone's. Neither knows of
# seasons, which the right-hand chart makes plain wherever the two lines part.

# %%
fits = {
    "Customers by frequency": purchase_fit.by_frequency(today),
    "Repeat purchases by week": purchase_fit.over_time(full, today),
}
plots.lines(fits, "Does BG/NBD describe these customers?", "count", dashed="BG/NBD")
show(today.lifetime.parameters().to_frame().T, ",.3f")
run.note(purchase_fit.alive_findings(today))
run.record(lifetime_parameters=today.lifetime.parameters())

# %% [markdown]
# ## 4. What will the season do?
#
# A model learns who spends more than whom, but takes its level from the months that it was trained on. With over a year
# of history we set every model's level from last year, in up to two ways, and take their geometric mean. One repeats
# last year's revenue in this window, grown as recent months have, less newcomers' share. The other corrects BG/NBD's
# total by as much as it missed a year earlier. A dash means too little history, or too steep a trend, for that way.

# %%
levels = {test.judged.name: season.season_estimates(history, test.judged.anchor) for test in [*validation, last]}
levels = pd.DataFrame(levels | {f"{today.name} (forecast)": season.season_estimates(full, log.as_of)}).T
levels["BG/NBD alone"] = [
    shot.features[lifetime.SPEND].sum() for shot in [*(test.judged for test in [*validation, last]), today]
]
show(levels.assign(**{"actual spend": anchors["their spend"]}), ",.0f")
seasonal = season.season_total(full, log.as_of) is not None
if not seasonal:
    run.flag(
        "NO_SEASON",
        "The log does not show last year's season, so the forecast has none. "
        "If the window holds a peak or a lull, allow for it.",
    )

# %% [markdown]
# ## 5. Which model forecasts best?
#
# Every model meets the same backtests. They are ranked by Poisson deviance, which the true mean minimises; absolute
# error (WAPE) would reward forecasting zero. XGBoost and LightGBM are held to common sense: spend may not rise with
# days since purchase or return rate, nor fall with frequency, value or the BG/NBD outputs. The relative-spend model
# forecasts a multiple of each customer's own scale, since trees cannot reach above the spenders they have seen.

# %%
ours = candidates(given.effort.trees, given.seed)
yours = run.own.beside([*ours, AVERAGE, ENSEMBLE])
models = ours | yours
forecasts = backtest.raw_forecasts(models, validation)
singles = backtest.leaderboard(forecasts, validation)

# %% [markdown]
# We tune the leading tree model, then add two averages: the relative-spend model with BG/NBD, and a weighted ensemble
# of those two and the best linear model, the three that can follow a big spender all the way up. The champion has the
# lowest deviance among those whose R2 in money is within 0.05 of the best. A baseline may win, and so may
# a model of yours, alone or in the ensemble.

# %%
leader = next(name for name in singles.index if tree_space(models[name]))
TUNED = f"{leader}, tuned"


def minus_deviance(model: object, tests: list[Backtest] = validation) -> float:
    return -backtest.judge(backtest.raw_forecasts({TUNED: model}, tests)[TUNED], tests)["deviance"]


models[TUNED] = tune(models[leader], minus_deviance, given.effort.trials // 5, given.seed)
forecasts |= backtest.raw_forecasts({TUNED: models[TUNED]}, validation)

# %%
best_hurdle = next(name for name in singles.index if name in ours and name.endswith("hurdle"))
best_linear = next(name for name in singles.index if name in ("Linear", "Ridge", "Elastic net"))
best_relative = backtest.leaderboard(
    {name: forecasts[name] for name in (RELATIVE, TUNED if leader == RELATIVE else RELATIVE)}, validation
).index[0]
families = [BG_NBD, best_relative, best_linear, *yours]
averages = {AVERAGE: {RELATIVE: 0.5, BG_NBD: 0.5}, ENSEMBLE: backtest.ensemble_weights(forecasts, validation, families)}
models |= {
    name: SpendAverage({member: models[member] for member in weights}, weights) for name, weights in averages.items()
}
forecasts |= {name: backtest.averaged(forecasts, weights) for name, weights in averages.items()}
board = backtest.leaderboard(forecasts, validation)
champion = backtest.champion_of(board) if backtested else BG_NBD
show(board, {"total error": "+.0%"})
say(
    f"The champion is: {champion}.",
    f"The ensemble weighs {listing(f'{name} {weight:.0%}' for name, weight in averages[ENSEMBLE].items())}.",
)
run.record(champion=champion, leaderboard=board)
if backtested and champion in (*NAIVE, BG_NBD):
    run.flag("NO_BETTER_THAN_BASELINE", f"No learned model beat the baseline, {champion}, so that is what ships.")

# %% [markdown]
# ## 6. Why multiply in money?
#
# A hurdle asks two questions: will the customer buy, and how much if so? The first answer is calibrated on held-out
# rows. Spend is so skewed that it is tempting to model its logarithm. But the exponential of a mean log is a typical
# value, well under the mean; and multiplying the chance in *before* leaving the logs shrinks everyone to almost
# nothing. These are totals on the last backtest, before any season.

# %%
hurdle = last.fit(models[best_hurdle])
plots.bars(
    backtest.log_mistakes(hurdle, last, given.seed),
    "What each way of joining the two stages does to the total",
    "forecast total over actual total (1 is right)",
)

# %% [markdown]
# ## 7. How good was the last forecast?
#
# The champion is now frozen, and meets a window that chose nothing. R2 in money is decided by a few big spenders, so
# its interval, from resampling customers, is wide. Errors in logs speak for the typical customer, and flatter a
# forecast that is too low. The normalised Gini judges only the order: 1 is perfect and 0 is chance.

# %%
final = last if backtested else last.over(full)
actual, features, final_days = final.judged.actual, final.judged.features, final.judged.lifetime.horizon
as_shipped = Backtest.levelled if seasonal else lambda test, raw: raw
forecast = as_shipped(final, final.raw(models[champion]))
errors = money.errors(actual, forecast)
rivals = {name: final.raw(models[name]) for name in (BG_NBD, NAIVE[1])}
beside = {
    f"{name}, no season": {
        what: measure(np.ones(len(actual))) for what, measure in money.measures(actual, rival).items()
    }
    for name, rival in rivals.items()
}
show(errors.rename(columns={"value": champion}).join(pd.DataFrame(beside)), ",.2f")
run.record(last_backtest={"anchor": final.judged.name, "days": final_days, "errors": errors})

# %%
by_name = {name: last.levelled(last.raw(models[name])) for name in [champion, *yours] if yours}
against_champion = backtest.compare_deviances(last.judged.actual, by_name, champion)
show(against_champion)
run.record(own_models=against_champion)

# %%
tests = (
    {WITH: last, WITHOUT: Backtest.at(History(log, history.horizon), last.judged.anchor, most_rows)}
    if own_features
    else {}
)
both = {name: test.levelled(test.raw(models[RELATIVE])) for name, test in tests.items()}
by_own = backtest.compare_deviances(last.judged.actual, both, WITHOUT)
own_gain = gain_sentence(by_own, WITH, "the relative-spend model's deviance", lower_is_better=True)
show(by_own)
say(own_gain)
run.record(own_features=by_own)

# %%
by_decile = money.by_group(actual, forecast, money.deciles(forecast))
spend_plots.forecast_against_spend(
    actual, forecast, by_decile, "Single customers scatter widely; decile means should follow the dashed line", symbol
)
show(by_decile.rename(index="decile {}".format))
gain = spend_plots.gain_table(actual, {NAIVE[1]: rivals[NAIVE[1]], champion: forecast})
plots.lines(
    {"": gain},
    f"The tenth with the highest forecasts brought {gain[champion].iloc[10]:.0%} of the spend",
    "share of spend",
    dashed="chance",
)

# %% [markdown]
# Of those likely to buy, the top segment is a tenth. Grouped by *forecast*, a good model is about right in each.
# Grouped by *actual* spend, every forecast looks biased, even a perfect one: the top group was picked for its luck and
# the bottom for its lack of it. So judge by the first table.

# %%
earlier = [as_shipped(test, raw) for test, raw in zip(validation, forecasts[champion], strict=True)]
past_spend = np.concatenate([test.judged.actual for test in validation])
past_forecast = np.concatenate(earlier)
chance = purchase_chance(hurdle if backtested else None, features, features, final.total if seasonal else None)
rehearsal = forecast_table(forecast, chance, money.SpendBands.learn(past_spend, past_forecast), None, features.index)
show(money.by_group(actual, forecast, rehearsal["segment"].array).rename(index="forecast: {}".format)[::-1])
by_actual = money.segments(actual, actual > 0, money.segment_limits(past_spend)).rename_categories(
    {money.SEGMENTS[0]: "nothing"}
)
show(money.by_group(actual, forecast, by_actual).rename(index="spent: {}".format)[::-1])

# %% [markdown]
# Each customer's 80% interval is what customers with a like forecast spent in the earlier backtests. Many spend exactly
# nothing, so an interval that starts at zero holds more than 80% of the time. The interval score adds a penalty for
# each miss to the width: lower is better.

# %%
coverage = money.coverage(actual, rehearsal)
show(coverage)
ours = money.interval_score(actual, rehearsal["low"], rehearsal["high"])
constant = money.interval_score(actual, *money.constant_width(past_spend, past_forecast, forecast))
better = "better" if ours < constant else "no better"
say(f"The interval score is {ours:,.1f}, {better} than the {constant:,.1f} of one width for everyone.")
run.record(coverage=coverage, interval_score={"ours": ours, "constant_width": constant})

# %% [markdown]
# ## 8. What drives a forecast?
#
# A hurdle can be opened stage by stage, so these charts come from the best one, as fitted for the last backtest.

# %%
if not backtested:
    say(f"The charts come from the {best_hurdle}. The forecast and `p_purchase` come from BG/NBD.")
elif champion == best_hurdle:
    say(f"The charts and `p_purchase` come from the {best_hurdle}.")
else:
    say(f"The charts and `p_purchase` come from the {best_hurdle}, not from the champion ({champion}).")

# %%
stages = {"Will they buy?": hurdle.classifier_, "How much, if so?": hurdle.regressor_}
importance = {name: stage.importance() for name, stage in stages.items() if stage}
measure = next((shares.name for shares in importance.values()), "")
plots.bars(importance, f"What each stage of the {best_hurdle} relies on", measure, most=8)
model_plots.reliability_curves(actual > 0, {"": {"P(buys)": chance}}, "Does the chance of a purchase hold?")

# %%
shown = last.judged.features.sample(min(len(last.judged.actual), 600), random_state=given.seed)
shown = shown.iloc[np.argsort(-hurdle.predict(shown), kind="stable")]
spenders = {"A top": len(shown) // 100, "A middle": len(shown) // 3, "A low": len(shown) * 9 // 10}
if hurdle.classifier_ and hurdle.regressor_:
    explanation = Explanation.of(hurdle, shown)
    model_plots.beeswarm(explanation, f"How each feature moves the {best_hurdle}'s forecast", "log of spend")
    for name, position in spenders.items():
        model_plots.waterfall(
            explanation,
            position,
            f"{name} spender, forecast at {symbol}{np.exp(explanation.margins()[position]):,.0f} before the season",
            "log of spend",
        )

# %% [markdown]
# ## 9. The forecast
#
# The champion is refitted on all anchors, and looks forward from `as_of`. The total's range comes from how far like
# backtests missed, and is never narrower than so few of them can justify. Customers who have not yet come are outside
# it. And expected spend is not a campaign's uplift: it says who will spend, not whose spend an offer would change.

# %%
training = history.training_rows(log.as_of, 2 * most_rows)
all_spend = np.concatenate([past_spend, actual])
all_forecasts = np.concatenate([past_forecast, forecast])
steps = {"own": own_features, "lifetime": today.lifetime, "model": fit(models[champion], *training)}
forecaster = Forecaster(
    pipeline=Pipeline([(name, step) for name, step in steps.items() if step is not None]),
    hurdle=fit(models[best_hurdle], *training) if backtested else None,
    bands=money.SpendBands.learn(all_spend, all_forecasts),
    limits=None,
    spread=backtest.total_spread([*earlier, forecast], [*validation, final], seasonal, backtested),
    layout=log.layout,
    sample_size=given.effort.rows,
    reading=run.reading,
)

# %%
scores = forecaster.forecast(full)
expected = forecaster.expected(full, scores)
by_segment = scores.groupby("segment", observed=True).agg(
    customers=("low", "size"),
    total=("expected_spend", "sum"),
    mean=("expected_spend", "mean"),
    chance=("p_purchase", "mean"),
)[::-1]
show(by_segment.set_axis(["customers", "expected total", "mean forecast", "mean P(buys)"], axis=1))
newcomers = anchors["newcomers' share of revenue"]
say(
    f"In the backtests, newcomers brought {newcomers.mean():.0%} on average, and at most {newcomers.max():.0%}, "
    "of all revenue."
)
delivered = delivered_spend(log, horizon, scores.index)

# %% tags=["summary"]
tiles = [
    Tile(
        "Total to expect",
        f"{symbol}{amount(expected.value)}",
        f"90% range {symbol}{amount(expected.low)} to {symbol}{amount(expected.high)}",
    ),
    Tile(
        "Last backtest's total",
        f"{errors.loc['total error', 'value']:+.0%}",
        f"forecast against actual; R2 {errors.loc['R2', 'value']:.2f}",
    ),
    Tile("80% intervals held", f"{coverage.loc['all', 'coverage']:.0%}", "of customers in the last backtest"),
]
if delivered is not None:
    run.record(delivered=money.delivered_figures(delivered, scores, all_spend, all_forecasts))
    tiles.append(
        Tile(
            "Total delivered",
            f"{symbol}{amount(delivered.sum())}",
            f"{expected.place(delivered.sum())} the range; seen only after the quote",
        )
    )

# %% tags=["summary"]
top_share = scores["expected_spend"].head(max(1, len(scores) // 10)).sum() / (expected.value or 1)
verdict = [
    (
        f"Expect the {len(scores):,} known customers to spend {symbol}{amount(expected.value)} in the {horizon} days "
        f"from {today.name}, very likely between {symbol}{amount(expected.low)} and {symbol}{amount(expected.high)}."
    ),
    covered,
    (
        f"The model is: {champion}, {'set to' if seasonal else 'without'} last year's season. "
        f"Its last backtest ({final_days} days from {final.judged.name}) took no part in any choice"
        f"{', but had no season to go by yet' if seasonal and final.total is None else ''}."
    ),
    (
        f"Start at the top of scores.csv: a tenth of the customers hold {top_share:.0%} of the expected spend. "
        "That is who will spend, not whom an offer would sway."
    ),
    own_gain,
    (
        "Future new customers are not included. "
        f"In the last backtest they brought {newcomers.iloc[-1]:.0%} of all revenue."
    ),
]
run.finish(expected, forecaster, {"scores.csv": scores.reset_index()}, verdict, tiles, metric="total_spend")
