"""Reads a server's metrics."""

import subprocess

from prometheus_client.parser import text_string_to_metric_families

from serving import ask


def scrape(server):
    """The samples by name and label, once Prometheus's own tool has accepted them."""
    text = ask(server, "/metrics").text
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=text.encode(), capture_output=True
    )
    assert check.returncode == 0, check.stdout + check.stderr
    return {
        " ".join([sample.name.removeprefix("stillwell_"), *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
