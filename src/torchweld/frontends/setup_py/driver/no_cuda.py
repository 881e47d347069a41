"""Show setup.py a machine without nvcc, and its own switches for CUDA turned off."""

import ast
import json
import os
import shutil
import subprocess
from typing import Any

VARIABLE = "TORCHWELD_CPU_SWITCHES"


def prepared(source: bytes) -> "bytes | ast.Module":
    """What to run in place of `source`. The file itself stays as it is."""
    if VARIABLE not in os.environ:
        return source
    _hide_nvcc()
    constants, tree = json.loads(os.environ[VARIABLE]), ast.parse(source)
    for node in tree.body:
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
            node.value.value = constants.get(getattr(node.targets[0], "id", ""), node.value.value)
    return tree


def _hide_nvcc() -> None:
    def is_nvcc(word: Any) -> bool:
        return os.path.basename(str(word)).lower() in ("nvcc", "nvcc.exe")

    which, start = shutil.which, subprocess.Popen.__init__

    def start_unless_nvcc(child: Any, args: Any, *rest: Any, **options: Any) -> None:
        words = args if isinstance(args, (list, tuple)) else str(args).split()
        if words and is_nvcc(words[0]) and not options.get("shell"):
            raise FileNotFoundError(2, "No such file or directory", str(words[0]))
        if any(map(is_nvcc, words[:2])):
            # `which nvcc`, or a shell's command.
            args, options = "exit 1", {**options, "shell": True}
        start(child, args, *rest, **options)

    subprocess.Popen.__init__ = start_unless_nvcc  # type: ignore[method-assign, assignment]
    shutil.which = lambda name, *rest, **options: (  # type: ignore[assignment]
        None if is_nvcc(name) else which(name, *rest, **options)
    )
