"""What holds for every wire format."""

import gzip
import math

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from softgauge.core.times import DAY, SECOND, format_time
from softgauge.service.connectors.formats import FORMATS
from softgauge.service.hub.routing import TooLarge
from softgauge.service.settings import MOST_BATCH
from tests.conftest import need
from tests.plants import START, TAGS, recent_plant, spec, values_of
from tests.servers import RedisServer, Service
from tests.service.connectors.wire import WRITERS, Reading, read, readings_of

each_format = pytest.mark.parametrize("format", FORMATS)

names = st.text(st.characters(exclude_categories=("Cc", "Cs")), min_size=1, max_size=12).filter(
    lambda name: name.lower() not in ("quality", "value") and not name.endswith("\\")
)
times = st.integers(0, 3).map(lambda seconds: START + seconds * SECOND)
readings = st.lists(st.builds(Reading, names, times, st.floats(-1e29, 1e29), st.booleans()), max_size=12)


def send(service, format, readings, **options):
    response = service.http.post(FORMATS[format].path, content=WRITERS[format](readings), **options)
    assert response.status_code == FORMATS[format].status, response.text
    return int(response.headers["softgauge-rejected"])


def counted(service, format):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    samples = [s for family in families for s in family.samples if s.name == "softgauge_collector_items_total"]
    return {s.labels["outcome"]: s.value for s in samples if s.labels["format"] == format}


@pytest.fixture
def plant(service):
    service.call("PUT", "/v1/sensors/s", spec())
    return recent_plant(400)


@each_format
@given(readings)
def test_readings_of_one_time_make_one_sample_and_the_last_word_counts(format, readings):
    expected = {}
    for tag, time, value, good in readings:
        expected.setdefault(time, {})[tag] = value if good else None
    batch = read(format, WRITERS[format](readings), {reading.tag for reading in readings})
    assert (batch.rejected, batch.items) == ({}, len(readings))
    assert [(sample.time, sample.values) for sample in batch.samples] == sorted(expected.items())


@each_format
@given(readings, st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 3), st.binary(max_size=3)), max_size=4))
def test_a_damaged_body_gives_only_sound_samples_and_reasons(format, readings, damage):
    body = bytearray(WRITERS[format](readings).encode())
    for place, length, replacement in damage:
        place %= len(body) + 1
        body[place : place + length] = replacement
    batch = read(format, bytes(body), {reading.tag for reading in readings})
    assert all(v is None or math.isfinite(v) for sample in batch.samples for v in sample.values.values())
    assert all(0 <= index < batch.items for index in batch.rejected)
    assert orjson.dumps([list(batch.rejected.values()), [sample.values for sample in batch.samples]])


@each_format
def test_it_gives_the_estimates_and_labs_that_plain_samples_give(format, service, plant):
    labs = [Reading("AI401", plant.time(row), float(plant.labs[row])) for row in range(0, 60, 2)]
    # Tag by tag, as a historian sends a backfill.
    assert send(service, format, sorted(readings_of(plant, 0, 60) + labs)) == 0
    estimates, counts = service.history("s"), service.get("/v1/sensors/s")["counts"]
    service.call("DELETE", "/v1/sensors/s")
    service.call("PUT", "/v1/sensors/s", spec())
    items = plant.items(0, 60)
    for row in range(0, 60, 2):
        items[row]["values"]["AI401"] = float(plant.labs[row])
    service.call("POST", "/v1/samples", items)
    assert (counts["samples"], counts["labs"]) == (60, 30)
    assert estimates == service.history("s")
    assert values_of(estimates)[-1, 0] == pytest.approx(plant.truth[59], abs=1)


@each_format
def test_a_repeated_body_changes_nothing_and_may_be_zipped(format, service, plant):
    readings = [*readings_of(plant, 0, 5), Reading("AI401", plant.time(2), 50.0)]
    for _ in range(2):
        body = gzip.compress(WRITERS[format](readings).encode())
        headers = {"Content-Encoding": "gzip", "Content-Type": "text/plain"}
        assert service.http.post(FORMATS[format].path, content=body, headers=headers).is_success
        counts = service.get("/v1/sensors/s")["counts"]
        assert (counts["samples"], counts["labs"]) == (5, 1)


@each_format
def test_one_nan_among_a_thousand_is_counted_and_shown(format, service, plant):
    readings = readings_of(plant, 0, 334)[:1000]
    readings[500] = readings[500]._replace(value=math.nan)
    before = counted(service, format)
    assert send(service, format, readings) == 1
    assert {key: n - before.get(key, 0) for key, n in counted(service, format).items()} == {
        "accepted": 999,
        "rejected": 1,
    }
    latest = service.get("/v1/rejections")[0]
    assert (latest["format"], latest["index"], latest["reason"][:6]) == (format, 500, "TI103:")


