"""Defaults chosen from the data. docs/accuracy.md describes the method."""

from hornbeam._auto.choice import Choice, choose
from hornbeam._auto.task import Task

__all__ = ["Choice", "Task", "choose"]
