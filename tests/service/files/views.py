"""A table's parts in forms that are easy to compare."""

from softgauge.core.times import format_time


def values(table):
    return {
        tag: [None if value != value else value for value in column]
        for tag, column in zip(table.tags, table.values.T.tolist(), strict=True)
    }


def times(table):
    return [format_time(time) for time in table.times.tolist()]


def notes(table):
    return "\n".join(table.notes)
