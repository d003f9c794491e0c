"""The commands of the hard id."""

from clenvs.core.env.text.reader import Reader
from clenvs.core.env.text.tools import Tool, integer, string

_PATH = string("a path from the project's root")
_CHANGE = {
    "type": "object",
    "properties": {"old": string("text that the file holds once"), "new": string("its successor")},
    "required": ["old", "new"],
    "additionalProperties": False,
}

LIST = Tool("list", "List a folder, or the project's root.", {"path": _PATH}, ("path",))
READ = Tool(
    "read",
    "Read a file, or some of its lines, with line numbers.",
    {"path": _PATH, "first": integer("the first line"), "last": integer("the last line")},
    ("first", "last"),
)
SEARCH = Tool(
    "search",
    "Find the lines that match a regular expression.",
    {"pattern": string("Python's syntax"), "path": string("a file or folder to search in")},
    ("path",),
)
EDIT = Tool(
    "edit",
    "Replace texts in a file, in order: all of them, or none.",
    {"path": _PATH, "changes": {"type": "array", "items": _CHANGE, "minItems": 1}},
)
PATCH = Tool(
    "patch", "Apply a unified diff to one or more files: all of it, or none.", {"diff": string("")}
)
WRITE = Tool("write", "Replace or add a whole file.", {"path": _PATH, "content": string("")})
RUN = Tool("run", "Run Python code that may import the project.", {"code": string("")})
TEST = Tool(
    "test", "Run the visible tests.", {"name": string("a part of a test's name")}, ("name",)
)
UNDO = Tool("undo", "Take back the latest edit, patch or write.")
SUBMIT = Tool("submit", "End the task, and have it reviewed.")

USAGE = """\
list [FOLDER]              the files and folders in a folder
read PATH [N-M]            a file, or its lines N to M
search PATTERN [in PATH]   the lines that match a regular expression
edit PATH                  followed by one or more blocks, each replacing a text that occurs once:
    <<<<<<< SEARCH
    old lines
    =======
    new lines
    >>>>>>> REPLACE
patch                      followed by a unified diff of one or more files, in a code fence
write PATH                 followed by the whole file, in a code fence
run                        followed by Python code in a code fence; shows what it prints
test [NAME]                run the visible tests, or those whose name holds NAME
undo                       take back the latest edit, patch or write
submit                     end the task"""

READER = Reader((LIST, READ, SEARCH, EDIT, PATCH, WRITE, RUN, TEST, UNDO, SUBMIT), USAGE)
