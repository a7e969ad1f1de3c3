"""What pyproject.toml declares is what the source has and imports."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import pointviewer as pv

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
SOURCES = sorted((ROOT / "pointviewer").rglob("*.py"))


def declared(**platform):
    requirements = map(Requirement, PROJECT["project"]["dependencies"])
    return {
        canonicalize_name(requirement.name)
        for requirement in requirements
        if not requirement.marker or requirement.marker.evaluate(platform)
    }


def imported():
    modules = set()
    for node in (node for path in SOURCES for node in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module)
    return {module.partition(".")[0] for module in modules} - {*sys.stdlib_module_names, "pointviewer"}


def test_every_package_is_listed():
    packages = {".".join(path.parent.relative_to(ROOT).parts) for path in SOURCES}
    assert set(PROJECT["tool"]["setuptools"]["packages"]) == {*packages, "pointviewer.resources"}


def test_the_dependencies_are_what_is_imported():
    owners = packages_distributions()
    needed = {canonicalize_name(owners.get(module, [module])[0]) for module in imported()}
    assert needed - {"pye57", "distributed"} == declared() - {"pye57"}


def test_linux_on_arm_goes_without_e57(tmp_path, monkeypatch):
    assert "pye57" not in declared(sys_platform="linux", platform_machine="aarch64")
    assert "pye57" in declared(sys_platform="linux", platform_machine="x86_64")
    monkeypatch.setitem(sys.modules, "pye57", None)
    monkeypatch.delitem(sys.modules, "pointviewer.formats.e57", raising=False)
    (tmp_path / "a.e57").write_bytes(b"ASTM-E57")
    with pytest.raises(pv.PointViewerError, match=r"a\.e57: .*pye57"):
        pv.read(tmp_path / "a.e57")
