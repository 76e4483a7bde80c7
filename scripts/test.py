"""Sets up the environments and runs every test. It needs Python 3.11 or later, and git."""

import subprocess
import sys

from environments import CORES, CREWAI, LOWEST, MAIN, PYAUTOGEN_02, ROOT
from programs import ensure_all

CORE = ("tests/core", "tests/detection", "tests/cost")
INSTALLING = ("tests/test_packaging.py", "tests/test_shell_blocks.py")
SUITES = (
    (MAIN, ("--numprocesses=2", "--dist=loadfile", "--ignore=tests/crewai")),
    (CREWAI, ("tests/crewai",)),
    (PYAUTOGEN_02, ("tests/autogen_classic", "--ignore-glob=*_014.py")),
    *((each, (*CORE, "--ignore=tests/detection/test_embeddings.py")) for each in CORES),
    (
        LOWEST,
        ("--numprocesses=2", "--dist=loadfile", "--ignore=tests/crewai", *(f"--ignore={each}" for each in INSTALLING)),
    ),
)


def main() -> None:
    ensure_all()
    failed = []
    for environment, arguments in SUITES:
        environment.build()
        if subprocess.run([environment.python, "-m", "pytest", "-q", *arguments], cwd=ROOT, check=False).returncode:
            failed.append(environment.name)
    if failed:
        sys.exit(f"Tests failed in: {', '.join(failed)}")


if __name__ == "__main__":
    main()
