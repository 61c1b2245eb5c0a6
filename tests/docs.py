"""The examples in the docs, so that tests can run them as they are printed."""

import re
from pathlib import Path


def examples(page, language):
    text = (Path(__file__).parents[1] / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def install_own_feature(folder):
    (folder / "my_features.py").write_text(examples("features.md", "python")[0])
    (folder / "nextread.toml").write_text(examples("features.md", "toml")[0])
