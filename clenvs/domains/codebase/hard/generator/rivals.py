"""The modules of the rival ways to answer with an error, and to show an amount.

Rivals behave alike, so no test of behaviour tells them apart, and no bug is planted in them.
"""

from clenvs.domains.codebase.hard.generator.core import Core

_ANSWER = """\
    def answer(self):
        return {"error": self.code}"""
_CODED = f"""\
    def __init__(self, code, detail=""):
        self.code = code
        self.detail = detail

{_ANSWER}"""

_TYPED = f'''\
class $typed(Exception):
    """A request that can't be served. Each subclass has its code."""

    code = "error"

{_ANSWER}


class $not_found($typed):
    code = "not_found"


class $invalid($typed):
    code = "invalid"


class $conflict($typed):
    code = "conflict"'''

_ABORT = f'''\
class $Halt(Exception):
{_CODED}


def $abort(code, detail=""):
    """End the request with an error."""
    raise $Halt(code, detail)'''

_FORMATTER = '''\
def $formatter(cents):
    """An amount in cents, with two decimals."""
    whole, rest = divmod(abs(cents), 100)
    return f"{'-' if cents < 0 else ''}{whole}.{rest:02d}"'''

_RENDERER = '''\
def $renderer(cents):
    """An amount in cents, with two decimals."""
    digits = str(abs(cents)).rjust(3, "0")
    sign = "-" if cents < 0 else ""
    return sign + digits[:-2] + "." + digits[-2:]'''

_PRINTER = '''\
def $printer(cents):
    """An amount in cents, with two decimals."""
    return "%.2f" % (cents / 100)'''

_WRAPPER = '''\
class $wrapper:
    def __init__(self, cents):
        self.cents = cents

    def text(self):
        """The amount, with two decimals."""
        return format(self.cents / 100, ".2f")'''

_ERRORS, _AMOUNTS = "Errors that reach the caller.", "Amounts as the caller sees them."

RIVAL_MODULES = {
    "typed": Core("exceptions faults", "typed not_found invalid conflict", _ERRORS, _TYPED),
    "coded": Core("errors codes", "coded", _ERRORS, f"class $coded(Exception):\n{_CODED}"),
    "abort": Core("guards control", "abort Halt", _ERRORS, _ABORT),
    "failure": Core("results outcomes", "failure", _ERRORS, f"class $failure:\n{_CODED}"),
    "formatter": Core("formatting formats", "formatter", _AMOUNTS, _FORMATTER),
    "renderer": Core("rendering output", "renderer", _AMOUNTS, _RENDERER),
    "printer": Core("display presentation", "printer", _AMOUNTS, _PRINTER),
    "wrapper": Core("money currency", "wrapper", _AMOUNTS, _WRAPPER),
}
#: The typed errors, by their code.
ERROR_CLASSES = {"not_found": "NotFound", "invalid": "Invalid", "conflict": "Conflict"}
#: The function, in each rival's module, whose running shows that the rival was used.
WITNESSES = {
    **dict.fromkeys(("typed", "coded", "abort", "failure"), "answer"),
    **{helper: f"${helper}" for helper in ("formatter", "renderer", "printer")},
    "wrapper": "text",
}
