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
# # Cancellation risk
#
# A business prepares for bookings that are later cancelled. This study gives every future booking a probability, and
# says how good those probabilities will turn out to be. It serves churn and no-shows in the same way.
#
# A few words recur. The **event** is what we predict, such as a cancellation. **ROC-AUC** is the chance that a row with
# the event is scored above a row without it: 0.5 is a coin toss and 1 is perfect. A **fold** is a rehearsal, in which a
# model learns from some rows and is judged on others. All intervals are 90% intervals.

# %% tags=["parameters"]
# Parameters. Leave `data` unset for the built-in example. `studies list cancellation_risk` describes them all.
data = None
target = None
positive_label = None
date_column = None
id_column = None
score_data = None
exclude = []
false_alarm_cost = 1.0
miss_cost = 1.0
budget = None
seed = 0
output_dir = None

# %%
from helpers.runs.run import start_run

run = start_run("cancellation_risk", globals())

# %%
import numpy as np
import pandas as pd
from scipy.special import expit

from helpers.checks.dominance import Dominant, top_column
from helpers.checks.own_effect import WITH, own_effect
from helpers.data.simulate_registrations import simulate_registrations
from helpers.diagnostics import describe, drift
from helpers.diagnostics.explain import explain
from helpers.diagnostics.leakage import screen
from helpers.diagnostics.segments import weak_segments
from helpers.evaluation.decisions import cost_cutoff, policy_table
from helpers.evaluation.intervals import auc_interval, compare_aucs, expected_auc
from helpers.evaluation.metrics import auc, auc_if_calibrated, brier
from helpers.evaluation.splits import plan_folds, random_folds
from helpers.findings import listing
from helpers.models import sweeps
from helpers.models.blend import Blend, choose_calibration, mix, rank_average
from helpers.models.boosters import TreeClassifier
from helpers.models.dense import DenseEncoder, Logistic, Network
from helpers.models.features import SEASON, TIME_INDEX
from helpers.models.validation import fit_fold, fold_margins, fold_table, prepare
from helpers.reporting import model_plots, plots
from helpers.reporting.text import difference_in, direction, gain_sentence, preview, say, show
from helpers.runs.labelled import ban, load_labelled
from helpers.runs.run import Tile
from helpers.runs.shipping import Shipped, chance_findings, count_caveat

# %% [markdown] tags=["editing"]
# The next cell is yours. `add_features` gets the typed rows without the outcome, and returns them with columns added
# or changed. It is plain pandas, and each row's result must follow from that row alone. `own_models` takes any
# scikit-learn classifier, as `{"My forest": RandomForestClassifier()}`. Both are judged and saved like ours.


# %% tags=["your-code"]
def add_features(table):
    return table


own_models = {}

# %%
run.adopt(add_features, own_models)

# %% [markdown]
# ## 1. The decision and the data
#
# Someone will act on these scores before the outcome is known: overbook, ask for a deposit, make a call. So the model
# may use only what is known by then. First, which rows and columns do we have?

# %%
inputs = load_labelled(run, simulate_registrations)
given, table, outcome, scored = run.parameters, inputs.table, inputs.outcome, inputs.scored
say(
    run.source,
    (
        f"Of {len(table):,} labelled rows, "
        f"{outcome.sum():,} ({outcome.mean():.1%}) have the event in {inputs.event.column}."
    ),
    "There are no rows to score." if scored is None else f"There are {len(scored):,} rows to score.",
)
show(run.row_account())
preview(table)
show(describe.dictionary(inputs.features, table, inputs.roles), most=60)

# %%
if inputs.dates is not None:
    by_period = describe.rates(describe.periods(inputs.dates), outcome)
    plots.rate_over_time(
        by_period, inputs.scored_dates, "The rate of the event over time, and where the scored rows lie"
    )

# %% [markdown]
# ## 2. What is missing, and does that matter?
#
# A gap is often information: no company means a private booking. The last column says whether the rate of the event
# differs, beyond chance, where a value is missing.

# %%
described = inputs.features.without().fit(table)
frame = described.transform(table)
show(describe.missing_values(described, table, outcome, scored), empty="No value is missing.")

# %% [markdown]
# ## 3. One spelling for each label
#
# `Blue`, ` BLUE ` and `b#lue` are one level, while `C` and `C#` are two. Placeholders count as missing. `NA` and `None`
# can be real labels, so they stay levels if the labelled rows have them. Your `aliases` are applied first.

