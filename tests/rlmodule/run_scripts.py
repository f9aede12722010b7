"""Runs each project's train.py in turn, which spares starting Ray for each: FOLDER..."""

import runpy
import sys
from pathlib import Path

for folder in map(Path, sys.argv[1:]):
    sys.path.insert(0, str(folder))
    runpy.run_path(str(folder / "train.py"), run_name="__main__")
    sys.path.remove(str(folder))
    for own in folder.glob("*.py"):
        sys.modules.pop(own.stem, None)
