"""Rewrites golden/<case>/after and diagnostics.txt: python -m tests.rewrite.accept [CASE...]

Read the diff before committing it.
"""

import shutil
import sys

from tests.rewrite.helpers import GOLDEN, golden_cases, migrate_case

for case in [GOLDEN / name for name in sys.argv[1:]] or golden_cases():
    result = migrate_case(case)
    shutil.rmtree(case / "after", ignore_errors=True)
    for name, text in result.files.items() if result.changed else ():
        path = case / "after" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    (case / "diagnostics.txt").write_text(result.report)
