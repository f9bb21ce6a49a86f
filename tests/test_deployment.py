"""The files in `deploy/`: validated, and Compose's own commands run as local processes."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.request import Request, urlopen

import kubernetes_validate
import pytest
import yaml

from emostream.settings import Settings
from tests.conftest import required
from tests.support.servers import program, wait_until

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"
TOKEN = "a-long-enough-test-token"


@pytest.fixture(scope="module")
def compose():
    """The services as Compose itself resolves them."""
    command = [required(lambda: program("docker-compose", "docker-compose"))]
    command += ["--profile=gpu", "--profile=traffic", "--profile=monitoring", "config"]
    environment = os.environ | {"EMOSTREAM_DASHBOARD_TOKEN": TOKEN}
    resolved = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, check=True)
    return yaml.safe_load(resolved.stdout)["services"]


def test_compose_publishes_on_loopback_only_and_restarts_everything(compose):
    ports = [str(port) for service in compose.values() for port in service.get("ports", [])]
    assert len(ports) == 3 and all("127.0.0.1" in port for port in ports)
    assert {service["restart"] for service in compose.values()} == {"unless-stopped"}
    stages = re.findall(r"AS (\S+)", (DEPLOY / "Dockerfile").read_text())
    assert {s["build"]["target"] for s in compose.values() if "build" in s} <= set(stages)


def test_composes_services_pass_a_post_through_and_have_every_metric_that_is_charted(
    compose, site, redis
):
    def start(name):
        given = {
            k.removeprefix("EMOSTREAM_").lower(): v for k, v in compose[name]["environment"].items()
        }
        local = {
            "broker": site.broker,
            "redis_url": redis.url,
            "http_host": "127.0.0.1",
            "http_port": 0,
        }
        return site.start(*compose[name]["command"], **given | local)

    worker, dashboard, trainer, _ = map(start, ("worker", "dashboard", "trainer", "traffic"))
    request = Request(
        f"{dashboard.address}/api/posts", headers={"Authorization": f"Bearer {TOKEN}"}
    )
    assert wait_until(lambda: json.load(urlopen(request))["posts"])[0]["model"]
    trainer.logged("waiting for the next cycle")
    for name, service in (("worker", worker), ("dashboard", dashboard)):
        probe = [sys.executable, *compose[name]["healthcheck"]["test"][2:]]
        subprocess.run(
            probe, env={"EMOSTREAM_HTTP_PORT": service.address.split(":")[-1]}, check=True
        )

    watched = (DEPLOY / "prometheus/alerts.yml", DEPLOY / "grafana-dashboard.json")
    named = set(re.findall(r"emostream_\w+", "".join(path.read_text() for path in watched)))

    def served():
        return re.findall(r"(?m)^\w+", worker.get("/metrics")[1] + dashboard.get("/metrics")[1])

    wait_until(lambda: named <= set(served()), 20)


def test_the_dashboards_state_is_on_a_volume(compose):
    [folder] = re.findall(r"EMOSTREAM_STATE_DIR=(\S+)", (DEPLOY / "Dockerfile").read_text())
    assert any(folder in str(volume) for volume in compose["dashboard"]["volumes"])
    deployment, *rest = yaml.safe_load_all((DEPLOY / "kubernetes/dashboard.yaml").read_text())
    pod = deployment["spec"]["template"]["spec"]
    [name] = [m["name"] for m in pod["containers"][0]["volumeMounts"] if m["mountPath"] == folder]
    [claim] = [v["persistentVolumeClaim"]["claimName"] for v in pod["volumes"] if v["name"] == name]
    assert ("PersistentVolumeClaim", claim) in [(r["kind"], r["metadata"]["name"]) for r in rest]


def test_prometheus_accepts_its_rules_and_the_grafana_queries(tmp_path):
    promtool = required(lambda: program("promtool", "prometheus"))
    subprocess.run([promtool, "check", "config", DEPLOY / "prometheus/prometheus.yml"], check=True)
    panels = json.loads((DEPLOY / "grafana-dashboard.json").read_text())["panels"]
    queries = [t["expr"].replace("$__rate_interval", "1m") for p in panels for t in p["targets"]]
    rules = [{"record": f"panel{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(yaml.dump({"groups": [{"name": "panels", "rules": rules}]}))
    subprocess.run([promtool, "check", "rules", tmp_path / "rules.yml"], check=True)


def test_the_kubernetes_manifests_fit_their_schemas():
    folder = DEPLOY / "kubernetes"
    names = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    files = [folder / name for name in (*names, "secret.example.yaml")]
    resources = [resource for file in files for resource in yaml.safe_load_all(file.read_text())]
    [scaler] = [resource for resource in resources if resource["kind"] == "ScaledObject"]
    resources.remove(scaler)  # KEDA's schema is not among Kubernetes' own.
    for resource in resources:
        kubernetes_validate.validate(resource, "1.34", strict=True)
    assert scaler["spec"]["scaleTargetRef"] in [resource["metadata"] for resource in resources]
    trigger, defaults = scaler["spec"]["triggers"][0]["metadata"], Settings()
    assert (trigger["topic"], trigger["consumerGroup"]) == (defaults.posts_topic, defaults.group_id)


def test_every_setting_that_is_named_anywhere_exists():
    files = [
        ROOT / "README.md",
        ROOT / "docker-compose.yml",
        *DEPLOY.rglob("*.*"),
        DEPLOY / "Dockerfile",
    ]
    files += [*ROOT.glob("docs/*.md"), *ROOT.glob("emostream/**/*.py")]
    named = {
        name for file in files for name in re.findall(r"EMOSTREAM_([A-Z_]+)", file.read_text())
    }
    assert {name.lower() for name in named} <= {*Settings.model_fields, "config"}


def test_the_wheel_holds_all_that_the_package_reads(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    files = [path for path in (ROOT / "emostream").rglob("*.*") if path.suffix != ".pyc"]
    assert {str(path.relative_to(ROOT)) for path in files} <= set(zipfile.ZipFile(wheel).namelist())
