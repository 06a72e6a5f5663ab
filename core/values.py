"""The base of everything that users write and that is stored as JSON."""

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """Immutable and finite, with no room for a mistyped key."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)
