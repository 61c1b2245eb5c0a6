import json
import subprocess
import sys
from pathlib import Path


def test_the_mars_benchmark_finds_equal_values_and_reports_ratios(tmp_path):
    options = ["--quick", "--repeats=1", "--only=mars", f"--work-dir={tmp_path}", f"--json={tmp_path / 'rows.json'}"]
    result = subprocess.run(
        [sys.executable, "-m", "benchmarks", *options], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )

    assert result.returncode == 0, result.stderr
    rows = json.loads((tmp_path / "rows.json").read_text())["rows"]
    assert len(rows) == 4
    for row in rows:
        assert row["ratio"] == row["product"][0] / row["yardstick"][0]
        assert f"| {row['measure']} |" in result.stdout
