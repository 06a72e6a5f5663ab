"""The sensor as a state machine: what it gives must depend on the events alone."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softgauge.core import insight, state
from softgauge.core.estimates import Status
from softgauge.core.events import ABSENT, BAD, GOOD, Lab, Retract, Samples, decode_event, encode_event
from softgauge.core.sensor import Sensor
from softgauge.core.times import MINUTE, SECOND
from tests.plants import NOISE, TAGS, Plant, bands, feed, outcome, sensor, trained

PLANT = Plant.simulate(700)


def stored(live):
    return state.encode(live.state())


def with_target(plant, start, stop, every=4):
    """Samples in which an analyser holds each result for a few rows."""
    rows, samples = np.arange(start, stop), plant.samples(start, stop)
    values = np.c_[samples.values, plant.labs[rows // every * every]]
    return Samples([*TAGS, "AI401"], samples.times, values, np.full(values.shape, GOOD, np.uint8))


def tag_by_tag(samples, rng):
    for row in range(len(samples)):
        for column in rng.permutation(len(samples.tags)):
            one = samples[row : row + 1]
            yield Samples([samples.tags[column]], one.times, one.values[:, [column]], one.quality[:, [column]])


def test_a_cold_sensor_warms_up_and_then_is_accurate():
    live = sensor()
    live.apply(PLANT.samples(0))
    assert np.isnan(live.latest.bands).all()
    assert live.latest.status[0] == Status.BAD
    assert live.latest.reasons[0] == ("warming up: 0 of 20 labs of AI401 so far",)
    feed(live, PLANT.events(1, 20))
    assert live.latest.status[0] == Status.UNCERTAIN
    feed(live, PLANT.events(20, 300))
    issued = bands(live, PLANT.events(300, 700))
    assert np.sqrt(np.mean((issued[:, 0] - PLANT.truth[300:]) ** 2)) < 2 * NOISE
    assert 0.82 < np.mean((issued[:, 1] <= PLANT.labs[300:]) & (PLANT.labs[300:] <= issued[:, 2])) < 0.97
    assert live.counts["samples"] == 700
    assert live.counts["labs"] == 349
    assert live.counts["updates"] < 0.55 * 349


def test_a_lab_is_matched_by_its_draw_time():
    live = trained(PLANT)
    issued = feed(live, [PLANT.samples(200, 260)])
    lab = live.apply(Lab("late", PLANT.time(210) + 20 * SECOND, 51.0)).subject
    assert lab.features[0].tolist() == PLANT.inputs[210].tolist()
    assert lab.error == 51.0 - issued[PLANT.time(210)][0]


def test_a_lab_that_comes_before_its_sample_waits_for_it():
    live = trained(PLANT)
    assert live.apply(PLANT.lab(205)).subject.verdict.outcome == "pending"
    result = live.apply(PLANT.samples(200, 210))
    assert [(lab.id, lab.features[0].tolist()) for lab in result.labs] == [("L205", PLANT.inputs[205].tolist())]
    assert result.labs[0].verdict.delta > 0


@settings(max_examples=10)
@given(cuts=st.sets(st.integers(1, 159), max_size=30))
def test_batching_changes_nothing(cuts):
    whole, pieces, edges = sensor(), sensor(), [0, *sorted(cuts), 160]
    for live in (whole, pieces):
        feed(live, [PLANT.lab(row) for row in (50, 101)])
    expected = bands(whole, [with_target(PLANT, 0, 160)])
    found = bands(pieces, [with_target(PLANT, a, b) for a, b in pairwise(edges)])
    np.testing.assert_array_equal(found, expected)
    assert stored(whole) == stored(pieces)
    assert whole.counts["labs"] == 42


def test_tag_by_tag_gives_the_same_estimates_as_rows():
    rows, tags, samples = sensor(), sensor(), with_target(PLANT, 0, 160)
    found = bands(tags, tag_by_tag(samples, np.random.default_rng(0)))
    np.testing.assert_array_equal(found, bands(rows, [samples]))
    assert tags.counts == rows.counts


def test_a_resent_batch_changes_nothing():
    live = sensor()
    live.apply(with_target(PLANT, 0, 120))
    before = stored(live)
    for event in (with_target(PLANT, 0, 120), with_target(PLANT, 41, 43), with_target(PLANT, 119, 120)):
        result = live.apply(event)
        assert (result.estimates, result.labs, result.refused) == ([], [], {})
    assert stored(live) == before


@settings(max_examples=8)
@given(seed=st.integers(0, 1000))
def test_late_shuffled_and_repeated_tags_end_in_the_same_model(seed):
    rng, orderly, chaotic = np.random.default_rng(seed), trained(PLANT, 60), trained(PLANT, 60)
    for start in range(60, 120, 6):
        labs, pieces = [PLANT.lab(start), PLANT.lab(start + 3)], list(tag_by_tag(PLANT.samples(start, start + 6), rng))
        feed(orderly, [PLANT.samples(start, start + 6), *labs])
        order = rng.permutation(2 * len(pieces)) % len(pieces)
        feed(chaotic, [*(pieces[i] for i in order[:10]), *labs, *(pieces[i] for i in order[10:])])
    later = [PLANT.samples(120, 130)]
    np.testing.assert_array_equal(bands(chaotic, later)[:, 0], bands(orderly, later)[:, 0])
    assert chaotic.counts == orderly.counts


def test_backfill_releases_waiting_labs_and_issues_no_estimate():
    live, twin = trained(PLANT), trained(PLANT)
    labs = [PLANT.lab(230), PLANT.lab(262)]
    feed(twin, [PLANT.samples(200, 265), *labs])
    feed(live, [PLANT.samples(260, 265), *labs])
    assert live.desk.ledger.by_id["L230"].verdict[:2] == ("pending", "stale: FI101; stale: PI102; stale: TI103")
    assert live.apply(PLANT.samples(200, 260)).estimates == []
    assert outcome(live, "L230") == outcome(twin, "L230")
    later = [PLANT.samples(265, 270)]
    np.testing.assert_array_equal(bands(live, later)[:, 0], bands(twin, later)[:, 0])


@settings(max_examples=12)
@given(cut=st.integers(0, 220))
def test_a_snapshot_at_any_moment_goes_on_with_the_same_bits(cut):
    events = [*PLANT.events(0, 100), PLANT.lab(91, 500), Retract("L40"), PLANT.lab(120), *PLANT.events(100, 150)]
    live = sensor()
    feed(live, events[:cut])
    twin = Sensor.restore(state.decode(stored(live)))
    journal = [decode_event(encode_event(event)) for event in events[cut:]]
    np.testing.assert_array_equal(bands(twin, journal), bands(live, events[cut:]))
    assert stored(twin) == stored(live)


def test_questions_change_nothing():
    live = trained(PLANT)
    before = stored(live)
    for row in range(500):
        rows = insight.steady_rows(live, dict(zip(TAGS[: row % 4], 10 * PLANT.inputs[row], strict=False)))
        assert np.isfinite(insight.what_if(live, rows).bands).all()
    insight.explain(live, rows)
    insight.inputs(live)
    assert stored(live) == before


def test_a_feed_faster_than_the_period_keeps_one_row_for_each_period():
    live, fast = sensor(), Plant.simulate(1200)
    samples = replace(fast.samples(0, 1200), times=fast.start + (1 + np.arange(1200)) * 5 * SECOND)
    assert len(bands(live, [samples])) == live.counts["samples"] == 1200
    assert len(live.desk.history) == 100


def test_memory_is_bounded_and_what_is_too_late_is_refused():
    plant, live = Plant.simulate(6000), sensor(retention={"samples": "2h"})
    feed(live, (plant.samples(row, row + 50) for row in range(0, 6000, 50)))
    assert len(live.desk.history) < 400
    reason = "time: more than 2h before the latest sample (retention.samples)"
    assert live.apply(plant.samples(5877, 5882)).refused == {0: reason, 1: reason}
    whole = sensor()
    whole.apply(plant.samples(0, 6000))
    times = plant.time(np.arange(5879, 6000))
    np.testing.assert_array_equal(live.desk.history.at(times).features, whole.desk.history.at(times).features)


def test_the_same_reading_marked_bad_changes_the_status_and_unlearns_its_lab():
    live, twin = trained(PLANT), trained(PLANT)
    feed(live, [PLANT.samples(200), PLANT.lab(200)])
    marked = replace(PLANT.samples(200), quality=np.array([[BAD, ABSENT, ABSENT]], np.uint8))
    feed(live, [marked])
    assert (live.latest.status[0], live.latest.reasons[0]) == (Status.BAD, ("bad quality: FI101",))
    assert outcome(live, "L200") == "pending"
    feed(twin, [PLANT.samples(200), marked])
    later = [PLANT.samples(201, 205)]
    np.testing.assert_array_equal(bands(live, later), bands(twin, later))


def test_a_tags_last_reading_marked_bad_under_its_old_time_shows_at_once():
    live = trained(PLANT)
    feed(live, [replace(PLANT.samples(200), quality=np.array([[ABSENT, GOOD, GOOD]], np.uint8))])
    feed(live, [replace(PLANT.samples(199), quality=np.array([[BAD, ABSENT, ABSENT]], np.uint8))])
    assert (live.latest.times[0], live.latest.reasons[0]) == (PLANT.time(200), ("bad quality: FI101",))


def test_an_analyser_reading_marked_bad_afterwards_is_retracted():
    live = trained(PLANT)
    reading = with_target(PLANT, 200, 201)
    (lab,) = live.apply(reading).labs
    (again,) = live.apply(replace(reading, quality=np.array([[GOOD, GOOD, GOOD, BAD]], np.uint8))).labs
    assert (again.id, again.verdict.outcome) == (lab.id, "retracted")
    assert live.apply(reading).labs[0].verdict == lab.verdict


def test_a_long_stop_does_not_break_the_clock():
    live = trained(PLANT)
    later = replace(PLANT, start=PLANT.start + 500_000 * MINUTE)
    issued = bands(live, later.events(200, 300))
    assert issued[20:, 0] == pytest.approx(PLANT.truth[220:300], abs=0.6)
