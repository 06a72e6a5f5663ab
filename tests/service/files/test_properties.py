import csv
import io
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softgauge.core.times import from_datetime
from softgauge.service.errors import BadInput
from softgauge.service.files import delimited
from softgauge.service.files.survey import survey
from tests.service.files.views import values

NUMBERS = st.none() | st.floats(allow_nan=False, allow_infinity=False)
MOMENTS = st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1))  # noqa: DTZ001
FORMATS = {
    "%Y-%m-%dT%H:%M:%S.%fZ": None,
    "%d.%m.%Y %H:%M:%S,%f": "dmy",
    "%m/%d/%Y %I:%M:%S.%f %p": "mdy",
    "%d-%b-%y %H:%M:%S.%f": None,
}
SCRAPS = [
    *["time", "tag", "value", "quality", "arrival", "date", "x", "kg", "Total", "Good", "Bad Data", "on", "é"],
    *["2025-03-13", "2025-10-26 02:30", "13/03/2025", "03/14/2025", "01/02/03", "6:00", "45000.5", "1700000000"],
    *["", "", " ", "1", "2", "1.5", "1,5", "1.234", "<1", "nan", "1e999", '"', "-"],
]


@settings(max_examples=60)
@given(
    st.dictionaries(MOMENTS, st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=8),
    st.sampled_from(list(FORMATS)),
    st.sampled_from(",;\t|"),
    st.sampled_from(["point", "comma"]),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
def test_values_and_times_come_back_exactly(read, samples, spelling, separator, decimal, end, stacked):
    def cell(number):
        return "" if number is None else repr(number).replace(".", "," if decimal == "comma" else ".")

    saved = io.StringIO()
    writer = csv.writer(saved, delimiter=separator, lineterminator=end)
    writer.writerow(["time", "tag", "value"] if stacked else ["time", "a", "b"])
    for moment, (a, b) in samples.items():
        when = moment.strftime(spelling)
        writer.writerows([[when, "a", cell(a)], [when, "b", cell(b)]] if stacked else [[when, cell(a), cell(b)]])
    table = read(saved.getvalue(), date_order=FORMATS[spelling], decimal=decimal)
    moments = sorted(samples)
    assert table.times.tolist() == [from_datetime(moment.replace(tzinfo=UTC)) for moment in moments]
    assert values(table) == {tag: [samples[moment][i] for moment in moments] for i, tag in enumerate("ab")}


@settings(max_examples=150)
@given(st.lists(st.lists(st.sampled_from(SCRAPS), min_size=1, max_size=4), max_size=6), st.sampled_from(",;"))
def test_any_text_gives_a_sound_table_or_a_message(read, rows, separator):
    try:
        table = read("\n".join(map(separator.join, rows)), timezone="Europe/Berlin")
    except BadInput:
        return
    assert table.values.shape == table.quality.shape == (len(table.times), len(set(table.tags)))
    assert (np.diff(table.times) >= 0).all()
    assert np.array_equal(np.isfinite(table.values), np.isin(table.quality, (1, 2)))
    assert survey(table)["rows"] == len(table.times) > 0


def long_file(separator, mark, changes, end="\n"):
    random, start = np.random.default_rng(0), datetime(2025, 1, 9, tzinfo=UTC)
    rows = [
        [
            f"{moment.month}/{moment.day}/{moment:%Y %H:%M}",
            repr(random.normal()).replace(".", mark),
            str(row),
            f"7{mark}25",
        ]
        for row in range(1500)
        for moment in [start + timedelta(minutes=10 * row)]
    ]
    for row, place, cell in changes:
        rows[row][place] = cell
    return end.join(map(separator.join, [["time", "a", "b", "c"], *rows]))


@settings(max_examples=25)
@given(
    st.sampled_from([(",", "."), (";", ","), ("\t", ".")]),
    st.lists(
        st.tuples(
            st.sampled_from([3, 150, 199, 200, 900, 1499]), st.integers(0, 3), st.sampled_from([*SCRAPS, "1;2", "1\r2"])
        ),
        max_size=3,
    ),
    st.sampled_from(["\n", "\r\n"]),
)
def test_the_fast_way_agrees_with_the_slow_way(read, marks, changes, end):
    def outcome(bulk_rows):
        with patch.object(delimited, "_BULK_ROWS", bulk_rows):
            try:
                table = read(long_file(*marks, changes, end))
            except BadInput as error:
                return str(error)
        return table.times.tolist(), values(table), table.quality.tolist(), table.notes

    assert outcome(0) == outcome(10**9)


@pytest.mark.parametrize("marks", [(",", "."), (";", ",")])
def test_a_long_file_with_a_state_stays_on_the_fast_way(read, marks):
    with patch.object(delimited, "_BULK_ROWS", 0), patch.object(delimited, "_regular_cells", None):
        table = read(long_file(*marks, [(900, 1, "Bad Data")]))
    assert np.argwhere(table.quality == 3).tolist() == [[900, 0]]
    assert table.values[0, 0] == np.random.default_rng(0).normal()
    assert set(np.diff(table.times).tolist()) == {600_000_000}
