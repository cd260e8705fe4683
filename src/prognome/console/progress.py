"""Show how a run is going: as bars on a terminal, and as a few lines in a log file."""

from collections import Counter
from collections.abc import Sequence
from time import monotonic

from rich import progress

from prognome.console.printer import Printer
from prognome.engine.runner import Progress, Stage

# In seconds: a wait that is worth announcing, and the least silence before a log gets an update.
LONG_WAIT, LOG_PAUSE = 30, 60
_UPDATES_PER_STAGE = 4


def progress_on(printer: Printer) -> Progress:
    """Return the display that suits where the output goes."""
    return Bars(printer) if printer.console.is_terminal else LogLines(printer)


class _Display(Progress):
    """Counts the finished items of each stage, and announces waits."""

    def __init__(self, printer: Printer) -> None:
        self._printer, self._done = printer, Counter[Stage]()
        self._announced, self._reasons = 0.0, set[str]()

    def expect(self, seconds: float) -> None:
        """Announce a long wait once, and again only if later work, such as lesions, is longer."""
        if seconds >= LONG_WAIT and seconds > self._announced:
            start = "The next steps take longer" if self._announced else "Expected time"
            self._printer.say(f"{start}: about {duration(seconds)}.")
            self._announced = seconds

    def stall(self, reason: str) -> None:
        """Say why nothing moves, once for each reason."""
        if reason not in self._reasons:
            self._printer.say(reason)
        self._reasons.add(reason)

    def advance(self, stage: Stage) -> None:
        """Count an item."""
        self._done[stage] += 1

    def _count(self, stage: Stage) -> str:
        """Round down, so that the full count shows only when all the work is done."""
        reached = self._done[stage] * (stage.asked or 100) // stage.count
        return f"{reached}/{stage.asked} {stage.unit}".strip() if stage.asked else f"{reached}%"


class Bars(_Display):
    """Draws a bar for each stage."""

    def begin(self, stages: Sequence[Stage]) -> None:
        """Draw the empty bars."""
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=24),
            progress.TextColumn("{task.fields[count]}", markup=False),
            console=self._printer.console,
        )
        self._tasks = {
            stage: self._bars.add_task(stage.name, total=stage.count, count=self._count(stage))
            for stage in stages
        }
        self._bars.start()

    def advance(self, stage: Stage) -> None:
        """Move a bar."""
        super().advance(stage)
        self._bars.update(self._tasks[stage], advance=1, count=self._count(stage))

    def end(self) -> None:
        """Leave the bars as they stand."""
        self._bars.stop()


class LogLines(_Display):
    """Writes a line when a stage ends, and up to three more while a slow one runs."""

    def begin(self, stages: Sequence[Stage]) -> None:
        """Start the clock."""
        self._last_line = monotonic()

    def advance(self, stage: Stage) -> None:
        """Write the count, if a line is due."""
        super().advance(stage)
        done = self._done[stage]
        before, now = (_UPDATES_PER_STAGE * each // stage.count for each in (done - 1, done))
        if done == stage.count or (now > before and monotonic() - self._last_line >= LOG_PAUSE):
            self._printer.say(f"{stage.name} {self._count(stage)}")
            self._last_line = monotonic()


def duration(seconds: float) -> str:
    """Round a time to the unit that a person would plan in."""
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * size:
            return f"{round(seconds / size)} {unit}"
    return f"{max(round(seconds), 2)} seconds"
