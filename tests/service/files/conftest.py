import pytest

from softgauge.service.errors import BadInput
from softgauge.service.files.options import ReadOptions
from softgauge.service.files.reader import read_content


@pytest.fixture(scope="session")
def read():
    def read(content, **options):
        content = content.encode() if isinstance(content, str) else content
        return read_content(content, "plant.csv", ReadOptions(**options))

    return read


@pytest.fixture(scope="session")
def refusal(read):
    """The message with which a file is refused."""

    def refusal(content, **options):
        with pytest.raises(BadInput, match=r"^plant\.csv: ") as error:
            read(content, **options)
        return str(error.value)

    return refusal
