"""Public data sets by name, downloaded once into the data folder."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from helpers.findings import UserError


@dataclass(frozen=True)
class PublicData:
    file: str
    address: str
    sha256: str
    credit: str


PUBLIC = {
    "hotel_bookings": PublicData(
        "hotel_bookings.csv.zip",
        "https://raw.githubusercontent.com/rfordatascience/tidytuesday/main/data/2020/2020-02-11/hotels.csv",
        "7c2ae42a7353905ea136e5c2287f17c92c5435826598bfbb8491c6f0c7b1fc06",
        "Antonio, de Almeida and Nunes (2019), Hotel booking demand datasets, Data in Brief 22",
    ),
    "online_retail_ii": PublicData(
        "online_retail_ii.parquet",
        "https://archive.ics.uci.edu/static/public/502/online+retail+ii.zip",
        "572e36277c2390fbfde10664750731e0a86f55e33470d91919085f0408e67bfb",
        "Chen, Online Retail II, UCI Machine Learning Repository, doi:10.24432/C5CG6D, CC BY 4.0",
    ),
}
_RETAIL_SHEETS = ("Year 2009-2010", "Year 2010-2011")


def data_folder() -> Path:
    return Path(os.environ.get("STUDIES_DATA") or "data")


def locate(data: str) -> Path:
    """The file that `data` means: a path, a public data set's name, or a file name in the data folder."""
    path = Path(data).expanduser()
    if path.exists():
        return path
    if data in PUBLIC:
        return fetch(PUBLIC[data], data_folder())
    return data_folder() / data if path.name == data and (data_folder() / data).exists() else path


def fetch(public: PublicData, folder: Path) -> Path:
    """The data set's file, downloaded and checked unless it is there already."""
    target = folder / public.file
    if target.exists():
        return target
    import pandas as pd
    import pooch

    from helpers.tables.layout import Table

    pooch.get_logger().setLevel("WARNING")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            name = public.address.rsplit("/", 1)[-1]
            download = Path(pooch.retrieve(public.address, f"sha256:{public.sha256}", fname=name, path=scratch))
            ready = Path(scratch, "ready")
            if target.suffix == ".zip":
                with ZipFile(ready, "w", ZIP_DEFLATED) as archive:
                    archive.write(download, target.stem)
            else:
                lines = pd.concat([Table(download, sheet).cells() for sheet in _RETAIL_SHEETS])
                # Invoices and stock codes mix numbers and words, which one Parquet column cannot.
                lines.astype({name: "str" for name in lines if lines[name].dtype == object}).to_parquet(
                    ready, index=False
                )
            ready.replace(target)
    except (OSError, ValueError) as error:
        raise UserError(f"Could not download {public.address} ({error}). Save it as {target} by hand.") from error
    return target
