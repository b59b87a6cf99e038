"""MLflow, whose packages of other libraries' models are read as those models."""

from contextlib import suppress
from typing import Any

from whybox.core.containers import library_of
from whybox.models.libraries import KNOWN


def inner(model: Any) -> list[Any] | None:
    with suppress(AttributeError, NotImplementedError):  # the caller's own code has no raw model
        raw = model.get_raw_model()
        return [raw] if library_of(raw) & KNOWN else None
    return None


def names(model: Any) -> list[str] | None:
    schema = model.metadata.get_input_schema() if hasattr(model, "metadata") else None
    is_table = schema and schema.has_input_names() and not schema.is_tensor_spec()
    return schema.input_names() if schema and is_table else None
