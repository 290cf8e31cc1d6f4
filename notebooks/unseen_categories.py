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
# # Unseen categories
#
# New stores, agents, products or subjects arrive after training. When such a column is a strong feature, ordinary
# cross-validation lies: it judges a model on levels that it has studied, and the future brings others.
#
# This is a lab notebook. Each experiment has a hypothesis, a result and a reading, and the failures stay in. A
# **level** is one value of the column. **ROC-AUC** is the chance that a row with the event is scored above a row
# without it: 0.5 is a coin toss and 1 is perfect.

# %% tags=["parameters"]
# Parameters. Leave `data` unset for the built-in example. `studies list unseen_categories` describes them all.
data = None
target = None
positive_label = None
group_column = None
id_column = None
score_data = None
exclude = []
budget = None
seed = 0
output_dir = None

# %%
from helpers.runs.run import start_run

run = start_run("unseen_categories", globals())

# %%
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.pipeline import make_pipeline

from helpers.checks.dominance import dominant_column
from helpers.checks.own_effect import WITH, own_effect
from helpers.data.simulate_subjects import simulate_subjects
from helpers.diagnostics import drift
from helpers.diagnostics.explain import Explanation
from helpers.diagnostics.leakage import screen
from helpers.diagnostics.levels import level_map
from helpers.evaluation.intervals import expected_across_folds
from helpers.evaluation.metrics import auc
from helpers.evaluation.splits import random_folds
from helpers.findings import listing
from helpers.models.boosters import TreeClassifier, forest_settings
from helpers.models.dense import KernelMachine, Logistic
from helpers.models.encoders import HybridEncoder, LabelNumbers, ProbeSelector, Without
from helpers.models.lab import Lab, search_score, weights_of
from helpers.models.routing import is_unseen
from helpers.models.search import search_xgboost
from helpers.models.sweeps import changed, simplest_best
from helpers.models.tuning import tune
from helpers.models.validation import fit_fold, prepare
from helpers.reporting import model_plots, plots
from helpers.reporting.text import compared, gain_sentence, preview, say, show
from helpers.runs.groups import levels_per_fold, load_grouped, looks_forward, plan_level_folds
from helpers.runs.labelled import ban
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
# ## 1. Which column has new levels?
#
# We count them in every categorical column. New levels matter as far as they are common, and as far as the known ones
# say something about the outcome. The other columns pass the leakage screen first: here for the model that ships, and
# again inside each fold.

# %%
read, group = load_grouped(run, cache(simulate_subjects))
given, table, outcome, scored, column = run.parameters, read.table, read.outcome, read.scored, group.column
say(run.source, f"Of {len(table):,} labelled rows, {outcome.mean():.1%} have the event.")
show(run.row_account())
preview(table)
show(group.counts, most=12)
say(f"We study {column}, because {group.why}.")
run.record(group_column=column, unseen_share=group.unseen_share)

# %%
kept = read.named["keep"]
screened = screen(read.features, table, outcome, kept, scored=scored)
inputs = ban(read, screened.leaks)
fitted = inputs.features.without().fit(table)
run.note(
    [*screened.findings, *([] if scored is None else drift.compare(fitted, table, scored).findings())], quietly=True
)
say(f"Left out as leaks: {listing(screened.leaks)}.")

# %% [markdown]
# Every experiment meets the same two judges. A **level fold** holds out some levels whole, and adds rows of known
# levels until the mix is that of the file to score, whose largest new level also caps a held-out one. A **stratified
# fold** draws rows at random, as ordinary cross-validation does: it shows what we would have claimed. Each fold screens
# its own training rows for leaks. Settings are tuned on the first half of the level folds, less the rows that the
# second half will judge them on.

# %%
folds = plan_level_folds(inputs, group, 4 if given.effort.trials < 60 else 6, given.label_delay_days, given.seed)
counted = fitted.with_counts(table)
leaks = [screen(read.features, table.iloc[f.train], outcome[f.train], kept, scored=scored).leaks for f in folds]
by_level = [
    prepare(changed(inputs.features, banned=[*read.features.banned, *own]), counted, outcome, fold)
    for fold, own in zip(folds, leaks, strict=True)
]
stratified = prepare(inputs.features, counted, outcome, random_folds(outcome, 5, given.seed)[0])
lab = Lab.open(column, by_level, stratified)
held_out = levels_per_fold(inputs, group, folds)
say(
    f"There are {len(folds)} level folds.",
    f"Each holds out about {held_out:.0f} levels, which make up {group.unseen_share:.0%} of its judged rows.",
    "Half choose among the earlier rows; the others learn from those and judge later ones."
    if looks_forward(inputs)
    else "",
)

