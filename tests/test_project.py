import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
LAYERS = [
    "findings",
    "digest",
    "cache",
    "tables",
    "data",
    "evaluation",
    "models",
    "estimators",
    "diagnostics",
    "checks",
    "studies",
    "reporting",
    "runs",
]
CONDA_NAMES = {"matplotlib-base": "matplotlib"}
REQUIREMENT = re.compile(r"([\w-]+)(>=[\d.]+)?")


def requirements():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return dict(REQUIREMENT.match(line).groups() for line in listed)


def test_environment_yml_is_in_step_with_pyproject():
    *conda, extra = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    found = dict(
        REQUIREMENT.match(line).groups() for line in [*conda, *extra["pip"]] if not line.startswith(("python>", "pip"))
    )
    wanted = {name: floor for name, floor in requirements().items() if name not in ("xgboost-cpu", "numba")}
    assert {CONDA_NAMES.get(name, name): floor for name, floor in found.items()} == wanted


def test_the_lock_pins_every_dependency_and_holds_no_address():
    lock = (ROOT / "requirements.lock").read_text()
    assert set(requirements()) <= set(re.findall(r"^([\w-]+)==", lock, re.MULTILINE))
    assert "://" not in lock


def test_the_lock_gives_intel_macs_a_numba_that_runs_on_our_pythons():
    pins = re.findall(r"^numba==(\d+)\.(\d+)", (ROOT / "requirements.lock").read_text(), re.MULTILINE)
    assert pins and min((int(major), int(minor)) for major, minor in pins) >= (0, 62)


def test_every_library_that_is_imported_is_declared():
    nodes = [node for path in (ROOT / "helpers").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    outside = {name.partition(".")[0] for name in modules} - {*sys.stdlib_module_names, "helpers", "pyspark"}
    owners = packages_distributions()
    declared = {name.replace("-", "_") for name in requirements()}
    assert [name for name in outside if not declared & {own.lower().replace("-", "_") for own in owners[name]}] == []


def test_imports_run_one_way():
    for path in (ROOT / "helpers").rglob("[!_]*.py"):
        own = LAYERS.index(path.relative_to(ROOT / "helpers").with_suffix("").parts[0])
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("helpers."):
                assert LAYERS.index(node.module.split(".")[1]) <= own, f"{path.name} imports {node.module}"


def test_the_docs_explain_every_finding():
    sources = "".join(
        path.read_text(encoding="utf-8")
        for folder in ("helpers", "notebooks")
        for path in (ROOT / folder).rglob("*.py")
    )
    codes = {*re.findall(r'(?:Finding|run\.flag)\(\s*"([A-Z_]+)"', sources), "LEAK", "SUSPECT_TIMING"}
    assert codes == set(
        re.findall(r"^\| `([A-Z_]+)`", (ROOT / "docs" / "findings.md").read_text(encoding="utf-8"), re.MULTILINE)
    )
