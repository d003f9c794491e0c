"""Tables as LaTeX floats, in ASCII that pdfLaTeX sets with its standard fonts."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from clenvs.core.config.escapes import printable

#: The lines of text that a float may have, since it can't break across pages.
PAGE_LINES = 40
#: Longer cells are wrapped, or the whole table would be shrunk to fit them.
_HEADER_CHARACTERS, _CELL_CHARACTERS = 14, 48
#: LaTeX stops with "Too many unprocessed floats" at 52.
_WAITING_FLOATS = 30

_CODE_POINT = r"\providecommand{\clenvschar}[1]{\fbox{\tiny U+#1}\allowbreak}"
_TEXT = {
    "\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless",
    ">": "textgreater", "|": "textbar", "'": "textquotesingle", "`": "textasciigrave",
    "ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L",
    "\u0131": "i", "\u2013": "textendash", "—": "textemdash", "…": "dots", "°": "textdegree",
    "\u2018": "textquoteleft", "\u2019": "textquoteright", "“": "textquotedblleft",
    "”": "textquotedblright", "¡": "textexclamdown", "¿": "textquestiondown", "§": "S", "†": "dag",
    "£": "pounds", "€": "texteuro", "©": "copyright", "®": "textregistered", "™": "texttrademark",
    "µ": "textmu", "¹": "textonesuperior", "²": "texttwosuperior", "³": "textthreesuperior",
    "½": "textonehalf", "•": "textbullet",
}  # fmt: skip
_MATHS = {
    "≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "≡": "equiv", "\u223c": "sim", "≪": "ll",
    "≫": "gg", "∝": "propto", "±": "pm", "\xd7": "times", "÷": "div", "·": "cdot", "∘": "circ",
    "∞": "infty", "∂": "partial", "∇": "nabla", "√": "surd", "∑": "sum", "∏": "prod", "∫": "int",
    "∈": "in", "∉": "notin", "⊂": "subset", "⊆": "subseteq", "∩": "cap", "\u222a": "cup",
    "∅": "emptyset", "∀": "forall", "∃": "exists", "¬": "neg", "∧": "wedge", "\u2228": "vee",
    "⊕": "oplus", "⊗": "otimes", "→": "rightarrow", "←": "leftarrow", "↔": "leftrightarrow",
    "↑": "uparrow", "↓": "downarrow", "⇒": "Rightarrow", "\u2113": "ell", "⋆": "star",
    "ε": "varepsilon", "ϵ": "epsilon", "φ": "varphi", "ϕ": "phi", "ς": "varsigma",
    "λ": "lambda", "Λ": "Lambda",
}  # fmt: skip
#: TeX has no command for a Greek letter that looks like a Latin one.
_GREEK = (
    "alpha beta gamma delta zeta eta theta iota kappa mu nu xi pi rho sigma tau upsilon chi psi "
    "omega Gamma Delta Theta Xi Pi Sigma Upsilon Phi Psi Omega"
)
_MATHS |= {
    unicodedata.lookup(f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name}"): name
    for name in _GREEK.split()
}
_COMMANDS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"\\{name}{{}}" for character, name in _TEXT.items()},
    **{character: f"${{\\{name}}}$" for character, name in _MATHS.items()},
    "\u2212": "$-$",
    '"': r"\texttt{\symbol{34}}",  # the text font has a curly one in its place
    "[": "{[}",  # or LaTeX takes these two for options of the \\ before them
    "*": "{*}",
}
_ACCENTS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u",
    "\u0307": ".", "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0323": "d",
    "\u0327": "c",
}  # fmt: skip


def text(words: str) -> str:
    """Text that LaTeX sets as it is. A character that its fonts lack is shown by its code point."""
    source = "".join(map(_character, unicodedata.normalize("NFC", printable(words))))
    source = re.sub(r"([-,])(?=\1)", r"\1{}", source)  # no ligatures
    return re.sub(r"(?<= ) ", r"\\textvisiblespace{}", source)


def estimate(cell: str) -> str:
    """With true minus signs, and the interval in small type under the mean."""
    mean, _, limits = re.sub(r"(?<!e)-(?=\d)", "$-$", cell).partition(" ")
    if not limits:
        return "--" if mean == "-" else mean
    return _stacked([mean, rf"[-2pt]{{\scriptsize {limits}}}"], "r")


def wrapped(words: str, is_header: bool = False, side: str = "l") -> str:
    """A cell of text, in as many lines as it needs."""
    width = _HEADER_CHARACTERS if is_header else _CELL_CHARACTERS
    words = unicodedata.normalize("NFC", printable(words))
    boxes = sum(r"\clenvschar" in _character(each) for each in words)  # each is five letters wide
    width = width * len(words) // (len(words) + 4 * boxes) if boxes else width
    lines = [*map(text, textwrap.wrap(words, width, drop_whitespace=False))]
    return _stacked(lines, side) if lines[1:] else "".join(lines)


def floats(caption: str, label: str, header: list[str], rows: list[list[str]]) -> Iterator[str]:
    """A table of cells that are LaTeX already. A long one goes on in further floats."""
    for part, own in enumerate(_pages(rows, PAGE_LINES - _height(header))):
        head, *body = (" & ".join(row) + r" \\" for row in [header, *own])
        lines = [
            r"\centering",
            *[r"\addtocounter{table}{-1}"] * bool(part),
            r"\caption[]{Continued.}" if part else rf"\caption{{{caption}}}",
            *[rf"\label{{{label}}}"] * (not part),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{ll{'r' * (len(header) - 2)}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
        ]
        # Within the float, which may be copied alone.
        macros = [_CODE_POINT] * any(r"\clenvschar" in line for line in lines)
        yield "\n".join([r"\begin{table}", *macros, *lines, r"\end{table}", ""])


def document(parts: Sequence[str]) -> str:
    """The floats as a file to ``\\input``."""
    starts = range(0, len(parts), _WAITING_FLOATS)
    groups = ("\n".join(parts[start : start + _WAITING_FLOATS]) for start in starts)
    return "% Needs \\usepackage{booktabs, graphicx}.\n" + "\n\\clearpage\n\n".join(groups)


def _character(character: str) -> str:
    if character in _COMMANDS or character.isascii():
        return _COMMANDS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return rf"\clenvschar{{{ord(character):04X}}}"


def _stacked(lines: list[str], side: str) -> str:
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _height(row: list[str]) -> int:
    return 1 + max(cell.count(r"\\") for cell in row)


def _pages(rows: list[list[str]], room: int) -> list[list[list[str]]]:
    pages: list[list[list[str]]] = [[]]
    for row in rows:
        if pages[-1] and sum(map(_height, [*pages[-1], row])) > room:
            pages.append([])
        pages[-1].append(row)
    return pages
