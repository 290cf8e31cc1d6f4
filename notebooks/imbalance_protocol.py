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
# # Rare outcomes: does rebalancing help?
#
# A risk modeller asks whether class weights, resampling or focal loss help when bad outcomes are rare. Most comparisons
# confuse the **training signal**, which is the question, with a change of population, of calibration or of cutoff. This
# protocol holds those apart, declares its test before any fit, and can conclude that nothing beat the baseline.
#
# An **event** is a bad outcome. An **arm** is one way of training. To **flag** a row is to decline it or send it to
# review. **FPR** is the share of good rows that are flagged, **recall** the share of events that are, and **precision**
# the share of flagged rows that are events. Intervals on differences are 95% intervals.

# %% tags=["parameters"]
# Parameters. Leave `data` unset for the built-in example. `studies list imbalance_protocol` describes them all.
scenario = "credit"
data = None
target = None
positive_label = None
date_column = None
id_column = None
label_delay_days = 0
score_data = None
exclude = []
budget = None
seed = 0
output_dir = None

# %%
from helpers.runs.run import start_run

run = start_run("imbalance_protocol", globals())

# %%
import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from helpers.checks.dominance import Dominant, top_column
from helpers.checks.own_effect import WITH, own_effect
from helpers.diagnostics import describe, drift, robustness
from helpers.diagnostics.arms import Judged, guardrail_failures
from helpers.diagnostics.leakage import screen, too_good_findings
from helpers.evaluation.cohorts import OUT_OF_TIME, RETURNING, TEST, TRAIN, VALIDATION, plan_cohorts
from helpers.evaluation.intervals import expected_auc
from helpers.evaluation.metrics import auc
from helpers.evaluation.splits import Fold
from helpers.findings import listing
from helpers.models.boosters import TreeClassifier
from helpers.models.dense import Logistic
from helpers.models.features import SEASON, TIME_INDEX
from helpers.models.protocol import (
    BASELINE,
    METRIC_NAMES,
    MOVED,
    REBALANCED,
    REFERENCE,
    Frozen,
    search_arm,
    search_reference,
)
from helpers.models.rebalancing import SETTINGS, Arm, fit_arm
from helpers.models.sweeps import changed
from helpers.models.validation import fit
from helpers.reporting import model_plots, plots
from helpers.reporting.text import compared, difference_in, gain_sentence, preview, say, show
from helpers.runs.book import Book, declaration, declared_parameters, funnel, load_book
from helpers.runs.labelled import ban
from helpers.runs.ledger import record_look
from helpers.runs.run import Tile
from helpers.runs.shipping import Shipped, chance_findings, count_caveat
from helpers.tables.privacy import short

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
# ## 1. The declaration
#
# Each line is a parameter with a default. All of it is fixed before any model is fitted.

# %%
read = load_book(run)
given, table, outcome = run.parameters, read.table, read.outcome
declared, metric = declaration(given), METRIC_NAMES[given.metric]
show(declared)
say(run.source)
run.record(declaration=declared)

# %% [markdown]
# ## 2. Whose outcomes do we see?
#
# Only rows that were approved, booked and followed for long enough have an outcome. An immature account is never
# counted as good. The figures below are about the last line of this funnel, and not about everyone who applied.

# %%
show(funnel(read))
preview(table)
say(
    f"Of these {len(table):,} rows, {outcome.sum():,} ({outcome.mean():.2%}) are events.",
    f"Figures are weighted to the true prevalence, {given.true_prevalence:.3%}." if given.true_prevalence else "",
)

# %% [markdown]
# ## 3. Cohorts, and what is known in time
#
# Train fits, and validation chooses. Test and out-of-time only judge. All outcomes of the first three were known before
# the out-of-time cohort begins, and for fraud they also follow each other in time, where there are events enough. As
# many judged rows are of a known entity, or copy a known row, as of the rows to score. Without any, none is, and
# returning entities are judged apart. No cohort is ever resampled.

# %%
cohorts = plan_cohorts(
    outcome,
    read.dates,
    read.entities,
    given.label_delay_days,
    given.out_of_time_from,
    given.scenario == "fraud",
    given.seed,
)
run.dropped |= {
    "outcome not known when the next cohort begins": len(cohorts.waiting),
    "entity is in another cohort": len(cohorts.repeats),
}
by_cohort = cohorts.table(outcome, read.dates)
show(by_cohort)
show(run.row_account())
run.note(cohorts.findings)
run.record(cohorts=by_cohort.astype({name: "str" for name in ("from", "to") if name in by_cohort}))