# %% [markdown]
# ## 2. A forest that numbers the levels
#
# **Hypothesis.** Given the levels as numbers, a random forest leans on them, and takes each new level for a known one.
# Dropping the column should cost on seen rows and help on unseen ones.

# %%
trees, width = given.effort.trees, stratified.train.shape[1]
forest = TreeClassifier(
    **forest_settings(trees // 5, leaves=200, column_share=max(0.05, width**-0.5), bins=31, seed=given.seed)
)
NUMBERED, FOREST = "Forest, numbered levels", "Forest without the column"
lab = lab.tried(NUMBERED, make_pipeline(LabelNumbers(column), forest))
lab = lab.tried(FOREST, make_pipeline(Without(column), forest))
importance = fit_fold(lab.models[NUMBERED], stratified)[-1].importance()
plots.bars(
    importance,
    f"{column} ranks {importance.index.get_loc(column) + 1} of {width} in the forest",
    "share of gain",
    most=8,
)

# %%
first = lab.results(NUMBERED, FOREST)
show(first)
numbered, dropped = first.loc[NUMBERED], first.loc[FOREST]
say(
    compared("A stratified fold claims", numbered["stratified claim"], "the level folds", numbered["level folds"]),
    compared(
        "On unseen rows, dropping the column gives", dropped["unseen rows"], "keeping it", numbered["unseen rows"]
    ),
)

# %% [markdown]
# ## 3. Where do the new levels lie?
#
# **Hypothesis.** Dropping the column is not enough if the other features betray the level. And a new level far from all
# known ones asks the model to guess, which no fold can rehearse. A distance of 1 is the usual gap between known levels.

# %%
points, distances = level_map(fitted, table, outcome, scored)
plots.scatter(
    points,
    {"By level": points["level"], "By outcome": points["outcome"]},
    "Both files on their first two principal components",
)
show(distances, most=8, empty="There is no new level to place.")
far = distances[(distances["distance"] > 2) & (distances["rows shown"] >= 30)]
say(f"Far from every known level: {listing(far.index)}." if len(distances) else "")
run.record(level_distances=distances["distance"].head(8))

# %% [markdown]
# ## 4. Fewer features, and a straight line
#
# **Hypothesis.** Many features are noise that only helps to recognise a level. Inside each fold we add probes, shuffled
# copies of real columns, and keep the features that beat nine in ten of them. An elastic net with balanced class
# weights then has little room to learn levels by heart.

# %%
NET = "Probes and elastic net"
net = Logistic(C=0.1, l1_ratio=0.5, balanced=True, seed=given.seed)
lab = lab.tried(NET, make_pipeline(Without(column), ProbeSelector(trees=trees // 5, seed=given.seed), net))
second = lab.results(FOREST, NET)
show(second)
say(
    f"The probes let {len(fit_fold(lab.models[NET], stratified)[1].kept_)} of {width - 1} features through.",
    compared("The net scores", second.loc[NET, "level folds"], "the forest", second.loc[FOREST, "level folds"]),
)

# %% [markdown]
# ## 5. Hybrid encoding
#
# **Hypothesis.** Replace the level by its smoothed rate, `(n × level mean + m × overall mean) / (n + m)`, beside its
# count `n`. A new level gets the overall mean and 0: "average, and we know nothing". The rates are cross-fitted, so
# that no row sees its own outcome. A larger `m` trusts small levels less.

# %%
hybrid = HybridEncoder([column], seed=given.seed)
smoothings = pd.Index([1, 10, 100, 1000], name="m")
by_m = pd.Series(
    [search_score(make_pipeline(changed(hybrid, m=m), forest), lab.search_folds) for m in smoothings], smoothings
)
smoothed = changed(hybrid, m=simplest_best(by_m))
plots.lines(
    {"": by_m.to_frame("forest, on the tuning folds")},
    f"Smoothing moves the score by {by_m.max() - by_m.min():.3f}",
    "ROC-AUC",
)

# %%
HYBRID, TUNED_FOREST = "Forest, hybrid", "Forest, hybrid, tuned"
best_forest = tune(
    make_pipeline(smoothed, forest),
    lambda model: search_score(model, lab.search_folds),
    given.effort.trials // 10 + 2,
    given.seed,
)
lab = lab.tried(HYBRID, make_pipeline(hybrid, forest)).tried(TUNED_FOREST, best_forest, tuned_from=HYBRID)
third = lab.results(NUMBERED, HYBRID, TUNED_FOREST)
show(third)
say(compared("The encoding gives", third["level folds"][HYBRID], "numbered levels", numbered["level folds"]))

# %% [markdown]
# ## 6. XGBoost, and a search
#
# **Hypothesis.** Boosting finds more than a forest, and a search more still. Optuna's TPE draws each trial from what
# earlier ones taught it. A trial that trails after a quarter of its trees, or after a fold, is pruned. The search is
# judged on level folds: on stratified ones it would be rewarded for learning levels by heart. With `storage` it can
# resume.

# %%
xgboost = TreeClassifier(
    "xgboost",
    trees // 2,
    rate=0.08,
    depth=5,
    min_leaf=3,
    column_share=0.3 if width > 100 else 0.6,
    bins=32 if width > 100 else 128,
    seed=given.seed,
)
BLIND, ENCODED, SEARCHED = "XGBoost without the column", "XGBoost, hybrid", "XGBoost, hybrid, searched"
tuning_folds = [fold.capped(given.effort.rows // 2) for fold in lab.search_folds]
best_xgboost, trials = search_xgboost(xgboost, smoothed, tuning_folds, given.effort.trials, given.storage)
progress = pd.DataFrame({"finished trial": trials["ROC-AUC"], "best so far": trials["ROC-AUC"].cummax().ffill()})
plots.lines(
    {"": progress},
    f"The search pruned {trials['ROC-AUC'].isna().sum()} of {len(trials)} trials",
    "ROC-AUC on the tuning folds",
    dashed="best",
)
show(trials.nlargest(3, "ROC-AUC").rename(index="trial {}".format), ".3g")

# %%
lab = lab.tried(BLIND, make_pipeline(Without(column), xgboost)).tried(ENCODED, make_pipeline(hybrid, xgboost))
lab = lab.tried(SEARCHED, make_pipeline(smoothed, best_xgboost), tuned_from=ENCODED)
fourth = lab.results(BLIND, ENCODED, SEARCHED)
show(fourth)
searched, unsearched = fourth.loc[[SEARCHED, ENCODED], "level folds"]
say(compared("The search gives", searched, "plain settings", unsearched))

# %% [markdown]
# ## 7. Models that have learned to do without the level
#
# **Hypothesis.** An encoder hands a model "average, count 0", which it has never met in training. *Masking* shows it
# that case in a third of the rows. We also try two learners without the column that cannot easily fence a level off:
# boosting with random split points, and a kernel machine, which goes by likeness in all features at once. Your own
# models join here, and may serve either side of the routed stack.

# %%
MASKED = "XGBoost, masked"
NATIVE = "LightGBM, native levels"
RANDOM = "Random-split boosting"
KERNEL = "Kernel machine"
lightgbm = TreeClassifier(
    "lightgbm", trees * 3 // 4, rate=0.07, column_share=min(0.5, 4 * width**-0.5), bins=63, seed=given.seed
)
lab = lab.tried(MASKED, make_pipeline(changed(hybrid, masked_share=1 / 3), xgboost)).tried(NATIVE, lightgbm)
lab = lab.tried(RANDOM, make_pipeline(Without(column), changed(lightgbm, random_splits=True, leaves=15, rate=0.1)))
lab = lab.tried(KERNEL, make_pipeline(Without(column), KernelMachine(seed=given.seed)))
yours = run.own.beside(
    [NUMBERED, FOREST, NET, HYBRID, TUNED_FOREST, BLIND, ENCODED, SEARCHED, MASKED, NATIVE, RANDOM, KERNEL]
)
for name, model in yours.items():
    lab = lab.tried(name, model)

# %% [markdown]
# *Routing* sends a new level to a model that never saw the column. A *stack* weighs its members' log-odds by how they
# did on held-out levels. The routed stack does both, with one set of weights for known levels and one for new ones.
# In the table, weights are never judged on the fold that set them. To pick the winner we let each stack learn from all
# the folds, and within 0.002 of the best we prefer the later experiment, so the winner need not head the table.

# %%
BLIND_MODELS = [FOREST, NET, BLIND, RANDOM, KERNEL]
lab = lab.combined("XGBoost, routed", lambda book: book.route([SEARCHED], [BLIND]))
lab = lab.combined("Stack of forest, XGBoost and net", lambda book: book.stack([TUNED_FOREST, SEARCHED, NET]))
lab = lab.combined(
    "Routed stack",
    lambda book: book.route([SEARCHED, ENCODED, NATIVE, NET, KERNEL, *yours], [*BLIND_MODELS, MASKED, *yours]),
)
results = lab.results().sort_values("level folds", ascending=False, kind="stable")
winner = lab.winner()
show(results)
say(f"This table holds every experiment. The one that ships is: {winner}.")
run.record(experiments=results, winner=winner)

# %%
against_winner = lab.paired(list(yours), winner) if yours else pd.DataFrame()
by_own = own_effect(lightgbm, inputs.with_and_without_own(), outcome, folds[-1], inputs.clusters(folds[-1].test))
show(against_winner)
show(by_own)
say(gain_sentence(by_own, WITH))
run.record(own_models=against_winner, own_features=by_own)

# %% [markdown]
# ## 8. The score to expect
#
# The winner's line above flatters it, since those folds picked it. So we repeat the whole choice once for each fold,
# without that fold's rows, and let the fold judge the result. On the folds that tuned anything, untuned settings stand
# in. The mean is then moved a little, by whether the shipped model finds the rows to score closer calls than the folds'
# rows. The range is wide where folds disagree, because a few new levels can be kind or cruel.

# %%
outer, judged = lab.outer()
show(outer)
shipped = Shipped.refit(inputs, lab.build(winner))
rehearsals = [(fold["outcome"].to_numpy(), expit(fold["margin"].to_numpy())) for _, fold in judged.groupby("fold")]
held_levels = max(1, held_out)
expected = expected_across_folds(
    rehearsals,
    shipped.probability,
    group.new_levels or held_levels,
    held_levels,
    group.clustering,
    looks_forward(inputs),
)
say(
    f"Expect a ROC-AUC of {expected:.3f}.",
    f"A stratified fold would have claimed {results.loc[winner, 'stratified claim']:.3f}.",
)
resting = dominant_column(lightgbm, by_level[-1]).findings(expected.value)
run.note([*chance_findings(expected), *resting])
run.record(outer_folds=outer)

# %%
plots.bars(weights_of(shipped.model[-1]), "What the shipped model is made of", "share of the weight")
delivered = shipped.delivered()
run.record(delivered=delivered)
if inputs.truth is not None and delivered:
    ceiling = auc(inputs.truth["outcome"], inputs.truth["probability"])
    say(
        "The simulator knows the outcomes. "
        f"The model delivers {delivered['roc_auc']:.3f}, and the true probabilities, a ceiling, {ceiling:.3f}."
    )
    run.record(ceiling=ceiling)

# %% [markdown]
# ## 9. What does the shipped model use?
#
# SHAP values split each row's log-odds among the features. A kernel machine's part uses Aumann-Shapley values, which
# add up in the same way. Gain, from the searched XGBoost, shows what reduced the loss in training, which need not carry
# over.

# %%
frame = shipped.model[0].transform(table if scored is None else scored)
frame = frame.sample(min(len(frame), 200), random_state=given.seed)
if not is_unseen(frame, column).any():
    say("No sampled row has a new level, so one is given one for the last chart.")
    frame.iloc[0, frame.columns.get_loc(column)] = frame[column].cat.categories[1]
explanation = Explanation.of(shipped.model[-1], frame, shipped.model[0])
gain = fit_fold(lab.models[SEARCHED], stratified)[-1].importance()
plots.bars(
    {"Mean size of SHAP value": explanation.importance(), "Share of XGBoost's gain": gain},
    "Which features matter most",
    "importance",
)
model_plots.beeswarm(explanation, "How each feature pushes the score, row by row")
newcomer = int(np.argmax(is_unseen(frame, column)))
model_plots.waterfall(
    explanation, newcomer, f"A row from a new level, with a probability of {expit(explanation.margins()[newcomer]):.2f}"
)

# %% tags=["summary"]
claim = results.loc[winner, "stratified claim"]
apart = results.loc[winner, ["seen rows", "unseen rows"]]
tiles = [
    *shipped.quote_tiles(expected),
    Tile("A random split would claim", f"{claim:.3f}", "it never meets a new level"),
]
verdict = [
    (
        f"Expect a ROC-AUC of {expected:.3f} on a file in which {group.unseen_share:.0%} of the rows have a new "
        f"{column}. A coin toss gives 0.5, and 1 is perfect."
    ),
    *(found.message for found in resting),
    (
        f"The model is: {winner}. "
        f"The quote comes from {len(outer)} folds that held out whole levels, each judged by a choice made without it."
    ),
    (
        f"In those folds it ranked rows of known levels at {apart.iloc[0]:.3f} and rows of new ones at "
        f"{apart.iloc[1]:.3f}. Retrain once the new levels have outcomes."
    )
    if apart.notna().all()
    else "",
    f"Trust the scores of {listing(far.index)} least: no known level is like them, so the quote may not cover them."
    if len(far)
    else "",
    gain_sentence(by_own, WITH),
    count_caveat(shipped.model),
]

# %% tags=["summary"]
held = judged.sort_values("unseen", ascending=False, kind="stable").drop_duplicates("row")
scorer = shipped.scorer(run, expected)
scores = shipped.scores(scorer, held["row"].to_numpy(), expit(held["margin"].to_numpy()))
run.finish(expected, scorer, {"scores.csv": scores}, verdict, tiles)
