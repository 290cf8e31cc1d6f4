import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

from helpers.data.public import PublicData, fetch, locate
from helpers.data.simulate_registrations import simulate_registrations
from helpers.findings import UserError
from helpers.tables.layout import Table


@pytest.fixture
def served(tmp_path):
    """Describes a file in tmp_path as a public data set on a loopback server."""
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield lambda name, file, sha=None: PublicData(
            file,
            f"http://127.0.0.1:{server.server_port}/{name}",
            sha or hashlib.sha256((tmp_path / name).read_bytes()).hexdigest(),
            "",
        )
        server.shutdown()


def test_a_csv_is_downloaded_once(served, tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    data_set = served("a.csv", "a.csv.zip")
    path = fetch(data_set, tmp_path / "data")
    (tmp_path / "a.csv").unlink()
    assert fetch(data_set, tmp_path / "data") == path
    assert Table(path).cells().to_dict("list") == {"x": ["1"], "y": ["2"]}


def test_a_zipped_workbook_is_stacked(served, tmp_path):
    with pd.ExcelWriter(tmp_path / "b.xlsx") as book:
        for number, sheet in enumerate(["Year 2009-2010", "Year 2010-2011"]):
            pd.DataFrame({"x": [number or "C1"], "y": ["a"]}).to_excel(book, sheet_name=sheet, index=False)
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.write(tmp_path / "b.xlsx", "b.xlsx")
    assert Table(fetch(served("b.zip", "b.parquet"), tmp_path / "data")).cells()["x"].tolist() == ["C1", "1"]


def test_a_changed_download_is_refused_and_not_kept(served, tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n")
    with pytest.raises(UserError, match="Could not download"):
        fetch(served("a.csv", "a.csv.zip", "0" * 64), tmp_path / "data")
    assert list((tmp_path / "data").iterdir()) == []


def test_a_name_finds_the_file_that_is_there(public):
    assert public("hotel_bookings.csv.zip") == locate("hotel_bookings")


def test_the_simulator_has_the_real_file_s_columns(public):
    assert list(simulate_registrations(200).table) == list(Table(public("course_registrations_labelled.csv")).cells())
