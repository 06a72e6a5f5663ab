"""A log that says when a fault begins and ends, and not at every scan between."""

import logging

log = logging.getLogger("softgauge.opcua")


class Faults:
    def __init__(self) -> None:
        self._standing: dict[str, str] = {}

    def note(self, subject: str, fault: str | None) -> None:
        """None clears the subject's fault."""
        if fault is None:
            if self._standing.pop(subject, None) is not None:
                log.info("%s: recovered", subject)
        elif self._standing.get(subject) != fault:
            self._standing[subject] = fault
            log.warning("%s: %s", subject, fault if fault.isprintable() else repr(fault))
