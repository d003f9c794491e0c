"""Two ways to find a bug with one snippet: by trial, and by a checksum of the healthy code."""

import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from clenvs.agents.scripted.codebase.hard.tickets import Ticket
from clenvs.domains.codebase.hard.generator import vocabulary

#: Groups of words that a bug may have put in one another's place.
SWAPS = (
    *vocabulary.OPERATORS.values(),
    *vocabulary.AMOUNTS,
    *vocabulary.STATES,
    *vocabulary.SETTINGS.values(),
    ("50", "99"),
)
_WORD = r"\w+|[-+<>=!]+"

#: Tries each swap in each function that the reported call runs. It is terse, since bytes cost.
_TRIAL = """\
import re,sys,tests.test_{noun}s as t
call=t.call;F={{}};ok=lambda:{call}=={expected};ok()
P=sys.setprofile;P(lambda f,*_:F.setdefault(f.f_globals.get(f.f_code.co_name)));ok();P(None)
S={{w:g.split() for g in "{swaps}".split(",") for w in g.split()}}
for f in F:
 c=getattr(f,"__code__",0)
 if c and c.co_varnames[:1] in[("ctx",),("cents",)]:
  b=re.search(r"(?s)def %s\\(.*?(?=\\n\\n|$)"%c.co_name,s:=open(c.co_filename).read());d=b[0]
  for m in re.finditer(r"{word}",d):
   for w in S.get(m[0],()):
    try:
     exec(d[:m.start()]+w+d[m.end():],g:={{}});f.__code__=g[c.co_name].__code__;assert ok()
     [v() for k,v in vars(t).items() if k[:5]=="test_"]
    except Exception:continue
    i=b.start()+m.start();print(c.co_filename,s[:i].count("\\n")+1,d.split("\\n")[0],sep="\\n")
    x,y,z=s[:i].split("\\n")[-1],m[0],s[i+len(m[0]):].split("\\n")[0];print(x+y+z,x+w+z,sep="\\n");sys.exit()
  f.__code__=c
"""
#: Two sums, as in an error-correcting code: their changes tell which file differs, and how.
_CHECKSUM = """\
import glob,zlib
c=[zlib.crc32(open(p,"rb").read())for p in sorted(glob.glob("{top}/**/*.py",recursive=True))]
print(sum(c),sum(i*x for i,x in enumerate(c)))
"""


class Fix(NamedTuple):
    """A line to replace, and the ``def`` line of its function."""

    path: str
    number: int
    header: str
    old: str
    new: str


class Trial:
    """Finds the first swap that makes the tests of the reported command's file pass."""

    def __init__(self, ticket: Ticket) -> None:
        swaps = ",".join(" ".join(group) for group in SWAPS)
        self.snippet = _TRIAL.format(**ticket.terms, noun=ticket.noun, swaps=swaps, word=_WORD)

    def fix(self, printed: str) -> Fix | None:
        """The fix that the snippet's output shows."""
        match printed.split("\n"):
            case [path, number, header, old, new, _] if number.isdigit():
                return Fix(path, int(number), header, old, new)
        return None


class Comparison:
    """Finds the swap that turns the ``healthy`` files into those at hand."""

    def __init__(self, ticket: Ticket, healthy: dict[str, str]) -> None:
        top = ticket.terms["path"].partition("/")[0]
        self.snippet = _CHECKSUM.format(top=top)
        paths = sorted(p for p in healthy if p.startswith(f"{top}/") and p.endswith(".py"))
        self.modules = [(path, healthy[path]) for path in paths]

    def fix(self, printed: str) -> Fix | None:
        """The fix that the snippet's output shows."""
        if not (sums := re.match(r"(\d+) (\d+)\n", printed)):
            return None
        checksums = [zlib.crc32(source.encode()) for _, source in self.modules]
        change = int(sums[1]) - sum(checksums)
        weighted = int(sums[2]) - sum(index * each for index, each in enumerate(checksums))
        for index, (path, source) in enumerate(self.modules):
            for place, bugged in _swapped(source) if index * change == weighted else ():
                if zlib.crc32(bugged.encode()) == checksums[index] + change:
                    row, lines = source.count("\n", 0, place), source.split("\n")
                    header = next(line for line in lines[row::-1] if line.startswith("def "))
                    return Fix(path, row + 1, header, bugged.split("\n")[row], lines[row])
        return None


def _swapped(source: str) -> Iterator[tuple[int, str]]:
    for word in re.finditer(_WORD, source):
        for group in (group for group in SWAPS if word[0] in group):
            for other in (other for other in group if other != word[0]):
                yield word.start(), source[: word.start()] + other + source[word.end() :]
