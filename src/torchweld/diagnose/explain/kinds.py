"""What kind of line a tool wrote, told by its structure."""

import enum

from torchweld.causes.patterns import ERROR_WORD
from torchweld.diagnose.explain.matcher import search


class Kind(enum.Enum):
    ERROR = enum.auto()
    # "ninja: build stopped": something failed, and another line says what.
    SUMMARY = enum.auto()
    # An error of a trial compilation, which a build makes to see what the machine has.
    PROBE = enum.auto()
    WARNING = enum.auto()
    # Source text, and notes on another diagnostic.
    QUOTE = enum.auto()
    SUCCESS = enum.auto()
    OTHER = enum.auto()


UNDEFINED_REFERENCE = (
    r"undefined reference to|未定义的引用|未定義參考|定義されていない参照"
    r"|(?i:nicht definierter) Verweis"
    r"|référence indéfinie|неопредел\S+ ссылка|referencia a .* sin definir|riferimento non definito"
    r"|referência (?:indefinida|não definida)"
)
COMPILER_ERROR = (
    rf"(?:\d|\)|>) : (?:\S+\s)?\S*{ERROR_WORD}(?:\s\S+)? (?::|：)|\bC(?:[1237]\d{{3}}"
    r"|4430)\b(?: :|：|\t|\s\s)"
    r"|\berror C\d{4}\b|\bE\d{4}\t|\|\d+\|(?:fatal )?error"
)
_LINKER_ERROR = (
    rf"\b(?:LNK[12]\d{{3}}|D8\d{{3}})\b|{UNDEFINED_REFERENCE}|undefined symbol:"
    r"|unresolved external symbol|multiple definition of"
    r"|\bld(?:\.\w+)?: (?:cannot (?:find|open)|symbol\(s\) not found)"
)
_EXCEPTION = r"(?:^|\s|')[\w.]*(?:Error|Exception): |^[\w.]+(?:Error|Exception)$|^KeyboardInterrupt"
_TOOL_ERROR = (
    rf"(?:^|[:\]]\s|^\s+)(?:(?i:fatal|catastrophic|internal compiler)\s)?(?:{ERROR_WORD}|ERROR"
    r"|fatal)(?:\s[A-Z]+\d+)? (?::|：)"
    r"|CMake Error|\b(?:nvcc|ptxas|nvlink) (?:fatal|error)|\[ERROR\]|\berror (?:MSB|FTK|TRK|RC)\d+"
    r"|\bptxas .*, line \d+; error"
)
_CRASH = (
    r"terminate called|terminating (?:with|due to) uncaught|Segmentation fault|core dumped"
    r"|Unhandled exception|Exception raised from|error while loading shared|symbol lookup error"
    r"|Windows fatal exception|Illegal instruction|: command not found|No rule to make target"
    r"|is not recognized as an internal|(?i:access violation)|ASSERT FAILED|Assertion [Ff]ailed"
)
ERRORS = (COMPILER_ERROR, _LINKER_ERROR, _EXCEPTION, _TOOL_ERROR, _CRASH)
_WARNING = (
    r"(?i:\bwarning|Warnung|avertissement|advertencia|aviso|: attention)(?:\s#?[A-Z]*\d+(?:-D)?)? "
    r"(?::|：)"
    r"|警告|предупреждение|\w+Warning: |\[(?:WARNING|WARN|W|INFO)[\]\s]|\bWARNING\b"
    r"|CMake (?:Deprecation )?Warning"
    r"|\b(?:C[45]\d{3}|LNK4\d{3}|D9\d{3})\b|\bwarn\(|^W\d{4}\s|\bW\s\w+/\S+:\d+\]|^-- "
)
_SUMMARY = (
    r"FAILED:\s|ninja: build stopped|error: [cC]ommand\s.*(?:failed with exit|returned non-zero)"
    r"|\*\*\* \[|collect2(?:\.exe)?: |\bLNK(?:1120|1169)\b|CalledProcessError|linker command failed"
    r"|Error (?:compiling objects|building extension)|subprocess-exited-with-error|-- FAILED\."
    r"|Build FAILED"
    r"|Failed (?:building|to build)|Could not build wheels|did not run successfully|failed to solve"
    r"|(?:metadata-generation-failed|legacy-install-failure|failed-wheel-build)|Command errored out"
    r"|errors? (?:generated|detected in)|\bMSB(?:6006|3721|8066|3073)\b|Configuring incomplete"
    r"|not able to compile a simple test"
    r"|build backend returned an error|(?:completed|finished|failed"
    r"|exited) with (?:exit )?code:? -?[1-9]"
    r"|did not complete successfully|returned a non-zero code|\b[1-9]\d* failed\b"
    r"|Pip subprocess error"
    r"|Pip failed|too many errors|\bU1077\b|(?:Cpp)?CompileError|LinkError: command"
)
_SUCCESS = (
    r"Successfully (?:installed|built)|Build succeeded|Build: \d+ succeeded, 0 failed|已成功生成"
    r"|(?:finished|completed|exited) with (?:exit )?code 0\b|Finished processing dependencies"
    r"|Build files have been written|Installed \d+ packages?|Created wheel for"
    r"|\[100%\] Built target"
    r"|==\s\d+ passed|Loading extension module|Time to load \w+ op"
)
_PROBE = (
    r"(?:tmp\w*[\\/]test|conftest|flagcheck)\.c\b|[\\/]CMake(?:Scratch|Tmp)[\\/]"
    r"|flagcheck\.cpp|\b(?:aio|cufile)\.lib\b|cannot find -l(?:aio|cufile)\b"
    r"|libcufile\.so.*undefined"
    r"|/tmp\w*/test\.o|fatal: (?:not a git repo|No names found|no tag exactly)"
    r"|pip's dependency resolver"
    r"|Unable to register cu\w+ factory"
)
_QUOTE = (
    r"^\d+\s+(?:\||│)(?:\s|$)|^\|[\s~^|]*$|^\d+\s{4}"
    r"|(?:\d|\)) : (?:note|message|附注|Anmerkung) (?::|：)"
    r"|^\s*>>>\sreferenced"
)
PATTERNS = (*ERRORS, _WARNING, _SUMMARY, _SUCCESS, _PROBE, _QUOTE)


def kind_of(data: bytes, found: set[str]) -> Kind:
    errors = found.intersection(ERRORS)
    # A quoted #error is the diagnostic once more, and may be all that was pasted of it.
    if _QUOTE in found and b"| #error" not in data and not _comes_first(errors, _QUOTE, data):
        return Kind.QUOTE
    if _WARNING in found and not _comes_first(errors, _WARNING, data):
        return Kind.WARNING
    if _SUMMARY in found and COMPILER_ERROR not in errors:
        return Kind.SUMMARY
    if errors:
        return Kind.PROBE if _PROBE in found else Kind.ERROR
    return Kind.SUCCESS if _SUCCESS in found else Kind.OTHER


def _comes_first(patterns: set[str], other: str, data: bytes) -> bool:
    return any(search(each, data).start() <= search(other, data).start() for each in patterns)