# %% [markdown]
# A feature must be available when the decision is made. The leakage screen reads train and validation, and sees which
# columns the rows to score have yet. Here a row's date is the moment of decision, so a later date that tells much of
# the outcome is suspect. Month and year are no features: a scorecard outlives its months.

# %%
open_rows = np.concatenate([cohorts.rows[TRAIN], cohorts.rows[VALIDATION]])
screened = screen(
    read.features,
    table.iloc[open_rows],
    outcome[open_rows],
    read.named["keep"],
    dated_at_decision=True,
    scored=read.scored,
)
inputs = ban(read, screened.leaks)
features = inputs.features.without(ways=SEASON + TIME_INDEX).fit(table.iloc[cohorts.rows[TRAIN]])
show(screened.table, most=max(5, len(screened.findings)))
show(
    describe.missing_values(features, table.iloc[open_rows], outcome[open_rows], None),
    most=6,
    empty="Every feature is there for every row.",
)
run.note(screened.findings, quietly=True)

# %% [markdown]
# ## 4. The arms
#
# The boosted arms share their features, their learner (LightGBM), the settings that they may try, early stopping and
# seeds. Only the training signal differs, and only training rows are weighted or sampled. *Effective* events are what
# the loss sees; the information still comes from the real ones.

# %%
book = Book(inputs, cohorts, features, given)
rules, train, validation = book.rules, book.cohort(TRAIN), book.cohort(VALIDATION)
learner = TreeClassifier("lightgbm", trees=3 * given.effort.trees // 2, rate=0.05, bins=127)
settings = SETTINGS[: 2 + given.effort.trials // 30]
plain = Arm(learner, "none", given.rebalance_ratio, given.sampler, given.focal_gamma, given.all_seeds)
signals = {BASELINE: "none"} | {name: signal for signal, name in REBALANCED.items()}
boosted = {
    name: search_arm(changed(plain, signal=signal), settings, train, validation, rules)
    for name, signal in signals.items()
}
by_signal = pd.DataFrame.from_dict({name: arm.record_ for name, arm in boosted.items()}, orient="index")
show(by_signal, {"effective events": ",.0f"})

# %% [markdown]
# Validation now gives each arm a calibrator and a cutoff. The baseline appears twice: at the default cutoff of 0.5, and
# with only its cutoff moved. Much of what rebalancing is praised for is the difference between those two. A logistic
# regression is the reference. The baseline ships, or the logistic model if it is no worse on validation, unless another
# arm, or a model of yours, clearly beats that one there.

# %%
reference = search_reference([Logistic(C) for C in (0.01, 0.1, 1)], train, validation, rules)
arms = {name: Frozen.of(model, validation, rules) for name, model in (boosted | {REFERENCE: reference}).items()}
arms = {BASELINE: arms[BASELINE].at_even_odds(), MOVED: arms[BASELINE]} | {
    name: arms[name] for name in [*REBALANCED.values(), REFERENCE]
}
arms |= {
    name: Frozen.of(fit(model, *train.labelled), validation, rules) for name, model in run.own.beside(arms).items()
}
rehearsal = Judged(arms, validation, rules)
on_validation = rehearsal.primary().rename(f"{metric} on validation")
chosen = robustness.pipeline_to_ship(rehearsal, given.min_approval_rate)
under_test = REBALANCED.get(given.challenger) or on_validation[list(REBALANCED.values())].idxmax()
show(on_validation, ".3f")
say(f"The hypothesis will be tested on: {under_test}. The pipeline that ships is: {chosen}.")

# %% [markdown]
# ## 5. The ledger
#
# Everything is frozen. Before any test row is scored, the run's ledger records that this declaration sees these rows.
# An identical rerun changes nothing. A changed declaration on the same rows is marked exploratory, for good.

# %%
reused = record_look(given.folder, declared_parameters(given, run.own), book.row_hashes(TEST, cohorts.primary))
run.note(reused)
tests = {
    name: Judged(arms, book.cohort(name), rules) for name in (TEST, cohorts.primary, RETURNING) if name in cohorts.rows
}
judged = tests[cohorts.primary]
cohort, groups = judged.cohort, book.groups(cohorts.primary, judged.cohort)
say(
    "" if reused else "No other declaration has seen these rows.",
    f"The tables below are of the {cohorts.primary} cohort, with {cohort.outcome.sum():,} events.",
)

# %% [markdown]
# ## 6. Ranking
#
# Does the arm put events first? No calibrator or cutoff can change this. PR-AUC is to be read beside the prevalence,
# which is what chance would score. *Recall at the cap* uses this cohort's own best threshold within the FPR cap. The
# *frozen threshold* met the cap on validation, and *its FPR* shows what became of that. Equal scores are flagged
# together or not at all, and a tie that would break the cap is left out.

# %%
ranking = judged.ranking()
show(ranking)
model_plots.ranking_curves(
    cohort.outcome,
    {name: judged.margins[name] for name in arms if name != MOVED},
    "Do the arms rank differently?",
    cohort.weights,
)

# %% [markdown]
# ## 7. Probability
#
# Rebalancing inflates raw probabilities. *Prior correction* divides the odds by as much as they were raised, and moves
# them to the true prevalence if one is declared. It assumes that only the mix of outcomes changed, which invented rows
# break, and it has no formula for focal loss. *Calibration* is a straight line in log-odds, fitted on validation.

# %%
probability = judged.probability()
show(probability, {name: ".4g" for name in probability if "Brier" in name})
versions = {name: arms[name].probabilities(judged.margins[name]) for name in signals}
panels = {version: {name: own[version] for name, own in versions.items()} for version in versions[BASELINE]}
model_plots.reliability_curves(cohort.outcome, panels, "Reliability by band, before and after repair", cohort.weights)
say(
    f"Below is the calibrated probability of the pipeline that ships ({chosen}), by period and segment."
    if groups
    else ""
)
show(judged.reliability_by(chosen, groups))

# %% [markdown]
# ## 8. Decision
#
# Each cutoff is where flagging starts to pay by validation's calibration, raised if it would exceed capacity. Its cost
# is set beside approving everyone and an oracle. The second table asks how much the shipped pipeline's decision depends
# on what we declared.

# %%
decision = judged.decision()
show(decision)
show(judged.sensitivity(chosen, validation))
say(
    compared(
        "With only its cutoff moved, the baseline costs",
        decision.loc[MOVED, "cost per 100 rows"],
        "the arm under test",
        decision.loc[under_test, "cost per 100 rows"],
        spec=",.1f",
    )
)

# %% [markdown]
# ## 9. Portfolio
#
# What book would each cutoff have left, among the rows whose outcome we see? *High-risk* rows have over twice the mean
# risk. PSI measures how far the scores have moved since validation; over 0.25 is a large shift. An arm that breaks a
# declared guardrail cannot support the hypothesis, whatever its score.

# %%
portfolio = judged.portfolio(book.take_up, book.daily_rows).dropna(axis="columns", how="all")
guardrails = guardrail_failures(portfolio, given.min_approval_rate, given.max_bad_rate_gap, given.max_psi)
show(portfolio.join(guardrails))
if guardrails[chosen] != "pass":
    run.flag(
        "GUARDRAIL",
        (
            f"On the {cohorts.primary} cohort, the pipeline that ships breaks a guardrail: "
            f"{guardrails[chosen].removeprefix('fails ')}. Review its cutoff and calibration before use."
        ),
    )

# %% [markdown]
# ## 10. How sure are we?
#
# Differences from the baseline are paired, and resample whole entities and whole periods. Each arm is the mean of its
# seeds; the seeds' own scores show how much is luck of the fit. Only the declared arm's line is a test. The others are
# exploratory.

# %%
differences = robustness.differences(judged)
plots.intervals(
    differences.drop([BASELINE, MOVED]),
    "difference",
    "Each arm against no rebalancing",
    f"difference in {metric}, with a 95% interval",
    baseline=0,
)
show(differences, {"relative": "+.1%"})

# %% [markdown]
# Does the declared arm's difference hold in each cohort, period and segment? A group with under 30 events gets no
# conclusion. With this many groups, one may stand out by chance.

# %%
whole = [
    robustness.by_group(test, under_test, {f"{name} cohort": np.ones(len(test.cohort.outcome), dtype=bool)})
    for name, test in tests.items()
]
by_group = pd.concat([*whole, robustness.by_group(judged, under_test, groups)])
show(by_group)
run.record(stability=by_group)

# %% [markdown]
# The rest of this section is exploratory. In order: other ratios of events to other rows, judged on validation; the
# shipped pipeline under a change of prevalence; rows within 0.05 log-odds of the cutoff; and kinds of bad outcome.

# %%
with_ratio = {name: boosted[name] for name in (REBALANCED["weights"], REBALANCED["sampler"])}
show(robustness.by_ratio(with_ratio, [0.1, 0.3, 1], train, validation, rules), ".3f")
show(robustness.by_prevalence(judged, chosen))
show(robustness.near_ties(judged))
show(robustness.by_kind(judged, book.kinds_of_bad(cohorts.primary)))

# %% [markdown]
# What does the score lean on? The baseline is refitted without its dominant column, without the columns of suspect
# timing, and without any that were declared late.

# %%
dominant = top_column(boosted[BASELINE].members_[0], features)
WITHOUT_DOMINANT = f"Without {dominant} (dominant)"
doubtful = {
    WITHOUT_DOMINANT: [dominant],
    "Without the suspect columns": screened.suspects,
    "Without the late columns": inputs.named["late_columns"],
}
one_seed = changed(boosted[BASELINE], seeds=given.all_seeds[:1])
kept = {"All columns": list(train.frame)} | {
    name: list(train.frame.drop(columns=features.made_from(columns))) for name, columns in doubtful.items() if columns
}
refits = {
    name: fit_arm(one_seed, (train.frame[own], train.outcome), (validation.frame[own], validation.outcome))
    for name, own in kept.items()
    if own
}
leaning = pd.Series(
    {name: auc(cohort.outcome, model.decision_function(cohort.frame)) for name, model in refits.items()}, name="ROC-AUC"
).reindex(list(kept), fill_value=0.5)
importance = boosted[BASELINE].members_[0].importance()
plots.bars(importance, "What the baseline relies on", "share of gain", most=8)
show(leaning)
run.record(ablations=leaning)

# %%
as_stopped = changed(boosted[BASELINE].learner, trees=max(60, by_signal.loc[BASELINE, "trees"]))
whole_way = Fold(cohorts.primary, cohorts.rows[TRAIN], cohorts.rows[cohorts.primary])
by_own = own_effect(as_stopped, inputs.with_and_without_own(SEASON + TIME_INDEX), outcome, whole_way, cohort.entities)
show(by_own)
say(gain_sentence(by_own, WITH))
run.record(own_features=by_own)

# %% [markdown]
# ## 11. Capacity, label delay and drift
#
# These matter most in fraud. Reviewers take each day's highest scores until their capacity is used up. Labels arrive
# late, so a model is always older than it looks. And a model that can tell the judged rows from the training rows
# (an adversarial check) shows that the population has moved, and how.

# %%
within_capacity = judged.within_daily_capacity(rules.capacity) if rules.capacity else pd.DataFrame()
show(within_capacity, empty="No capacity is declared.")
if len(cohorts.waiting):
    impatient = fit_arm(one_seed, book.cohort(TRAIN, cohorts.waiting).labelled, validation.labelled)
    hindsight = auc(cohort.outcome, impatient.decision_function(cohort.frame))
    ignoring = f"Ignoring the {given.label_delay_days}-day label delay would show a ROC-AUC of"
    say(compared(ignoring, hindsight, "what could be had in time", leaning["All columns"]))

# %%
before, after = (table.iloc[cohorts.rows[name]] for name in (TRAIN, cohorts.primary))
told_apart, drivers = drift.adversarial(features, before, after, given.seed, inputs.entities_beside(scored=False))
plots.bars(
    drivers,
    f"What tells the {cohorts.primary} cohort from train (AUC {told_apart:.2f}; 0.5 is no drift)",
    "share of gain",
    most=6,
)
shifted = [] if inputs.scored is None else drift.compare(features, before, inputs.scored).findings()
run.note([*(drift.adversarial_findings(told_apart, drivers) if OUT_OF_TIME in tests else []), *shifted])
run.record(adversarial_auc=told_apart)

# %% [markdown]
# ## 12. What about the applicants who were turned down?
#
# Their outcomes were never seen. *Reweighting* lets booked accounts that were nearly declined stand for them.
# *Parcelling* gives them the booked model's odds, doubled: an assumption, not a finding. Only a sample *approved at
# random* brings new evidence. All of this is exploratory.

# %%
by_method = book.reject_inference(as_stopped)
show(by_method, empty="The table has no rejected applicants, so nothing can be said about any.")
if "their true bad rate" in by_method:
    nearest = (by_method.iloc[:, 0] - by_method["their true bad rate"]).abs().idxmin()
    say(
        f"The simulator knows the hidden truth, and {nearest.lower()} comes nearest to it. "
        "That is a fact about this simulator."
    )
elif len(by_method):
    say(
        "On real data the true bad rate of the rejected cannot be known, so neither can the best method. "
        "The spread between them is a lower bound on the doubt."
    )
run.record(reject_inference=by_method)

# %% [markdown]
# ## 13. Results and verdict
#
# One column for each frozen pipeline; `results.csv` has the same figures with a row for each. The hypothesis is
# *supported* if the interval is above zero, the gain is large enough to matter, every seed shows it and the guardrails
# hold. It is *refuted* if even the top of the interval is too small to matter, and otherwise *inconclusive*.

# %%
parts = {
    "cohort": judged.table(lambda _: {"name": cohorts.primary, **by_cohort.loc[cohorts.primary, ["rows", "events"]]}),
    "training signal": by_signal.drop(columns="method")
    .reindex([BASELINE if name == MOVED else name for name in arms])
    .set_axis(list(arms)),
    "ranking": ranking,
    "probability": probability,
    "decision": decision.loc[list(arms)].join(within_capacity),
    "portfolio": portfolio.drop(columns="approval rate").join(guardrails),
    "robustness": differences.assign(**{"primary metric on test": tests[TEST].primary()}),
}
results = pd.concat(parts, axis="columns")
show(results, {"relative": "+.1%"}, transposed=True)

# %%
gain = difference_in(differences, under_test)
seeds_agree = bool((robustness.seed_scores(judged, under_test) > robustness.seed_scores(judged, BASELINE)).all())
conclusion, reason = robustness.verdict_on(
    gain, given.minimum_effect, int(cohort.outcome.sum()), seeds_agree, guardrails[under_test] == "pass"
)
say(f"The hypothesis is {conclusion}. With {under_test.lower()}, {metric} changes by {gain:+.3f}: {reason}.")
if not (differences.loc[list(REBALANCED.values()), "low"] > 0).any():
    run.flag(
        "NO_BETTER_THAN_BASELINE",
        (
            "No rebalancing arm clearly beat the baseline on rows that chose nothing. "
            "Put the effort into the cutoff and the features."
        ),
    )
run.record(
    hypothesis={"verdict": conclusion, "arm": under_test, "difference": gain, "exploratory": bool(reused)},
    shipped=chosen,
)

# %% tags=["summary"]
shipped = Shipped.of(inputs, Pipeline([("features", features), ("model", arms[chosen].calibrated_model())]))
in_time = [(tests[TEST].cohort.outcome, tests[TEST].margins[chosen])] if OUT_OF_TIME in tests else []
label_free = None if given.true_prevalence else shipped.probability
expected = expected_auc(
    cohort.outcome, judged.calibrated(chosen), in_time, label_free, float(bool(in_time)), cohort.entities
)
too_good = too_good_findings(expected.value, importance, given.scenario, bool(screened.leaks))
resting = Dominant(dominant, *leaning[["All columns", WITHOUT_DOMINANT]]).findings(expected.value)
run.note([*too_good, *resting, *chance_findings(expected)], quietly=True)
run.record(delivered=shipped.delivered())

# %% tags=["summary"]
mine, scorer = decision.loc[chosen], shipped.scorer(run, expected, arms[chosen].cutoff)
action = (
    f"Flag rows with a probability of {scorer.cutoff:.1%} or more"
    if np.isfinite(scorer.cutoff)
    else "At these costs no row is worth flagging"
)
verdict = [
    *(found.message for found in too_good),
    (
        f"{'Exploratory: the' if reused else 'The'} hypothesis that rebalancing helps is {conclusion}. "
        f"With {under_test.lower()}, {metric} changes by {gain:+.3f}."
    ),
    *(found.message for found in resting),
    f"Hypothesis: {declared['Hypothesis']} On the {cohorts.primary} cohort, {reason}.",
    (
        f"The pipeline that ships is: {chosen}. {action}. On that cohort this flagged {mine['review rate']:.1%} of the "
        f"rows and caught {mine['caught']:,.0f} of {cohort.outcome.sum():,} events."
    ),
    f"Population: {declared['Population']}",
    f"Left out as leaks: {listing(screened.leaks)}." if screened.leaks else "",
    gain_sentence(by_own, WITH),
    count_caveat(shipped.model),
]

# %% tags=["summary"]
tiles = [
    Tile("Hypothesis", conclusion, "exploratory" if reused else "declared before any fit"),
    *shipped.quote_tiles(expected),
    Tile(
        "Cost of 100 rows",
        short(mine["cost per 100 rows"]),
        f"{short(decision.loc['Approve all', 'cost per 100 rows'])} if nothing is flagged",
    ),
    *(
        Tile(name, f"{expected.value + area - leaning['All columns']:.3f}", "ROC-AUC to expect")
        for name, area in leaning.items()
        if name == "Without the late columns"
    ),
]

# %% tags=["summary"]
flat = results.set_axis([": ".join(names) for names in results], axis="columns").rename_axis("pipeline").reset_index()
scores = shipped.scores(scorer, cohorts.rows[cohorts.primary], judged.calibrated(chosen))
run.finish(expected, scorer, {"scores.csv": scores, "results.csv": flat}, verdict, tiles)
