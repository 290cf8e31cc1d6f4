import json
import os
import re
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import jupytext
import pandas as pd
import pytest

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
BIN = Path(sys.executable).parent
NASTY = "<script>alert(1)</script> $a^{$"


@pytest.fixture(scope="module")
def work(bookings, tmp_path_factory):
    """A home folder with a run of `studies run` in it, on a table with hostile labels, private text and a leak."""
    home = tmp_path_factory.mktemp("home {of} ann")
    table = bookings.replace({"web": NASTY}).assign(
        note=[f"private remark on guest number {n}" for n in bookings.index],
        status=bookings["gone"].map({0: "kept", 1: "lost"}),
    )
    later = table["day"] >= "2023-12-01"
    table[~later].to_csv(home / "past.csv", index=False)
    table[later].drop(columns="status").assign(ref=lambda rows: ["=1+1", *rows["ref"][1:]]).to_csv(
        home / "next.csv", index=False
    )
    (home / "p.yaml").write_text(
        f"data: '{home / 'past.csv'}'\nscore_data: next.csv\ntarget: "
        "gone\nid_column: ref\ndate_column: day\nbudget: quick\n"
    )
    done = subprocess.run(
        [BIN / "studies", "run", "cancellation_risk", "-f", "p.yaml", "--out", home / "run"],
        cwd=home,
        env=os.environ | {"HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    (home / "terminal.txt").write_text(done.stdout)
    return home


def test_the_run_folder_follows_the_contract(work):
    assert {path.name for path in (work / "run").glob("[!.]*")} == {
        "report.html",
        "notebook.ipynb",
        "scores.csv",
        "metrics.json",
        "model",
    }
    metrics = json.loads((work / "run" / "metrics.json").read_text())
    scores = pd.read_csv(work / "run" / "scores.csv", dtype=str)
    assert (metrics["format"], metrics["study"], metrics["expected"]["metric"]) == (1, "cancellation_risk", "roc_auc")
    assert list(scores) == ["ref", "probability"]
    assert scores["ref"].tolist() == ["'=1+1", *pd.read_csv(work / "next.csv", dtype=str)["ref"][1:]]


def test_the_terminal_shows_the_findings_that_call_for_action(work):
    shown = (work / "terminal.txt").read_text()
    assert "LEAK: status" in shown and "COLUMN_LEFT_OUT" not in shown


def test_the_report_opens_offline_and_shows_nothing_private(work):
    report = (work / "run" / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in report and "<script" not in report
    assert not re.search(r'(src|href)="(?!data:|#)', report)
    assert report.index("LEAK") < report.index("Contents") < report.index('<details class="code"')
    assert "private remark" not in report
    assert not any(str(work).encode() in path.read_bytes() for path in (work / "run").rglob("*") if path.is_file())


def test_scoring_a_resaved_file_gives_the_run_s_scores(work, command, tmp_path):
    rows = (
        pd.read_csv(work / "next.csv", dtype={"ref": str}, parse_dates=["day"]).rename(columns=str.upper).iloc[:, ::-1]
    )
    rows.assign(extra=1).to_csv(
        tmp_path / "eu.csv", sep=";", decimal=",", date_format="%d.%m.%Y", index=False, encoding="utf-16"
    )
    result = command("score", work / "run", tmp_path / "eu.csv", "--out", tmp_path / "scores.csv")
    assert re.search(r"Delivered ROC-AUC: 0\.\d+ .* the quoted 0\.\d+", result.output)
    assert (tmp_path / "scores.csv").read_bytes() == (work / "run" / "scores.csv").read_bytes()
    assert (
        command("score", work / "run", work / "next.csv", "--out", tmp_path / "scores.csv", "--reasons").exit_code == 0
    )
    assert pd.read_csv(tmp_path / "scores.csv")["reason_1"].str.match("(lead|channel) = ").mean() > 0.9


def test_scoring_refuses_a_missing_column_and_never_overwrites_other_files(work, command, tmp_path):
    pd.read_csv(work / "next.csv").drop(columns="lead").to_csv(tmp_path / "less.csv", index=False)
    result = command("score", work / "run", tmp_path / "less.csv", "--out", tmp_path / "scores.csv")
    assert result.exit_code == 2 and "lacks 'lead'" in result.output
    before = (tmp_path / "less.csv").read_bytes()
    assert command("score", work / "run", work / "next.csv", "--out", tmp_path / "less.csv").exit_code == 2
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_plain_papermill_gives_the_same_scores_and_the_same_checks(work, tmp_path):
    words = [
        BIN / "papermill",
        NOTEBOOKS / "cancellation_risk.ipynb",
        tmp_path / "out.ipynb",
        "-f",
        "p.yaml",
        "-p",
        "output_dir",
        tmp_path / "run",
    ]
    misspelt = subprocess.run([*words, "-p", "exclud", "price"], cwd=work, capture_output=True, text=True)
    assert misspelt.returncode and "Did you mean 'exclude'" in misspelt.stderr
    subprocess.run(words, cwd=work, capture_output=True, check=True)
    assert (tmp_path / "run" / "scores.csv").read_bytes() == (work / "run" / "scores.csv").read_bytes()
    assert {path.name for path in (tmp_path / "run").iterdir()} >= {"report.html", "notebook.ipynb", "model"}
    ours, theirs = ((folder / "run" / "report.html").read_text(encoding="utf-8") for folder in (work, tmp_path))
    assert re.sub("<img.*?>", "", ours) == re.sub("<img.*?>", "", theirs)


def results(work):
    return {
        path: path.read_bytes()
        for path in (work / "run").rglob("*")
        if path.is_file() and path.name[0] != "." and path.name != "failed.ipynb"
    }


def edited_copy(command, folder, cell):
    assert command("new", "cancellation_risk", folder).exit_code == 0
    source = folder / "cancellation_risk.py"
    source.write_text(
        source.read_text(encoding="utf-8").replace("import numpy as np", f"{cell}\nimport numpy as np"),
        encoding="utf-8",
    )
    return source


def test_a_failed_run_leaves_the_last_one_whole_and_keeps_its_notebook(work, command, tmp_path):
    before = results(work)
    result = command("run", edited_copy(command, tmp_path, "1 / 0"), "--out", work / "run")
    assert result.exit_code == 1 and "ZeroDivisionError" in result.output and "Traceback" not in result.output
    assert results(work) == before
    assert "ZeroDivisionError" in str(jupytext.read(work / "run" / "failed.ipynb"))
    assert command("new", "cancellation_risk", tmp_path).exit_code == 2


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_does_too(work, command, tmp_path, stop):
    before = results(work)
    source = edited_copy(command, tmp_path, "import time\nopen('started', 'w').close()\ntime.sleep(120)")
    # A test run that was started in the background would hand down that Ctrl-C is ignored.
    listening = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        [BIN / "studies", "run", source, "--out", work / "run"],
        preexec_fn=listening,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while not (tmp_path / "started").exists() and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 1 and results(work) == before
    assert not list((work / "run").glob(".staging*"))
    assert "time.sleep" in str(jupytext.read(work / "run" / "failed.ipynb"))


def test_a_mistake_inside_the_notebook_is_short_and_keeps_no_password(work, command, tmp_path):
    result = command(
        "run",
        "unseen_categories",
        "-p",
        "data",
        work / "past.csv",
        "-p",
        "target",
        "gon",
        "-p",
        "storage",
        "nosuch://ann:hunter2@127.0.0.1/db",
        "--out",
        tmp_path,
    )
    assert result.exit_code == 2 and "Did you mean 'gone'" in result.output and len(result.output.splitlines()) == 1
    assert (tmp_path / "failed.ipynb").exists()
    assert "Did you mean" not in (tmp_path / "failed.ipynb").read_text(encoding="utf-8")
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_bad_parameter_is_refused_before_anything_heavy_is_imported():
    words = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from helpers.runs.command import studies; studies()",
        "run",
        "customer_value",
        "-p",
        "horizon",
        "9",
    ]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 2 and "Did you mean 'horizon_days'" in done.stderr
    assert not re.search(r"\| +(pandas|numpy|papermill)$", done.stderr, re.MULTILINE)


def test_a_missing_file_is_refused_before_a_folder_is_made(command, work, tmp_path):
    result = command(
        "run", "cancellation_risk", "-p", "data", work / "pst.csv", "-p", "target", "y", "--out", tmp_path / "run"
    )
    assert result.exit_code == 2 and "past.csv'?" in result.output and not (tmp_path / "run").exists()


def test_listing(command):
    assert "imbalance_protocol" in command("list").output
    assert "horizon_days" in command("list", "customer_value").output
    assert "Did you mean 'customer_value'" in command("list", "customer").output
