"""One kernel that lives through edits, as in JupyterLab."""

import json
import os
from pathlib import Path

import jupytext
import pandas as pd
import pytest
from jupyter_client.manager import start_new_kernel

from helpers.runs.notebooks import parameters_cell, source_of
from helpers.runs.parameters import STUDIES

STUDY = "cancellation_risk"
KEYS = 'data = "past.csv"\ntarget = "gone"\nid_column = "ref"\nbudget = "quick"\n'


class Lab:
    """A notebook's code cells, which can be edited and run."""

    def __init__(self, client, folder):
        self.client, self.folder = client, folder
        self.shipped = [cell for cell in jupytext.read(source_of(STUDY)).cells if cell.cell_type == "code"]

    def open(self, parameters=KEYS, own_code=None):
        self.cells = [cell.source for cell in self.shipped]
        self.cells[0] += f"\n{parameters}"
        if own_code:
            self.cells[[cell.metadata.get("tags") for cell in self.shipped].index(["your-code"])] = own_code
        return self

    def run(self, source):
        """The error, if there is one. What the cell shows is in `shown`."""
        self.shown = []
        reply = self.client.execute_interactive(
            source, output_hook=lambda message: self.shown.append(message["content"])
        )
        return reply["content"].get("evalue")

    def run_all(self, cells=slice(None)):
        return next(filter(None, map(self.run, self.cells[cells])), None)

    def value(self, expression):
        assert self.run(f"import json; print(json.dumps({expression}))") is None
        return json.loads("".join(part.get("text", "") for part in self.shown))

    def results(self):
        files = (self.folder / "runs").rglob("[!.]*")
        return {path.name: path.read_bytes() for path in files if path.is_file()}


@pytest.fixture(scope="module")
def lab(bookings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    bookings.to_csv(folder / "past.csv", index=False)
    (folder / "startup.py").write_text("editor = 'vim'\ntarget_ = 1\nseed = 99\n")
    environment = os.environ | {
        "JPY_SESSION_NAME": str(folder / "a.ipynb"),
        "PYTHONSTARTUP": str(folder / "startup.py"),
    }
    manager, client = start_new_kernel(cwd=folder, env=environment)
    yield Lab(client, folder)
    client.stop_channels()
    manager.shutdown_kernel(now=True)


START = slice(2)


def test_only_what_the_parameters_cell_says_now_is_a_parameter(lab):
    assert lab.open(KEYS + "miss_cost = 3\nlate_columns = 'lead'\nVAT = 0.2\nshare = 0.1").run_all(START) is None
    assert lab.value("[run.parameters.late_columns, run.parameters.miss_cost]") == [["lead"], 3]
    assert "Did you mean 'exclude'" in lab.open(KEYS + "exlude = ['lead']").run_all(START)
    assert lab.open().run_all(START) is None
    assert lab.run("seed = 5") is lab.run(lab.cells[1]) is None
    assert lab.value("[run.parameters.late_columns, run.parameters.miss_cost, run.parameters.seed]") == [[], 1, 0]


def test_a_missing_file_s_message_names_the_folder_searched(lab):
    assert str(lab.folder / "data") in lab.open(KEYS + "data = 'data/past.csv'").run_all(START)


def test_every_cell_can_be_run_twice_and_the_last_gives_the_report(lab):
    lab.open()
    assert [error for cell in lab.cells for _ in range(2) if (error := lab.run(cell))] == []
    assert 'href="runs/cancellation_risk/report.html"' in lab.shown[-2]["data"]["text/html"]
    results = lab.results()
    report = results["report.html"].decode()
    assert {"scores.csv", "metrics.json", "notebook.ipynb", "model.json"} < set(results)
    assert (
        report.index("The decision and the data") < report.index("1,200 labelled rows") < report.index("A gap is often")
    )
    assert report.count("1,200 labelled rows") == 1 and report.count("<img") > 10
    first_id = pd.read_csv(lab.folder / "past.csv", dtype=str)["ref"][0]
    assert f">{first_id}<" not in report + results["notebook.ipynb"].decode()


def test_nothing_is_published_after_a_failure_or_from_old_variables(lab):
    assert lab.open().run_all() is None
    before, last = lab.results(), lab.cells[-1]
    assert lab.run("1 / 0") and "starts with '1 / 0' failed" in lab.run(last)
    assert lab.open(KEYS + "target = 'gon'").run_all() and "Nothing is published" in lab.run(last)
    assert lab.open(KEYS + "sed = 1").run_all() and "Nothing is published" in lab.run(last)
    assert lab.open(KEYS + "seed = 1").run_all(START) is None and "earlier load" in lab.run(last)
    assert lab.open(KEYS + "seed = oops").run(lab.cells[0]) and "stopped before its end" in lab.run(lab.cells[1])
    assert lab.results() == before


def test_a_data_frame_gives_the_file_s_scores(lab):
    assert lab.open().run_all() is None
    before = lab.results()
    assert (
        lab.open(f"import pandas as pd\n{KEYS}data = pd.read_csv('past.csv', dtype={{'ref': str}})").run_all() is None
    )
    assert lab.results()["scores.csv"] == before["scores.csv"] and b"the DataFrame" in lab.results()["report.html"]


@pytest.mark.parametrize("edit", ["table['double'] = 2 * table['lead']", "table = table[table['lead'] > 5]"])
def test_editing_the_loaded_rows_stops_the_run_with_a_pointer(lab, edit):
    loading = next(number for number, cell in enumerate(lab.open().cells) if "= load_labelled(" in cell)
    lab.cells[loading] += f"\n{edit}"
    assert "`your-code`" in lab.run_all()


def test_a_copy_honours_its_first_cell_and_p_overrides_one_value(command, lab, tmp_path, monkeypatch):
    monkeypatch.chdir(lab.folder)
    assert command("new", STUDY, tmp_path).exit_code == 0
    source = tmp_path / f"{STUDY}.py"
    edited = f"{KEYS}FOLDER = 'mine'\noutput_dir = FOLDER\nmiss_cost = 3\nseed = 4\nexclude = ['price']"
    source.write_text(source.read_text(encoding="utf-8").replace("output_dir = None", edited), encoding="utf-8")
    result = command("run", source, "-p", "seed", "0", "-p", "exclude", "null")
    assert result.exit_code == 0, result.output
    given = json.loads(Path("mine/metrics.json").read_bytes())["parameters"]
    assert [given[name] for name in ("data", "miss_cost", "seed", "exclude")] == ["past.csv", 3, 0, []]


def test_a_study_by_name_takes_nothing_from_its_saved_first_cell(command, tmp_path, monkeypatch):
    (saved := tmp_path / "edited.py").write_text(
        source_of(STUDY).read_text("utf-8").replace("seed = 0", "seed = 7"), "utf-8"
    )
    monkeypatch.setattr("helpers.runs.notebooks.source_of", lambda _: saved)
    assert command("new", STUDY, tmp_path).exit_code == 0
    assert "seed = 0" in (tmp_path / f"{STUDY}.py").read_text(encoding="utf-8")


@pytest.mark.parametrize("study", STUDIES)
def test_the_first_cell_shows_the_defaults(study):
    first = next(cell for cell in jupytext.read(source_of(study)).cells if cell.cell_type == "code")
    assert (first.source, first.metadata.tags) == (parameters_cell(study), ["parameters"])
