import ast
import re
import tomllib
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
LAYERS = ["findings", "digest", "cache", "tables", "data", "evaluation", "models", "diagnostics", "reporting", "runs"]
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
    wanted = {name: floor for name, floor in requirements().items() if name != "xgboost-cpu"}
    assert {CONDA_NAMES.get(name, name): floor for name, floor in found.items()} == wanted


def test_the_lock_pins_every_dependency_and_holds_no_address():
    lock = (ROOT / "requirements.lock").read_text()
    assert set(requirements()) <= set(re.findall(r"^([\w-]+)==", lock, re.MULTILINE))
    assert "://" not in lock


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
