import re
import subprocess
from pathlib import Path

DEPLOY = Path(__file__).parents[3] / "deploy"


def test_every_alert_fires_when_it_should_and_not_before():
    result = subprocess.run(["promtool", "test", "rules", DEPLOY / "alerts.test.yml"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    rules, tests = ((DEPLOY / name).read_text() for name in ("alerts.yml", "alerts.test.yml"))
    assert set(re.findall(r"- alert: (\w+)", rules)) == set(re.findall(r"- alertname: (\w+)", tests))
