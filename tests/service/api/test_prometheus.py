import json
import subprocess

import httpx

from tests.conftest import need
from tests.plants import post, recent_plant, spec
from tests.servers import Process, free_port, wait_for


def test_a_real_prometheus_accepts_and_scrapes_the_metrics(service, tmp_path):
    need("prometheus")
    need("promtool")
    service.call("PUT", "/v1/sensors/炉-1", spec())
    post(service, recent_plant(60), 0, 60, ["炉-1"])
    text = service.http.get("/metrics").text
    lint = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert lint.returncode == 0, lint.stderr

    job = {"job_name": "softgauge", "scrape_interval": "200ms", "static_configs": [{"targets": [service.url[7:]]}]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    command = [
        "prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]

    def query():
        try:
            reply = httpx.get(f"http://{address}/api/v1/query?query=softgauge_samples_total", trust_env=False)
            return reply.is_success and reply.json()["data"]["result"]
        except httpx.TransportError:
            return None

    prometheus = Process(command, tmp_path / "prometheus.log", cwd=tmp_path).spawn()
    try:
        (series,) = wait_for(query, 60)
    finally:
        prometheus.kill()
    assert (series["metric"]["sensor"], series["value"][1]) == ("炉-1", "60")
