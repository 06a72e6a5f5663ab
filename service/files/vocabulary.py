"""The names that historians and laboratories give to columns, and the words they put in place of numbers."""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


def key(name: str) -> str:
    """A name without its case, punctuation or bracketed unit. The patterns below match the whole of one."""
    return re.sub(r"[\W_]+", "", re.sub(r"(?<=.)[(\[].*", "", name).casefold())


def is_a(kind: re.Pattern[str], name: str) -> bool:
    return bool(kind.fullmatch(key(name)))


_WHEN = "(date|time|datetime|dateandtime|timestamp|timestring|tstamp|ts)"
TIME = _any_of(
    f"(local|utc|gmt|unix|epoch|source|event)?{_WHEN}(utc|gmt|local|ms|s|us|ns)?",
    "epoch|unix|zeit|uhrzeit|zeitstempel|datum|heure|horodatage|fecha|hora|tijd|ora|时间|日期|時間|日時|дата|время",
)
CLOCK = _any_of("time|clock|zeit|uhrzeit|heure|hora|ora|tijd")
DRAW_TIME = _any_of(f"{_WHEN}?(sampled?|sampling|drawn?|collected|collection|taken)(at|on|{_WHEN})?|采样时间|取样时间")
ARRIVAL = _any_of(
    f"(lab|result)?{_WHEN}?(arrival|arrived|reported|available|released|approved)(at|on|{_WHEN})?",
    f"(result|report|release){_WHEN}",
)
TAG = _any_of(
    "tag(name|id|index|path)?|var(name|iable|iablename)|(pi)?point(name)?|item(name|id)?|name|nodeid|field",
    "param(eter)?(name)?|analyte|analysis|component|property|test(name)?|signal(name)?|sensor(name|id)?",
    "metric|channel|attribute|samplepoint|entityid|fqn|series|位号|测点",
)
SAMPLE_POINT = _any_of("(sampl(e|ing))?(point|location|stream)(name|id|code)?|sample(site|source)|采样点|取样点")
PLACE = _any_of(SAMPLE_POINT.pattern, "(site|station|equipment|asset|device|machine|tank|well)(name|id)?|measurement")
PRODUCT = _any_of("(product|material|grade)(name|code)?")
VALUE = _any_of(
    "(var|tag|real|float|num|numeric|result|iptrend)?val(ue)?|result|reading|wert|messwert|valeur|valor|值|数值"
)
QUALITY = _any_of(
    "(opc|data)?quality(code)?|validity|questionable|(result|sample|approval|iptrendq)?status(code)?",
    "dataintegrity|(is)?(good|valid)|qualität|质量",
)
UNIT = _any_of("(eng|engineering)?units?|uom|einheit|unité|单位")
TOTAL = _any_of("(grand|sub)?totals?|sum|summe|gesamt|average|avg|mean|min(imum)?|max(imum)?|count|stdev|合计|平均")

UNIT_TEXT = re.compile(
    r"[(\[].*[)\]]|-+|.{0,8}[%°℃].{0,8}|[a-zµμ]{1,5}[23²³]?/[a-z]{1,4}[23²³]?|deg ?[cf]|[kmh]?pa[ag]?|m?bar[ag]?"
    r"|psi[ag]?|pp[mb][vw]?|[km]?wh?|k?g|[cm]?m[23²³]?|rpm|hz|gpm|bpd|ph|cp|cst|m[av]|[cfkavlts]",
    re.IGNORECASE,
)

BLANKS = ["", "-", "--", "---", "–", "—", "?", "na", "n/a", "n.a.", "nan", "null", "none", "\\n"]
SWITCHES = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0}
STATE = (
    r"(?i)^(#|bad|i/o timeout|pt created|no data|no sample|shutdown|scan off|comm fail|calc failed|configure"
    r"|intf shut|not connect|(over|under) range|out of serv|error|\[-\d+\])"
)


_WHOLE_STATE = re.compile(STATE.replace("#|", "#[A-Z/0]+[!?]?|") + "( .*)?")


def is_state(cell: str) -> bool:
    """Whether the cell holds a word that stands where a number would. Dashes are left out: units rows have them."""
    return bool(_WHOLE_STATE.fullmatch(cell)) or (cell.casefold() in BLANKS and cell[:1].isalpha() and cell != "Na")
