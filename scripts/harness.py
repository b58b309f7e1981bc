"""Runs the urec binary in a scratch folder, for the soak test and the tests in Python."""

import json
import os
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("UREC_BIN", ROOT / "target/debug/urec")).resolve()
APP = "shop"
ACCESS_KEY = "scratch-access-key"

Process = subprocess.Popen[str]


@dataclass
class Server:
    process: Process
    url: str


class Urec(ExitStack):
    """A home with the app APP, on the embedded index. Leaving it kills what it started."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.home = folder / "home"
        self.run("app", "new", APP, "--access-key", ACCESS_KEY)

    def spawn(self, *arguments: str | Path) -> Process:
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("UREC_")}
        process = subprocess.Popen(
            [BINARY, *arguments],
            cwd=self.folder,
            env=inherited | {"UREC_HOME": str(self.home)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def run(self, *arguments: str | Path) -> str:
        """The output of a command that must succeed."""
        process = self.spawn(*arguments)
        output, _ = process.communicate()
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        return output

    def start(self, command: str, *options: str) -> Server:
        """Starts a server on a free port, and waits for it. Of `serve`, gives the query server."""
        more = ["--event-port", "0"] if command == "serve" else []
        process = self.spawn(command, "--port", "0", *more, *options)
        for line in process.stdout or ():
            if ("is ready at" if command == "eventserver" else "is live at") in line:
                return Server(process, line.split()[-1])
        raise subprocess.CalledProcessError(process.wait(), process.args)

    def import_sample(self) -> None:
        self.run("import", "--app", APP, "--items", ROOT / "data/items.csv")
        self.run("import", "--app", APP, "--input", ROOT / "data/events.csv")

    def export(self) -> list[dict[str, Any]]:
        lines = self.run("export", "--app", APP, "--output", "-").split("\n")
        return [json.loads(line) for line in lines if line]
