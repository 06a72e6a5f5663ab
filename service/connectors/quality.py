"""Quality as collectors state it. Words speak for themselves; a code means nothing without a declared scheme."""

import re

from softgauge.core.events import BAD, GOOD, UNCERTAIN
from softgauge.service.connectors.items import shown
from softgauge.service.errors import BadInput
from softgauge.service.quality import QualityScheme

_LONGEST_TEXT = 400
# Telegraf's OPC UA inputs end with the status's name and code, after a sentence that may hold any word.
_UA_STATUS = re.compile(r"\bStatus[A-Z]\w*+ \((0x[0-9A-Fa-f]{1,8})\)$")
_WORD = re.compile(r"(good|ok$|ok \(0x0\)$|true$)|(uncertain|questionable)|(bad|false$)", re.IGNORECASE | re.ASCII)
_CODE = re.compile(r"-?[0-9]{1,10}|0[xX][0-9A-Fa-f]{1,8}")


def quality_of(stated: object, scheme: QualityScheme | None) -> int:
    if scheme is QualityScheme.IGNORE:
        return GOOD
    if isinstance(stated, bool):
        return GOOD if stated != (scheme is QualityScheme.ZERO_IS_GOOD) else BAD
    if isinstance(stated, int) or (isinstance(stated, float) and stated.is_integer()):
        return _decoded(int(stated), scheme)
    if isinstance(stated, str) and len(stated) <= _LONGEST_TEXT:
        text = stated.strip()
        if status := _UA_STATUS.search(text):
            return QualityScheme.OPC_UA.decode(int(status[1], 16))
        if word := _WORD.match(text):
            return GOOD if word[1] else UNCERTAIN if word[2] else BAD
        if _CODE.fullmatch(code := text.removesuffix(")").rpartition("(")[2]):
            return _decoded(int(code, 16 if "x" in code.lower() else 10), scheme)
    raise BadInput(f"the quality {shown(stated)} is neither good, uncertain, bad nor a code")


def _decoded(code: int, scheme: QualityScheme | None) -> int:
    if scheme is None:
        raise BadInput(
            f"the quality is the code {shown(code)}, and 0 is good in some systems and bad in others; "
            f"declare the source's quality: {', '.join(QualityScheme)}"
        )
    try:
        return scheme.decode(code)
    except ValueError as error:
        raise BadInput(f"the quality {shown(code)} {error}") from None
