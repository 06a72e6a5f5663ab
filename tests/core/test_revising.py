from dataclasses import replace

import numpy as np
import pytest

from softgauge.core import state
from softgauge.core.estimates import Status
from softgauge.core.events import Adopt, Exclude, Refused, Respec, Retract, decode_event, encode_event
from softgauge.core.revising import renamed_spec
from softgauge.core.sensor import Sensor
from tests.plants import TAGS, Plant, bands, feed, outcome, spec, trained

PLANT = Plant.simulate(700)


def copied(live, **options):
    return state.decode(state.encode(live.state(**options)))


def error(live, plant, start, stop):
    return np.sqrt(np.mean((bands(live, plant.events(start, stop))[:, 0] - plant.truth[start:stop]) ** 2))


def test_a_renamed_tag_is_bad_until_it_is_remapped_and_then_nothing_is_relearned():
    renamed = replace(PLANT, tags=["FI101A", *TAGS[1:]])
    lost = trained(PLANT)
    lost.apply(renamed.samples(200, 215))
    assert (lost.latest.status[0], lost.latest.reasons[0]) == (Status.BAD, ("stale: FI101",))

    live, twin = trained(PLANT), trained(PLANT)
    live.apply(Respec(renamed_spec(live.spec, "FI101", "FI101A").dump(), {"FI101": "FI101A"}))
    np.testing.assert_array_equal(bands(live, renamed.events(200, 300)), bands(twin, PLANT.events(200, 300)))


@pytest.mark.parametrize(
    "change",
    [
        {"inputs": ["PI102", "FI101"]},
        {"lags": ["2min"]},
        {"period": "30s"},
        {"learner": {"budget": 50}, "gate": {"share": 1}},
        {"running": {"tag": "PI102", "min": 1}},
    ],
)
def test_a_changed_spec_keeps_the_history(change):
    live = trained(PLANT)
    counts = live.counts
    (revision,) = live.apply(Respec(spec(**change), {})).revisions
    assert (revision.cause, live.counts) == ("spec changed", counts)
    assert error(live, PLANT, 200, 260) < 0.2
    live.apply(Retract("L50"))
    assert error(Sensor.restore(copied(live)), PLANT, 260, 300) < 0.2


def test_an_added_input_comes_into_use():
    live = trained(PLANT, inputs=["FI101"])
    before = error(live, PLANT, 200, 300)
    live.apply(Respec(spec(), {}))
    feed(live, PLANT.events(300, 600))
    assert error(live, PLANT, 600, 700) < 0.5 * before


def test_another_target_is_refused():
    live = trained(PLANT, 20)
    with pytest.raises(Refused, match="labs are of 'AI401', not 'AI999'"):
        live.apply(Respec(spec(target="AI999"), {}))


def test_a_new_target_range_takes_labs_back():
    live = trained(PLANT)
    live.apply(Respec(spec(target={"tag": "AI401", "max": 52}), {}))
    assert {lab.id for lab in live.desk.ledger if lab.verdict.outcome == "held"} == {
        f"L{row}" for row in range(0, 197, 2) if PLANT.labs[row] > 52
    }


def test_rollback_sets_later_labs_aside_and_keeps_retractions():
    live, twin = trained(PLANT), trained(PLANT)
    earlier = copied(live, with_history=False)
    feed(live, [*replace(PLANT, labs=PLANT.labs + 3).events(200, 300), Retract("L100")])
    live.apply(Adopt(earlier, "rolled back", False))
    feed(twin, [PLANT.samples(200, 300), Retract("L100")])
    assert (outcome(live, "L100"), outcome(live, "L250")) == ("retracted", "rejected")
    later = [PLANT.samples(300, 310)]
    np.testing.assert_array_equal(bands(live, later)[:, 0], bands(twin, later)[:, 0])


def test_an_imported_model_catches_up_on_later_labs():
    live, twin = trained(PLANT, 300), trained(PLANT, 300, gate={"share": 1})
    live.apply(Adopt(copied(trained(PLANT, gate={"share": 1})), "imported", True))
    later = [PLANT.samples(300, 310)]
    np.testing.assert_array_equal(bands(live, later)[:, 0], bands(twin, later)[:, 0])
    assert live.counts == twin.counts


def test_a_lab_that_a_change_of_spec_let_in_can_be_retracted():
    live = trained(PLANT, 60, target={"tag": "AI401", "max": 99})
    feed(live, [PLANT.lab(59, 100), Respec(spec(learner={"budget": 50}), {}), *PLANT.events(60, 66), Retract("L59")])
    assert outcome(live, "L59") == "retracted"
    assert live.desk.ledger.by_id["L59"].serial not in live.desk.learning.model.dictionary.ids


@pytest.mark.parametrize("lacking", ["an input", "all"])
def test_a_late_sample_does_not_unlearn_labs_that_the_history_cannot_speak_for(lacking):
    live = trained(PLANT, inputs=TAGS[:2])
    if lacking == "all":
        live = Sensor.restore(copied(live, with_history=False))
    else:
        live.apply(Respec(spec(), {}))
    late = replace(PLANT, inputs=PLANT.inputs[:, :1] + 0.01, tags=TAGS[:1]).samples(5)
    feed(live, [PLANT.samples(200), late, PLANT.samples(201)])
    assert set(+live.desk.ledger.outcomes) == {"learned", "skipped"}


def test_a_run_condition_that_is_added_later_takes_labs_back():
    live = trained(PLANT)
    live.apply(Respec(spec(running={"tag": "FI101", "min": 95}), {}))
    assert {lab.id for lab in live.desk.ledger if lab.verdict.outcome == "rejected"} == {
        f"L{row}" for row in range(0, 197, 2) if PLANT.inputs[row, 0] < 95
    }


def test_a_rollback_keeps_remapped_names_lifted_exclusions_and_moved_labs():
    live, span = trained(PLANT), (PLANT.time(100), PLANT.time(400))
    live.apply(Exclude(*span))
    earlier = copied(live, with_history=False)
    remap = Respec(renamed_spec(live.spec, "FI101", "$array").dump(), {"FI101": "$array"})
    feed(live, [Exclude(*span, lift=True), decode_event(encode_event(remap)), replace(PLANT.lab(205), id="L50")])
    feed(live, [Adopt(earlier, "rolled back", False), replace(PLANT, tags=["$array", *TAGS[1:]]).samples(200, 210)])
    assert (live.spec.input_tags[0], live.latest.reasons[0]) == ("$array", ())
    assert set(+live.desk.ledger.outcomes) == {"learned", "skipped"}


def test_routine_late_tags_make_no_revisions():
    live, late = trained(PLANT, 210), replace(PLANT, inputs=PLANT.inputs[:, :1] + 0.01, tags=TAGS[:1])
    revision, before = live.revision, live.desk.ledger.by_id["L206"].features
    feed(live, [late.samples(206), PLANT.samples(210)])
    assert (live.revision, live.desk.ledger.by_id["L206"].features[0, 0]) == (revision, before[0, 0] + 0.01)