# %%
levels = describe.label_cleaning(described, table, scored)
show(levels, empty="No column holds labels.")
run.record(levels=levels["levels"])

# %% [markdown]
# ## 4. Where is the event common?
#
# Each panel shows one of the columns that say most on their own. Row counts are in brackets, and the dashed line is the
# overall rate. These are associations: they do not say what would happen if a column were changed.

# %%
plots.rates(describe.rates_by_category(described, frame, outcome), outcome.mean(), "The rate of the event by category")

# %% [markdown]
# A wide column has too many levels to show. We look at its largest ones, and at those furthest from the overall rate.
# Two wide columns may also tell the same story twice: an overlap of 0 means not at all, and 1 means wholly.

# %%
by_level = describe.rates_by_wide_level(described, frame, outcome)
plots.rates(by_level, outcome.mean(), "The rate of the event in wide columns")
show(describe.overlap(described, frame), empty="There are no two wide columns to compare.")

# %% [markdown]
# Numbers are cut into bins, since their effect is seldom a straight line. In the summary, rounded
# percentiles stand in for the extremes, which are single rows' values.

# %%
plots.rates(
    describe.rates_by_number(described, frame, outcome), outcome.mean(), "The rate of the event by bins of numbers"
)
show(describe.numeric_summary(described, table), ",.2f")
plots.correlations(describe.correlations(described, frame, outcome), "How the most telling numbers move together")

# %% [markdown]
# ## 5. Values that cannot be right
#
# A special code such as 9999 is no amount: it is taken out of its column, and each code becomes a feature of its own.
# A far tail is capped only if a wide, empty gap sets it off, so a long but plausible tail stays, and so does a rare
# negative. Your own `caps` replace these rules.

# %%
suspect_values = describe.suspect_values(described, {"labelled": table, "to score": scored})
show(suspect_values, empty="No value looks suspect.")
run.record(suspect_values=suspect_values)

# %% [markdown]
# ## 6. The features and their reasons
#
# Trees take categories as they are. Logistic regression and the network get the commonest levels one-hot, the rest
# grouped, and numbers imputed with the median and scaled. In every fold, all this is learned from its training rows.

# %%
show(describe.feature_reasons(described))
say(
    f"Before the next section's screen, trees see {frame.shape[1]:,} columns, "
    f"and the other models {len(DenseEncoder().fit(frame).sources()):,}."
)

# %% [markdown]
# ## 7. Does any column give the outcome away?
#
# A column filled in after the event makes a brilliant and useless model. It is a `LEAK`, and is left out, if it all but
# settles the outcome, alone or with one other; if only events fill it; or if the rows to score do not have it yet. One
# with a large region of a single outcome has `SUSPECT_TIMING`: it may be honest, so it stays, and section 11 shows the
# score without it. Row order and ids are never features.
#
# From here on we make choices, so we first set aside the last window. It will judge them once, and they use only the
# outcomes that were known when it began.

# %%
plan = plan_folds(outcome, inputs.dates, inputs.scored_dates, given.label_delay_days, inputs.entities, given.seed)
open_rows = np.sort(plan.judging.train)
screened = screen(inputs.features, table.iloc[open_rows], outcome[open_rows], inputs.named["keep"], scored=scored)
honest = ban(inputs, screened.leaks)
show(screened.table, most=max(8, len(screened.findings)))
run.note(screened.findings, quietly=True)
say(f"Left out: {listing(screened.leaks)}. Suspect but used: {listing(screened.suspects)}.")

# %% [markdown]
# ## 8. Do later rows look like earlier ones?
#
# We train a model to tell the labelled rows from the rows to score, without showing it the date. An AUC near 0.5 means
# that they look alike. Without rows to score, the last window stands in. The table ranks columns by the size of their
# shift, the share of rows that would have to change, because with enough rows every shift is significant.

