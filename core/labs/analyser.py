"""Telling an analyser's new results from the value that it holds between them, or has frozen at."""

from bisect import bisect_left
from dataclasses import dataclass, field


@dataclass
class Analyser:
    """The readings of the target's tag that were new results, in time order."""

    times: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    withdrawn: list[int] = field(default_factory=list)

    def withdraws(self, time: int) -> bool:
        """Note a reading that is not good. True if that takes a result back."""
        news = self._has_result_at(time) and time not in self.withdrawn
        self.withdrawn += [time] * news
        return news

    def _has_result_at(self, time: int) -> bool:
        at = bisect_left(self.times, time)
        return self.times[at : at + 1] == [time]

    def is_news(self, time: int, value: float) -> bool:
        """Note a reading. True if it is a new result, or another value for an earlier one."""
        at = bisect_left(self.times, time)
        if self._has_result_at(time):
            news, self.values[at] = self.values[at] != value or time in self.withdrawn, value
            self.withdrawn = [other for other in self.withdrawn if other != time]
            return news
        # The result after it counts too, since readings may come out of order.
        if value in self.values[max(at - 1, 0) : at + 1]:
            return False
        self.times.insert(at, time)
        self.values.insert(at, value)
        return True

    def forget_before(self, time: int) -> None:
        # One older result stays, since the analyser may still be holding it.
        stale = max(bisect_left(self.times, time) - 1, 0)
        del self.times[:stale], self.values[:stale]
        self.withdrawn = [other for other in self.withdrawn if other >= time]
