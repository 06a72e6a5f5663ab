import pytest

from softgauge.core.events import ABSENT, BAD, GOOD
from tests.service.files.views import notes, values


def column(*cells, beside="1"):
    return "time;x;y\n" + "".join(f"2025-03-{day:02};{cell};{beside}\n" for day, cell in enumerate(cells, 1))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1.234", "12.5"], [1.234, 12.5]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.001", "1.234.567"], [1001, 1234567]),
        (["1 234,5", "1\xa0234,5", "1'234,5"], [1234.5] * 3),
        (["1.5", "1,5"], [1.5, 1.5]),
        (["−2,5", "(2,5)", "2,5-", "+2,5"], [-2.5, -2.5, -2.5, 2.5]),
        (["1,5E+03", "１２", " 7 "], [1500, 12, 7]),
        (["TRUE", "off"], [1, 0]),
    ],
)
def test_spellings(read, cells, expected):
    assert values(read(column(*cells)))["x"] == expected


@pytest.mark.parametrize(("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_a_mark_before_three_digits_is_never_guessed(read, refusal, cell, point, comma):
    message = refusal(column("7", cell))
    assert "row 3, column 'x'" in message
    assert "--decimal" in message
    for expected, mark, beside in ((point, "point", "0.5"), (comma, "comma", "0,5")):
        assert values(read(column(cell), decimal=mark))["x"] == [expected]
        assert values(read(column(cell, beside=beside)))["x"] == [expected]


def test_a_slip_of_the_hand_is_not_read_as_thousands(refusal):
    assert "--decimal" in refusal(column("1.25", "1,234", "1.31"))


def test_with_commas_between_fields_only_a_quoted_comma_is_in_doubt(read, refusal):
    assert values(read("a,b\n1.234,2\n")) == {"a": [1.234], "b": [2]}
    assert "--decimal" in refusal('a,b\n"1,234",2\n')


def test_states_are_bad_and_blanks_are_absent(read):
    table = read(column("1", "Bad Data", "I/O Timeout", "#DIV/0!", "inf", "about 3", "", "NaN", "n/a", "-"))
    assert table.quality[:, 0].tolist() == [GOOD] + [BAD] * 5 + [ABSENT] * 4
    assert values(table)["x"] == [1] + [None] * 9
    assert "'Bad Data'" in notes(table)


def test_a_tag_that_is_bad_throughout_stays_a_tag(read):
    assert read(column("Pt Created", "Bad Data")).quality[:, 0].tolist() == [BAD, BAD]


@pytest.mark.parametrize(
    ("censored", "expected"), [("bad", [None, None, 1]), ("limit", [0.05, 9, 1]), ("half", [0.025, 9, 1])]
)
def test_results_beyond_a_limit(read, censored, expected):
    table = read(column("<0,05", "> 9", "1"), censored=censored)
    assert values(table)["x"] == expected
    assert table.quality[0, 0] == (BAD if censored == "bad" else GOOD)
    assert "'<0,05' in row 2" in notes(table)


def test_a_code_for_no_value_is_pointed_out_until_it_is_declared(read):
    content = column("2,6", "-200", "-200,0", "3", "-200", "ND")
    assert "--missing=-200" in notes(read(content))
    table = read(content, missing=["-200", "ND"])
    assert values(table)["x"] == [2.6, None, None, 3, None, None]
    assert BAD not in table.quality
    assert "--missing" not in notes(table)
    assert "--missing" not in notes(read(column("-200", "-200", "-200", "-190", "-150")))
