import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def test_the_parameters_page_is_current(capsys):
    runpy.run_path(ROOT / "docs/parameters.py")
    assert capsys.readouterr().out == (ROOT / "docs/parameters.md").read_text()


@pytest.mark.parametrize(
    "page", ["README.md", "docs/guide.md", "docs/data.md", "docs/algorithm.md"]
)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)), names)
    assert names["booster"].num_boosted_rounds() > 0