@each_format
@pytest.mark.parametrize(("value", "good", "rejected"), [(253, False, 0), ("Bad Data", True, 1), (1e31, True, 1)])
def test_a_state_is_not_a_measurement(format, service, plant, value, good, rejected):
    send(service, format, readings_of(plant, 398, 399))
    assert send(service, format, [Reading("TI103", plant.time(399), value, good)]) == rejected
    state = service.get("/v1/sensors/s/inputs")[2]
    assert (state["value"], state["state"]) == (plant.inputs[398, 2], "bad_quality")


@each_format
def test_the_same_value_and_time_again_but_bad_changes_the_status(format, service, plant):
    readings = [*readings_of(plant, 399, 400), Reading("AI401", plant.time(399), 151.2)]
    send(service, format, readings)
    assert "bad quality: FI101" not in service.get("/v1/sensors/s/estimate")["reasons"]
    send(service, format, [readings[0]._replace(good=False), readings[3]._replace(good=False)])
    sensor = service.get("/v1/sensors/s")
    assert "bad quality: FI101" in sensor["estimate"]["reasons"]
    assert sensor["counts"] == {"samples": 1, "labs": 0, "updates": 0}


@each_format
def test_untimely_items_are_rejected_alone(format, service, plant):
    assert send(service, format, [Reading("FI101", plant.time(0) + 365 * DAY, 1.0), *readings_of(plant, 0, 1)]) == 1
    assert "in the future" in service.get("/v1/rejections")[0]["reason"]
    old = [Reading(tag, plant.time(0) - 30 * DAY, 1.0) for tag in TAGS]
    assert send(service, format, [*readings_of(plant, 1, 2), *old]) == 3
    assert [entry["index"] for entry in service.get("/v1/rejections")[:3]] == [5, 4, 3]
    assert service.get("/v1/sensors/s/estimate")["time"] == format_time(plant.time(1))


@each_format
def test_a_renamed_tag_is_shown_and_unknown_tags_leave_no_trace(format, service, plant):
    send(service, format, [])
    series = service.http.get("/metrics").text.count("softgauge_collector")
    assert send(service, format, [Reading(f"T{n}", plant.time(0), 1.0) for n in range(10_000)]) == 0
    send(service, format, [Reading("TI103A", plant.time(0), 1.0)], params={"bucket": "any"})
    unknown = service.get("/v1/unknown-tags")
    assert (unknown[0]["tag"], len(unknown)) == ("TI103A", 1000)
    assert service.http.get("/metrics").text.count("softgauge_collector") == series


@each_format
@pytest.mark.parametrize("body", [b"\xff\x00<html>", b"[" * 100_000, b"7"], ids=["binary", "deep", "number"])
def test_a_body_that_can_never_be_read_is_not_retried(format, service, body):
    response = service.http.post(FORMATS[format].path, content=body)
    assert (response.is_success, response.headers["softgauge-rejected"]) == (True, "1")
    assert len(service.get("/v1/rejections")[0]["reason"]) < 300


@each_format
@pytest.mark.parametrize("query", ["source=absent", "quality=opc", "precision=h", "qualty=opc-da", "name={field"])
def test_a_wrong_setting_is_refused_by_name(format, service, query):
    response = service.http.post(f"{FORMATS[format].path}?{query}", content="")
    assert (response.status_code, query.partition("=")[0] in response.json()["detail"]) == (422, True)


@each_format
def test_too_many_items_are_refused(format):
    with pytest.raises(TooLarge, match=str(MOST_BATCH)):
        read(format, WRITERS[format]([Reading("a", START, 1)] * (MOST_BATCH + 1)))


def test_the_list_of_rejections_is_bounded(service):
    for _ in range(11):
        service.http.post("/api/v2/write", content="nonsense\n" * 500)
    assert len(service.get("/v1/rejections")) == 1000


def test_declared_sources_apply_and_503_means_not_stored(tmp_path):
    need("redis-server")
    (sources := tmp_path / "sources.toml").write_text('[unit4]\ntags = { "PLC.Flow" = "FI101" }\nunmapped = "drop"')
    plant = recent_plant(4)
    with RedisServer(tmp_path) as redis, Service(tmp_path, redis.url, "--sources", sources) as service:
        service.call("PUT", "/v1/sensors/s", spec())
        for row, format in enumerate(FORMATS):
            readings = [Reading(tag, plant.time(row), row + 0.5) for tag in ("PLC.Flow", "PI102")]
            send(service, format, readings, params={"bucket" if format == "influx" else "source": "unit4"})
            assert [entry["value"] for entry in service.get("/v1/sensors/s/inputs")] == [row + 0.5, None, None]
        redis.kill()
        for format, wire in FORMATS.items():
            response = service.http.post(wire.path, content=WRITERS[format](readings_of(plant, 3, 4)))
            assert (response.status_code, response.headers["retry-after"]) == (503, "1")
            assert counted(service, format) == {"accepted": 2, "rejected": 0}
