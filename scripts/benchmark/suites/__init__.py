"""The suites, in the order of a full run. A suite's docstring is its line in `--help`."""

from collections.abc import Callable

from ..run import Run
from . import (
    commands,
    console,
    content,
    growth,
    kinds,
    pages,
    serving,
    shapes,
    stores,
    training,
    vectors,
)

SUITES: dict[str, Callable[[Run], None]] = {
    "kernel": training.kernel,
    "import": training.importing,
    "train": training.train,
    "batch": commands.batch,
    "throughput": serving.throughput,
    "events": serving.events,
    "kinds": kinds.kinds,
    "pages": pages.pages,
    "content": content.content,
    "commands": commands.commands,
    "console": console.console,
    "tiny": commands.tiny,
    "shapes": shapes.shapes,
    "datasets": shapes.datasets,
    "postgresql": stores.postgresql,
    "migration": stores.migration,
    "sizing": stores.sizing,
    "als": training.als,
    "vectors": vectors.vectors,
    "neighbours": vectors.neighbours,
    "spark": training.spark,
    "scale": growth.scale,
    "soak": growth.soak,
}
