"""Charts that judge and explain a model."""

import warnings
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from helpers.diagnostics.explain import Explanation
from helpers.evaluation.intervals import rate_interval
from helpers.evaluation.metrics import Ranking, reliability
from helpers.reporting.plots import log_axis, name_rows, rows_height
from helpers.reporting.theme import BLUE, GREY, RED, chart, clipped
from helpers.tables.cells import with_columns


def _guide(axes: Axes, x: list[float], y: list[float]) -> None:
    axes.plot(x, y, "--", color=GREY, linewidth=1)


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    at = np.linspace(0, len(x) - 1, 400).astype(int)
    return x[at], y[at]


def ranking_curves(
    outcome: np.ndarray, scores: Mapping[str, np.ndarray], title: str, weights: np.ndarray | None = None
) -> None:
    """ROC, precision-recall and gain curves. The dashed lines are chance."""
    with chart(title, 3, columns=3, height=3.1) as (roc, precision, gain):
        for name, values in scores.items():
            ranking = Ranking(outcome, values, weights)
            events, others = ranking.flagged()
            roc.plot(*_thinned(*ranking.roc()), label=clipped(name, 20))
            precision.plot(*_thinned(*ranking.precision_recall()[::-1]))
            gain.plot(*_thinned((events + others) / (events + others)[-1], events / events[-1]))
        _guide(roc, [0, 1], [0, 1])
        _guide(gain, [0, 1], [0, 1])
        _guide(precision, [0, 1], [float(np.average(outcome, weights=weights))] * 2)
        roc.set(title="ROC", xlabel="false-positive rate", ylabel="recall")
        precision.set(title="Precision and recall", xlabel="recall", ylabel="precision", ylim=(0, 1.03))
        gain.set(title="Gain", xlabel="share of rows flagged", ylabel="share of events caught")
        roc.legend(loc="lower right", fontsize=8)


def reliability_curves(
    outcome: np.ndarray, panels: Mapping[str, Mapping[str, np.ndarray]], title: str, weights: np.ndarray | None = None
) -> None:
    """Observed against predicted rates, on logarithmic axes if events are rare. On the dashed line they agree."""
    rare = np.average(outcome, weights=weights) < 0.08
    with chart(title, len(panels), columns=3, height=3.3) as panes:
        for axes, (panel, probabilities) in zip(panes, panels.items(), strict=True):
            for name, probability in probabilities.items():
                bands = reliability(outcome, probability, weights)
                bands = bands[bands["observed"] > 0] if rare else bands
                axes.plot(bands["predicted"], bands["observed"], "o-", markersize=4, label=clipped(name, 24))
                if len(probabilities) == 1 and weights is None:
                    axes.vlines(
                        bands["predicted"], *rate_interval(bands["observed"] * bands["rows"], bands["rows"]), color=BLUE
                    )
            drawn = np.concatenate([np.ravel(line.get_xydata()) for line in axes.lines])
            _guide(axes, *[[drawn.min(), drawn.max()]] * 2)
            axes.set(title=panel, xlabel="predicted probability", ylabel="observed rate")
            if rare:
                log_axis(axes, "x")
                log_axis(axes, "y")
        panes[-1].legend(fontsize=8)


def score_histogram(outcome: np.ndarray, probability: np.ndarray, cutoff: float, title: str) -> None:
    with chart(title, height=2.4) as (axes,):
        for value, name in enumerate(["no event", "event"]):
            axes.hist(probability[outcome == value], 40, range=(0, 1), alpha=0.6, label=name, linewidth=0)
        axes.axvline(cutoff, color=GREY, linestyle="--", label="cutoff")
        axes.set(xlabel="predicted probability", ylabel="rows")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def beeswarm(explanation: Explanation, title: str, unit: str = "log-odds", most: int = 12) -> None:
    """One dot per row and feature. Categories have no high or low, so their dots are grey."""
    with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
        import shap

    names = list(explanation.importance().index[:most])
    frame = explanation.frame[names]
    data = with_columns(frame, dict.fromkeys(frame.select_dtypes("category"), np.nan)).to_numpy(dtype=float)
    values = shap.Explanation(
        explanation.values[names].to_numpy(), data=data, feature_names=[clipped(name) for name in names]
    )
    with chart(title, height=0.9 + 0.3 * len(names)) as (axes,), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All-NaN")
        shap.plots.beeswarm(values, max_display=most, ax=axes, show=False, plot_size=None, s=8)
        axes.set_xlabel(f"SHAP value ({unit}); grey dots are categories or missing values", size=9.5)
        axes.tick_params(labelsize=9.5)


def waterfall(explanation: Explanation, position: int, title: str, unit: str = "log-odds") -> None:
    """How one row gets from the base value to its score."""
    steps, base = explanation.row(position), explanation.base.iloc[position]
    ends = base + steps.cumsum()
    with chart(title, height=rows_height(len(steps) + 1)) as (axes,):
        drawn = axes.barh(
            name_rows(axes, steps.index, 52), steps, left=ends - steps, color=np.where(steps > 0, RED, BLUE)
        )
        axes.bar_label(drawn, [f"{step:+,.2f}" for step in steps], padding=3, size=8)
        axes.axvline(base, color=GREY, linestyle="--", linewidth=1)
        axes.use_sticky_edges = False
        axes.margins(x=0.15)
        axes.xaxis.set_major_locator(MaxNLocator(6))
        axes.set_xlabel(f"{unit}: from the base value {base:,.2f} (dashed) to {ends.iloc[-1]:,.2f}")
