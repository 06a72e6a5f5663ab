"""What is particular to each format, and to naming and quality."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS

from softgauge.core.events import BAD, GOOD, UNCERTAIN
from softgauge.core.times import format_time
from softgauge.service.clock import now
from softgauge.service.connectors import line_protocol
from softgauge.service.connectors.quality import quality_of
from softgauge.service.connectors.source import read_sources
from softgauge.service.errors import BadInput
from softgauge.service.quality import QualityScheme
from tests.plants import START, recent_plant, spec
from tests.service.connectors.wire import BAD_TEXT, GOOD_TEXT, read

NS, SECONDS = START * 1000, START // 10**6

# The protocol cannot say a name that ends in a backslash, or a measurement that starts a comment.
names = st.text('ab ,="\\#é', min_size=1, max_size=6).filter(lambda name: name[-1] != "\\" and name[0] != "#")
field_values = st.one_of(
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-(2**63), 2**63 - 1),
    st.booleans(),
    st.text('a ,="\\\n#', max_size=8),
)
points = st.tuples(
    names, st.dictionaries(names, names, max_size=2), st.dictionaries(names, field_values, min_size=1, max_size=3)
)
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=4)
    | st.sampled_from([SECONDS, "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "quality", "\ud800"]), inner),
    max_leaves=4,
)


def values(batch):
    return [dict(sample.values) for sample in batch.samples]


@given(st.lists(points, max_size=4))
def test_lines_from_the_real_client_are_read_back(points):
    lines = [
        Point.from_dict({"measurement": name, "tags": labels, "fields": fields, "time": NS}).to_line_protocol()
        for name, labels, fields in points
    ]
    items = list(line_protocol.read("\n".join(lines).encode()))
    assert [(item.measurement, dict(item.labels), item.fields) for item in items] == points


@given(st.text('ab1 ,="\\#.-i\r', max_size=20))
def test_no_line_spoils_its_neighbours(line):
    batch = read("influx", f"m x=1 {NS}\n{line}\nm y=2 {NS}\n")
    assert values(batch)[0] == {"x": 1, "y": 2}


@pytest.mark.parametrize(("format", "keys"), [("telegraf", "name tags fields timestamp"), ("kepware", "id v q t")])
@given(data=st.data())
def test_no_json_item_spoils_its_neighbours(format, keys, data):
    sound = {"name": "m", "fields": {"x": 1}, "timestamp": SECONDS} | {"id": "x", "v": 1, "t": SECONDS * 1000}
    other = (
        sound | {"id": "a", "fields": {"a": 1}} | data.draw(st.dictionaries(st.sampled_from(keys.split()), json_values))
    )
    items = [other, data.draw(json_values), sound]
    batch = read(format, json.dumps({"metrics": items, "values": items}), {"a"})
    assert any(sample.time == START and sample.values.get("x") == 1 for sample in batch.samples)
    assert 2 not in batch.rejected
    assert all(reason.encode() for reason in batch.rejected.values())


@pytest.mark.parametrize(("precision", "zipped"), [("ns", False), ("us", True), ("ms", False), ("s", True)])
def test_the_real_influxdb_client_feeds_a_sensor(service, precision, zipped):
    service.call("PUT", "/v1/sensors/s", spec(inputs=["FI 101", "PI102", "running"]))
    time = recent_plant(1).time(0)
    point = Point("unit 4").tag("site", "a,b=c").time(datetime.fromtimestamp(time // 10**6, UTC), precision)
    point.field("FI 101", 1.5).field("PI102", 400).field("running", True).field("note", 'a "b", c\nd PI102=9')
    with InfluxDBClient(service.url, "any", org="any", enable_gzip=zipped) as client:
        client.write_api(SYNCHRONOUS).write("plant", record=point)
    assert [entry["value"] for entry in service.get("/v1/sensors/s/inputs")] == [1.5, 400, 1]
    assert service.get("/v1/sensors/s/estimate")["time"] == format_time(time)


def test_line_protocols_spellings():
    batch = read("influx", f"# note\r\n\r\n  m a=-1e3,b=7u,c=-7i,d=F,e=.5,f=1.  {NS} \r\nTI1 value=2 {NS}")
    assert (values(batch), batch.items) == ([{"a": -1000, "b": 7, "c": -7, "d": 0, "e": 0.5, "f": 1, "TI1": 2}], 2)


def test_lines_without_a_time_share_the_time_of_arrival():
    before, (sample,) = now(), read("influx", "m a=1\nm b=2").samples
    assert before <= sample.time <= now()


@pytest.mark.parametrize("line", ["m", "m a", "m a=", "m,k a=1", "m a=1 x", 'm a="open', "m a=1,", "m a=1 1 1"])
def test_a_broken_line_is_rejected_alone(line):
    batch = read("influx", f'{line}\nm x=1,s="text" {NS}')
    assert (list(batch.rejected), values(batch)) == ([0], [{"x": 1, "s": None}])


@pytest.mark.parametrize("text", ["1_0", "inf", "1.5i", "-1u", "٣", "1e999", "0x10"])
def test_what_only_looks_like_a_number_spoils_only_its_field(text):
    batch = read("influx", f"m a={text},b=2 {NS}")
    assert (list(batch.rejected), values(batch)) == ([0], [{"a": None, "b": 2}])


def test_a_line_that_is_too_long_is_rejected_alone():
    batch = read("influx", "m" + ",a=b" * 10**6 + f" a=1\nm x=1 {NS}")
    assert ("at most" in batch.rejected[0], values(batch)) == (True, [{"x": 1}])


def test_a_wrong_precision_is_named():
    assert "precision is ns" in read("influx", f"m a=1 {SECONDS}").rejected[0]
    assert "precision is s" in read("telegraf", json.dumps({"fields": {"a": 1}, "timestamp": NS})).rejected[0]


def test_telegraf_sends_bare_metrics_one_after_another_and_may_write_times_as_text():
    metrics = [{"fields": {"a": 1}, "timestamp": SECONDS}, {"fields": {"b": 2}, "timestamp": format_time(START)}]
    assert values(read("telegraf", "\n".join(map(json.dumps, metrics)))) == [{"a": 1, "b": 2}]


def test_kepware_values_may_be_text_and_each_has_its_own_time():
    items = [
        {"id": "Ch.Dev.a", "v": "12.5", "q": True, "t": START // 1000},
        {"id": "Ch.Dev.b", "v": {"Name": "Bad Input", "Value": 253}, "q": True, "t": START // 1000},
        {"id": "Ch.Dev.batch", "v": "B-17", "q": True},
    ]
    body = json.dumps({"timestamp": START // 1000 + 5, "values": items})
    batch = read("kepware", body, {"a", "b"}, strip_prefix="Ch.Dev.")
    assert (values(batch), list(batch.rejected)) == ([{"a": 12.5, "b": None}, {"batch": None}], [1])


@pytest.mark.parametrize(
    ("stated", "scheme", "expected"),
    [
        *((code, "opc-da", q) for code, q in [(0, BAD), (24, BAD), (64, UNCERTAIN), (192, GOOD), (0x1D8, GOOD)]),
        *((code, "opc-ua", q) for code, q in [(0, GOOD), (2**30, UNCERTAIN), (2**31, BAD), (-(2**31), BAD)]),
        ("0x80310000", "opc-ua", BAD),
        (1, "one-is-good", GOOD),
        (1, "zero-is-good", BAD),
        ("bad", "ignore", GOOD),
        (GOOD_TEXT, None, GOOD),
        ("OK (0x0)", None, GOOD),
        (BAD_TEXT, None, BAD),
        ("Good values are too few. StatusUncertainSubNormal (0x40950000)", None, UNCERTAIN),
        ("Bad (0x0)", None, BAD),
        (False, None, BAD),
    ],
)
def test_quality(stated, scheme, expected):
    assert quality_of(stated, scheme and QualityScheme(scheme)) == expected


@pytest.mark.parametrize("stated", ["0", "192i", '"0"', '"0x0"'])
def test_a_scheme_is_never_guessed_from_a_number(stated):
    batch = read("influx", f"m a=1,quality={stated} {NS}")
    assert (values(batch), "declare the source's quality" in batch.rejected[0]) == ([{"a": None}], True)


def test_quality_may_be_a_label_a_named_field_or_a_fields_own():
    assert values(read("influx", f"m,quality=bad a=1 {NS}")) == [{"a": None}]
    assert values(read("influx", f"m a=1,q=0i {NS}", quality="opc-da", quality_field="q")) == [{"a": None}]
    (sample,) = read("influx", f"m a=1,a_quality=0,b=2,b_quality=64,c=3 {NS}", quality="opc-da").samples
    assert (sample.values, sample.quality) == ({"a": None, "b": 2, "c": 3}, {"b": UNCERTAIN})
    assert values(read("influx", f'TI1 quality="bad" {NS}')) == [{"TI1": None}]


def test_a_tag_may_be_called_quality():
    assert values(read("influx", f"m a=1,quality=0.9 {NS}", {"quality"})) == [{"a": 1, "quality": 0.9}]


def test_series_that_share_a_name_are_not_mixed():
    body = f"m,unit=A flow=1 {NS}\nm,unit=B flow=2 {NS}\nm,unit=A flow=1 {NS}"
    mixed = read("influx", body, {"flow"})
    assert (values(mixed), "two series" in mixed.rejected[1]) == ([{"flow": None}], True)
    assert values(read("influx", body, name="{unit}.{field}", tags={"B.flow": "FI2"})) == [{"A.flow": 1, "FI2": 2}]
    assert "no label 'line'" in read("influx", body, name="{line}").rejected[0]
    assert "give one tag" in read("influx", f"m a=1,b=2 {NS}", name="{measurement}").rejected[0]


def test_a_refused_lab_does_not_count_against_the_inputs_that_came_with_it():
    batch = read("influx", f"m a=1 {NS}\nm lab=2 {NS}")
    assert batch.rejected_with([(0, "lab: too old")]) == {1: "lab: too old"}


def test_a_mistake_in_the_sources_file_is_named(tmp_path):
    (file := tmp_path / "sources.toml").write_text('[a]\nqualty = "opc-da"')
    with pytest.raises(BadInput, match=r"a\.qualty: unknown key"):
        read_sources(file)
