"""Write a plan as a script for sh, cmd or PowerShell, quoted so that no value is expanded."""

import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from torchweld.base import cache
from torchweld.torch_source.plan import Plan, hook_text
from torchweld.torch_source.request import Shell

_TITLE = "Builds PyTorch. Written by `torchweld source`. Run it again to resume."
_PLAIN = re.compile(r"[\w./:\\+-]+", re.ASCII)

# Windows PowerShell 5 garbles quotes in a program's arguments, so .NET gets one finished string.
_POWERSHELL_CALL = """\
function Invoke-Step($program, $arguments) {
    $start = [Diagnostics.ProcessStartInfo]::new($program, $arguments)
    $start.UseShellExecute = $false
    $start.WorkingDirectory = $folder
    $child = [Diagnostics.Process]::Start($start)
    $child.WaitForExit()
    if ($child.ExitCode -ne 0) { exit 1 }
}"""


def write(plan: Plan, shell: Shell, folder: Path) -> Path:
    path = cache.write(folder / f"build-torch.{shell}", content(plan, shell))
    if shell == "sh":
        path.chmod(0o755)
    return path


def content(plan: Plan, shell: Shell) -> bytes:
    if shell == "bat":
        return _bat_file("\r\n".join(_bat(plan)) + "\r\n", for_wine=plan.platform.is_cross)
    text = "\n".join(_sh(plan) if shell == "sh" else _ps1(plan)) + "\n"
    # PowerShell 5 takes a file without a BOM to be in the local code page.
    return text.encode("utf-8" if shell == "sh" else "utf-8-sig", "surrogateescape")


def listing(plan: Plan) -> str:
    """The environment and commands, for reading."""
    search = [*(plan.runner.path(folder) for folder in plan.search_first), "..."]
    variables = {
        "PATH": (";" if plan.platform.is_windows else ":").join(search),
        **plan.environment,
    }
    join = subprocess.list2cmdline if plan.platform.is_windows else shlex.join
    return "\n".join(
        [
            "Environment:",
            *(f"  {name}={value}" for name, value in variables.items() if value is not None),
            "  unset: " + " ".join(name for name, value in variables.items() if value is None),
            f"Commands, in {plan.runner.path(plan.folder)}:",
            *(f"  {join(step.command)}" for step in plan.steps),
        ]
    )


def _sh(plan: Plan) -> Iterator[str]:
    quote = shlex.quote
    yield from ("#!/bin/sh", f"# {_TITLE}", "set -e", f"cd {quote(str(plan.folder))}", "")
    yield f'export PATH={quote(plan.runner.path_list(plan.search_first))}:"$PATH"'
    for name, value in plan.environment.items():
        yield f"unset {name}" if value is None else f"export {name}={quote(value)}"
    yield from ("", f"mkdir -p {quote(str(plan.hook.parent))}")
    yield f"cat > {quote(str(plan.hook))} <<'END_OF_HOOK'"
    yield from (*hook_text().splitlines(), "END_OF_HOOK")
    for step in plan.steps:
        yield from ("", f"# {step.title}", shlex.join(step.command))


def _bat_file(text: str, *, for_wine: bool) -> bytes:
    """cmd reads each line in the console's code page, but Wine's always reads 437."""
    if text.isascii():
        return f"@echo off\r\n{text}".encode()
    page = 437 if for_wine and text.encode("cp437", "replace").decode("cp437") == text else 65001
    return f"@echo off\r\nchcp {page} >nul\r\n{text}".encode(f"cp{page}", "surrogateescape")


def _bat(plan: Plan) -> Iterator[str]:
    path, stop = plan.runner.path, "if %errorlevel% neq 0 exit /b 1"
    yield from (f"rem {_TITLE}", "setlocal DisableDelayedExpansion")
    yield from (
        f"pushd {_bat_word(path(plan.folder))}",
        "if not exist CMakeLists.txt exit /b 1",
        "",
    )
    yield f'set "PATH={plan.runner.path_list(plan.search_first).replace("%", "%%")};%PATH%"'
    for name, value in plan.environment.items():
        setting = f"{name}={value or ''}"
        yield (
            f"set {_escaped(setting)}" if '"' in setting else f'set "{setting.replace("%", "%%")}"'
        )
    folder = _bat_word(path(plan.hook.parent))
    yield from ("", f"if not exist {folder} mkdir {folder}", f"pushd {folder}")
    for number, line in enumerate(filter(None, hook_text().splitlines())):
        yield f"{'>>' if number else '>'}{plan.hook.name} echo {_escaped(line)}"
    yield "popd"
    for step in plan.steps:
        yield from ("", f"rem {step.title}", " ".join(map(_bat_word, step.command)), stop)


def _bat_word(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    # Backslashes count double before a quote.
    quoted = '"' + re.sub(r'(\\*)("|\Z)', lambda m: m[1] * 2 + (m[2] and '\\"'), word) + '"'
    return _escaped(quoted) if '"' in word else quoted.replace("%", "%%")


def _escaped(text: str) -> str:
    """Escape unquoted text for cmd. Quotes are escaped too, so that none starts a string."""
    return re.sub(r'[\^&|<>()"]', r"^\g<0>", text).replace("%", "%%")


def _ps1(plan: Plan) -> Iterator[str]:
    path = plan.runner.path
    yield from (f"# {_TITLE}", "$ErrorActionPreference = 'Stop'")
    yield from (f"$folder = {_ps1_word(path(plan.folder))}", _POWERSHELL_CALL, "$variables = @{")
    search = _ps1_word(plan.runner.path_list(plan.search_first))
    yield f"    PATH = {search} + [IO.Path]::PathSeparator + $env:PATH"
    # PowerShell's tables ignore case, as Windows' environment does.
    for name, value in {n.upper(): (n, v) for n, v in plan.environment.items()}.values():
        yield f"    {name} = {'$null' if value is None else _ps1_word(value)}"
    yield from ("}", f"[void][IO.Directory]::CreateDirectory({_ps1_word(path(plan.hook.parent))})")
    yield f"[IO.File]::WriteAllText({_ps1_word(path(plan.hook))}, @'"
    yield from (*hook_text().splitlines(), "'@)", "$before = @{}")
    yield "function Set-Variables($table) {"
    yield "    foreach ($name in $table.Keys) {"
    yield '        Set-Item "env:$name" $table[$name]'
    yield from ("    }", "}", "foreach ($name in $variables.Keys) {")
    yield from ("    $before[$name] = [Environment]::GetEnvironmentVariable($name)", "}")
    yield from ("try {", "    Set-Variables $variables")
    for step in plan.steps:
        yield from (f"    # {step.title}", f"    Invoke-Step {_ps1_call(step.command)}")
    yield from ("} finally {", "    Set-Variables $before", "}")


def _ps1_call(command: Sequence[str]) -> str:
    return f"{_ps1_word(command[0])} {_ps1_word(subprocess.list2cmdline(command[1:]))}"


def _ps1_word(word: str) -> str:
    """PowerShell also ends a string at typographic quotes."""
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
