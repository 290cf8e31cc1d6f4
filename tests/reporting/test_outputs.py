from base64 import b64decode

import pandas as pd
import pytest

from helpers.diagnostics.explain import Explanation
from helpers.findings import Finding
from helpers.reporting import model_plots, plots, text, theme

NASTY = "<script>alert(1)</script> $x^{ 東京 $"


@pytest.fixture
def shown(monkeypatch):
    bundles = []
    for module in (text, theme):
        monkeypatch.setattr(module, "display", lambda bundle, raw: bundles.append(bundle))
    return bundles


def test_users_text_stays_text(shown):
    text.say(NASTY)
    text.say_findings([Finding("LEAK", NASTY, NASTY)])
    text.show(pd.DataFrame({NASTY: [NASTY]}, [NASTY]))
    assert [bundle["text/html"].count("&lt;script&gt;") for bundle in shown] == [1, 1, 3]
    assert not any("<script" in bundle["text/html"] for bundle in shown)


def test_a_chart_takes_any_label_and_tells_nbval_what_it_plotted(shown):
    for value in (1.0, 2.0):
        plots.bars(pd.Series({NASTY: value}), NASTY, NASTY)
    assert b64decode(shown[0]["image/png"]).startswith(b"\x89PNG")
    assert shown[0]["text/plain"] != shown[1]["text/plain"]


def test_figures_are_rounded_by_what_they_are(shown):
    text.show(pd.DataFrame({"rows": [12345], "event rate": [0.12345], "ROC-AUC": [0.87654], "gap": [float("nan")]}))
    assert "<td>12,345</td> <td>12.3%</td> <td>0.877</td> <td>–</td>" in shown[0]["text/html"]


def test_different_beeswarms_tell_nbval_different_things(shown):
    frame = pd.DataFrame({"a": range(30), "b": 1.0})
    for scale in (1, 1, 1.1):
        model_plots.beeswarm(Explanation(frame, scale * frame / 10, frame["b"]), "Pushes")
    assert shown[0]["text/plain"] == shown[1]["text/plain"] != shown[2]["text/plain"]
