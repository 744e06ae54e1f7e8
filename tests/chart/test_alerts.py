"""The alert rules under promtool, and the objects that carry them and the dashboard. No cluster is needed."""

import json
import subprocess
from pathlib import Path

import yaml
from test_values import render

from scenes.product import CHART

CASES = Path(__file__).with_name("alert-cases.yaml")
RULES = yaml.safe_load((CHART / "files/alerts.yaml").read_text())


def test_every_alert_fires_and_stays_quiet_when_it_should():
    result = subprocess.run(["promtool", "test", "rules", CASES], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr

    checks = [
        check for case in yaml.safe_load(CASES.read_text())["tests"] for check in case["alert_rule_test"]
    ]
    assert {(check["alertname"], "exp_alerts" in check) for check in checks} == {
        (rule["alert"], fires) for rule in RULES["groups"][0]["rules"] for fires in (True, False)
    }


def test_by_default_there_are_only_services_and_they_lead_to_the_pods():
    objects = render()

    for kind, name in ("DaemonSet", "gpusteward-agent"), ("Deployment", "gpusteward-controller"):
        service, pod = objects["Service", name]["spec"], objects[kind, name]["spec"]["template"]
        assert service["selector"].items() <= pod["metadata"]["labels"].items()
        assert service["ports"][0]["targetPort"] == pod["spec"]["containers"][0]["ports"][0]["name"]
    assert not {"ServiceMonitor", "PrometheusRule"} & {kind for kind, _ in objects}
    assert ("ConfigMap", "gpusteward-dashboard") not in objects


def test_the_files_arrive_unchanged_with_the_labels_asked_for():
    parts = "serviceMonitor", "alerts", "dashboard"
    objects = render(*(f"--set=metrics.{part}.enabled=true,metrics.{part}.labels.team=ml" for part in parts))
    monitor, rule = objects["ServiceMonitor", "gpusteward"], objects["PrometheusRule", "gpusteward"]
    dashboard = objects["ConfigMap", "gpusteward-dashboard"]

    assert {each["metadata"]["labels"]["team"] for each in (monitor, rule, dashboard)} == {"ml"}
    service_labels = objects["Service", "gpusteward-agent"]["metadata"]["labels"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service_labels.items()
    assert rule["spec"] == RULES
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(dashboard["data"]["gpusteward.json"]) == json.loads(
        (CHART / "files/dashboard.json").read_text()
    )