# %%
before, after = (table.iloc[open_rows], table.iloc[plan.judging.test]) if scored is None else (table, scored)
fitted_before = honest.features.without().fit(before)
ids = inputs.entities_beside(scored is not None)
told_apart, drivers = drift.adversarial(fitted_before, before, after, given.seed, ids)
plots.bars(
    drivers, f"What tells later rows from earlier ones (AUC {told_apart:.2f})", "share of the model's gain", most=8
)
comparison = drift.compare(fitted_before, before, after)
show(comparison.shifts(), most=10)
shifted = [found for found in comparison.findings() if scored is not None or found.code == "DRIFT"]
# Two random parts of one table have no earlier and later.
run.note([*shifted, *drift.adversarial_findings(told_apart, drivers)] if plan.forward or scored is not None else [])
run.record(adversarial_auc=told_apart, drift=comparison.shifts().head(10))

# %% [markdown]
# ## 9. How much would a random split flatter us?
#
# The model will score rows from a time that it has never seen. So each fold learns from the past and is judged on the
# next window, which is as long as the one to be scored. No fold learns from an outcome that was not yet known.
# As many of its rows are of a known entity, or copy a known row, as of the rows to score; without any, none is.

# %%
# Random folds cut through groups, so they take a `count` from the whole file.
counted = fitted_before.with_counts(table)
*earlier, last = (prepare(honest.features, table if plan.forward else counted, outcome, fold) for fold in plan.folds)
show(fold_table(earlier, last))
run.note(plan.findings)

# %% [markdown]
# A random split lets a model study each row's neighbours first. We fit one plain booster both ways, on the rows before
# the last window. The same booster serves for every ablation below.

