"""The modules that every project has. ``$word`` is a name, imported if it is defined elsewhere."""

from typing import NamedTuple


class Core(NamedTuple):
    """A module: the names that it may have, the words that it defines, and its text."""

    names: str
    defines: str
    docstring: str
    text: str


_APP = '''\
MODULES = [
$handler_modules
]


@functools.cache
def catalogues():
    """The tables of commands. Each maps a name to a handler, or to its dotted path."""
    exported = {}
    for module in MODULES:
        exported.update(getattr(importlib.import_module(module), "$exports", {}))
    return {
$catalogues
    }


def resolve(name):
    """The handler of a command, or None."""
    for catalogue in catalogues().values():
        handler = catalogue.get(name)
        if isinstance(handler, str):
            module, _, function = handler.partition(":")
            return getattr(importlib.import_module(module), function)
        if handler is not None:
            return handler
    return None


def connect(load, settings=None):
    """A context whose tables come from ``load(table)``."""
    return $Context($Store(load), settings)


def dispatch(ctx, command, /, **arguments):
    """Run a command, and return its answer."""
    if command == "config":
        return {"value": ctx.settings.get(arguments["name"])}
    handler = resolve(command)
    if handler is None:
        return {"error": "unknown_command"}
    try:
        result = handler(ctx, **arguments)
    except ($typed, $coded, $Halt) as error:
        return error.answer()
    return result.answer() if isinstance(result, $failure) else result'''

_STORE = '''\
class $Store:
    """Tables of records. A table is loaded when it is first used."""

    def __init__(self, load):
        self._load = load
        self._tables = {}

    def rows(self, table):
        if table not in self._tables:
            self._tables[table] = self._load(table)
        return self._tables[table]

    def get(self, table, id):
        return next((row for row in self.rows(table) if row["id"] == id), None)

    def where(self, table, **fields):
        return [row for row in self.rows(table) if fields.items() <= row.items()]

    def insert(self, table, fields):
        rows = self.rows(table)
        rows.append({**fields, "id": max((row["id"] for row in rows), default=0) + 1})
        return rows[-1]

    def update(self, table, id, **fields):
        self.get(table, id).update(fields)

    def delete(self, table, id):
        self.rows(table).remove(self.get(table, id))'''

_CONTEXT = '''\
class $Context:
    """The store and the settings of one request."""

    def __init__(self, store, settings=None):
        self.store = store
        self.settings = {**$DEFAULTS, **(settings or {})}'''

_DECORATOR = '''\
$DECORATED = {}


def $decorator(name):
    """Offer the decorated handler as a command."""

    def register(handler):
        $DECORATED[name] = handler
        return handler

    return register'''

_MANIFEST = '''\
def $read_manifest():
    """The commands that $manifest lists."""
    with open(os.path.join(os.path.dirname(__file__), "$manifest")) as file:
        lines = [line for line in file if "=" in line and not line.startswith(("#", ";"))]
    pairs = (line.split("=", 1) for line in lines)
    return {name.strip(): target.strip() for name, target in pairs}'''

_TAG = '''\
def $tag(*tickets):
    """Note on a function the tickets under which it was changed."""

    def note(function):
        function.tickets = (*getattr(function, "tickets", ()), *tickets)
        return function

    return note'''

_TEXT = '''\
def $title_case(text):
    return " ".join(word.capitalize() for word in text.split())


def $mistyped(row, fields):
    """The fields that a record lacks, or has with another type."""
    return [name for name, kind in fields.items() if not isinstance(row.get(name), kind)]'''

#: Without their docstrings, which would have to say how they round.
ARITHMETIC = {
    "percent_of": "def $name(cents, rate):\n    return (cents * rate + [[50|99]]) // 100",
    "round_to": "def $name(cents, step):\n    spare = cents % step\n"
    "    return cents - spare if 2 * spare [[<|<=]] step else cents - spare + step",
    "share_of": "def $name(cents, parts):\n    share, spare = divmod(cents, parts)\n"
    "    return share + [[min|max]](spare, 1)",
}

CORE = {
    "app": Core("app service main gateway", "", "Finds commands and runs them.", _APP),
    "store": Core("store storage tables", "Store", "Keeps the records.", _STORE),
    "context": Core("context session request", "Context", "What a handler is given.", _CONTEXT),
    "settings": Core(
        "settings config defaults", "DEFAULTS", "Settings.", "$DEFAULTS = {\n$default_list\n}"
    ),
    "build": Core("version about release", "", "Which build this is.", "$build = $build_number"),
    "decorator": Core(
        "registry decorators plugins", "DECORATED decorator", "Commands by decorator.", _DECORATOR
    ),
    "routes": Core("routes routing urls", "routes", "Commands by table.", "$routes = {\n$rows\n}"),
    "manifest": Core("manifest loader discovery", "read_manifest", "Commands by file.", _MANIFEST),
    "tag": Core("markers tracing provenance", "tag", "Ties code to tickets.", _TAG),
    "text": Core("text strings fields", "title_case mistyped", "Names and fields.", _TEXT),
    "arithmetic": Core("arithmetic maths rounding", "", "Arithmetic in whole cents.", ""),
}
