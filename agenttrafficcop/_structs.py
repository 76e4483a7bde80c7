"""Private records that are quick to define. Each method that a dataclass generates adds to the time of an import."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def struct(cls: type[T]) -> type[T]:
    """A dataclass with slots and an `__init__`, and nothing else."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would work out a signature for it
    return dataclass(slots=True, eq=False, repr=False)(cls)
