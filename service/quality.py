"""What quality codes mean, in files and from collectors alike. A code means nothing without a declared scheme."""

from enum import StrEnum


class QualityScheme(StrEnum):
    OPC_DA = "opc-da"
    OPC_UA = "opc-ua"
    ONE_IS_GOOD = "one-is-good"
    ZERO_IS_GOOD = "zero-is-good"
    IGNORE = "ignore"

    def decode(self, code: int) -> int:
        """GOOD, UNCERTAIN or BAD. ValueError for a code that is too wide, signed or not, to be of this scheme."""
        from softgauge.core.events import BAD, GOOD, UNCERTAIN  # Here, so that --help does not load the core.

        match self:
            case QualityScheme.OPC_DA if -(2**15) <= code < 2**16:
                return (BAD, UNCERTAIN, BAD, GOOD)[code >> 6 & 3]
            case QualityScheme.OPC_UA if -(2**31) <= code < 2**32:
                return (GOOD, UNCERTAIN, BAD, BAD)[code >> 30 & 3]
            case QualityScheme.ONE_IS_GOOD | QualityScheme.ZERO_IS_GOOD:
                return GOOD if code == (self is QualityScheme.ONE_IS_GOOD) else BAD
            case QualityScheme.IGNORE:
                return GOOD
        raise ValueError(f"is not an {self} code")