# %%
plain = TreeClassifier("xgboost", given.effort.trees // 3, rate=0.12, depth=5, min_leaf=5, seed=given.seed)
shuffled = random_folds(outcome[open_rows], 4, given.seed)[0]
random_split = prepare(honest.features, counted.iloc[open_rows], outcome[open_rows], shuffled)
splits = {fold.fold.name: fold for fold in earlier} | {"A random split": random_split}
by_split = pd.DataFrame(
    [auc_interval(fold.test_outcome, *fold_margins(plain, [fold])) for fold in splits.values()], list(splits)
)
plots.intervals(by_split, "value", f"One booster's score on {plan.kind} and on a random split", "ROC-AUC")
flattery = by_split["value"].iloc[-1] - by_split["value"].iloc[:-1].mean()
more_or_less = "more" if flattery > 0 else "less"
say(f"A random split claims {abs(flattery):.3f} {more_or_less} ROC-AUC than the {plan.kind} deliver.")
run.record(random_split_optimism=flattery)

# %% [markdown]
# Calendar features are a risk under drift. With under two years of history, "March" means "last March", and a tree
# learns that month's accidents as if they were a season. The time index can do the same. Each must earn its place:
# we take the first option, in the order shown, that is within 0.0005 of the best.

# %%
CALENDARS = {"Time index": SEASON, "Neither": SEASON + TIME_INDEX, "Time index and season": ()}
small = [fold.capped(2 * given.effort.rows) for fold in earlier]
by_calendar = sweeps.score_ways(plain, small, CALENDARS)
calendar = sweeps.simplest_best(by_calendar)
choosing = [fold.without(ways=CALENDARS[calendar]) for fold in earlier]
if last.features.named(*SEASON, *TIME_INDEX):
    show(by_calendar, ".4f")
    say(f"We go on with: {calendar.lower()}.")

# %% [markdown]
# ## 10. Three kinds of model
#
# A model that scores far better on its training rows than on later ones has learned accidents. We turn one dial at a
# time and watch both. For logistic regression a larger C means less restraint; for the network the dial is its depth.
# These two sweeps use the latest earlier fold, with capped rows.

# %%
latest = [choosing[-1].capped(given.effort.rows)]
by_c = sweeps.at_best_trees(sweeps.sweep(sweeps.vary(Logistic(), "C", [0.001, 0.01, 0.1, 1, 10]), latest), "C")
by_layers = sweeps.at_best_trees(
    sweeps.sweep(sweeps.vary(Network(seed=given.seed), "depth", [1, 2, 3]), latest), "hidden layers"
)
CURVES = ["training", "validation"]
plots.lines(
    {"Logistic regression": by_c[CURVES], "Neural network": by_layers[CURVES]},
    "Training against validation as each model gains freedom",
    "ROC-AUC",
)
logistic = Logistic(C=sweeps.simplest_best(by_c["validation"]))
say(f"Logistic regression reaches {by_c['validation'].max():.3f}, and the network {by_layers['validation'].max():.3f}.")

# %% [markdown]
# XGBoost's choices ship, so they are made on all the earlier folds. Each fit is read at several tree counts. First the
# depth, where we take the smallest within 0.0005 of the best; then the learning rate against the number of trees.

# %%
capped = [fold.capped(2 * given.effort.rows) for fold in choosing]
first = TreeClassifier("xgboost", given.effort.trees, rate=0.06, min_leaf=5, seed=given.seed)
by_depth = sweeps.at_best_trees(sweeps.sweep(sweeps.vary(first, "depth", [2, 3, 4, 6, 8]), capped), "depth")
deep_enough = sweeps.changed(first, depth=sweeps.simplest_best(by_depth["validation"]))
by_rate = sweeps.sweep(sweeps.vary(deep_enough, "rate", [0.03, 0.06, 0.12]), capped)
paced = sweeps.changed(deep_enough, rate=sweeps.simplest_best(sweeps.at_best_trees(by_rate)["validation"]))
curves = by_rate.pivot(index="trees", columns="setting", values="validation").add_prefix("rate ")
plots.lines(
    {"Depth, at its best tree count": by_depth[CURVES], "Learning rate (validation)": curves},
    "XGBoost: depth, then pace",
    "ROC-AUC",
)

# %% [markdown]
# Last, two profiles of regularisation. The strong one wants more evidence in each leaf and shrinks its values harder.

# %%
PROFILES = {"strong": sweeps.changed(paced, min_leaf=15, l1=0.5, l2=15), "light": paced}
by_profile = sweeps.at_best_trees(sweeps.sweep(PROFILES, capped))
profile = sweeps.simplest_best(by_profile["validation"])
show(by_profile, {"training": ".4f", "validation": ".4f"})
say(f"XGBoost goes on with depth {paced.depth}, a rate of {paced.rate} and the {profile} profile.")

# %% [markdown]
# ## 11. A blend, and what it leans on
#
# Three boosting libraries make different mistakes, so their average tends to be steadier than any one of them. Each is
# cut to its best tree count. A forest, the logistic model or one of yours joins only if it adds more than 0.0005 on
# the earlier folds.

# %%
ours = sweeps.blend_members(PROFILES[profile], logistic)
yours = run.own.beside([*ours, "Blend", "Rank average"])
members, margins = sweeps.trim_members(ours | yours, choosing)
BOOSTERS = {"LightGBM": 1, "XGBoost": 1, "CatBoost": 1}
MIXES = {
    "Three boosters": BOOSTERS,
    "Boosters and a forest": BOOSTERS | {"Forest": 1},
    "Boosters and logistic": BOOSTERS | {"Logistic": 1},
    "Boosters and half logistic": BOOSTERS | {"Logistic": 3},
    "All five": BOOSTERS | {"Forest": 2, "Logistic": 2},
}
for name in yours:
    MIXES |= {
        f"Boosters and {name}": BOOSTERS | {name: 1},
        f"Half {name}": BOOSTERS | {name: 3},
        f"{name} alone": {name: 1},
    }
by_mix = sweeps.score_mixes(MIXES, choosing, margins)
chosen = sweeps.simplest_best(by_mix)
show(pd.concat([by_mix, sweeps.score_mixes({name: {name: 1} for name in members}, choosing, margins)]), ".4f")

# %% [markdown]
# A calibrator fitted on one period learns that period's luck. Ours is fitted on the pooled earlier folds, and kept only
# if it lowers the Brier score, the mean squared error of the probabilities, in folds that it did not see.

# %%
rehearsals = [
    (fold.test_outcome, mix(by_member, MIXES[chosen])) for fold, by_member in zip(choosing, margins, strict=True)
]
calibration, by_calibration = choose_calibration(*zip(*rehearsals, strict=True))
blend = Blend(members, MIXES[chosen], *calibration)
show(by_calibration, ".4f")
say(f"The choice is now frozen: {chosen.lower()}, {'without' if calibration == (1, 0) else 'with'} a calibrator.")
run.record(model={"mix": chosen, "calendar": calendar, "trees": {name: members[name].trees for name in BOOSTERS}})

# %% [markdown]
# Now the last window judges it, once. Differences are paired: every model is resampled on the same rows. The rank
# average is a popular blend, but a row's rank depends on the rest of its batch, so we ship the mean of log-odds.

# %%
judged = last.without(ways=CALENDARS[calendar])
actual, clusters = judged.test_outcome, inputs.clusters(plan.judging.test)
frozen = fit_fold(blend, judged)
probability = frozen.predict_proba(judged.test)[:, 1]
alone = {name: member.decision_function(judged.test) for name, member in frozen.fitted_.items()}
left_out = [name for name in [*BOOSTERS, "Logistic", *yours] if name not in alone]
rivals = alone | {name: fold_margins(members[name], [judged])[0] for name in left_out}
rivals["Rank average"] = rank_average([rivals[name] for name in BOOSTERS])
by_model = compare_aucs(actual, {"Blend": probability} | rivals, "Blend", clusters)
show(by_model, {"ROC-AUC": ".4f"})
say(
    "On the last window, logistic regression alone is",
    direction(difference_in(by_model, "Logistic"), "better than", "worse than", "not clearly different from"),
    "the blend.",
)
run.record(last_window={"name": plan.judging.name, "brier": brier(actual, probability), "models": by_model})

# %% [markdown]
# What does the score lean on? We refit the plain booster without the dominant column, without the time index, and
# without the columns that may be recorded too late. Whatever is derived from a column goes with it. Nothing is chosen
# here.

# %%
plain_fit = fit_fold(plain, judged)
dominant = top_column(plain_fit, last.features)
late, WITHOUT_LATE = inputs.named["late_columns"], "Without the late columns"
WITHOUT_DOMINANT = f"Without {dominant} (dominant)"
removed = {
    WITHOUT_DOMINANT: last.features.made_from([dominant]),
    "Without the time index": last.features.named(*TIME_INDEX),
}
removed |= {
    f"Without {name} (suspect)": last.features.made_from([name]) for name in screened.suspects[:4] if name != dominant
}
if len(screened.suspects) > 1:
    removed["Without all suspect columns"] = last.features.made_from(screened.suspects)
removed[WITHOUT_LATE] = last.features.made_from(late)

# %%
by_ablation = compare_aucs(actual, sweeps.ablations(plain, judged, removed), "All columns", clusters)
plots.intervals(
    by_ablation.iloc[1:], "difference", "What the score loses without each", "change in ROC-AUC", baseline=0
)
show(by_ablation)
run.record(ablations=by_ablation)

# %%
by_own = own_effect(plain, honest.with_and_without_own(CALENDARS[calendar]), outcome, plan.judging, clusters)
show(by_own)
say(gain_sentence(by_own, WITH))
run.record(own_features=by_own)

# %% [markdown]
# ## 12. From probabilities to decisions
#
# These charts are all of the last window. Ranking comes first: can the model put the events at the top? Then
# reliability: of the rows given 30%, do about 30% have the event?

# %%
model_plots.ranking_curves(actual, {"Blend": probability, "Logistic": rivals["Logistic"]}, "Ranking on the last window")
model_plots.reliability_curves(
    actual, {"": {"Blend": probability}}, "Predicted against observed, in tenths of the rows"
)
past_rate = np.full(len(actual), judged.train_outcome.mean())
say(
    f"The Brier score is {brier(actual, probability):.3f},",
    f"against {brier(actual, past_rate):.3f} for always giving the past rate.",
    f"The mean probability is {probability.mean():.1%}, and the observed rate {actual.mean():.1%}.",
)

# %% [markdown]
# Acting pays when the probability, times the cost of a miss, exceeds the chance of a false alarm times its cost. So
# the cutoff follows from `false_alarm_cost` and `miss_cost`, and needs no tuning. Doing nothing is the floor to beat.

# %%
cutoff = cost_cutoff(given.false_alarm_cost, given.miss_cost)
policies = {
    "Flag nobody": probability > 1,
    "Flag everybody": probability >= 0,
    "Cutoff 0.5": probability >= 0.5,
    "Your costs": probability >= cutoff,
}
by_policy = policy_table(actual, policies, given.false_alarm_cost, given.miss_cost)
show(by_policy, transposed=True)
model_plots.score_histogram(actual, probability, cutoff, "How many decisions are close calls?")
close_calls = np.mean(abs(probability - cutoff) <= 0.1)
say(f"Your costs put the cutoff at {cutoff:.2f}. {close_calls:.0%} of the rows lie within 0.1 of it.")
run.record(cutoff=cutoff, policies=by_policy)

# %% [markdown]
# Where is the model weakest? These segments have the lowest AUC. They are the worst of many, so expect them to look
# a little better next time; and rows within any segment are more alike, and harder to rank, than rows overall.

# %%
telling = [
    name for name in plain_fit.importance().index if name in last.features.named("category", "number", "derived")
]
show(
    weak_segments(judged.test[telling[:12]], actual, probability),
    empty="No segment has enough of both outcomes to judge.",
)

# %% [markdown]
# ## 13. Why does a row get its score?
#
# We refit the frozen recipe on all labelled rows: this is the model that ships. SHAP values split each row's log-odds
# among the features. They describe the model, not causes. `studies score --reasons` gives each row's top three.

# %%
shipped = Shipped.refit(honest, blend, skip=CALENDARS[calendar])
explanation = explain(shipped.model, after, most=400, seed=given.seed)
model_plots.beeswarm(explanation, "How each feature pushes the score, row by row")
plots.bars(explanation.panels(), "Which features matter most, and which levels of the top category", "log-odds")
run.record(importance=explanation.importance())

# %%
borderline = int(np.argmin(abs(expit(explanation.margins()) - cutoff)))
title = f"A borderline row, with a probability of {expit(explanation.margins()[borderline]):.2f}"
model_plots.waterfall(explanation, borderline, title)

# %% [markdown]
# ## 14. The score to expect
#
# The last window chose nothing, so the quote starts there; if it is small and did better than the earlier folds, it is
# drawn down towards them. A second estimate needs no outcomes: if the probabilities are right, they imply an AUC,
# which falls when the scored rows are closer calls. The quote moves halfway along the change in that estimate. Its
# range adds the swing between periods to the noise of both sets of rows. No estimate can foresee a change
# in *why* the event happens.

# %%
expected = expected_auc(actual, probability, rehearsals, shipped.probability, plan.stretch, clusters)
evidence = {
    f"{fold.fold.name} (helped choose)": auc(*rehearsal) for fold, rehearsal in zip(choosing, rehearsals, strict=True)
}
evidence |= {
    f"{plan.judging.name} (chose nothing)": auc(actual, probability),
    "Label-free, last window": auc_if_calibrated(probability),
}
if shipped.probability is not None:
    evidence["Label-free, rows to score"] = auc_if_calibrated(shipped.probability)
show(pd.Series(evidence, name="ROC-AUC"))
say(f"Expect a ROC-AUC of {expected:.3f}.")
resting = Dominant(dominant, *by_ablation.loc[["All columns", WITHOUT_DOMINANT], "ROC-AUC"]).findings(expected.value)
run.note([*chance_findings(expected), *resting])
run.record(evidence=evidence, delivered=shipped.delivered())

# %% tags=["summary"]
tiles, decision, lateness = shipped.quote_tiles(expected), by_policy.loc["Your costs"], ""
if WITHOUT_LATE in by_ablation.index:
    without_late = max(0.5, expected.value + by_ablation.loc[WITHOUT_LATE, "difference"])
    tiles.append(Tile("Without the late columns", f"{without_late:.3f}", "the quote, less what one booster loses"))
    lateness = (
        f"If {listing(late)} will not be known when you decide, expect about {without_late:.2f}: rerun with `exclude`."
    )
    run.record(without_late_columns=without_late)

# %% tags=["summary"]
if chance_findings(expected):
    advice = "Do not act on these scores: they may be no better than chance."
else:
    advice = (
        f"Act on rows with a probability of {cutoff:.2f} or more. "
        f"On those held-out rows this flagged {decision['flagged share']:.0%} and caught {decision['caught']:,.0f} "
        f"of {actual.sum():,} events, with {decision['false alarms']:,.0f} false alarms."
    )

# %% tags=["summary"]
quoted_for = "new rows" if scored is None else f"the {len(scored):,} scored rows"
verdict = [
    f"Expect a ROC-AUC of {expected:.3f} on {quoted_for}, where 0.5 is a coin toss and 1 is perfect.",
    *(found.message for found in resting),
    f"The quote comes from {len(actual):,} rows that took no part in any choice ({plan.judging.name.lower()}).",
    advice,
    gain_sentence(by_own, WITH),
    lateness,
    count_caveat(shipped.model),
]
scorer = shipped.scorer(run, expected)
run.finish(expected, scorer, {"scores.csv": shipped.scores(scorer, plan.judging.test, probability)}, verdict, tiles)
