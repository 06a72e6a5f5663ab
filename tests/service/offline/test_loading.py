import pytest

from softgauge.core.times import HOUR
from softgauge.service.errors import BadInput
from softgauge.service.files.options import ReadOptions
from softgauge.service.offline.loading import Source
from softgauge.service.offline.options import Files, SpecOptions

LABS = """drawn,arrival,y,status
2025-01-01 01:00,2025-01-01 03:00,15,Approved
2025-01-01 01:00,2025-01-01 05:00,1.5,Approved
2025-01-01 02:00,2025-01-01 04:00,2.1,Approved
2025-01-01 02:00,2025-01-01 04:00,2.2,Approved
2025-01-01 06:00,2025-01-01 07:00,9.9,Approved
2025-01-01 06:00,2025-01-01 08:00,9.9,Withdrawn
2025-01-09 00:00,2025-01-09 01:00,3.3,Approved
"""


def source(folder, labs, **options):
    rows = (f"2025-01-01 {hour:02}:00,{hour},{hour**2 % 7}.5" for hour in range(24))
    (folder / "tags.csv").write_text("\n".join(["time,row,x", *rows]))
    (folder / "labs.csv").write_text(labs)
    return Source.read(Files(folder / "tags.csv", folder / "labs.csv"), ReadOptions(**options))


def test_revised_replicate_and_withdrawn_labs(tmp_path):
    found = source(tmp_path, LABS)
    labs = [(late.lab.id[11:], late.lab.value) for late in found.recording(["x"], ["y"], HOUR).labs]
    assert labs[:4] == [("01:00:00Z", 15), ("02:00:00Z", 2.1), ("02:00:00Z_2", 2.2), ("01:00:00Z", 1.5)]
    assert len(labs) == 5
    assert "1 labs of y were drawn outside" in found.notes[-1]


def test_a_column_that_counts_the_rows_is_no_input(tmp_path):
    assert source(tmp_path, LABS).spec(SpecOptions(target="y")).input_tags == ("x",)


def test_an_analysers_held_readings_count_once_in_a_file_of_their_own_too(tmp_path):
    held = "\n".join(["time,y", *(f"2025-01-01 {hour:02}:00,{hour // 4}.5" for hour in range(24))])
    assert [late.lab.value for late in source(tmp_path, held).recording(["x"], ["y"], HOUR).labs] == [
        n + 0.5 for n in range(6)
    ]


def test_a_mistyped_arrival_column_is_refused(tmp_path):
    with pytest.raises(BadInput, match="arival"):
        source(tmp_path, "time,y\n2025-01-01 01:00,1.5\n", arrival_column="arival")
