import errno
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers.findings import UnpublishedError, UserError
from helpers.runs import folder
from helpers.runs.handover import shareable
from helpers.runs.ledger import record_look
from helpers.runs.output import write_table


def publish(target, text, names=("scores.csv", "model/model.json", "metrics.json")):
    with folder.staging(target) as staged:
        for name in names:
            (staged / name).parent.mkdir(exist_ok=True)
            (staged / name).write_text(text)
        folder.publish(staged, target)


def contents(target):
    return {path.relative_to(target).as_posix(): path.read_text() for path in target.rglob("[!.]*") if path.is_file()}


def test_a_rerun_replaces_its_own_files_and_no_others(tmp_path):
    publish(tmp_path, "first")
    (tmp_path / "model" / "notes.txt").write_text("mine")
    (tmp_path / "scores.csv").write_text("edited")
    publish(tmp_path, "second", ["scores.csv"])
    assert contents(tmp_path) == {"scores.csv": "second", "scores.edited-1.csv": "edited", "model/notes.txt": "mine"}


def test_a_file_that_no_run_wrote_is_never_overwritten(tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(UserError, match="no run wrote it"):
        publish(tmp_path, "new")
    assert contents(tmp_path) == {"scores.csv": "mine"}


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    publish(tmp_path / "other", "theirs")
    (tmp_path / "run").mkdir()
    listed = json.loads((tmp_path / "other" / folder.MANIFEST).read_text())
    (tmp_path / "run" / folder.MANIFEST).write_text(
        json.dumps({f"../other/{name}": sha for name, sha in listed.items()})
    )
    publish(tmp_path / "run", "ours")
    assert len(contents(tmp_path / "other")) == 3


@pytest.mark.parametrize("failing_move", range(7))
def test_a_failure_at_any_move_leaves_the_last_run_whole(tmp_path, monkeypatch, failing_move):
    publish(tmp_path, "first")
    before, moves, replace = contents(tmp_path), iter(range(99)), Path.replace

    def failing(source, target):
        if next(moves) == failing_move:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(OSError, match="No space"):
        publish(tmp_path, "second")
    assert contents(tmp_path) == before


def test_a_finished_run_that_cannot_be_moved_in_is_kept_beside_the_last(tmp_path, monkeypatch):
    publish(tmp_path, "first", ["scores.csv"])
    replace = Path.replace

    def open_elsewhere(source, target):
        if source == tmp_path / "scores.csv":
            raise PermissionError(errno.EACCES, "The file is in use")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", open_elsewhere)
    with pytest.raises(UnpublishedError, match=r"in use.*unpublished-1"), folder.staging(tmp_path) as staged:
        (staged / "scores.csv").write_text("second")
        folder.publish_run(staged, tmp_path)
    assert contents(tmp_path) == {"scores.csv": "first", "unpublished-1/scores.csv": "second"}


def test_a_killed_run_s_staging_folder_is_cleared_and_a_live_one_s_is_not(tmp_path):
    code = "import os, pathlib; from helpers.runs.folder import staging\nwith staging(pathlib.Path()): os._exit(1)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=False)
    assert list(tmp_path.glob(".staging-*"))
    with folder.staging(tmp_path) as live:
        publish(tmp_path, "next")
        assert list(tmp_path.glob(".staging-*/")) == [live]
    assert not list(tmp_path.glob(".staging-*"))


def test_runs_at_once_do_not_mix(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda number: publish(tmp_path, str(number)), range(12)))
    assert len(contents(tmp_path)) == 3 and len(set(contents(tmp_path).values())) == 1


def test_csv_escapes_formulas_and_parquet_is_exact(tmp_path):
    table = pd.DataFrame({"=id": ["=SUM(A1)", "-7", 'a,"b"', "007", None], "p": [-0.5, 0.1, 1 / 3, 1e-9, 1]})
    write_table([table[:2], table[2:]], tmp_path / "s.csv")
    write_table([table[:2], table[2:]], tmp_path / "s.parquet")
    written = pd.read_csv(tmp_path / "s.csv", dtype={0: str}, keep_default_na=False)
    assert written.to_dict("list") == {"'=id": ["'=SUM(A1)", "-7", 'a,"b"', "007", ""], "p": table["p"].tolist()}
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "s.parquet"), table)


def test_written_parameters_hold_no_password_or_home_folder():
    assert shareable({"data": str(Path.home() / "a.csv"), "storage": "mysql://ann:hunter2@db/x"}) == {
        "data": str(Path("~/a.csv")),
        "storage": "mysql://ann:***@db/x",
    }


def test_the_ledger_marks_a_changed_declaration_for_good(tmp_path):
    rows = np.random.default_rng(0).integers(2**63, size=9_000, dtype=np.uint64)
    first, changed = {"fpr_cap": 0.05}, {"fpr_cap": 0.1}
    assert record_look(tmp_path, first, rows[:3_000]) == record_look(tmp_path, first, rows[:3_000]) == []
    for _ in range(2):
        assert "`fpr_cap`" in record_look(tmp_path, changed, rows[2_000:5_000])[0].message
    assert record_look(tmp_path, first, rows[:3_000]) == []
    assert record_look(tmp_path, {"fpr_cap": 0.2}, rows[6_000:]) == []
    (tmp_path / "ledger.json").write_text("{")
    with pytest.raises(UserError, match="damaged"):
        record_look(tmp_path, first, rows)
