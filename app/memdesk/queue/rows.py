"""Between table rows and the flat dataclasses of the same names."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Table

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T", bound="DataclassInstance")


def build(kind: type[T], row: Mapping[Any, Any], **rest: Any) -> T:
    return kind(**{field.name: row[field.name] for field in fields(kind) if field.name in row} | rest)


def values(table: Table, value: object, **rest: Any) -> dict[str, Any]:
    """The columns that `value` has. Its id is left to the database."""
    names = (column.name for column in table.c)
    return {name: getattr(value, name) for name in names if name != "id" and hasattr(value, name)} | rest
